"""A message as one line of JSON, and back. Fields at their defaults are left out."""

import base64
import marshal
import uuid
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
from langchain_memtools.checks import from_json, to_json
from langchain_memtools.errors import InvalidInput

_CLASSES: dict[str, type[BaseMessage]] = {
    "human": HumanMessage,
    "ai": AIMessage,
    "tool": ToolMessage,
    "system": SystemMessage,
    "chat": ChatMessage,
    "function": FunctionMessage,
}
_EMPTY_BY_DEFAULT = frozenset(("additional_kwargs", "response_metadata", "tool_calls", "invalid_tool_calls"))
_USER_PREFIX = '{"type":"human"'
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


def _layout(kind: type[BaseMessage]) -> tuple[type[BaseMessage], dict[str, Any], list[tuple[str, type]]]:
    """The class, its fields in order with their defaults, and the fields that need a list or dict of their own."""
    fields = kind.model_fields.items()
    defaults = {
        name: "" if field.is_required() else field.get_default(call_default_factory=True) for name, field in fields
    }
    return kind, defaults, [(name, type(value)) for name, value in defaults.items() if isinstance(value, list | dict)]


_LAYOUTS = {name: _layout(kind) for name, kind in _CLASSES.items()}


def as_messages(given: Any) -> list[BaseMessage]:
    """Takes all that LangChain takes for a message or a list of them."""
    if isinstance(given, str | BaseMessage | dict):
        given = [given]
    if not isinstance(given, Iterable):
        raise InvalidInput(f"Expected a list of messages, not {given!r:.60}.")
    try:
        messages = convert_to_messages(given)
    except (ValueError, NotImplementedError, KeyError, TypeError) as error:
        raise InvalidInput(f"Not a message: {str(error).splitlines()[0]:.300}") from None
    return [message_chunk_to_message(m) if isinstance(m, BaseMessageChunk) else m for m in messages]


def encode(message: BaseMessage, extract: bool = False) -> str:
    """`extract` marks the message as one that facts may be drawn from."""
    if isinstance(message, BaseMessageChunk):
        message = message_chunk_to_message(message)
    if message.type not in _CLASSES:
        raise InvalidInput(f"A {type(message).__name__} cannot be stored in a conversation.")
    fields = {"type": message.type}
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
    return body[:-1] + _EXTRACT_SUFFIX if extract else body


def fingerprint(message: BaseMessage) -> int:
    """Changes when anything in the message does. For plain values it takes a third of the time of `encode`."""
    try:
        return hash(marshal.dumps((vars(message), message.model_extra), 2))  # later versions depend on identity
    except ValueError:
        return hash(encode(message))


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
    """Puts a message together as unpickling does. It was validated when made, which takes twice as long as this."""
    fields = _fields(body)
    kind, defaults, containers = _LAYOUTS[fields["type"]]
    values = defaults | fields
    for name, empty in containers:
        if name not in fields:
            values[name] = empty()
    extra = {name: values.pop(name) for name in fields if name not in defaults} if len(values) > len(defaults) else {}
    message = kind.__new__(kind)
    message.__setstate__(
        {
            "__dict__": values,
            "__pydantic_extra__": extra,
            "__pydantic_fields_set__": set(fields),
            "__pydantic_private__": None,
        }
    )
    return message


def validated(body: str) -> str:
    """A body that `encode` may not have written, as LangChain's validation leaves it. That may also refuse it."""
    fields = _fields(body)
    message = _CLASSES[fields["type"]](**fields)
    return body if vars(message) == vars(decode(body)) else encode(message, may_extract(body))


def _fields(body: str) -> dict[str, Any]:
    fields: dict[str, Any] = from_json(body)
    fields.pop("$extract", None)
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


def is_from_user(body: str) -> bool:
    return body.startswith(_USER_PREFIX)


def may_extract(body: str) -> bool:
    return body.endswith(_EXTRACT_SUFFIX)
