"""Images, documents, audio and video in messages: what they cost, and when old ones leave a request."""

import base64
import io
import zlib
from collections import deque
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, TypeAlias

from langchain_core.messages import BaseMessage

Block: TypeAlias = str | dict[str, Any]

# The block types of LangChain and of each provider. Bedrock's blocks have no type, but one key with such a name.
_KINDS = {
    **dict.fromkeys(("image", "image_url", "input_image"), "image"),
    **dict.fromkeys(("file", "document", "input_file", "text-plain", "media"), "file"),
    **dict.fromkeys(("audio", "input_audio"), "audio"),
    **dict.fromkeys(("video", "video_url"), "video"),
}
# Providers scale an image down, and read a PDF page as its text and a picture. These are near Anthropic's counts,
# which are among the highest.
_IMAGE_TOKENS = 1600
_PAGE_TOKENS = 2000
_PAGE_BYTES = 50_000  # for a file whose pages cannot be counted
_RECORDING_BYTES_PER_TOKEN = 500
_REQUEST_BYTES = 18_000_000  # as base64: Gemini takes 20 MB in a request, and Anthropic 32
_COMPARED = 4096  # characters
_REMEMBERED_FILES = 1000
_pages: dict[int, int] = {}  # by the hash of a PDF, so that the file itself is not held


class _Load(NamedTuple):
    """What attachments add to a request, or the most that they may."""

    size: float
    images: float
    files: float


_USUAL_LIMIT = _Load(_REQUEST_BYTES, images=100, files=100)
_LIMITS = {"langchain_aws": _Load(_REQUEST_BYTES, 20, 5), "langchain_mistralai": _Load(_REQUEST_BYTES, 8, 100)}
_STRICTEST_LIMIT = _Load(*map(min, *_LIMITS.values()))


def _kind(block: Block) -> str | None:
    if isinstance(block, str):
        return None
    kind = _KINDS.get(str(next(iter(block)) if len(block) == 1 else block.get("type")))
    return _KINDS.get(str(block.get("mime_type")).partition("/")[0], kind) if kind == "file" else kind


def is_attachment(block: Block) -> bool:
    return _kind(block) is not None


def placeholder(block: Block) -> str:
    return f"[{_kind(block)} left out]"


def _values(part: object) -> Iterator[str | bytes]:
    if isinstance(part, str | bytes):
        yield part
    elif isinstance(part, dict | list):
        for inner in part.values() if isinstance(part, dict) else part:
            yield from _values(inner)


def _data(block: Block) -> str | bytes:
    """Each provider keeps the data under other keys, but it is always the longest value."""
    return max(_values(block), key=len, default="")


def attachment_marks(message: BaseMessage) -> set[int]:
    """A checksum of the end of each attachment's data, which is the same in each provider's form of it."""
    blocks = message.content if isinstance(message.content, list) else ()
    ends = (_data(block)[-_COMPARED:] for block in blocks if is_attachment(block))
    return {zlib.crc32(ascii(end).rpartition("base64,")[2].strip("'").encode()) for end in ends}


def _encoded_size(data: str | bytes) -> int:
    return len(data) if isinstance(data, str) else len(data) * 4 // 3


def attachment_tokens(block: Block) -> int:
    """About what a provider counts for an attachment. That has little to do with the length of its base64."""
    kind, data = _kind(block), _data(block)
    size = _encoded_size(data) * 3 // 4
    if kind == "image":
        return _IMAGE_TOKENS
    if kind != "file":
        return max(size // _RECORDING_BYTES_PER_TOKEN, 100)
    if any(isinstance(value, str) and value.startswith(("text/", "data:text/")) for value in _values(block)):
        return len(data) // 4
    return _PAGE_TOKENS * (_pdf_pages(data) or size // _PAGE_BYTES + 1)


def _pdf_pages(data: str | bytes) -> int:
    """0 for anything but a readable PDF."""
    if (pages := _pages.get(key := hash(data))) is None:
        import pypdf  # it takes a while, and most conversations hold no file

        try:
            raw = data if isinstance(data, bytes) else base64.b64decode(data.rpartition(",")[2])
            pages = len(pypdf.PdfReader(io.BytesIO(raw)).pages) if b"%%EOF" in raw[-1024:] else 0
        except Exception:  # a damaged file raises errors of many kinds, and is for the provider to judge
            pages = 0
        if len(_pages) >= _REMEMBERED_FILES:
            _pages.clear()
        _pages[key] = pages
    return pages


def within_limits(messages: Sequence[BaseMessage], model: object = None) -> list[BaseMessage]:
    """Puts a note in place of attachments that the model cannot read, or that would make the request too large.

    At a limit, the oldest leave until half of it is free, so that the next requests extend this one. Those that the
    model has yet to reply to always stay: if they are too much, the user should hear it from the provider.
    """
    kept: deque[tuple[int, int, _Load]] = deque()
    leaving: dict[int, set[int]] = {}
    limit = _STRICTEST_LIMIT if model is None else _LIMITS.get(_package(model), _USUAL_LIMIT)
    last_reply = max((place for place, message in enumerate(messages) if message.type == "ai"), default=-1)
    last_question = max((place for place, message in enumerate(messages) if message.type == "human"), default=-1)

    def exceeds(share: float) -> bool:
        totals = map(sum, zip(*(load for _, _, load in kept), strict=True))
        return any(total > most * share for total, most in zip(totals, limit, strict=False))

    for place, message in enumerate(messages):
        if isinstance(message.content, str):
            continue
        for index, block in enumerate(message.content):
            if kind := _kind(block):
                if place < min(last_reply, last_question) and not _can_read(model, kind, message.type):
                    leaving.setdefault(place, set()).add(index)
                else:
                    kept.append((place, index, _Load(_encoded_size(_data(block)), kind == "image", kind == "file")))
        if exceeds(1):
            while kept and kept[0][0] < last_reply and exceeds(1 if kept[0][0] == place else 0.5):
                oldest, index, _ = kept.popleft()
                leaving.setdefault(oldest, set()).add(index)
    return [_with_placeholders(m, leaving[place]) if place in leaving else m for place, m in enumerate(messages)]


def _package(model: object) -> str:
    return type(model).__module__.partition(".")[0]


def _can_read(model: object, kind: str, role: str) -> bool:
    """Whether a model takes what an earlier one may have been sent. Many profiles say nothing, which counts as yes."""
    uses_chat_completions = _package(model) == "langchain_mistralai" or not getattr(model, "use_responses_api", True)
    if role == "tool" and uses_chat_completions:
        return False  # that protocol has only text in a tool's result
    name, profile = "pdf" if kind == "file" else kind, getattr(model, "profile", None) or {}
    return profile.get(f"{name}_inputs") is not False and profile.get(f"{name}_{role}_message") is not False


def _with_placeholders(message: BaseMessage, indexes: set[int]) -> BaseMessage:
    content = [
        {"type": "text", "text": placeholder(block)} if index in indexes else block
        for index, block in enumerate(message.content)
    ]
    return message.model_copy(update={"content": content})
