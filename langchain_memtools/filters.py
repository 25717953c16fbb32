"""Filters on metadata, with langchain-postgres's operators. One implementation serves every back end."""

import fnmatch
import functools
import glob
import operator
import re
from collections.abc import Callable, Hashable, Mapping
from typing import Any, NamedTuple

from pydantic_core import PydanticSerializationError, to_jsonable_python

from langchain_memtools import limits
from langchain_memtools.errors import InvalidInput

MISSING: Any = object()
ORDERINGS = {"$gt": operator.gt, "$gte": operator.ge, "$lt": operator.lt, "$lte": operator.le}
_OPERATORS = "$eq $ne $in $nin $gt $gte $lt $lte $between $like $ilike $exists"


class Test(NamedTuple):
    """A condition on one field. `one_of` is set when it passes exactly the values with those identities."""

    field: str
    passes: Callable[[Any], bool]
    one_of: frozenset[Hashable] | None = None


class Filter(NamedTuple):
    joiner: str  # $and, $or, or $not for "none of"
    parts: tuple["Filter | Test", ...]

    def evaluate(self, outcome: Callable[[Test], Any]) -> Any:
        """Joins the outcomes of the tests, which may be booleans or arrays of them."""
        outcomes = (outcome(part) if isinstance(part, Test) else part.evaluate(outcome) for part in self.parts)
        if self.joiner == "$and":
            return functools.reduce(operator.and_, outcomes, True)
        return functools.reduce(operator.or_, outcomes, False) ^ (self.joiner == "$not")

    def matches(self, metadata: Mapping[str, Any]) -> bool:
        return bool(self.evaluate(lambda test: test.passes(field_of(metadata, test.field))))


def field_of(metadata: Mapping[str, Any], field: str) -> Any:
    """The value under that key or, failing that, at that dotted path."""
    if field in metadata:
        return metadata[field]
    value: Any = metadata
    for step in field.split("."):
        value = value.get(step, MISSING) if isinstance(value, Mapping) else MISSING
    return value


def identity_of(value: Any) -> Hashable:
    """Equal for values that are equal as JSON: 1 and 1.0 are, but 1 and true are not."""
    if isinstance(value, list):
        return ("list", *map(identity_of, value))
    if isinstance(value, dict):
        return frozenset((key, identity_of(inner)) for key, inner in value.items())
    hashable: Hashable = ("bool", value) if isinstance(value, bool) else value
    return hashable


def plain_json(value: Any, name: str, depth: int = limits.NESTING) -> Any:
    """A copy of the value as it will read back from JSON: dates as ISO text, tuples as lists."""
    if value is None or type(value) in (str, int, bool):
        return value
    if not depth:
        raise InvalidInput(f"{name} is nested deeper than the limit of {limits.NESTING} levels.")
    if isinstance(value, float):
        if value - value:
            raise InvalidInput(f"{name} holds {value}, which JSON cannot store.")
        return float(value)
    if isinstance(value, Mapping):
        if not all(isinstance(key, str) for key in value):
            raise InvalidInput(f"The keys of {name} must be strings.")
        return {key: plain_json(inner, name, depth - 1) for key, inner in value.items()}
    if isinstance(value, list | tuple):
        return [plain_json(inner, name, depth - 1) for inner in value]
    try:
        return plain_json(to_jsonable_python(value, fallback=lambda array: array.tolist()), name, depth - 1)
    except (PydanticSerializationError, AttributeError, UnicodeDecodeError):
        raise InvalidInput(f"{name} holds a {type(value).__name__}, which JSON cannot store.") from None


def parse_filter(filter: Mapping[str, Any] | None) -> Filter | None:
    if filter is None or filter == {}:
        return None
    conditions = 0

    def parse(node: Any) -> Filter:
        nonlocal conditions
        if not isinstance(node, dict):
            raise InvalidInput(f'A filter is an object such as {{"topic": "billing"}}, not {node!r:.60}.')
        parts: list[Filter | Test] = []
        for key, value in node.items():
            conditions += 1
            if conditions > limits.FILTER_CONDITIONS:
                raise InvalidInput(f"The filter has more than the limit of {limits.FILTER_CONDITIONS} conditions.")
            if key in ("$and", "$or", "$not"):
                branches = [value] if key == "$not" and isinstance(value, dict) else value
                if not isinstance(branches, list) or not branches:
                    raise InvalidInput(f"{key} takes a list of one or more filters.")
                parts.append(Filter(key, tuple(map(parse, branches))))
            elif key.startswith("$"):
                raise InvalidInput(f"{key!r} cannot stand in place of a field name; only $and, $or and $not can.")
            elif isinstance(value, dict) and any(name.startswith("$") for name in value):
                parts += [_test(key, name, operand) for name, operand in value.items()]
            else:
                parts.append(_test(key, "$eq", value))
        return Filter("$and", tuple(parts))

    return parse(plain_json(filter, "filter"))


def _test(field: str, name: str, operand: Any) -> Test:
    def require(holds: bool, what: str) -> None:
        if not holds:
            raise InvalidInput(f"{name} on {field!r} takes {what}, not {operand!r:.60}.")

    if name in ("$eq", "$ne", "$in", "$nin"):
        require(name in ("$eq", "$ne") or isinstance(operand, list), "a list")
        values = frozenset(map(identity_of, operand if name in ("$in", "$nin") else [operand]))
        if name in ("$eq", "$in"):
            return Test(field, lambda value: identity_of(value) in values, values)
        return Test(field, lambda value: value is not MISSING and identity_of(value) not in values)
    if name in ORDERINGS:
        require(type(operand) in (str, int, float), "a number or a string")
        compare, types = ORDERINGS[name], (str,) if isinstance(operand, str) else (int, float)
        return Test(field, lambda value: type(value) in types and compare(value, operand))
    if name == "$between":
        require(isinstance(operand, list) and len(operand) == 2, "[lowest, highest]")
        low, high = _test(field, "$gte", operand[0]), _test(field, "$lte", operand[1])
        return Test(field, lambda value: low.passes(value) and high.passes(value))
    if name in ("$like", "$ilike"):
        most = limits.PATTERN_CHARACTERS
        require(isinstance(operand, str) and len(operand) <= most, f"a pattern within the limit of {most} characters")
        pattern = re.compile(fnmatch.translate(_as_glob(operand)), re.IGNORECASE if name == "$ilike" else 0)
        return Test(field, lambda value: isinstance(value, str) and pattern.match(value) is not None)
    if name == "$exists":
        require(isinstance(operand, bool), "true or false")
        return Test(field, lambda value: (value is not MISSING) == operand)
    raise InvalidInput(f"Unknown operator {name!r} on {field!r}. Use one of: {_OPERATORS}.")


def _as_glob(like: str) -> str:
    """fnmatch compiles a glob to a pattern that cannot backtrack without end."""
    wildcards = {"%": "*", "_": "?"}
    return "".join(wildcards.get(piece) or glob.escape(piece[-1]) for piece in re.findall(r"\\.|.", like, re.DOTALL))
