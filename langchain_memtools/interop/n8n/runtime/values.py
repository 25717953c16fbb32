"""JavaScript's way with values, for translated expressions. `None` stands for both null and undefined."""

import json
import logging
import math
import re
from collections.abc import Mapping
from datetime import datetime
from typing import Any

from langchain_memtools.errors import InvalidInput

logger = logging.getLogger("langchain_memtools.n8n")

# What an item carries beside its fields: other nodes' output, what n8n worked out for it, and uploads.
NODES, VALUES, FILES = "$nodes", "$values", "$files"
_LONGEST_LIST = 1000
_PLACEHOLDER = re.compile(r"\{\{ (\w+) \}\}")


def at(value: Any, key: Any) -> Any:
    """`value?.[key]`"""
    name = text(key)
    if isinstance(value, Mapping):
        return value.get(name)
    if isinstance(value, list | str):
        if name == "length":
            return len(value)
        if name.isdecimal() and int(name) < len(value):
            return value[int(name)]
    return None


def get(value: Any, path: str) -> Any:
    """`get(item, "messages.0.text")` is `item?.messages?.[0]?.text`."""
    for key in path.split("."):
        value = at(value, key)
    return value


def coalesce(*values: Any) -> Any:
    """`a ?? b`"""
    return next((value for value in values if value is not None), None)


def text(value: Any) -> str:
    """A value as it reads inside text. Nothing reads as "", and an object as JSON."""
    if value is None:
        return ""
    if isinstance(value, str):
        return value
    if isinstance(value, datetime):
        return value.isoformat(timespec="milliseconds")
    if isinstance(value, float):
        return str(int(value)) if value.is_integer() and abs(value) < 1e21 else json.dumps(value)
    return to_json(value)


def _pasted(value: Any) -> str:
    """Among other text, a plain list reads "a,b" as in n8n. Objects stay JSON, where n8n has "[object Object]"."""
    is_plain_list = isinstance(value, list) and not any(isinstance(entry, Mapping | list) for entry in value)
    return join(value) if is_plain_list else text(value)


def concat(*values: Any) -> str:
    return "".join(map(_pasted, values))


def render(template: str, /, **values: Any) -> str:
    """Fills each `{{ name }}` that has a value here. Other braces, and braces inside the values, stay as they are."""
    if missing := [name for name, value in values.items() if value is None]:
        logger.warning("The item has no value for %s, so the text has a gap there.", ", ".join(missing))
    return _PLACEHOLDER.sub(lambda found: _pasted(values.get(found[1], found[0])), template)


def number(value: Any) -> int | float:
    """`Number(value)`: NaN for what is not a number."""
    if isinstance(value, int):
        return int(value)
    try:
        result = float(value)
    except (TypeError, ValueError):
        return 0 if value == "" else math.nan
    return int(result) if result.is_integer() else result


def number_or(value: Any, default: float) -> float:
    """A numeric setting, or `default` if the value is not a number."""
    return number(value) if value != "" and math.isfinite(number(value)) else default


def floor(value: float) -> float:
    return math.floor(value) if math.isfinite(value) else value


def ceil(value: float) -> float:
    return -floor(-value)


def divide(left: float, right: float) -> float:
    return left / right if right else left * math.inf


def index(value: Any) -> int:
    """A bound of `slice` or `substring`."""
    return int(number_or(value, 0))


def includes(whole: Any, part: Any) -> bool:
    """`whole?.includes(part)`, of a list or a text."""
    return part in whole if isinstance(whole, list) else part is not None and text(part) in text(whole)


def parse_int(value: Any) -> int | None:
    found = re.match(r"\s*[-+]?\d+", text(value))
    return int(found[0]) if found else None


def parse_float(value: Any) -> int | float | None:
    found = re.match(r"\s*[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", text(value))
    return number(found[0]) if found else None


def add(left: Any, right: Any) -> Any:
    """`left + right`: a sum of two numbers, else joined text."""
    if isinstance(left, int | float) and isinstance(right, int | float):
        return left + right
    return concat(left, right)


def entries(value: Any) -> list[Any]:
    """The entries of a list, and none for a missing one."""
    return [] if value is None else list(value)


def join(values: Any, separator: str = ",") -> str:
    return separator.join(map(text, entries(values)))


def split(value: Any, separator: str) -> list[str]:
    return text(value).split(separator) if separator else list(text(value))


def comma_list(value: Any) -> list[str]:
    """The entries of "a, b", as n8n's list fields are typed."""
    parts = map(text, value) if isinstance(value, list) else text(value).split(",")
    return [part.strip() for part in parts if part.strip()]


def to_json(value: Any, indent: int | None = None) -> str:
    """`JSON.stringify(value, null, indent)`"""
    written = json.dumps(value, default=lambda other: text(other) if isinstance(other, datetime) else str(other))
    finite = json.loads(written, parse_constant=lambda _: None, object_hook=own_fields)  # JSON has no NaN
    return json.dumps(finite, ensure_ascii=False, indent=indent, separators=None if indent else (",", ":"))


def own_fields(item: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in item.items() if name not in (NODES, VALUES, FILES)}


def from_json(value: Any) -> Any:
    """Parses JSON text. A value that is already parsed is returned as it is."""
    try:
        return json.loads(value) if isinstance(value, str) else value
    except ValueError as error:
        raise InvalidInput(f"A value is not valid JSON: {error}") from error


def present(values: Mapping[str, Any]) -> dict[str, Any]:
    """The entries that have a value."""
    return {key: value for key, value in values.items() if value is not None}


def path_keys(path: str) -> list[str]:
    """The keys in "a.b[0]"."""
    return re.findall(r"[^.\[\]]+", path) or [path]


def nested(values: Mapping[str, Any]) -> dict[str, Any]:
    """`{"user.name": "Ann"}` as `{"user": {"name": "Ann"}}`, without the entries that have no value."""
    root: dict[str, Any] = {}
    for path, value in present(values).items():
        root = _put(root, path_keys(path), value)
    return root


def _put(holder: Any, keys: list[str], value: Any) -> Any:
    if not keys:
        return value
    key, *rest = keys
    is_index = key.isdecimal() and int(key) < _LONGEST_LIST
    if is_index and not isinstance(holder, dict):
        entries = [*holder] if isinstance(holder, list) else []
        entries += [None] * (int(key) + 1 - len(entries))
        entries[int(key)] = _put(entries[int(key)], rest, value)
        return entries
    fields = holder if isinstance(holder, dict) else {}
    return {**fields, key: _put(fields.get(key), rest, value)}
