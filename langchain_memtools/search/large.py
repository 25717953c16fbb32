"""Similarities for a user whose vectors stay in the database, because they are too many to hold in the process."""

import contextlib
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from langchain_memtools.errors import ReadOnly
from langchain_memtools.search import top
from langchain_memtools.search.embedder import recorded_in
from langchain_memtools.search.index import Index
from langchain_memtools.search.similarity import from_distances
from langchain_memtools.steps import Steps, done
from langchain_memtools.storage import spaces
from langchain_memtools.storage.contract import Metric, Vector
from langchain_memtools.storage.handle import Storage
from langchain_memtools.storage.transaction import read_head

Rows = NDArray[np.int64]
_LEAST_NEIGHBOURS = 30
_MOST_NEIGHBOURS = 1000  # pgvector's limit on hnsw.ef_search


def candidates(
    storage: Storage,
    index: Index,
    among: NDArray[np.bool_] | None,
    words: Callable[[], NDArray[Any] | None],
    query: Vector,
    metric: Metric,
    k: int | None,
) -> tuple[Rows, NDArray[Any]]:
    """Rows that include the `k` nearest and the best by keyword, with their similarities. No `k` means every row.

    `words` gives each row's keyword score.
    """
    engine = storage.main.vectors
    assert engine is not None

    def located(revs: Rows, distances: NDArray[Any]) -> tuple[Rows, NDArray[Any]]:
        revs, first = np.unique(revs, return_index=True)
        rows, known = index.rows_of(revs)
        similarities = from_distances(distances[first][known], metric)
        return (rows, similarities) if among is None else (rows[among[rows]], similarities[among[rows]])

    def best_by_words() -> Rows:
        scores = words()
        return index.revs[:0] if scores is None or k is None else index.revs[top.best_among(scores > 0, scores, 2 * k)]

    selected = len(index) if among is None else int(np.count_nonzero(among))
    if k is not None and metric == "cosine" and selected:
        # The index knows nothing of the filter, so ask it for enough neighbours that plenty will pass.
        count = max(_LEAST_NEIGHBOURS, 3 * k * len(index) // selected)
        if count <= _MOST_NEIGHBOURS:
            found = engine.nearest(index.user, index.space, query, count)
            if found is None:
                _ask_for_index(storage, index)
            elif len((nearest := located(*found))[0]) >= 1.5 * k:
                if not len(others := best_by_words()):
                    return nearest
                more = engine.exact(index.user, index.space, others, query, metric)
                return located(np.concatenate([found[0], more[0]]), np.concatenate([found[1], more[1]]))
    revs = index.revs[among] if among is not None and selected < len(index) // 2 else None
    return located(*engine.exact(index.user, index.space, revs, query, metric))


def exact(storage: Storage, index: Index, rows: Rows, query: Vector) -> tuple[Rows, NDArray[Any]]:
    """Those of the rows that are still stored, with their cosines."""
    engine = storage.main.vectors
    assert engine is not None
    if not len(rows):
        return rows, np.zeros(0)
    revs, distances = engine.exact(index.user, index.space, index.revs[rows], query, "cosine")
    return index.rows_of(revs)[0], from_distances(distances, "cosine")


def _ask_for_index(storage: Storage, index: Index) -> None:
    if storage.main.queue.get(index.user, spaces.VECTOR_INDEX_JOB, index.space) is None:
        with contextlib.suppress(ReadOnly):
            storage.enqueue(index.user, spaces.VECTOR_INDEX_JOB, index.space)


def build_vector_index(storage: Storage, user: str, space: str) -> Steps[None]:
    engine, recorded = storage.main.vectors, recorded_in(storage.settings())
    if engine and recorded and recorded.tag and read_head(storage.records, user):
        engine.build_index(user, space, recorded.dimensions)
    return done(None)
