"""What a message holds, as the parts that a page shows."""

import base64
import mimetypes
from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

from langchain_core.messages import BaseMessage

from langchain_memtools.ui.rendering import as_json

_ATTACHMENTS = {"image": "Image", "audio": "Audio", "video": "Video", "file": "File", "text-plain": "Text file"}
# SVG is not among them, since it can hold a script.
_PICTURES = ("image/png", "image/jpeg", "image/gif", "image/webp")


class Part(NamedTuple):
    kind: Literal["text", "call", "attachment", "other"]
    text: str
    """Of an attachment, its name or address."""
    label: str = ""
    mime_type: str = ""
    encoded: str = ""

    @property
    def is_picture(self) -> bool:
        return bool(self.encoded) and self.mime_type in _PICTURES

    @property
    def size(self) -> int:
        return len(self.encoded.rstrip("=")) * 3 // 4

    @property
    def filename(self) -> str:
        return self.text[:120] or f"attachment{mimetypes.guess_extension(self.mime_type) or ''}"

    @property
    def data(self) -> bytes:
        return base64.b64decode(self.encoded)


def parts_of(message: BaseMessage) -> list[Part]:
    calls = [
        Part("call", as_json(call["args"], None), call["name"] or "")
        for call in (*getattr(message, "tool_calls", ()), *getattr(message, "invalid_tool_calls", ()))
    ]
    try:
        blocks = [block for block in message.content_blocks if block["type"] not in ("tool_call", "invalid_tool_call")]
    except (LookupError, TypeError, ValueError, AttributeError):  # LangChain expects blocks that a provider would take
        return [Part("other", as_json(message.content), "content"), *calls]
    return [*map(_part, blocks), *calls]


def _part(block: Mapping[str, Any]) -> Part:
    kind = block["type"]
    if kind == "text":
        return Part("text", str(block.get("text", "")))
    if kind not in _ATTACHMENTS:
        return Part("other", str(block.get("reasoning") or as_json(block.get("value", block))), kind.replace("_", " "))
    extras = block.get("extras")
    named = {**(extras if isinstance(extras, dict) else {}), **block}
    name = next((str(named[key]) for key in ("filename", "title", "url", "file_id", "text") if named.get(key)), "")
    mime_type, encoded = str(block.get("mime_type") or ""), str(block.get("base64") or "")
    if name.startswith("data:") and ";base64," in name:
        name, (mime_type, encoded) = "", name.removeprefix("data:").split(";base64,", 1)
    return Part("attachment", name, _ATTACHMENTS[kind], mime_type, encoded)
