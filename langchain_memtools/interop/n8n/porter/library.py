"""The functions, methods and variables of JavaScript and n8n that have a Python form."""

import re
from typing import Any
from zoneinfo import available_timezones

from langchain_memtools.interop.n8n.porter.functions import Code, FunctionWriter, Kind
from langchain_memtools.interop.n8n.porter.source import call, quoted
from langchain_memtools.interop.n8n.porter.syntax import Untranslatable
from langchain_memtools.interop.n8n.runtime.dates import can_format

# Patterns by name and number of arguments. A method's owner is argument 0.
_FUNCTIONS: dict[tuple[str, int], tuple[str, Kind]] = {
    ("String", 1): ("{0.as_text}", "text"),
    ("Number", 1): ("{0.as_number}", "number"),
    ("Boolean", 1): ("bool({0.source})", "boolean"),
    ("parseInt", 1): ("n8n.parse_int({0.source})", "any"),
    ("parseFloat", 1): ("n8n.parse_float({0.source})", "any"),
    ("encodeURIComponent", 1): ("n8n.encode({0.source})", "text"),
    ("JSON.stringify", 1): ("n8n.to_json({0.source})", "text"),
    ("JSON.stringify", 3): ("n8n.to_json({0.source}, indent={2.source})", "text"),
    ("Array.isArray", 1): ("isinstance({0.source}, list)", "boolean"),
    ("Object.keys", 1): ("n8n.entries({0.source})", "list"),
    ("Math.floor", 1): ("n8n.floor({0.as_number})", "number"),
    ("Math.ceil", 1): ("n8n.ceil({0.as_number})", "number"),
    ("Math.round", 1): ("n8n.floor({0.as_number} + 0.5)", "number"),
    ("Math.abs", 1): ("abs({0.as_number})", "number"),
    ("Math.min", 2): ("min({0.as_number}, {1.as_number})", "number"),
    ("Math.max", 2): ("max({0.as_number}, {1.as_number})", "number"),
    ("Date.now", 0): ("int(n8n.now().timestamp() * 1000)", "number"),
}
FUNCTIONS = {name for name, _ in _FUNCTIONS} | {"DateTime.now", "JSON.parse"}
_METHODS: dict[tuple[str | None, int], tuple[str, Kind]] = {
    ("toString", 1): ("{0.as_text}", "text"),
    ("trim", 1): ("{0.as_text}.strip()", "text"),
    ("toLowerCase", 1): ("{0.as_text}.lower()", "text"),
    ("toUpperCase", 1): ("{0.as_text}.upper()", "text"),
    ("replace", 3): ("{0.as_text}.replace({1.as_text}, {2.as_text}, 1)", "text"),
    ("replaceAll", 3): ("{0.as_text}.replace({1.as_text}, {2.as_text})", "text"),
    ("split", 2): ("n8n.split({0.source}, {1.as_text})", "list"),
    ("startsWith", 2): ("{0.as_text}.startswith({1.as_text})", "boolean"),
    ("endsWith", 2): ("{0.as_text}.endswith({1.as_text})", "boolean"),
    ("includes", 2): ("n8n.includes({0.source}, {1.source})", "boolean"),
    ("slice", 2): ('({0.operand} or "")[{1.as_index}:]', "any"),
    ("slice", 3): ('({0.operand} or "")[{1.as_index}:{2.as_index}]', "any"),
    ("substring", 2): ("{0.as_text}[{1.as_index}:]", "text"),
    ("substring", 3): ("{0.as_text}[{1.as_index}:{2.as_index}]", "text"),
    ("join", 1): ("n8n.join({0.source})", "text"),
    ("join", 2): ("n8n.join({0.source}, {1.as_text})", "text"),
    ("first", 1): ('n8n.get({0.source}, "0")', "any"),
    ("toJsonString", 1): ("n8n.to_json({0.source})", "text"),
    ("urlEncode", 1): ("n8n.encode({0.source})", "text"),
    ("toNumber", 1): ("{0.as_number}", "number"),
}
# These turn a missing field into a value, such as "null", which as a session key would be everybody's.
_NOT_IN_KEYS = re.compile(r"n8n\.(to_json|number)\(")

_DATE_PARTS = ("year", "month", "day", "hour", "minute", "second", "weekday")
_DATE_NAMES = {"weekdayLong": "EEEE", "weekdayShort": "EEE", "monthLong": "MMMM", "monthShort": "MMM", "zoneName": "z"}
_DATE_FORMATS = {
    "toISODate": "yyyy-MM-dd",
    "toLocaleString": "D",
    "toLocaleDateString": "D",
    "toLocaleTimeString": "tt",
    "toDateString": "EEE MMM dd yyyy",
    "getFullYear": "y",
}
_DURATIONS = ("weeks", "days", "hours", "minutes", "seconds")


def function(writer: FunctionWriter, name: str, arguments: list[Code]) -> Code:
    sources = [argument.source for argument in arguments]
    if name == "DateTime.now":
        return now(writer)
    if name == "JSON.parse" and len(arguments) == 1:
        return parsed_json(writer, arguments[0])
    if name == "parseInt" and sources[1:] == ["10"]:
        arguments = arguments[:1]
    if name == "JSON.stringify" and len(arguments) == 3 and (sources[1] != "None" or not sources[2].isdecimal()):
        raise Untranslatable
    return _applied(writer, _FUNCTIONS.get((name, len(arguments))), arguments)


def method(writer: FunctionWriter, owner: Code, name: str | None, arguments: list[Code]) -> Code:
    if name == "parseJson":
        return parsed_json(writer, owner)
    return _applied(writer, _METHODS.get((name, len(arguments) + 1)), [owner, *arguments])


def parsed_json(writer: FunctionWriter, text: Code) -> Code:
    """A model may write a whole JSON text, but never a piece of one: its quotes would end a string."""
    if writer.is_from_model(text) and not text.source.isidentifier():
        raise Untranslatable
    return Code(call("n8n.from_json", text.source))


def _applied(writer: FunctionWriter, form: tuple[str, Kind] | None, arguments: list[Code]) -> Code:
    if form is None:
        raise Untranslatable
    source = form[0].format(*arguments)
    if writer.purpose == "key" and _NOT_IN_KEYS.search(source):
        raise Untranslatable
    return Code(source, form[1])


def setting(writer: FunctionWriter, owner: str, key: str) -> Code:
    """`$env.KEY`, `$vars.key`, `$workflow.id` and the like."""
    program = writer.program
    match owner, key:
        case "$env" | "$vars", _ if re.fullmatch(r"\w{1,64}", key, re.ASCII):
            return Code(program.env(key, f"n8n's {owner}.{key}"), "text")
        case "$workflow", "id" | "name":
            value = program.workflow.id if key == "id" else program.workflow.name
            if not value:
                program.hazard(writer.node, f'uses $workflow.{key}, which the export lacks, so it is "workflow" here')
            return writer.text(value or "workflow")
        case "$execution", "id":
            return Code("uuid4().hex", "text")
    raise Untranslatable


def now(writer: FunctionWriter, function: str = "now") -> Code:
    zone = writer.program.workflow.timezone
    return Code(call(f"n8n.{function}", *([writer.plain(zone)] if zone else [])), "date")


def date_part(date: Code, name: str) -> Code:
    if name in _DATE_PARTS:
        return Code(f"{date.operand}.{'isoweekday()' if name == 'weekday' else name}", "number")
    if name in _DATE_NAMES:
        return Code(call("n8n.format_date", date.source, quoted(_DATE_NAMES[name])), "text")
    raise Untranslatable


def date_method(writer: FunctionWriter, date: Code, name: str | None, arguments: list[Any]) -> Code:
    match name, arguments:
        case "toISO" | "toString", []:
            return Code(date.as_text, "text")
        case "toISOString", []:
            return Code(f'n8n.text({date.operand}.astimezone(UTC)).replace("+00:00", "Z")', "text")
        case "toMillis" | "getTime", []:
            return Code(f"int({date.operand}.timestamp() * 1000)", "number")
        case "toDateTime", []:
            return date
        case "toUTC", []:
            return Code(f"{date.operand}.astimezone(UTC)", "date")
        case "setZone", [str(zone)] if zone in available_timezones():
            return Code(f"{date.operand}.astimezone(ZoneInfo({quoted(zone)}))", "date")
        case "startOf", ["day"]:
            return Code(f"{date.operand}.replace(hour=0, minute=0, second=0, microsecond=0)", "date")
        case "format" | "toFormat", [str(pattern)] if can_format(pattern):
            return Code(call("n8n.format_date", date.source, writer.plain(pattern)), "text")
        case "plus" | "minus", [int() | float() as amount, str(unit)]:
            return date_method(writer, date, name, [{unit: amount}])
        case "plus" | "minus", [dict(amounts)]:
            units = {unit.removesuffix("s") + "s": amount for unit, amount in amounts.items()}
            if all(unit in _DURATIONS and isinstance(amount, int | float) for unit, amount in units.items()):
                duration = call("timedelta", **{unit: repr(amount) for unit, amount in units.items()})
                return Code(f"{date.operand} {'+' if name == 'plus' else '-'} {duration}", "date", is_compound=True)
        case str(), [] if name in _DATE_FORMATS:
            return date_method(writer, date, "format", [_DATE_FORMATS[name]])
    raise Untranslatable
