"""A message as one line of JSON, and back. Fields at their defaults are left out."""

import base64
import re
import uuid
import zlib
from collections.abc import Callable, Iterable
from datetime import date, datetime
from decimal import Decimal
from typing import Any

from langchain_core.documents import Document
from langchain_core.messages import (
    AIMessage,
    BaseMessage,
    BaseMessageChunk,
    ChatMessage,
    FunctionMessage,
    HumanMessage,
    SystemMessage,
    ToolMessage,
    convert_to_messages,
    message_chunk_to_message,
)
from pydantic_core import to_jsonable_python

from langchain_memtools import limits
from langchain_memtools.checks import from_json, listed, to_json
from langchain_memtools.errors import InvalidInput
from langchain_memtools.storage.contract import Draft

_CLASSES: dict[str, type[BaseMessage]] = {
    "human": HumanMessage,
    "ai": AIMessage,
    "tool": ToolMessage,
    "system": SystemMessage,
    "chat": ChatMessage,
    "function": FunctionMessage,
}
_EMPTY_BY_DEFAULT = {
    "additional_kwargs": dict,
    "response_metadata": dict,
    "tool_calls": list,
    "invalid_tool_calls": list,
}
# pydantic would fill these in too, but is slow over a default that it must make or copy.
_EMPTY_FIELDS = {
    type_name: [(name, make) for name, make in _EMPTY_BY_DEFAULT.items() if name in kind.model_fields]
    for type_name, kind in _CLASSES.items()
}
_USER_PREFIX = '{"type":"human"'
_COLLECTION_PREFIX = re.compile(r'{"type":"\w+","\$collection":("(?:[^"\\]|\\.)*")')
_EXTRACT_SUFFIX = ',"$extract":1}'

# Values that JSON lacks but messages carry, such as a signature in bytes or a retriever's documents.
_TYPES: dict[str, tuple[type, Callable[[Any], Any], Callable[[Any], Any]]] = {
    "bytes": (bytes, lambda value: base64.b64encode(value).decode(), base64.b64decode),
    "datetime": (datetime, datetime.isoformat, datetime.fromisoformat),
    "date": (date, date.isoformat, date.fromisoformat),
    "decimal": (Decimal, str, Decimal),
    "uuid": (uuid.UUID, str, uuid.UUID),
    "tuple": (tuple, list, tuple),
    "set": (set, list, set),
    "document": (Document, lambda value: dict(vars(value)), lambda fields: Document(**fields)),
}


def as_messages(given: Any) -> list[BaseMessage]:
    """Takes all that LangChain takes for a message or a list of them."""
    if isinstance(given, str | BaseMessage | dict):
        given = [given]
    if not isinstance(given, Iterable):
        raise InvalidInput(f"Expected a list of messages, not {given!r:.60}.")
    given = listed(given, "messages")
    try:
        messages = convert_to_messages(given)
    except (ValueError, NotImplementedError, KeyError, TypeError) as error:
        raise InvalidInput(f"Not a message: {str(error).splitlines()[0]:.300}") from None
    return [message_chunk_to_message(m) if isinstance(m, BaseMessageChunk) else m for m in messages]


def encode(message: BaseMessage, extract: bool = False, typed: int | None = None, collection: str | None = None) -> str:
    """`extract` marks the message as one that facts may be drawn from. See `typed_wording` and `collection_in` too."""
    if isinstance(message, BaseMessageChunk):
        message = message_chunk_to_message(message)
    if message.type not in _CLASSES:
        raise InvalidInput(f"A {type(message).__name__} cannot be stored in a conversation.")
    fields = {"type": message.type, "$collection": collection} if collection else {"type": message.type}
    for name, value in vars(message).items():
        if value or (value is not None and name not in _EMPTY_BY_DEFAULT):
            fields[name] = value
    if message.model_extra:
        fields |= {name: value for name, value in message.model_extra.items() if not name.startswith("$")}
    try:
        try:
            body = to_json(_typed(fields) if "artifact" in fields else fields)
        except TypeError:
            body = to_json(_typed(fields))
    except (RecursionError, ValueError):
        raise InvalidInput("A message holds a value that contains itself or is nested too deeply.") from None
    if len(body) > limits.MESSAGE_BYTES // 4 and len(body.encode()) > limits.MESSAGE_BYTES:
        raise InvalidInput(f"A message is larger than the limit of {limits.MESSAGE_BYTES:,} bytes as JSON.")
    if typed is not None:
        body = f'{body[:-1]},"$typed":{typed}}}'
    return body[:-1] + _EXTRACT_SUFFIX if extract else body


def draft_of(
    key: str, message: BaseMessage, extract: bool = False, typed: int | None = None, collection: str | None = None
) -> Draft:
    return Draft(key, encode(message, extract, typed, collection), id_hash(message.id) if message.id else None)


def id_hash(message_id: str) -> int:
    """Short enough to index cheaply. Whoever finds a message by it checks the id itself."""
    return zlib.crc32(message_id.encode("utf-8", "replace")) >> 1


def wording(message: BaseMessage) -> int:
    """A checksum of what a message says, whatever form a client sends it back in."""
    return zlib.crc32((" ".join(message.text.split()) or repr(message.content or "")).encode("utf-8", "replace"))


def typed_wording(body: str) -> int | None:
    """The `wording` that a user's message had before a guardrail changed it."""
    typed: int | None = from_json(body).get("$typed") if '"$typed":' in body[-50:] else None
    return typed


def collection_in(body: str) -> str | None:
    """The collection of the agent that saved a message, if it was kept to one."""
    found = _COLLECTION_PREFIX.match(body)
    return str(from_json(found[1])) if found else None


def _typed(fields: dict[str, Any]) -> dict[str, Any]:
    """The fields as plain JSON, with the path and type of each value that was not. No content can imitate that list."""
    found: list[tuple[list[Any], str]] = []

    def plain(value: Any, path: list[Any]) -> Any:
        if value is None or isinstance(value, str | int | float):
            return value
        if isinstance(value, list):
            return [plain(inner, [*path, place]) for place, inner in enumerate(value)]
        if isinstance(value, dict):
            if all(isinstance(key, str) for key in value):
                return {key: plain(inner, [*path, key]) for key, inner in value.items()}
            if all(isinstance(key, str | int | float | None) for key in value):
                pairs = plain([list(pair) for pair in value.items()], path)
                found.append((path, "dict"))
                return pairs
        for name, (kind, dump, _) in _TYPES.items():
            if isinstance(value, kind):
                dumped = plain(dump(value), path)
                found.append((path, name))
                return dumped
        return to_jsonable_python(
            value, bytes_mode="base64", fallback=lambda odd: getattr(odd, "tolist", odd.__repr__)()
        )

    result: dict[str, Any] = plain(fields, [])
    return result | {"$types": found} if found else result


def decode(body: str) -> BaseMessage:
    """Not validated again, which could change or refuse a message that a program altered after making it."""
    fields = _fields(body)
    for name, make in _EMPTY_FIELDS[fields["type"]]:
        if name not in fields:
            fields[name] = make()
    return _CLASSES[fields["type"]].model_construct(**fields)


def validated(body: str) -> str:
    """A body that `encode` may not have written, as LangChain's validation leaves it. That may also refuse it."""
    fields = _fields(body)
    message = _CLASSES[fields["type"]](**fields)
    if vars(message) == vars(decode(body)):
        return body
    return encode(message, may_extract(body), typed_wording(body), collection_in(body))


def _fields(body: str) -> dict[str, Any]:
    fields: dict[str, Any] = from_json(body)
    fields.pop("$extract", None)
    fields.pop("$typed", None)
    fields.pop("$collection", None)
    fields.setdefault("id", None)  # or each read would make up another
    for (*parents, last), name in fields.pop("$types", ()):
        holder = fields
        for step in parents:
            holder = holder[step]
        holder[last] = dict(holder[last]) if name == "dict" else _TYPES[name][2](holder[last])
    return fields


def has_chosen_id(message: BaseMessage) -> bool:
    """LangChain makes up an id for each new object, which says nothing about whether it is being said again."""
    return bool(message.id) and not str(message.id).startswith("lc_")


def has_given_id(message: BaseMessage) -> bool:
    """Whether its maker gave it an id. One that LangChain made up for an earlier message counts, as in an edit."""
    return bool(message.id) and "id" in message.model_fields_set


def is_from_user(body: str) -> bool:
    return body.startswith(_USER_PREFIX)


def may_extract(body: str) -> bool:
    return body.endswith(_EXTRACT_SUFFIX)
