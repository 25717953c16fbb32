"""LangGraph's filters on an item's value, and its patterns for namespaces."""

import operator
from collections.abc import Callable, Mapping
from typing import Any

from langgraph.store.base import MatchCondition

from langchain_memtools import filters
from langchain_memtools.errors import InvalidInput
from langchain_memtools.graph.owners import Namespace

Test = Callable[[Any], bool]
_EQUALITY = {"$eq": operator.eq, "$ne": operator.ne}


def field_tests(wanted: Mapping[str, Any]) -> list[filters.Test]:
    return [filters.Test(field, _test(inner), _only_match(inner)) for field, inner in wanted.items()]


def _only_match(wanted: Any) -> frozenset[Any] | None:
    """Lets an index look the value up. Not 0 or 1, which LangGraph's filters take as equal to false and true."""
    return frozenset([wanted]) if isinstance(wanted, str | int | float) and wanted not in (0, 1) else None


def _test(wanted: Any) -> Test:
    if isinstance(wanted, dict) and not any(key.startswith("$") for key in wanted):
        fields = {field: _test(inner) for field, inner in wanted.items()}
        return lambda value: isinstance(value, dict) and all(test(value.get(field)) for field, test in fields.items())
    if isinstance(wanted, dict):
        comparisons = [_comparison(name, operand) for name, operand in wanted.items()]
        return lambda value: all(test(value) for test in comparisons)
    if isinstance(wanted, list):
        tests = [_test(inner) for inner in wanted]
        return lambda value: (
            isinstance(value, list)
            and len(value) == len(tests)
            and all(test(inner) for test, inner in zip(tests, value, strict=True))
        )
    return _comparison("$eq", wanted)


def _comparison(name: str, operand: Any) -> Test:
    if name in _EQUALITY:
        return lambda value: bool(_EQUALITY[name](value, operand))
    if name not in filters.ORDERINGS:
        raise InvalidInput(
            f"Unknown filter operator {name!r}. There are: {', '.join([*_EQUALITY, *filters.ORDERINGS])}."
        )

    def in_order(value: Any) -> bool:
        try:
            return bool(filters.ORDERINGS[name](float(value), float(operand)))
        except (TypeError, ValueError, OverflowError):
            return isinstance(value, str) and isinstance(operand, str) and bool(filters.ORDERINGS[name](value, operand))

    return in_order


def namespace_matches(namespace: Namespace, condition: MatchCondition) -> bool:
    step = 1 if condition.match_type == "prefix" else -1
    pairs = zip(namespace[::step], condition.path[::step], strict=False)
    return len(namespace) >= len(condition.path) and all(wanted in ("*", label) for label, wanted in pairs)
