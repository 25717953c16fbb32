"""The items under a prefix of a `GraphStore`, from this process's index of each owner's items."""

import json
import time
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from langchain_memtools.filters import Test
from langchain_memtools.graph.items import Body, Stored, collection_of, namespace_of, texts_of, unpacked
from langchain_memtools.graph.owners import Namespace
from langchain_memtools.runtime import Runtime
from langchain_memtools.search.growing import Growing
from langchain_memtools.search.index import Index
from langchain_memtools.search.keywords import Integers
from langchain_memtools.search.similarity import from_dots
from langchain_memtools.storage import spaces
from langchain_memtools.storage.contract import Record, Vector
from langchain_memtools.storage.transaction import read_head

_BYTES_PER_RECORD = 200  # its texts are the index's own


class Vectors(NamedTuple):
    """Of one model. An item has one for each text that a query searches."""

    items: Integers  # the row or the place of each vector's item
    matrix: Vector
    norms: Vector

    @classmethod
    def of(cls, bodies: Mapping[int, Body]) -> "Vectors":
        matrix = unpacked([vector for body in bodies.values() for vector in body["vectors"]])
        items = np.repeat(list(bodies), [len(body["vectors"]) for body in bodies.values()])
        return cls(items, matrix, np.linalg.norm(matrix, axis=1))

    def cosines(self, query: Vector) -> Vector:
        # Unlike `@`, this rounds alike wherever a vector lies, so items with the same text tie in every process.
        return from_dots(np.einsum("ij,j->i", self.matrix, query), self.norms, float(np.linalg.norm(query)), "cosine")


class _Parsed:
    """Kept with an index, row for row. It only grows, so a view of it can be read without the index's lock."""

    def __init__(self) -> None:
        self.records: list[Record] = []
        self.ages = Growing(np.complex128)  # created_at and serial, as complex numbers sort by one and then the other
        self.searchable = Growing(np.bool_)
        self.vectors: dict[str, tuple[Growing, Growing, Growing]] = {}  # by the model's tag

    @property
    def nbytes(self) -> int:
        arrays = [self.ages, self.searchable, *(array for some in self.vectors.values() for array in some)]
        return sum(array.nbytes for array in arrays) + _BYTES_PER_RECORD * len(self.records)

    def follow(self, index: Index) -> None:
        new = range(len(self.records), len(index))
        if not new:
            return
        bodies: dict[int, Body] = {row: json.loads(index.bodies[row]) for row in new if index.bodies[row]}
        ages, searchable = self.ages.grow(len(new)), self.searchable.grow(len(new))
        by_model: dict[str, dict[int, Body]] = defaultdict(dict)
        for row, body in bodies.items():
            ages[row - new.start] = complex(body["created_at"], body["serial"])
            searchable[row - new.start] = bool(body.get("vectors") or texts_of(body))
            if body.get("vectors"):
                by_model[body["model"]][row] = body
        for tag, some in by_model.items():
            added = Vectors.of(some)
            empty = Growing(np.int64), Growing(np.float32, added.matrix.shape[1]), Growing(np.float32)
            for array, values in zip(self.vectors.setdefault(tag, empty), added, strict=True):
                array.extend(values)
        self.records += map(index.record, new)


class _Part(NamedTuple):
    """One owner's live items under the prefix. The arrays after `rows` are aligned with it."""

    owner: str
    records: list[Record]
    vectors: dict[str, Vectors]
    rows: Integers
    ages: NDArray[Any]
    collections: Integers
    searchable: NDArray[np.bool_]
    passing: NDArray[np.bool_]


class Listing:
    """An item is known by its place, which counts through the owners' parts."""

    def __init__(self, runtime: Runtime, owners: Iterable[str], prefix: Namespace, tests: Sequence[Test]) -> None:
        self._start, self._tests = collection_of(prefix), tests
        self._collections: dict[str, int] = {}
        self._parts = [
            runtime.indexes.use(runtime.main, owner, spaces.GRAPH_ITEM, head, self._part)
            for owner in owners
            if (head := read_head(runtime.records, owner))
        ]
        self._firsts = np.cumsum([0, *(len(part.rows) for part in self._parts)])

    def _part(self, index: Index) -> _Part:
        parsed: _Parsed = index.derived or _Parsed()
        index.derived = None  # one that fails halfway is not used again
        parsed.follow(index)
        index.derived, index.derived_bytes = parsed, parsed.nbytes
        numbers = [
            self._collections.setdefault(name, len(self._collections)) if name.startswith(self._start) else -1
            for name in index.collections.distinct
        ]
        collections = np.array(numbers, np.int64).take(index.collections.codes)
        live = index.live(time.time())
        rows = (collections >= 0 if live is None else (collections >= 0) & live).nonzero()[0]
        passing = np.ones(len(rows), bool)
        for test in self._tests:
            passing &= index.column(test.field, partial(_field, test.field)).passing(test)[rows]
        vectors = {tag: Vectors(*(array.values for array in some)) for tag, some in parsed.vectors.items()}
        ages, searchable = parsed.ages.values[rows], parsed.searchable.values[rows]
        return _Part(index.user, parsed.records, vectors, rows, ages, collections[rows], searchable, passing)

    def _joined(self, name: str) -> NDArray[Any]:
        return np.concatenate([getattr(part, name) for part in self._parts] or [np.zeros(0, np.int64)])

    def __len__(self) -> int:
        return int(self._firsts[-1])

    def namespaces(self) -> list[Namespace]:
        names = list(self._collections)
        return [namespace_of(names[number]) for number in np.unique(self._joined("collections"))]

    def oldest_first(self) -> Integers:
        """The places of the items that pass the tests, with those of each namespace together."""
        places = self._joined("ages").argsort(kind="stable")
        collections = self._joined("collections")[places]
        oldest = np.full(len(self._collections), len(places))
        np.minimum.at(oldest, collections, np.arange(len(places)))
        places = places[oldest[collections].argsort(kind="stable")]
        passing: Integers = places.compress(self._joined("passing")[places])
        return passing

    def stored(self, places: Integers) -> list[Stored]:
        """Parsed afresh, so the caller may change them."""
        numbers = self._firsts.searchsorted(places, "right") - 1
        parts = map(self._parts.__getitem__, numbers.tolist())
        within = (places - self._firsts[numbers]).tolist()
        return [Stored.of(part.owner, part.records[part.rows[n]]) for part, n in zip(parts, within, strict=True)]

    def vectors(self, tag: str) -> list[Vectors]:
        """That model's vectors, by place. The place is -1 for an item that is not listed or does not pass."""
        found = []
        for part, first in zip(self._parts, self._firsts, strict=False):
            if vectors := part.vectors.get(tag):
                places = np.full(len(part.records), -1)
                places[part.rows[part.passing]] = first + part.passing.nonzero()[0]
                if (items := places[vectors.items]).max() >= 0:
                    found.append(vectors._replace(items=items))
        return found

    def lacking(self, vectors: Sequence[Vectors]) -> Integers:
        """The places of the items that pass and have text to search, but none of those vectors."""
        lacks = np.append(self._joined("searchable") & self._joined("passing"), False)
        for some in vectors:
            lacks[some.items] = False
        return lacks.nonzero()[0]

    def scores(self, vectors: Sequence[Vectors], query: Vector) -> Vector:
        """For each place, the cosine of its item's closest text, or -inf."""
        best = np.full(len(self) + 1, -np.inf, np.float32)
        for some in vectors:
            np.maximum.at(best, some.items, some.cosines(query))
        return best[:-1]


def _field(name: str, body: Body) -> Any:
    return body["value"].get(name)
