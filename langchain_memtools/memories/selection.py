"""Which memories a search, a listing or a view covers."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from langchain_memtools.checks import checked_id, key_of
from langchain_memtools.filters import Filter, Test, field_of, parse_filter
from langchain_memtools.memories.fields import checked_topics
from langchain_memtools.memories.model import DEFAULT_KIND, Body
from langchain_memtools.search.index import Index

FIELDS: dict[str, Callable[[Body], Any]] = {
    "kind": lambda body: body.get("kind", DEFAULT_KIND),
    "session_id": lambda body: body.get("session_id"),
    "topics": lambda body: body.get("topics", []),
}


class Selection(NamedTuple):
    collections: tuple[str, ...] = ()  # keys; none means all
    filter: Filter | None = None
    tests: tuple[Test, ...] = ()  # on the memory's own fields

    @classmethod
    def of(
        cls,
        collection: str | Iterable[str] | None = None,
        filter: Mapping[str, Any] | None = None,
        topics: str | Iterable[str] | None = None,
        kind: str | None = None,
        session_id: str | None = None,
    ) -> "Selection":
        tests = [
            _equal(name, checked_id(value, name))
            for name, value in (("kind", kind), ("session_id", session_id))
            if value is not None
        ]
        if topics is not None and (wanted := {topic.casefold() for topic in checked_topics(topics)}):
            tests.append(Test("topics", lambda topics: any(topic.casefold() in wanted for topic in topics or ())))
        if collection is None:
            names = []
        else:
            # An empty list is refused like an empty name: it must not come to mean every collection.
            names = list(collection) if isinstance(collection, list | tuple | set) and collection else [collection]
        return cls(tuple(key_of(name, "collection") for name in names), parse_filter(filter), tuple(tests))

    def matches(self, collection: str, body: Body) -> bool:
        return (
            (not self.collections or collection in self.collections)
            and all(test.passes(FIELDS[test.field](body)) for test in self.tests)
            and (self.filter is None or self.filter.matches(body.get("metadata", {})))
        )

    def mask(self, index: Index, now: float) -> NDArray[np.bool_] | None:
        """Which rows of the index are live and selected; None when all are."""

        def metadata_passing(test: Test) -> NDArray[np.bool_]:
            name = ("metadata", test.field)
            return index.column(name, lambda body: field_of(body.get("metadata", {}), test.field)).passing(test)

        masks = [index.column(test.field, FIELDS[test.field]).passing(test) for test in self.tests]
        if self.filter:
            masks.append(np.broadcast_to(self.filter.evaluate(metadata_passing), len(index)))
        if self.collections and any(name not in self.collections for name in index.collections.distinct):
            wanted = frozenset(self.collections)
            masks.append(index.collections.passing(Test("collection", wanted.__contains__, wanted)))
        mask = index.live(now)
        for other in masks:
            mask = other if mask is None else mask & other
        return mask


def _equal(field: str, wanted: str) -> Test:
    return Test(field, lambda value: bool(value == wanted), frozenset([wanted]))
