"""Picks the rows of a message index that are worth ranking, so that a turn's cost stops growing with the index."""

import time

import numpy as np

from langchain_memtools.search import large, top
from langchain_memtools.search.entry import Role
from langchain_memtools.search.index import Index
from langchain_memtools.search.keywords import Integers
from langchain_memtools.search.message_entries import MessageEntries, Rows
from langchain_memtools.storage.contract import Vector
from langchain_memtools.storage.handle import Storage

RANKED_IN_FULL = 3000
_SHORTLISTED = 300  # by meaning, and as many by words. With 60, a turn recalls four to seven points less evidence.
_SKETCHED = 1000  # whose similarity is worked out exactly, to choose those


def rows_to_rank(
    storage: Storage, index: Index, terms: list[int], vector: Vector | None, count: int, quick: bool
) -> tuple[Rows, Vector | None]:
    """The rows, and the similarity of each. Unless `quick`, they are all the rows."""
    entries = MessageEntries.of(index)
    if sample := index.sample:
        chosen = entries.all(index) if sample.whole else entries.around(index, np.arange(len(index)))
        return chosen, sample.similarities.take(chosen.rows)
    if vector is not None and not index.with_vectors:
        return _from_database(storage, index, entries, terms, vector, count, quick)
    if quick and len(index) > RANKED_IN_FULL:
        chosen = entries.around(index, _shortlist(index, entries, terms, vector, max(_SHORTLISTED, count)))
        return chosen, None if vector is None else index.similarities(vector, "cosine", chosen.rows)
    chosen = entries.all(index)
    return chosen, None if vector is None else index.similarities(vector, "cosine").take(chosen.rows)


def _best(entries: MessageEntries, rows: Integers, scores: Vector, count: int) -> Integers:
    """Two thirds are the user's own passages, which an assistant's many would otherwise crowd out."""
    own = entries.roles.take(rows) == Role.HUMAN.value
    others = top.best_among(~own, scores, count // 3)
    return rows.take(np.concatenate([others, top.best_among(own, scores, count - len(others))]))


def _by_words(entries: MessageEntries, words: Vector, count: int) -> Integers:
    matched = (words > 0).nonzero()[0]
    return _best(entries, matched, words[matched], count)


def _shortlist(index: Index, entries: MessageEntries, terms: list[int], vector: Vector | None, count: int) -> Integers:
    by_words = _by_words(entries, index.keywords.scores(terms, index.live(time.time())), count)
    if vector is None or (vectors := index.vectors_like(vector)) is None:
        return by_words
    near = top.best(vectors.agreement(vector), max(_SKETCHED, 2 * count))
    return np.concatenate([by_words, _best(entries, near, index.similarities(vector, "cosine", near), count)])


def _from_database(
    storage: Storage, index: Index, entries: MessageEntries, terms: list[int], vector: Vector, count: int, quick: bool
) -> tuple[Rows, Vector | None]:
    """The database gives the similarity of the best candidates and of a shortlist. Others count as the least."""
    live = index.live(time.time())
    words = index.keywords.scores(terms, live)
    wanted = _SHORTLISTED // 3 if quick else min(10 * count, 300)
    rows, values = large.candidates(storage, index, live, lambda: words, vector, "cosine", wanted)
    similarities = np.full(len(index), values.min() if len(values) else 0, np.float32)
    similarities[rows] = values
    if not quick:
        return (chosen := entries.all(index)), similarities.take(chosen.rows)
    best = [_best(entries, rows, values, _SHORTLISTED), _by_words(entries, words, _SHORTLISTED)]
    chosen = entries.around(index, np.concatenate(best))
    rows, values = large.exact(storage, index, np.setdiff1d(chosen.rows, rows, assume_unique=True), vector)
    similarities[rows] = values
    return chosen, similarities.take(chosen.rows)
