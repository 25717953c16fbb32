"""Searches one owner's `GraphStore` items, in the indexes that the process keeps."""

import json
import math
import time
from collections.abc import Callable, Sequence
from functools import partial
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from langchain_memtools.filters import Test
from langchain_memtools.graph.items import ItemBody, StoredItem, collection_of, namespace_of, texts_of
from langchain_memtools.graph.owners import Namespace
from langchain_memtools.runtime import Runtime
from langchain_memtools.search import large
from langchain_memtools.search.growing import Growing
from langchain_memtools.search.index import Index
from langchain_memtools.storage import spaces
from langchain_memtools.storage.contract import Vector
from langchain_memtools.storage.transaction import Head


class Candidate(NamedTuple):
    item: StoredItem
    score: float
    """The cosine of the item's closest text. -inf if it has no text to search, and NaN if that is not yet embedded."""
    age: tuple[float, ...]
    """Sorts the items of the oldest namespace first, and the oldest of them first."""


class OwnerItems(NamedTuple):
    """One owner's live items under a prefix."""

    runtime: Runtime
    owner: str
    head: Head
    prefix: Namespace

    def _use(self, space: str, work: Callable[[Index], Any]) -> Any:
        return self.runtime.indexes.use(self.runtime.main, self.owner, space, self.head, work)

    def _covered(self, index: Index) -> NDArray[np.bool_]:
        start, live = collection_of(self.prefix), index.live(time.time())
        covered = index.collections.passing(Test("collection", lambda name: name.startswith(start), None))
        return covered if live is None else covered & live

    def namespaces(self) -> list[Namespace]:
        def used(index: Index) -> list[str]:
            codes = np.bincount(index.collections.codes[self._covered(index)]).nonzero()[0]
            return [index.collections.distinct[code] for code in codes]

        return list(map(namespace_of, self._use(spaces.GRAPH_ITEM, used)))

    def best(self, tests: Sequence[Test], query: Vector | None, count: int) -> list[Candidate]:
        """The first `count` items that pass the tests, and besides them all whose score is not yet known."""
        scored = None if query is None else self._use(spaces.GRAPH_VECTOR, partial(self._similarities, query))
        found: list[Candidate] = self._use(spaces.GRAPH_ITEM, partial(self._best, tests, scored, count))
        return found

    def _similarities(self, query: Vector, index: Index) -> tuple[NDArray[Any], NDArray[Any]]:
        """For each vector, the rev of its item and its cosine to the query."""
        among = self._covered(index)
        if index.with_vectors or not among.any():
            rows = among.nonzero()[0]
            similarities = index.similarities(query, "cosine", rows)
        else:
            rows, similarities = large.candidates(self.runtime, index, among, lambda: None, query, "cosine", None)
        return _numbers(index, "rev", int)[rows].astype(np.int64), similarities

    def _best(
        self, tests: Sequence[Test], scored: tuple[NDArray[Any], NDArray[Any]] | None, count: int, index: Index
    ) -> list[Candidate]:
        covered = self._covered(index)
        passing = covered.copy()
        for test in tests:
            passing &= index.column(("value", test.field), partial(_field, test.field)).passing(test)
        scores = np.full(len(index), -math.inf, np.float32)
        if scored is not None:
            rows, known = index.rows_of(scored[0])
            np.maximum.at(scores, rows, scored[1][known].astype(np.float32))
            scores[(scores == -math.inf) & (_numbers(index, "texts", lambda body: len(texts_of(body))) > 0)] = math.nan
        rows, unknown = (passing & ~np.isnan(scores)).nonzero()[0], (passing & np.isnan(scores)).nonzero()[0]
        if scored is not None and 0 < count < len(rows):
            rows = rows[scores[rows] >= np.partition(scores[rows], -count)[-count]]  # few are left to sort
        rows = np.concatenate([rows, unknown])
        ages = _ages(index, covered.nonzero()[0], rows)
        first = np.lexsort([*ages[::-1], -scores[rows]])  # NaN sorts last
        chosen = first[(np.arange(len(rows)) < count) | np.isnan(scores[rows[first]])]
        return [
            Candidate(StoredItem.of(self.owner, index.record(row)), float(scores[row]), tuple(age))
            for row, age in zip(rows[chosen].tolist(), ages.T[chosen].tolist(), strict=True)
        ]


def _numbers(index: Index, name: str, value_of: Callable[[Any], float]) -> NDArray[Any]:
    """Like `Index.column`, for numbers that differ in nearly every row."""
    index.derived = index.derived or {}
    numbers: Growing = index.derived.setdefault(name, Growing(np.float64))
    numbers.extend([value_of(json.loads(body)) if body else 0 for body in index.bodies[len(numbers.values) :]])
    index.derived_bytes = sum(array.nbytes for array in index.derived.values())
    return numbers.values


def _ages(index: Index, covered: NDArray[np.int64], rows: NDArray[np.int64]) -> NDArray[Any]:
    """Four sort keys for each row: the time and serial of its namespace's oldest item, then its own."""
    created_at, serial = (_numbers(index, name, itemgetter(name)) for name in ("created_at", "serial"))
    namespaces = index.collections.codes
    oldest_first = covered[np.lexsort([serial[covered], created_at[covered]])]
    places = np.full(len(index.collections.distinct), len(covered))
    np.minimum.at(places, namespaces[oldest_first], np.arange(len(covered)))
    oldest = oldest_first[places[namespaces[rows]]]
    return np.array([created_at[oldest], serial[oldest], created_at[rows], serial[rows]])


def _field(name: str, body: ItemBody) -> Any:
    return body["value"].get(name)
