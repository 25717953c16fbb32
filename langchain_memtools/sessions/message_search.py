"""Searches a user's past conversations. Each hit is read from the transcript, so nothing deleted is ever served."""

import json
import time
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple

import numpy as np
from langchain_core.messages import BaseMessage
from numpy.typing import NDArray

from langchain_memtools.backends.contract import Vector
from langchain_memtools.checks import from_key, to_datetime
from langchain_memtools.records import spaces
from langchain_memtools.records.transaction import Head, read_head
from langchain_memtools.runtime import Runtime
from langchain_memtools.search import large
from langchain_memtools.search.columns import Column
from langchain_memtools.search.growing import Growing
from langchain_memtools.search.index import Index
from langchain_memtools.search.message_columns import MessageColumns
from langchain_memtools.search.message_ranking import rank_messages
from langchain_memtools.search.message_words import Matcher
from langchain_memtools.search.terms import query_terms
from langchain_memtools.sessions.codec import decode
from langchain_memtools.sessions.stored import picked, public_id
from langchain_memtools.steps import Steps

_FACTS = np.dtype([("seq", "i8"), ("position", "i8"), ("at", "f8"), ("from_user", "?"), ("traits", "i8")])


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


class _Entries:
    """The parsed entries of an index. Only new rows are parsed when it grows."""

    def __init__(self) -> None:
        self.rev = -1
        self.facts = Growing(_FACTS)
        self.speakers = Column()

    def update(self, index: Index) -> None:
        gone = '["",0,0,0,null,false,0]'
        new = json.loads("[" + ",".join(body or gone for body in index.bodies[len(self.facts.values) :]) + "]")
        # A run's messages sort together, as they do when the conversation is read.
        rows = [
            (seq, turn << 20 | min(seq - turn, 0xFFFFF), at, user, traits) for _, seq, turn, at, _, user, traits in new
        ]
        self.facts.extend(np.array(rows, _FACTS))
        self.speakers.extend(entry[4] for entry in new)
        live = index.live(time.time())
        self.rows = np.arange(len(index)) if live is None else live.nonzero()[0]
        self.keywords: Matcher = index.keywords if live is None else _LiveKeywords(index, live)
        facts = self.facts.values[self.rows]
        self.seqs = facts["seq"].copy()
        self.columns = MessageColumns(
            session=index.collections.codes[self.rows],
            position=facts["position"].copy(),
            at=facts["at"].copy(),
            speaker=self.speakers.codes[self.rows],
            speakers=list(self.speakers.distinct),
            from_user=facts["from_user"].copy(),
            length=index.keywords.lengths[self.rows],
            traits=facts["traits"].copy(),
        )
        self.rev = index.changed_at


class _LiveKeywords:
    """Keyword matches, renumbered to leave out dead rows."""

    def __init__(self, index: Index, live: NDArray[np.bool_]) -> None:
        self._keywords, self._live, self._place = index.keywords, live, live.cumsum() - 1

    def matches(self, terms: list[int]) -> tuple[NDArray[Any], NDArray[Any], NDArray[Any]]:
        term, row, count = self._keywords.matches(terms)
        kept = self._live[row]
        return term[kept], self._place[row[kept]], count[kept]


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

        best = runtime.indexes.use(runtime.backend(0), user, spaces.MESSAGE, head, rank)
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
    entries: _Entries = index.derived or _Entries()
    if entries.rev != index.changed_at:
        entries.update(index)
        index.derived = entries
    allowed = np.ones(len(entries.rows), bool)
    if narrowing.only_session is not None:
        allowed &= index.collections.equals(narrowing.only_session)[entries.rows]
    if narrowing.skipped:
        allowed &= ~(index.collections.equals(narrowing.skipped[0])[entries.rows] & narrowing.skipped[1](entries.seqs))
    if not allowed.any():
        return []
    similarity = None if vector is None else _similarities(runtime, index, query, vector, count)[entries.rows]
    if narrowing.min_similarity is not None:
        related = np.zeros(len(allowed), bool) if similarity is None else similarity >= narrowing.min_similarity
        related[entries.keywords.matches(query_terms(query))[1]] = True
        allowed &= related
        if not allowed.any():
            return []
    scores = rank_messages(query, similarity, entries.keywords, entries.columns)
    places = (allowed & (scores > 0)).nonzero()[0]
    places = places[large.best(scores[places], count)]
    records = [index.record(row) for row in entries.rows[places].tolist()]
    located = [(record.collection, (body := json.loads(record.body))[0], body[1]) for record in records]
    return list(zip(located, scores[places].tolist(), strict=True))


def _similarities(runtime: Runtime, index: Index, query: str, vector: Vector, count: int) -> NDArray[np.float32]:
    if index.with_vectors:
        return index.similarities(vector, "cosine")
    live = index.live(time.time())
    words = index.keywords.scores(query_terms(query), live)
    rows, values = large.candidates(runtime, index, live, words, vector, "cosine", min(10 * count, 300))
    similarities = np.full(len(index), values.min() if len(values) else 0, np.float32)
    similarities[rows] = values
    return similarities
