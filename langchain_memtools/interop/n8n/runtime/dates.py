"""`$now`, `$today` and Luxon's format tokens, in English."""

import os
import re
from collections.abc import Callable
from datetime import datetime
from zoneinfo import ZoneInfo

_PIECE = re.compile(r"'([^']*)'|([A-Za-z])\2*")
_TOKENS: dict[str, Callable[[datetime], object]] = {
    "y": lambda at: at.year,
    "M": lambda at: at.month,
    "L": lambda at: at.month,
    "d": lambda at: at.day,
    "H": lambda at: at.hour,
    "h": lambda at: at.hour % 12 or 12,
    "m": lambda at: at.minute,
    "s": lambda at: at.second,
    "E": datetime.isoweekday,
    "c": datetime.isoweekday,
    "W": lambda at: at.isocalendar().week,
    "SSS": lambda at: f"{at.microsecond // 1000:03}",
    "X": lambda at: int(at.timestamp()),
    "x": lambda at: int(at.timestamp() * 1000),
    "z": lambda at: at.tzinfo,
    "ZZ": lambda at: at.isoformat()[-6:],
    "T": lambda at: f"{at:%H:%M}",  # also what an unquoted T between a date and a time gives in Luxon
}
_STRFTIME = {
    "yyyy": "%Y", "yy": "%y", "MM": "%m", "LL": "%m", "MMM": "%b", "LLL": "%b", "MMMM": "%B", "LLLL": "%B", "dd": "%d",
    "EEE": "%a", "ccc": "%a", "EEEE": "%A", "cccc": "%A", "HH": "%H", "hh": "%I", "mm": "%M", "ss": "%S", "a": "%p",
    "WW": "%V", "ZZZ": "%z", "ZZZZ": "%Z", "TT": "%H:%M:%S",
}  # fmt: skip
_MACROS = {
    "D": "M/d/yyyy",
    "DD": "MMM d, yyyy",
    "DDD": "MMMM d, yyyy",
    "DDDD": "EEEE, MMMM d, yyyy",
    "t": "h:mm a",
    "tt": "h:mm:ss a",
    "f": "D, t",
    "ff": "DD, t",
}


def now(zone: str | None = None) -> datetime:
    """The time in `zone`, else in the zone that n8n uses when a workflow names none."""
    return datetime.now(ZoneInfo(zone or os.environ.get("GENERIC_TIMEZONE", "America/New_York")))


def today(zone: str | None = None) -> datetime:
    return now(zone).replace(hour=0, minute=0, second=0, microsecond=0)


def can_format(pattern: str) -> bool:
    # Luxon prints letters that it gives no meaning to, such as the YYYY that people bring from Moment.
    tokens = {piece[0] for piece in _PIECE.finditer(pattern) if piece[2] and piece[2] not in "YA"}
    return tokens <= {*_TOKENS, *_STRFTIME, *_MACROS}


def format_date(at: datetime, pattern: str) -> str:
    """Luxon's `toFormat`: `format_date(now(), "yyyy-MM-dd 'at' HH:mm")`."""

    def fill(piece: re.Match[str]) -> str:
        token = piece[0]
        if token in _STRFTIME:
            return at.strftime(_STRFTIME[token])
        if token in _MACROS:
            return format_date(at, _MACROS[token])
        if token in _TOKENS:
            return str(_TOKENS[token](at))
        return token if piece[2] else piece[1]

    return _PIECE.sub(fill, pattern)
