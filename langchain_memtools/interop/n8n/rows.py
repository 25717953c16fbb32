"""Chat messages as n8n and the Python history classes store them.

A flat row has `type` beside the message's fields (n8n on Postgres). A nested row has the fields under `data`
(n8n on Redis, and every Python class). Both are read anywhere; each is written only where n8n expects it.
"""

import json
import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from langchain_core.messages import (
    AIMessage,
    BaseMessage,
    ChatMessage,
    FunctionMessage,
    HumanMessage,
    SystemMessage,
    ToolMessage,
)
from pydantic import ValidationError
from pydantic_core import to_jsonable_python

from langchain_memtools.errors import InvalidInput

_N8N_TYPES: dict[str, type[BaseMessage]] = {
    "human": HumanMessage,
    "ai": AIMessage,
    "system": SystemMessage,
    "tool": ToolMessage,
    "function": FunctionMessage,
    "generic": ChatMessage,
}
_TYPES: dict[str, type[BaseMessage]] = {
    **_N8N_TYPES,
    "chat": ChatMessage,
    **{f"{kind.__name__}Chunk": kind for kind in _N8N_TYPES.values()},
}
_NOT_IN_JSONB = re.compile("[\x00\ud800-\udfff]")
_EXACT = "memtools_exact"


@dataclass(frozen=True)
class UnreadableRow:
    position: int
    """In its conversation, counting from 1 at the oldest row."""
    reason: str
    raw: str | bytes


def decode_rows(rows: Iterable[str | bytes]) -> tuple[list[BaseMessage], list[UnreadableRow]]:
    """The messages of a conversation's rows, oldest first, and the rows that hold no message."""
    messages, unreadable = [], []
    for position, raw in enumerate(rows, 1):
        try:
            messages.append(decode_row(raw))
        except InvalidInput as error:
            unreadable.append(UnreadableRow(position, str(error), raw))
    return messages, unreadable


def decode_row(raw: str | bytes) -> BaseMessage:
    """The message in one row's JSON. Raises `InvalidInput` with the reason when there is none."""
    try:
        row = json.loads(raw)
    except (ValueError, RecursionError):
        raise InvalidInput("it is not JSON") from None
    if not isinstance(row, dict):
        raise InvalidInput("it is not a JSON object")
    kind = _TYPES.get(str(row.get("type")))
    if kind is None:
        raise InvalidInput(f"its type is {row.get('type')!r}, not one of {', '.join(_N8N_TYPES)}")
    stored = row["data"] if isinstance(row.get("data"), dict) else {"content": row.get("text"), **row}
    fields = {name: stored[name] for name in kind.model_fields if name != "type" and stored.get(name) is not None}
    try:
        if exact := fields.get("response_metadata", {}).get(_EXACT):
            return decode_row(exact)
        return kind(**(_with_plain_calls(fields) if kind is AIMessage else fields))
    except ValidationError as error:
        raise InvalidInput(f"its {error.errors()[0]['loc'][0]} is missing or malformed") from None
    except (AttributeError, KeyError, TypeError, ValueError):
        raise InvalidInput(f"its fields are not those of a message of type {row['type']!r}") from None


def _with_plain_calls(fields: dict[str, Any]) -> dict[str, Any]:
    """Undoes what n8n's agent does to a tool call when it saves one."""
    content = fields.get("content")
    # With Anthropic's thinking on, the call is only in the content.
    calls = fields.get("tool_calls") or [
        {"id": block["id"], "name": block["name"], "args": block["input"]}
        for block in (content if isinstance(content, list) else ())
        if isinstance(block, dict) and block.get("type") == "tool_use"
    ]
    if not calls:
        return fields
    for call in calls:
        if "id" in call["args"] and call["args"]["id"] == call.get("id"):
            del call["args"]["id"]
    return {**fields, "content": content or "", "tool_calls": calls}


def nested_row(message: BaseMessage, shown: BaseMessage | None = None) -> str:
    """n8n reads `shown` in the message's place."""
    row = _with_exact_copy(_encode(shown or message), message)
    return json.dumps({"type": row.pop("type"), "data": row})


def flat_row(message: BaseMessage, shown: BaseMessage | None = None) -> str:
    # jsonb holds no NUL and no half of a surrogate pair, so n8n reads U+FFFD there.
    return json.dumps(_with_exact_copy(_storable(_encode(shown or message)), message))


def _with_exact_copy(row: dict[str, Any], message: BaseMessage) -> dict[str, Any]:
    """Where the row differs from the message, it carries a copy that n8n ignores and `decode_row` prefers."""
    if row != (exact := _encode(message)):
        row["response_metadata"][_EXACT] = json.dumps(exact)
    return row


def _encode(message: BaseMessage) -> dict[str, Any]:
    for name, kind in _N8N_TYPES.items():
        if isinstance(message, kind):
            fields = {field: getattr(message, field) for field in kind.model_fields if field != "type"}
            text = json.dumps(
                {field: value for field, value in fields.items() if value is not None},
                default=lambda value: to_jsonable_python(value, fallback=str, bytes_mode="base64"),
            )
            return {"type": name, **json.loads(text, parse_constant=lambda _: None)}  # JavaScript cannot parse NaN
    raise InvalidInput(f"n8n cannot read a {type(message).__name__}, so nothing was saved.")


def _storable(value: Any) -> Any:
    if isinstance(value, dict):
        return {_storable(key): _storable(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_storable(item) for item in value]
    return _NOT_IN_JSONB.sub("\ufffd", value) if isinstance(value, str) else value
