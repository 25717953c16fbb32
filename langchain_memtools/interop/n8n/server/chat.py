"""The forms that n8n's chat protocol gives to requests, past messages and streamed answers."""

import asyncio
import base64
import json
import time
from collections.abc import AsyncIterator, Iterable
from typing import Any

from langchain_core.messages import BaseMessage
from starlette.datastructures import UploadFile
from starlette.requests import Request

from langchain_memtools.errors import InvalidInput
from langchain_memtools.interop.n8n.runtime.values import FILES, own_fields

_FORMS = ("multipart/form-data", "application/x-www-form-urlencoded")
_SHOWN = {"human": "HumanMessage", "ai": "AIMessage"}


async def json_object(request: Request) -> dict[str, Any]:
    try:
        body = json.loads(await request.body())
    except (ValueError, RecursionError):
        body = None
    if not isinstance(body, dict):
        raise InvalidInput('The body must be a JSON object, such as {"sessionId": "s1", "chatInput": "Hello"}.')
    return body


async def item_of(request: Request) -> dict[str, Any]:
    """A caller's fields and uploads. It can never supply what stands for the output of other nodes."""
    if not request.headers.get("content-type", "").lower().startswith(_FORMS):
        return own_fields(await json_object(request))
    async with request.form() as form:
        fields = own_fields({name: value for name, value in form.items() if isinstance(value, str)})
        uploads = [value for _, value in form.multi_items() if isinstance(value, UploadFile)]
        described = [{"fileName": upload.filename, "mimeType": upload.content_type} for upload in uploads]
        contents = [base64.b64encode(await upload.read()).decode() for upload in uploads]
    files = [{**file, "data": data} for file, data in zip(described, contents, strict=True)]
    return {**fields, "files": described, FILES: files} if files else fields


def shown_messages(messages: Iterable[BaseMessage]) -> list[dict[str, Any]]:
    """What the user and the assistant said, as LangChain.js serialises it. Tool results are not for the user."""
    return [
        {
            "lc": 1,
            "type": "constructor",
            "id": ["langchain_core", "messages", _SHOWN[message.type]],
            "kwargs": {"content": str(message.text), "additional_kwargs": {}, "response_metadata": {}},
        }
        for message in messages
        if message.type in _SHOWN and message.text and not message.additional_kwargs.get("hideFromUI")
    ]


class ChatStream:
    """One answer as JSON lines: begin, an item for each piece of text, then end or error."""

    def __init__(self, node_name: str) -> None:
        self._node_name = node_name
        self._lines: asyncio.Queue[str | None] = asyncio.Queue()
        self.has_text = False
        self._send("begin")

    def text(self, piece: str) -> None:
        self.has_text = True
        self._send("item", content=piece)

    def close(self, error: str | None = None) -> None:
        if error is None:
            self._send("end")
        else:
            self._send("error", content=error)
        self._lines.put_nowait(None)

    async def __aiter__(self) -> AsyncIterator[str]:
        while line := await self._lines.get():
            yield line

    def _send(self, type: str, **fields: str) -> None:
        node = {"nodeId": self._node_name, "nodeName": self._node_name, "itemIndex": 0, "runIndex": 0}
        metadata = {**node, "timestamp": int(time.time() * 1000)}
        self._lines.put_nowait(json.dumps({"type": type, **fields, "metadata": metadata}) + "\n")
