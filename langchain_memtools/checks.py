"""Checks on what callers pass, and the form in which ids and JSON are stored."""

import itertools
import json
import math
import re
import uuid
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from typing import Any, TypeAlias, TypeVar

from langchain_memtools import limits
from langchain_memtools.errors import InvalidInput

T = TypeVar("T")
Duration: TypeAlias = float | timedelta
Id: TypeAlias = str | int | uuid.UUID

_UNSTORABLE = re.compile("[\x00\x01\ud800-\udfff]")
_ESCAPED = re.compile("\x01([0-9a-f]{4})")
_LONGEST_DURATION = 1000 * 365 * 86400
_encode = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode
_decode = json.JSONDecoder().raw_decode


def checked_id(value: object, name: str) -> str:
    if isinstance(value, int | uuid.UUID) and not isinstance(value, bool):
        return str(value)
    if not isinstance(value, str) or not value:
        raise InvalidInput(f"{name} must be a non-empty string, not {value!r:.60}.")
    if len(value) > limits.ID_BYTES // 5 and len(to_key(value).encode()) > limits.ID_BYTES:
        raise InvalidInput(f"{name} is longer than the limit of {limits.ID_BYTES} bytes.")
    return value


def listed(items: Iterable[T], name: str) -> list[T]:
    """One call's items. Reading stops at the limit, since a generator may have no end."""
    taken = list(itertools.islice(items, limits.BATCH + 1))
    if len(taken) > limits.BATCH:
        raise InvalidInput(f"The {name} in one call are over the limit of {limits.BATCH:,}.")
    return taken


def to_key(id: str) -> str:
    """An id with NUL and lone surrogates escaped, which no database takes as text."""
    return id if id.isprintable() else _UNSTORABLE.sub(lambda match: f"\x01{ord(match[0]):04x}", id)


def from_key(key: str) -> str:
    return _ESCAPED.sub(lambda match: chr(int(match[1], 16)), key) if "\x01" in key else key


def key_of(value: object, name: str) -> str:
    return to_key(checked_id(value, name))


def to_json(value: Any) -> str:
    """One line of JSON that any database can hold: a lone surrogate becomes its JSON escape."""
    text = _encode(value)
    return text if text.isascii() else text.encode("utf-8", "backslashreplace").decode()


def from_json(text: str) -> Any:
    """What `to_json` wrote, in half the time of `json.loads`, which looks for space and other text around it."""
    return _decode(text)[0]


def well_formed(text: str) -> str:
    """The text with each half of a broken emoji replaced, as models refuse those."""
    return text if text.isascii() else text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def checked_text(value: object, name: str) -> str:
    if not isinstance(value, str) or not value.strip():
        raise InvalidInput(f"{name} must be a string with some text in it, not {value!r:.60}.")
    if len(value) > limits.MEMORY_CHARACTERS:
        raise InvalidInput(f"{name} has {len(value):,} characters; the limit is {limits.MEMORY_CHARACTERS:,}.")
    return value


def checked_count(value: object, name: str, most: float = math.inf, least: int = 1) -> int:
    if isinstance(value, bool) or not isinstance(value, int) or not least <= value <= most:
        bounds = f"of at least {least}" if most == math.inf else f"from {least} to {most:,}"
        raise InvalidInput(f"{name} must be a whole number {bounds}, not {value!r:.60}.")
    return value


def checked_number(value: object, name: str) -> float:
    if isinstance(value, bool) or not isinstance(value, int | float) or not math.isfinite(value):
        raise InvalidInput(f"{name} must be a number, not {value!r:.60}.")
    return float(value)


def seconds(value: Duration, name: str) -> float:
    amount = value.total_seconds() if isinstance(value, timedelta) else value
    if isinstance(amount, bool) or not isinstance(amount, int | float) or not 0 < amount <= _LONGEST_DURATION:
        raise InvalidInput(f"{name} must be a positive number of seconds or a timedelta, not {value!r:.60}.")
    return float(amount)


def timestamp(value: datetime | float | str, name: str) -> float:
    """Epoch seconds. A time with no zone is UTC."""
    try:
        moment = datetime.fromisoformat(value) if isinstance(value, str) else value
        if not isinstance(moment, datetime):
            moment = to_datetime(moment)
        epoch_seconds = (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
        to_datetime(epoch_seconds)  # at the calendar's ends, it could be stored but never read
        return epoch_seconds
    except (ValueError, TypeError, OverflowError, OSError):
        raise InvalidInput(f"{name} must be a datetime, epoch seconds or ISO 8601 text, not {value!r:.60}.") from None


def utc_offset(value: datetime | float | str | None) -> int | None:
    """In seconds, of a time that `timestamp` has accepted. None if it names no zone."""
    moment = datetime.fromisoformat(value) if isinstance(value, str) else value
    offset = moment.utcoffset() if isinstance(moment, datetime) else None
    return None if offset is None else int(offset.total_seconds())


def to_datetime(epoch_seconds: float) -> datetime:
    return datetime.fromtimestamp(epoch_seconds, UTC)
