"""A process's copy of one space of one user's records, which follows their changes without loading again."""

import json
import math
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from langchain_memtools.search.columns import Column
from langchain_memtools.search.growing import Growing
from langchain_memtools.search.keywords import Keywords
from langchain_memtools.search.terms import terms as terms_of
from langchain_memtools.search.vectors import Vectors
from langchain_memtools.storage.contract import HALF_PRECISION, Metric, Reader, Record, Vector
from langchain_memtools.storage.format import terms_version
from langchain_memtools.storage.spaces import MEMORY
from langchain_memtools.storage.transaction import NOTICE_COLLECTION, Head, Notice, fingerprint

_PAGE = 1000
_BYTES_PER_ROW = 130  # Python's overhead on a row's id and body
_USUAL_ROW = 900  # bytes in all, without the vector
_MOST_COLUMNS = 32


class Sample(NamedTuple):
    """What the database told of the rows of an index that was made for one search."""

    places: NDArray[np.int64]  # among all of the user's rows
    similarities: Vector
    whole: bool  # no row was left out


def expected_bytes(space: str, rows: int, width: int) -> int:
    """About what an index would take, with vectors of that width."""
    return rows * (_USUAL_ROW + width * (1 if space == HALF_PRECISION else 4))


class Index:
    """Rows are in order of rev and never move; a removed one is marked dead. Callers hold the cache's lock on it."""

    def __init__(self, user: str, space: str, head: Head, with_vectors: bool) -> None:
        self.user, self.space, self.with_vectors = user, space, with_vectors
        self.epoch = head.epoch
        self.head = head  # the rows are at least as new as this
        self.keywords = Keywords()
        self.collections = Column()
        self.bodies: list[str] = []
        self.changed_at = 0  # the rev at which the rows last changed
        self.derived: Any = None  # what a search has worked out from the rows, and keeps for the next
        self.derived_bytes = 0
        self.sample: Sample | None = None
        self._ids: list[str] = []
        self._revs = Growing(np.int64)
        self._expiries = Growing(np.float64)  # inf for a row that stays, -inf for a dead one
        self._first_expiry = math.inf
        self._vectors: Vectors | None = None
        self._columns: dict[Hashable, Column] = {}
        self._removals = 0
        self._newest = 0  # the fingerprint of the record at `changed_at`
        self._dead = 0
        self._text_bytes = 0

    def __len__(self) -> int:
        return len(self.bodies)

    @property
    def revs(self) -> NDArray[np.int64]:
        return self._revs.values

    @property
    def nbytes(self) -> int:
        parts = [self.keywords, self.collections, self._revs, self._expiries, *self._columns.values()]
        others = (self._vectors.nbytes if self._vectors else 0) + self._text_bytes + self.derived_bytes
        return sum(part.nbytes for part in parts) + others + 4096  # type: ignore[attr-defined]

    @property
    def mostly_dead(self) -> bool:
        return self._dead > 256 + len(self) // 2

    @property
    def since(self) -> int:
        """Changes are read from the last one that was taken in, which shows whether the database still has it."""
        return max(self.changed_at - 1, 0)

    def catch_up(self, reader: Reader, head: Head, changes: list[Record] | None = None) -> bool:
        """Takes in what has changed, which the caller may have read. False if the index must be made again.

        That is so when too many removals were missed, or when the database has been restored to an earlier state.
        """
        notices: list[Notice] = []
        again: list[Record] = []
        last: Record | None = None
        while True:  # page by page, so that a load needs little more memory than its result
            since = last.rev if last else self.since
            page = (
                reader.changes(self.user, self.space, since, _PAGE, self.with_vectors) if changes is None else changes
            )
            new = [record for record in page if record.rev > self.changed_at]
            again += page[: len(page) - len(new)]
            notices += [Notice(*json.loads(record.body)) for record in new if record.collection == NOTICE_COLLECTION]
            added = [record for record in new if record.collection != NOTICE_COLLECTION]
            if self.space == MEMORY and head.terms != terms_version():  # so that no search waits for the job to do this
                added = [record._replace(terms=terms_of(json.loads(record.body)["text"])) for record in added]
            self.add(added)
            last = new[-1] if new else last
            if len(page) < _PAGE:
                break
        if self.changed_at:
            # The last change that was taken in is either still there or known to be removed, unless it was lost.
            traces = [*map(fingerprint, again), *(one.newest for one in notices if one.revs[-1] == self.changed_at)]
            if self._newest not in traces or (notices and notices[-1].number != self._removals + len(notices)):
                return False
        for notice in notices:
            self._removals = notice.number
            self._remove(notice.revs)
        self.head = head
        if last:
            self.changed_at, self._newest = last.rev, fingerprint(last)
        return True

    def add(self, records: Sequence[Record]) -> None:
        if not records:
            return
        _, collections, ids, revs, bodies, expiries, terms, vectors = zip(*records, strict=True)
        if self.with_vectors:
            self._add_vectors(vectors)
        self.collections.extend(collections)
        self._ids += ids
        self.bodies += bodies
        self._revs.extend(revs)
        self._expiries.extend([math.inf if expiry is None else expiry for expiry in expiries])
        self._first_expiry = min(self._first_expiry, self._expiries.values[-len(records) :].min())
        lengths = np.fromiter(map(len, terms), np.int64, len(terms)) // 4
        self.keywords.add(np.frombuffer(b"".join(terms), "<u4"), lengths)
        self._text_bytes += sum(map(str.__sizeof__, bodies)) + sum(map(len, ids)) + _BYTES_PER_ROW * len(records)

    def _add_vectors(self, vectors: Sequence[Vector | None]) -> None:
        if self._vectors is None:
            width = next((len(vector) for vector in vectors if vector is not None), None)
            if width is None:
                return
            self._vectors = Vectors(width, compact=self.space == HALF_PRECISION)
            self._vectors.extend([None] * len(self))
        self._vectors.extend(vectors)

    def _remove(self, revs: Sequence[int]) -> None:
        for row in self.rows_of(np.array(revs, np.int64))[0].tolist():
            self._expiries.values[row] = self._first_expiry = -math.inf
            self.bodies[row] = ""
            self._dead += 1

    def rows_of(self, revs: NDArray[np.int64]) -> tuple[NDArray[np.int64], NDArray[np.bool_]]:
        """The rows with those revs, and which of the revs have a row."""
        rows = self.revs.searchsorted(revs)
        known = self.revs.take(rows, mode="clip") == revs if len(self) else np.zeros(len(revs), bool)
        return rows[known], known

    def live(self, now: float) -> NDArray[np.bool_] | None:
        """Which rows are neither removed nor expired; None when all are."""
        return None if self._first_expiry > now else self._expiries.values > now

    def has_expired(self, now: float) -> bool:
        """Whether a row has expired that is not yet removed."""
        expiries = self._expiries.values
        return self._first_expiry <= now and bool(((expiries <= now) & (expiries > -math.inf)).any())

    def record(self, row: int) -> Record:
        expiry = float(self._expiries.values[row])
        collection = self.collections.distinct[self.collections.codes[row]]
        rev, body = int(self.revs[row]), self.bodies[row]
        return Record(self.space, collection, self._ids[row], rev, body, None if expiry == math.inf else expiry)

    def column(self, name: Hashable, value_of: Callable[[Any], Any]) -> Column:
        """A value taken from each row's parsed body, kept under `name` for the next search."""
        column = self._columns.pop(name, None) or Column()
        if bodies := self.bodies[len(column.codes) :]:
            column.extend(value_of(json.loads(body)) if body else None for body in bodies)
        self._columns[name] = column
        if len(self._columns) > _MOST_COLUMNS:
            del self._columns[next(iter(self._columns))]
        return column

    def vectors_like(self, query: Vector) -> Vectors | None:
        """The rows' vectors, if they can be compared with that one."""
        return self._vectors if self._vectors and self._vectors.width == len(query) else None

    def similarities(self, query: Vector, metric: Metric, rows: NDArray[np.int64] | None = None) -> NDArray[Any]:
        if vectors := self.vectors_like(query):
            return vectors.similarities(query, metric, rows)
        return np.zeros(len(self) if rows is None else len(rows), np.float32)
