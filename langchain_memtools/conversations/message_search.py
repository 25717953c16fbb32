"""Searches a user's past conversations. Each hit is read from the transcript, so nothing deleted is ever served."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

import numpy as np
from langchain_core.messages import BaseMessage
from numpy.typing import NDArray

from langchain_memtools.checks import from_json, from_key, to_datetime
from langchain_memtools.conversations.codec import decode
from langchain_memtools.conversations.stored import picked, public_id
from langchain_memtools.runtime import Runtime
from langchain_memtools.search import large, top
from langchain_memtools.search.index import Index
from langchain_memtools.search.keywords import Integers
from langchain_memtools.search.message_entries import MessageEntries, Rows
from langchain_memtools.search.message_ranking import rank_messages
from langchain_memtools.search.terms import query_terms
from langchain_memtools.steps import Steps
from langchain_memtools.storage import spaces
from langchain_memtools.storage.contract import Vector
from langchain_memtools.storage.transaction import Head, read_head

# An agent's turn ranks a shortlist once a user has more messages than this, so that its cost stops growing.
_RANKED_IN_FULL = 2500
_SHORTLISTED = 60  # by meaning, and as many by words


@dataclass(frozen=True, slots=True)
class MessageHit:
    message: BaseMessage
    session_id: str
    score: float
    id: str
    """What `delete_message` takes."""
    at: datetime
    author: str | None


class Narrowing(NamedTuple):
    only_session: str | None = None
    # Of one conversation: its key, and a test of which of its seqs to leave out.
    skipped: tuple[str, Callable[[NDArray[np.int64]], NDArray[np.bool_]]] | None = None
    min_similarity: float | None = None  # for messages that share no word with the query
    quick: bool = False  # rank a shortlist of a large index


def recall_messages(runtime: Runtime, user: str, query: str, k: int, narrowing: Narrowing) -> Steps[list[MessageHit]]:
    head = read_head(runtime.records, user)
    vector = yield from runtime.embedder.query(query, [head] if head else [])
    return find_messages(runtime, user, head, query, vector, k, narrowing) if head else []


def find_messages(
    runtime: Runtime, user: str, head: Head, query: str, vector: Vector | None, k: int, narrowing: Narrowing
) -> list[MessageHit]:
    wanted = k
    while True:

        def rank(index: Index, count: int = wanted) -> list[tuple[tuple[str, str, int], float]]:
            return _best_entries(runtime, index, query, vector if head.model else None, count, narrowing)

        best = runtime.indexes.use(runtime.main, user, spaces.MESSAGE, head, rank)
        rows = picked(runtime, user, [place for place, _ in best]) if best else []
        found = [(place[0], score, row) for (place, score), row in zip(best, rows, strict=True) if row]
        if len(found) >= k or len(best) < wanted:
            break
        wanted *= 8  # the best were in conversations that have expired, and are not yet swept from the index
    hits = []
    for session, score, row in found[:k]:
        message = decode(row.body)
        author = from_key(row.author) if row.author else None
        hits.append(MessageHit(message, from_key(session), score, public_id(row, message), to_datetime(row.at), author))
    return hits


def _best_entries(
    runtime: Runtime, index: Index, query: str, vector: Vector | None, count: int, narrowing: Narrowing
) -> list[tuple[tuple[str, str, int], float]]:
    if not len(index):
        return []
    entries, terms = MessageEntries.of(index), query_terms(query)
    if vector is not None and not index.with_vectors:
        chosen, similarity = _from_database(runtime, index, entries, terms, vector, count, narrowing.quick)
    elif narrowing.quick and len(index) > _RANKED_IN_FULL:
        chosen = entries.around(index, _shortlist(index, entries, terms, vector, max(_SHORTLISTED, 2 * count)))
        similarity = None if vector is None else index.similarities(vector, "cosine", chosen.rows)
    else:
        chosen = entries.all(index)
        similarity = None if vector is None else index.similarities(vector, "cosine").take(chosen.rows)
    allowed = np.ones(len(chosen.rows), bool)
    if narrowing.only_session is not None:
        allowed &= index.collections.equals(narrowing.only_session).take(chosen.rows)
    if narrowing.skipped:
        session, is_skipped = narrowing.skipped
        allowed &= ~(index.collections.equals(session).take(chosen.rows) & is_skipped(chosen.seqs))
    if narrowing.min_similarity is not None and allowed.any():
        related = np.zeros(len(allowed), bool) if similarity is None else similarity >= narrowing.min_similarity
        related[chosen.keywords.matches(terms)[1]] = True
        allowed &= related
    if not allowed.any():
        return []
    scores = rank_messages(query, similarity, chosen.keywords, chosen.columns)
    places = top.best_among(allowed & (scores > 0), scores, count)
    records = [index.record(row) for row in chosen.rows[places].tolist()]
    located = [(record.collection, (body := from_json(record.body))[0], body[1]) for record in records]
    return list(zip(located, scores[places].tolist(), strict=True))


def _shortlist(index: Index, entries: MessageEntries, terms: list[int], vector: Vector | None, count: int) -> Integers:
    words = index.keywords.scores(terms, index.live(time.time()))
    by_words = top.best_among(words > 0, words, count)
    if vector is None or (vectors := index.vectors_like(vector)) is None:
        return by_words
    return np.concatenate([by_words, top.best(entries.agreement(vectors, vector), count)])


def _from_database(
    runtime: Runtime, index: Index, entries: MessageEntries, terms: list[int], vector: Vector, count: int, quick: bool
) -> tuple[Rows, Vector | None]:
    """The database gives the similarity of the best candidates, and the rest count as the least of those."""
    live = index.live(time.time())
    words = index.keywords.scores(terms, live)
    wanted = _SHORTLISTED // 3 if quick else min(10 * count, 300)
    rows, values = large.candidates(runtime, index, live, lambda: words, vector, "cosine", wanted)
    similarities = np.full(len(index), values.min() if len(values) else 0, np.float32)
    similarities[rows] = values
    if not quick:
        return (chosen := entries.all(index)), similarities.take(chosen.rows)
    best = [rows[top.best(values, _SHORTLISTED)], top.best_among(words > 0, words, _SHORTLISTED)]
    return (chosen := entries.around(index, np.concatenate(best))), similarities.take(chosen.rows)
