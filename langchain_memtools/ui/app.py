"""The ASGI app: its routes, and how a page is run and how it fails."""

from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any

from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.middleware.base import BaseHTTPMiddleware
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Mount, Route
from starlette.types import Receive, Scope, Send

from langchain_memtools import InvalidInput, MemoryStore, MemtoolsError, ReadOnly, Strategy
from langchain_memtools.ui.gate import Authorize, Gate, notice
from langchain_memtools.ui.pages import conversations, jobs, memories, people, recall, views
from langchain_memtools.ui.visit import Settings, Visit, query_string

if TYPE_CHECKING:
    from langgraph.checkpoint.base import BaseCheckpointSaver

Handler = Callable[[Visit], Response]

_PAGES: dict[str, Handler] = {
    "": people.users,
    "memories": memories.listing,
    "memory": memories.one,
    "conversations": conversations.listing,
    "conversation": conversations.transcript,
    "attachment": conversations.attachment,
    "recall": recall.recall,
    "views": views.listing,
    "jobs": jobs.listing,
    "data": people.data,
    "export": people.export,
}
_CHANGES: dict[str, Handler] = {
    "edit": memories.edit,
    "restore": memories.restore,
    "forget": memories.forget,
    "refresh": views.refresh,
    "retry": jobs.retry,
    "erase": people.erase,
}
_ADVICE = {
    400: "Go back, and correct it. Nothing was changed.",
    404: "It may have been deleted or have expired, or the address is mistyped.",
    405: "This address belongs to a button. Go back, and use that.",
    503: "Check that the database and the embedding model can be reached, and reload this page.",
}
_MODEL_ADVICE = "A search needs the store's model. Name it with --embeddings, or serve an Inspector from your program."


class Inspector:
    """An ASGI app that shows a whole store, with every tenant and user, to whoever is let in.

    Args:
        store: The store to show.
        edit: Allow changes: editing and forgetting memories, erasing users, retrying jobs and refreshing views.
        authorize: Your own login, in place of the one-time link. A sync or async function of the Starlette request,
            which returns True to let it in.
        hosts: The names under which it is reached, besides loopback.
        strategies: Your agent's strategies by name, to offer beside the built-in ones. The first is the default.
        checkpointer: Erasing a user deletes their threads here too.
    """

    def __init__(
        self,
        store: MemoryStore,
        *,
        edit: bool = False,
        authorize: Authorize | None = None,
        hosts: str | Iterable[str] = (),
        strategies: Mapping[str, Strategy] | None = None,
        checkpointer: "BaseCheckpointSaver[Any] | None" = None,
    ) -> None:
        self._settings = Settings(store, edit, dict(strategies or {}), checkpointer)
        self._gate = Gate(authorize, [hosts] if isinstance(hosts, str) else hosts)
        routes = [self._route(name, page, "GET") for name, page in _PAGES.items()]
        routes += [self._route(name, change, "POST") for name, change in _CHANGES.items()]
        self._app = Starlette(
            routes=[Mount(self._gate.prefix, routes=routes)],
            middleware=[Middleware(BaseHTTPMiddleware, dispatch=self._gate.dispatch)],
            exception_handlers={HTTPException: self._failed, MemtoolsError: self._failed, Exception: _crashed},
        )

    def link(self, url: str, *, user_id: str | None = None, tenant_id: str | None = None, shared: bool = False) -> str:
        """A new link that lets one browser in. `url` is where this app is served.

        It opens at that user or tenant or, with `shared`, at the data that belongs to no user.
        """
        if not self._gate.prefix:
            raise InvalidInput("With authorize=, there is no one-time link.")
        owner = {"tenant": tenant_id, "user": user_id, "shared": 1 if shared else None}
        query = query_string(owner | {"key": self._gate.new_key()})
        return f"{url.rstrip('/')}{self._gate.prefix}/{'memories' if user_id is not None or shared else ''}{query}"

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await self._app(scope, receive, send)

    def _route(self, name: str, handler: Handler, method: str) -> Route:
        async def endpoint(request: Request) -> Response:
            visit = Visit(self._settings, request)
            if method == "POST":
                if not self._settings.edit:
                    raise ReadOnly("The inspector is read-only. Start it with --edit to make changes.")
                async with request.form(max_files=0) as form:
                    # A browser sends every line break as CRLF.
                    visit.form = {field: str(value).replace("\r\n", "\n") for field, value in form.items()}
            return await run_in_threadpool(handler, visit)

        return Route(f"/{name}", endpoint, methods=[method])

    def _failed(self, request: Request, error: Exception) -> Response:
        if isinstance(error, HTTPException):
            status, title, detail = error.status_code, error.detail, ""
        else:
            assert isinstance(error, MemtoolsError)
            status, title, detail = error.status, error.title, str(error)
        visit = Visit(self._settings, request)
        advice = _MODEL_ADVICE if status == 409 and visit.get("q") else _ADVICE.get(status)
        return visit.page("error", status, title=title, detail=detail, advice=advice)


def _crashed(request: Request, error: Exception) -> Response:
    """The visitor may not have been let in, as when `authorize` itself raised."""
    return notice(500, "Something went wrong", "The traceback is in the server's log, or in its terminal.")
