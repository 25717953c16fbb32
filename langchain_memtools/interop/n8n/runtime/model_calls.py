"""What n8n's agent does around each call of its model."""

import asyncio
import base64
import time
from collections.abc import Callable
from typing import Any

from langchain.agents.middleware import AgentMiddleware, ModelRequest, ModelResponse
from langchain_core.messages import AIMessage, HumanMessage

from langchain_memtools.errors import InvalidInput, Unavailable
from langchain_memtools.interop.n8n.runtime.items import Item
from langchain_memtools.interop.n8n.runtime.values import FILES, entries, get, logger, text
from langchain_memtools.steps import Steps, arun, call, run

_TEXT_TYPES = ("text/", *(f"application/{each}" for each in ("json", "xml", "csv", "yaml", "x-yaml")))


class ModelCalls(AgentMiddleware):
    """Shows the model the item's files, fails on a tool call that is not JSON, and tries a failed call again.

    As in n8n, files are sent for this turn and not remembered. Unlike n8n, a retry repeats no tool that already ran.
    """

    def __init__(self, item: Item, *, images: bool = True, pdfs: bool = False, tries: int = 1, wait: float = 1) -> None:
        wanted = (*_TEXT_TYPES, *["image/"] * images, *["application/pdf"] * pdfs)
        files = [file for file in entries(item.get(FILES)) if text(get(file, "mimeType")).startswith(wanted)]
        self._files: list[Any] = list(map(_block, files))
        self._tries = tries
        self._wait = wait

    def wrap_model_call(self, request: ModelRequest, handler: Callable[..., Any]) -> ModelResponse[Any]:
        return run(self._call(request, handler))

    async def awrap_model_call(self, request: ModelRequest, handler: Callable[..., Any]) -> ModelResponse[Any]:
        return await arun(self._call(request, handler))

    def _call(self, request: ModelRequest, handler: Callable[..., Any]) -> Steps[ModelResponse[Any]]:
        if self._files:
            messages = request.messages
            after = 1 + max(place for place, message in enumerate(messages) if message.type == "human")
            request = request.override(messages=[*messages[:after], HumanMessage(self._files), *messages[after:]])
        for _ in range(self._tries - 1):
            try:
                return _checked((yield from call(handler, handler, request)))
            except Exception as error:
                logger.warning("The model call failed and is tried again: %s", error)
                yield from call(time.sleep, asyncio.sleep, self._wait)
        return _checked((yield from call(handler, handler, request)))


def _checked(response: ModelResponse[Any]) -> ModelResponse[Any]:
    for reply in response.result:
        if isinstance(reply, AIMessage) and reply.invalid_tool_calls:
            name = reply.invalid_tool_calls[0]["name"]
            raise Unavailable(f"The model called {name} with arguments that are not valid JSON.")
    return response


def _block(file: Any) -> dict[str, Any]:
    name, kind, data = (text(get(file, key)) for key in ("fileName", "mimeType", "data"))
    if kind.startswith("image/"):
        return {"type": "image_url", "image_url": {"url": f"data:{kind};base64,{data}"}}
    if kind.startswith("application/pdf"):
        return {"type": "file", "mime_type": "application/pdf", "base64": data, "filename": name or "attachment.pdf"}
    try:
        content = base64.b64decode(data).decode("utf-8-sig")
    except UnicodeDecodeError:
        raise InvalidInput(f"The file {name!r} is not UTF-8 text. Save it as UTF-8, and send it again.") from None
    except ValueError:
        raise InvalidInput(f"The data of the file {name!r} is not base64.") from None
    return {"type": "text", "text": f"File: {name or 'attachment'}\nContent:\n{content}"}
