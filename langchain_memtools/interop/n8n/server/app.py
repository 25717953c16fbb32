"""The ASGI app."""

import asyncio
import json
from collections.abc import AsyncIterator, Awaitable, Callable, Collection
from contextlib import asynccontextmanager
from typing import Any
from weakref import WeakValueDictionary

from langchain_core.language_models import BaseChatModel

from langchain_memtools.checks import checked_count
from langchain_memtools.errors import InvalidInput, MemtoolsError, NotFound, needs_extra
from langchain_memtools.http_server import checked_key, checked_origins
from langchain_memtools.interop.n8n.addresses import MAX_MEGABYTES
from langchain_memtools.interop.n8n.runtime.bridge import KEY_VARIABLE
from langchain_memtools.interop.n8n.runtime.items import Item, MissingVariable, env
from langchain_memtools.interop.n8n.runtime.values import FILES, VALUES, at, logger, own_fields, present, text
from langchain_memtools.interop.n8n.server.programs import LoadedProgram, ProgramSource, load
from langchain_memtools.store import MemoryStore

with needs_extra("n8n"):
    from starlette.applications import Starlette
    from starlette.exceptions import HTTPException
    from starlette.middleware import Middleware
    from starlette.middleware.body_limit import RequestBodyLimitMiddleware
    from starlette.middleware.cors import CORSMiddleware
    from starlette.requests import Request
    from starlette.responses import Response, StreamingResponse
    from starlette.routing import Route

    from langchain_memtools.interop.n8n.server.access import check_caller
    from langchain_memtools.interop.n8n.server.chat import ChatStream, item_of, json_object, shown_messages

_PRIVATE_HEADERS = ("authorization", "proxy-authorization", "cookie")


def asgi_app(
    program: ProgramSource,
    *,
    key: str | None = None,
    origins: Collection[str] = (),
    max_bytes: int = MAX_MEGABYTES * 2**20,
    streaming: bool | None = None,
    model: BaseChatModel | None = None,
    store: MemoryStore | None = None,
) -> Starlette:
    """Serves a ported program, given as a path or a module, at /chat, /webhook and, if bridged, /bridge/AGENT.

    Without a `key` it answers only on loopback, or for a bridged program only to the bridge's key.
    Only pages at `origins` may call it from a browser. `streaming`
    overrides the Chat Trigger's setting. `model` and `store` replace the workflow's own.
    """
    loaded = LoadedProgram(load(program), present({"model": model, "store": store}))
    hooks = _Hooks(loaded, None if key is None else checked_key(key), checked_origins(origins), streaming)
    # n8n's own paths are served too, so that a caller may change only the host.
    paths = {
        "/chat": hooks.chat,
        "/webhook/{id}/chat": hooks.chat,
        "/webhook": hooks.webhook,
        "/webhook/{path:path}": hooks.webhook,
        "/bridge/{agent}": hooks.bridge,
    }
    return Starlette(
        routes=[Route(path, _reporting(handler), methods=["POST"]) for path, handler in paths.items()],
        middleware=[
            Middleware(CORSMiddleware, allow_origins=hooks.origins, allow_methods=["POST"], allow_headers=["*"]),
            Middleware(RequestBodyLimitMiddleware, max_body_size=checked_count(max_bytes, "max_bytes")),
        ],
        lifespan=hooks.lifespan,
    )


class _Hooks:
    def __init__(self, program: LoadedProgram, key: str | None, origins: list[str], streaming: bool | None) -> None:
        served = program.served
        self.origins = origins
        self._program = program
        self._streaming = bool(served and served.streaming) if streaming is None else streaming
        self._bridged = served.bridged if served else {}
        # A widget's key is in its page for all to read, so the bridge, which passes on trusted values, has its own.
        self._bridge_key = checked_key(env(KEY_VARIABLE)) if self._bridged else None
        # A bridged agent's gates are in n8n, so it is never open to callers that go around them.
        self._key = key or self._bridge_key
        self._streams: set[asyncio.Task[None]] = set()
        self._executions: WeakValueDictionary[tuple[str, str], asyncio.Lock] = WeakValueDictionary()

    @asynccontextmanager
    async def lifespan(self, app: Starlette) -> AsyncIterator[None]:
        yield
        await asyncio.gather(*self._streams)

    async def chat(self, request: Request) -> Response:
        check_caller(request, self._key, self.origins)
        item = await item_of(request)
        if item.get("action") == "loadPreviousSession":
            return _json({"data": shown_messages(await self._program.previous_session(item))})
        if not self._streaming:
            return _json(await self._program.answer(item))
        stream = ChatStream(self._program.served.name if self._program.served else "AI Agent")
        # In a task of its own the turn ends, and is remembered, even if the user closes the page.
        task = asyncio.create_task(self._stream(item, stream))
        self._streams.add(task)
        task.add_done_callback(self._streams.discard)
        headers = {"Cache-Control": "no-cache, no-transform", "X-Accel-Buffering": "no"}
        return StreamingResponse(stream, media_type="application/json", headers=headers)

    async def _stream(self, item: Item, stream: ChatStream) -> None:
        try:
            result = await self._program.answer(item, stream.text)
        except Exception as error:
            stream.close(_failure(error)[1])
        else:
            if not stream.has_text:
                stream.text(text(at(result, "output")))
            stream.close()

    async def webhook(self, request: Request) -> Response:
        check_caller(request, self._key, self.origins)
        item = await item_of(request)
        if self._program.served is None or self._program.served.webhook:
            headers = {name: value for name, value in request.headers.items() if name not in _PRIVATE_HEADERS}
            item |= {"body": own_fields(item), "query": dict(request.query_params), "headers": headers}
        return _json(await self._program.answer(item))

    async def bridge(self, request: Request) -> Response:
        check_caller(request, self._bridge_key or self._key, self.origins)
        agent = request.path_params["agent"]
        if agent not in self._bridged:
            raise NotFound(f"The program has no bridged agent {agent!r}. Port the workflow again with --bridge.")
        body = await json_object(request)
        if not isinstance(body.get("item"), dict):
            raise InvalidInput('The body has no "item".')
        item = {**own_fields(body["item"]), VALUES: body.get("values"), FILES: body.get("files")}
        # n8n's agent takes its items one by one, but the HTTP Request node sends them all at once.
        execution = text(body.get("execution"))
        async with self._executions.setdefault((agent, execution), asyncio.Lock()) if execution else asyncio.Lock():
            try:
                return _json(await self._program.answer(item, prepare=self._bridged[agent]))
            except Exception as error:
                # The workflow's owner reads this in n8n, so it may give the cause.
                return _json({"message": f"{type(error).__name__}: {error}"}, _failure(error)[0])


def _reporting(handler: Callable[[Request], Awaitable[Response]]) -> Callable[[Request], Awaitable[Response]]:
    async def endpoint(request: Request) -> Response:
        try:
            return await handler(request)
        except HTTPException as refusal:
            return _json({"message": refusal.detail}, refusal.status_code, refusal.headers)
        except Exception as error:
            status, message = _failure(error)
            return _json({"message": message}, status)

    return endpoint


def _failure(error: Exception) -> tuple[int, str]:
    """The status and message for a caller, who learns only of their own mistakes. The rest goes to the log."""
    if isinstance(error, MemtoolsError) and error.status < 500 and not isinstance(error, MissingVariable):
        return error.status, str(error)
    if isinstance(error, PermissionError) and error.errno is None:  # the program's own check, and not a file's
        return 403, str(error) or "Not allowed."
    logger.error("The agent failed: %s: %s", type(error).__name__, error, exc_info=error)
    return 500, "Error in workflow"


def _json(body: Any, status: int = 200, headers: Any = None) -> Response:
    # Escaped, since a model's text may hold half of a surrogate pair, which UTF-8 cannot.
    return Response(json.dumps(body, default=text), status, headers, "application/json")
