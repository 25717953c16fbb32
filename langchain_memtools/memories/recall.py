"""Finds memories by meaning and by keyword. Candidates come from the database or the index; ranking is the same."""

import contextlib
import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from langchain_memtools.errors import InvalidInput
from langchain_memtools.memories.model import Hit, memory_of
from langchain_memtools.memories.selection import Selection
from langchain_memtools.runtime import Runtime
from langchain_memtools.search import large, top
from langchain_memtools.search.index import Index
from langchain_memtools.search.keywords import Keywords
from langchain_memtools.search.similarity import from_distances, reaches
from langchain_memtools.search.terms import query_terms
from langchain_memtools.steps import Steps
from langchain_memtools.storage import spaces
from langchain_memtools.storage.contract import Metric, Record, Scanned, Vector, VectorEngine
from langchain_memtools.storage.format import terms_version
from langchain_memtools.storage.transaction import Head, read_head

Mode = Literal["hybrid", "vector", "keyword"]
# A memory that holds the whole query can outrank the closest in meaning; one chance word in common seldom does.
_MEANING, _WORDS = 0.47, 0.53


class Search(NamedTuple):
    text: str
    selection: Selection
    k: int | None  # None for all that reach `min_similarity`
    min_similarity: float | None = None
    metric: Metric = "cosine"
    mode: Mode = "hybrid"
    unless_words_match: bool = False  # a keyword match is exempt from `min_similarity`


class Found(NamedTuple):
    record: Record
    score: float
    similarity: float | None

    def hit(self) -> Hit:
        return Hit(memory_of(self.record), self.score, self.similarity)


class _Overtaken(Exception):
    """A memory changed between being scored and being fetched."""


def recall(runtime: Runtime, user: str, search: Search) -> Steps[list[Found]]:
    head = read_head(runtime.records, user)
    vector = None
    if search.mode != "keyword":
        vector = yield from runtime.embedder.query(search.text, [head] if head else [])
    needs_vectors = search.mode == "vector" or search.min_similarity is not None
    if vector is None and needs_vectors:
        if search.mode == "keyword" or not runtime.embedder.active():
            raise InvalidInput('Similarity needs an embedding model, as in MemoryStore(url, embeddings="local").')
        return []
    return find(runtime, user, head, search, vector) if head else []


def find(runtime: Runtime, user: str, head: Head, search: Search, vector: Vector | None) -> list[Found]:
    backend, selection = runtime.main, search.selection
    terms = None if search.mode == "vector" else query_terms(search.text)
    vector = vector if head.model else None

    def in_index(index: Index) -> list[Found]:
        return _in_index(runtime, index, search, terms, vector)

    # Where the stored terms are outdated, only an index can search: it makes its own.
    simple = not (selection.filter or selection.tests) and head.terms == terms_version()
    engine, cache = backend.vectors if simple else None, runtime.indexes
    if engine and vector is not None:
        in_database = partial(_in_database, engine, user, search, terms, vector)
        with contextlib.suppress(_Overtaken):
            return cache.search(backend, user, spaces.MEMORY, head, len(vector), in_index, in_database)
    return cache.use(backend, user, spaces.MEMORY, head, in_index)


def _in_database(
    engine: VectorEngine, user: str, search: Search, terms: list[int] | None, vector: Vector
) -> list[Found]:
    collections = dict.fromkeys(search.selection.collections or [None])
    parts = [engine.scan(user, spaces.MEMORY, one, vector, search.metric, time.time()) for one in collections]
    scanned = parts[0] if len(parts) == 1 else Scanned._make(map(np.concatenate, zip(*parts, strict=True)))
    order = scanned.revs.argsort()  # the order of the index, so that ties fall the same way
    words = None
    if terms:
        keywords = Keywords(reused=False)
        keywords.add(scanned.terms, scanned.term_counts)
        words = keywords.scores(terms)[order]

    def fetch(places: Sequence[int]) -> list[Record]:
        revs = scanned.revs[order[places]].tolist()
        records = {record.rev: record for record in engine.fetch(user, spaces.MEMORY, revs)}
        if len(records) < len(revs):
            raise _Overtaken
        return [records[rev] for rev in revs]

    return _ranked(search, from_distances(scanned.distances[order], search.metric), words, fetch)


def _in_index(
    runtime: Runtime, index: Index, search: Search, terms: list[int] | None, vector: Vector | None
) -> list[Found]:
    among = search.selection.mask(index, time.time())
    words: NDArray[Any] | None = None

    def scored_by_words() -> NDArray[Any] | None:
        nonlocal words
        if terms and words is None:
            words = index.keywords.scores(terms, among)
        return words

    rows: NDArray[np.int64] | None
    if vector is None:
        rows, similarities = None, None
    elif index.with_vectors:
        rows = None if among is None else among.nonzero()[0]
        similarities = index.similarities(vector, search.metric, rows)
    else:
        rows, similarities = large.candidates(runtime, index, among, scored_by_words, vector, search.metric, search.k)
    if (words := scored_by_words()) is not None and rows is not None:
        words = words[rows]

    def fetch(places: Sequence[int]) -> list[Record]:
        return [index.record(row) for row in (places if rows is None else rows[places].tolist())]

    return _ranked(search, similarities, words, fetch)


def _ranked(
    search: Search,
    similarities: NDArray[Any] | None,
    words: NDArray[Any] | None,
    fetch: Callable[[Sequence[int]], list[Record]],
) -> list[Found]:
    eligible: NDArray[np.bool_] | None
    if similarities is None:
        if words is None:
            return []
        scores, eligible = words, words > 0
    elif not len(similarities):
        return []
    else:
        scores = similarities if search.mode == "vector" else _fused(similarities, words)
        eligible = None if search.min_similarity is None else reaches(similarities, search.min_similarity)
        if eligible is not None and search.unless_words_match and words is not None:
            eligible |= words > 0
    count = search.k or len(scores)
    places = top.best(scores, count) if eligible is None else top.best_among(eligible, scores, count)
    if not len(places):
        return []
    closeness = [None] * len(places) if similarities is None else similarities[places].tolist()
    found = zip(fetch(places.tolist()), scores[places].tolist(), closeness, strict=True)
    return [Found(record, score, similarity) for record, score, similarity in found]


def _fused(similarities: NDArray[Any], words: NDArray[Any] | None) -> NDArray[Any]:
    lowest = float(similarities.min())
    # The floor on the range keeps rounding noise between equal similarities from being stretched into a ranking.
    scores: NDArray[Any] = (similarities - lowest) * (_MEANING / max(float(similarities.max()) - lowest, 0.01))
    return scores if words is None else scores + words * _WORDS
