"""Finds the periods that a query names, such as "3 June 2023", "in May" or "last week". The words are English."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta, tzinfo
from typing import NamedTuple

_MONTH_NAMES = "january february march april may june july august september october november december"
_MONTHS = {name[:3]: number for number, name in enumerate(_MONTH_NAMES.split(), 1)}
_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_SEASONS = {"spring": 3, "summer": 6, "autumn": 9, "fall": 9, "winter": 12}  # first month, northern hemisphere
_NUMBERS = ("one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten")
_COUNTS = {"a": 1, **{word: number for number, word in enumerate(_NUMBERS, 1)}}
_DAYS_IN = {"day": 1, "week": 7, "month": 30, "year": 365}

_MONTH = rf"(?P<month>{_MONTH_NAMES.replace(' ', '|')}|(?:{'|'.join(_MONTHS)}|sept)\b\.?)"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th)?"
_YEAR = r"(?P<year>(?:19|20)\d\d)"
_COUNT = rf"(?P<count>\d{{1,3}}|{'|'.join(_COUNTS)})"
_UNIT = r"(?P<unit>day|week|month|year)"
_DURING = r"(?:in|during|of|early|mid|late|last|this)[ -]"  # without it, May is a verb and June is a friend

# As Chinese, Japanese and Korean write a date.
_WITH_SIGNS = re.compile(
    rf"(?:{_YEAR} ?[年년] ?)?(?<!\d)(?P<month>1[0-2]|0?[1-9]) ?[月월](?: ?(?P<day>\d\d?) ?[日号일])?", re.ASCII
)
# Most exact first: each form is cut out of the query before the next is tried.
_FORMS = [
    re.compile(rf"\b{form}(?!\w)", re.IGNORECASE | re.ASCII)
    for form in (
        rf"{_YEAR}[-/.](?P<month>\d\d?)[-/.]{_DAY}",
        rf"(?P<either>\d\d?)[-/.](?P<other>\d\d?)[-/.]{_YEAR}",
        rf"{_DAY} ?(?:of )?{_MONTH}(?:,? ?{_YEAR})?",
        rf"{_MONTH} (?:the )?{_DAY}(?:,? ?{_YEAR})?",
        rf"{_MONTH},? (?:of )?{_YEAR}",
        rf"{_DURING}{_MONTH}",
        rf"(?P<season>{'|'.join(_SEASONS)}),? (?:of )?{_YEAR}",
        rf"{_DURING}{_YEAR}",
        rf"{_COUNT} {_UNIT}s? ago",
        rf"(?P<rolling>past|last) {_COUNT} {_UNIT}s",
        rf"(?P<rolling>past) {_UNIT}",
        r"(?P<which>this|last) (?P<unit>weekend|week|month|year)(?! of)",
        rf"(?:last|on) (?P<weekday>{'|'.join(_WEEKDAYS)})(?!,? (?:the |on )?\|)",  # unless its date came next
        r"(?P<recent>day before yesterday|yesterday|last night|today|this morning|this afternoon)",
    )
]
_DAYS_BACK = {"day before yesterday": 2, "yesterday": 1, "last night": 1}
# Most queries name no date; one of these is in every form, and is far cheaper to look for.
_HINT = re.compile(rf"\d|day|\b(?:ago|past|last|this|{'|'.join(_MONTHS)})")


class Period(NamedTuple):
    """From `start` up to, but not including, `end`, in epoch seconds."""

    start: float
    end: float


def named_periods(query: str, now: float, years: range, zone: tzinfo = UTC) -> list[Period]:
    """The periods named in the query. A date with no year stands for that date in each of `years`."""
    if not _HINT.search(query.lower()):
        return []
    today = datetime.fromtimestamp(now, zone).date()
    periods: list[Period] = []
    for form in (_WITH_SIGNS, *_FORMS):
        for match in form.finditer(query):
            parts = {name: text.lower() for name, text in match.groupdict().items() if text}
            is_calendar_date = "year" in parts or "month" in parts
            spans = _calendar_spans(parts, years) if is_calendar_date else [_relative_span(parts, today)]
            periods += [Period(_midnight(first, zone), _midnight(end, zone)) for first, end in spans]
        query = form.sub("|", query)
    return periods


def _calendar_spans(parts: dict[str, str], years: range) -> Iterator[tuple[date, date]]:
    for year in [int(parts["year"])] if "year" in parts else years:
        if "either" in parts:  # 3/6/2023 is in June or in March, depending on who wrote it
            yield from _day(year, int(parts["either"]), int(parts["other"]))
            yield from _day(year, int(parts["other"]), int(parts["either"]))
        elif "month" in parts:
            month = _MONTHS.get(parts["month"][:3]) or int(parts["month"])
            yield from _day(year, month, int(parts["day"])) if "day" in parts else [_months(year, month, 1)]
        elif "season" in parts:
            yield _months(year, _SEASONS[parts["season"]], 3)
        else:
            yield _months(year, 1, 12)


def _relative_span(parts: dict[str, str], today: date) -> tuple[date, date]:
    def days(first_ago: int, length: int) -> tuple[date, date]:
        return today - timedelta(first_ago), today - timedelta(first_ago - length)

    if "recent" in parts:
        return days(_DAYS_BACK.get(parts["recent"], 0), 1)
    if "weekday" in parts:
        return days((today.weekday() - _WEEKDAYS.index(parts["weekday"])) % 7 or 7, 1)
    unit, count = parts["unit"], parts.get("count", "a")
    if "which" in parts:
        back = int(parts["which"] == "last")
        return {
            "weekend": days(today.weekday() - 5 + 7 * back, 2),
            "week": days(today.weekday() + 7 * back, 7),
            "month": _months(today.year, today.month - back, 1),
            "year": _months(today.year - back, 1, 12),
        }[unit]
    ago = (_COUNTS.get(count) or int(count)) * _DAYS_IN[unit]
    if "rolling" in parts:
        return days(ago, ago + 1)
    return days(ago + _DAYS_IN[unit] // 2, _DAYS_IN[unit])  # "two weeks ago" is give or take half a week


def _day(year: int, month: int, day: int) -> Iterator[tuple[date, date]]:
    with suppress(ValueError):  # "31 June" names no day
        yield date(year, month, day), date(year, month, day) + timedelta(1)


def _months(year: int, first: int, count: int) -> tuple[date, date]:
    start, end = (date(year + (month - 1) // 12, (month - 1) % 12 + 1, 1) for month in (first, first + count))
    return start, end


def _midnight(day: date, zone: tzinfo) -> float:
    return datetime(day.year, day.month, day.day, tzinfo=zone).timestamp()
