"""The rows of a LangChain vector store, searched by real similarity and with the package's own filters."""

import json
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Protocol, runtime_checkable

import numpy as np
from langchain_core.documents import Document
from langchain_core.vectorstores import VectorStore

from langchain_memtools.errors import InvalidInput, MemtoolsError, Unavailable
from langchain_memtools.filters import Filter, Test, parse_filter
from langchain_memtools.search.calibration import Scale, measure
from langchain_memtools.search.embedding_model import EmbeddingModel
from langchain_memtools.search.similarity import Metric, from_distances, from_dots, reaches
from langchain_memtools.steps import Steps, call, done
from langchain_memtools.storage.contract import Vector
from langchain_memtools.storage.foreign.vector_table import Row, Traits, VectorTable

Marks = Mapping[str, Sequence[str | None]]
"""For each metadata key, the values that a row may have. None allows a row without the key."""
Scored = tuple[Row, float]

_FIRST_BATCH = 64


def mark_of(row: Row, key: str) -> str | None:
    """The value as Postgres's ->> gives it, so that the user 42 is the user "42"."""
    value = row.metadata.get(key)
    return value if value is None or isinstance(value, str) else json.dumps(value)


def has_marks(row: Row, marks: Marks) -> bool:
    return all(mark_of(row, key) in allowed for key, allowed in marks.items())


class RowSearch(NamedTuple):
    text: str
    vector: Vector
    k: int | None
    filter: Filter | None
    marks: Marks
    metric: Metric

    def wants(self, row: Row) -> bool:
        return has_marks(row, self.marks) and (self.filter is None or self.filter.matches(row.metadata))


class VectorRows(ABC):
    def __init__(self, model: EmbeddingModel, metric: Metric) -> None:
        self.model = model
        self.metric = metric
        self._scale: Scale | None = None

    def scale(self) -> Steps[Scale]:
        self._scale = self._scale or (yield from measure(self.model))
        return self._scale

    def search(
        self,
        query: str | Vector,
        k: int | None,
        filter: Mapping[str, Any] | None = None,
        min_similarity: float | None = None,
        marks: Marks | None = None,
        metric: Metric | None = None,
    ) -> Steps[list[Scored]]:
        """The `k` closest rows that qualify, or with None all of them, best first."""
        parsed = parse_filter(filter)
        text, vector = (query, (yield from self.model.query(query))) if isinstance(query, str) else ("", query)
        search = RowSearch(text, vector, k, parsed, marks or {}, metric or self.metric)
        count = k or _FIRST_BATCH
        while True:
            scored, more = yield from self._among_nearest(search, count)
            close = [pair for pair in scored if min_similarity is None or reaches(pair[1], min_similarity)]
            if not more or len(close) < len(scored) or (k and len(close) >= k):
                return close[:k]
            count = max(count * 8, _FIRST_BATCH)

    @abstractmethod
    def _among_nearest(self, search: RowSearch, count: int) -> Steps[tuple[list[Scored], bool]]:
        """The wanted rows among the nearest `count`, and whether there may be rows beyond those."""

    @abstractmethod
    def traits(self) -> Steps[Traits]: ...

    @abstractmethod
    def any_row_has(self, metadata_key: str) -> Steps[bool]: ...

    @abstractmethod
    def find(self, keys: Sequence[str]) -> Steps[list[Row]]: ...

    @abstractmethod
    def put(self, row: Row, new: bool) -> Steps[Row | None]:
        """The row as stored. None if a new row's key is taken, or an old row is gone."""

    @abstractmethod
    def delete(self, keys: Sequence[str]) -> Steps[None]: ...


class TableRows(VectorRows):
    """A pgvector table, whose every statement is confined to one collection."""

    def __init__(self, table: VectorTable, model: EmbeddingModel, metric: Metric) -> None:
        super().__init__(model, metric)
        self.table = table

    def _among_nearest(self, search: RowSearch, count: int) -> Steps[tuple[list[Scored], bool]]:
        found = yield from self.table.nearest(
            search.vector.tolist(), count, search.metric, search.marks, _required(search.filter), exact=not search.k
        )
        similarities = from_distances(np.array([distance for _, distance in found], float), search.metric).tolist()
        scored = [(row, value) for (row, _), value in zip(found, similarities, strict=True) if search.wants(row)]
        return scored, len(found) == count

    def traits(self) -> Steps[Traits]:
        return self.table.traits()

    def any_row_has(self, metadata_key: str) -> Steps[bool]:
        return self.table.any_row_has(metadata_key)

    def find(self, keys: Sequence[str]) -> Steps[list[Row]]:
        return self.table.find(keys)

    def put(self, row: Row, new: bool) -> Steps[Row | None]:
        (vector,) = yield from self.model.documents([row.text])
        stored = yield from (self.table.insert if new else self.table.update)([row], [vector.tolist()])
        return stored[0] if stored else None

    def delete(self, keys: Sequence[str]) -> Steps[None]:
        return self.table.delete(keys)


def _required(filter: Filter | Test | None) -> dict[str, Any]:
    """Values that every match must have. The database narrows by these; the filter still has the last word."""
    if isinstance(filter, Test):
        value, *others = filter.one_of or [None]
        return {filter.field: value} if not others and type(value) in (str, int) and "." not in filter.field else {}
    parts = filter.parts if filter and filter.joiner == "$and" else ()
    return {field: value for part in parts for field, value in _required(part).items()}


class StoreRows(VectorRows):
    """Any other store, through the standard interface, which fixes neither what a score means nor how to filter."""

    def __init__(self, store: VectorStore, model: EmbeddingModel) -> None:
        super().__init__(model, "cosine")
        self._store = store

    def _among_nearest(self, search: RowSearch, count: int) -> Steps[tuple[list[Scored], bool]]:
        documents = yield from self._ask("similarity_search", search.text, k=count)
        rows = [*filter(search.wants, map(_as_row, documents))][: search.k]
        if not rows:
            return [], len(documents) == count
        vectors = np.array((yield from self.model.documents([row.text for row in rows])))
        norms, query_norm = np.linalg.norm(vectors, axis=1), float(np.linalg.norm(search.vector))
        similarities = from_dots(vectors @ search.vector, norms, query_norm, search.metric).tolist()
        return sorted(zip(rows, similarities, strict=True), key=lambda pair: -pair[1]), len(documents) == count

    def traits(self) -> Steps[Traits]:
        return done(Traits())

    def any_row_has(self, metadata_key: str) -> Steps[bool]:
        return bool((yield from self.search(metadata_key, 1, {metadata_key: {"$ne": None}})))

    def find(self, keys: Sequence[str]) -> Steps[list[Row]]:
        return [*map(_as_row, (yield from self._ask("get_by_ids", list(keys))))]

    def put(self, row: Row, new: bool) -> Steps[Row | None]:
        yield from self._ask("add_documents", [Document(row.text, id=row.key, metadata=row.metadata)], ids=[row.key])
        return row

    def delete(self, keys: Sequence[str]) -> Steps[None]:
        if not all(keys):
            raise InvalidInput(f"{type(self._store).__name__} gives its documents no ids, so none can be deleted.")
        yield from self._ask("delete", list(keys))

    def _ask(self, method: str, *args: Any, **kwargs: Any) -> Steps[Any]:
        sync, twin = getattr(self._store, method), getattr(self._store, f"a{method}")
        try:
            return (yield from call(sync, twin, *args, **kwargs))
        except MemtoolsError:
            raise
        except Exception as error:
            raise Unavailable(f"The vector store's {method} failed: {type(error).__name__}: {error}") from error


def _as_row(document: Document) -> Row:
    return Row(document.id or "", document.page_content, document.metadata)


@runtime_checkable
class HasRows(Protocol):
    def rows_for(self, collection: str) -> VectorRows: ...


def rows_of(store: VectorStore, collection: str) -> VectorRows:
    from langchain_memtools.storage.foreign.peer_stores import table_behind  # it loads SQLAlchemy

    if isinstance(store, HasRows):
        return store.rows_for(collection)
    if store.embeddings is None:
        raise InvalidInput(f"{type(store).__name__} does not expose its embeddings, so similarity cannot be known.")
    model = EmbeddingModel(store.embeddings)
    if behind := table_behind(store):
        return TableRows(behind[0], model, behind[1])
    return StoreRows(store, model)
