"""Searches a user's past conversations. Each hit is read from the transcript, so nothing deleted is ever served."""

from collections.abc import Callable
from typing import NamedTuple

from langchain_memtools.conversations.codec import decode
from langchain_memtools.conversations.gist import Gist, gist_of
from langchain_memtools.conversations.search_entries import is_searchable
from langchain_memtools.conversations.stored import picked
from langchain_memtools.redaction import Span
from langchain_memtools.runtime import Runtime
from langchain_memtools.search.cold import sample_size, sampled_index
from langchain_memtools.search.index import Index
from langchain_memtools.search.message_ranking import Probe
from langchain_memtools.search.passages import excerpt
from langchain_memtools.search.relevance import CLOSE, closeness_of
from langchain_memtools.search.selection import QUOTED_CHARACTERS, Candidate, Narrowing, select, shortlisting_terms
from langchain_memtools.search.terms import query_terms
from langchain_memtools.storage import spaces
from langchain_memtools.storage.contract import MessageRow
from langchain_memtools.storage.transaction import Head


class Passage(NamedTuple):
    """A part of a message that a search found. Its text is as stored: nothing in it is masked or withheld yet."""

    found: Candidate
    row: MessageRow
    message: Gist
    span: Span


def find_passages(runtime: Runtime, user: str, head: Head, probe: Probe, k: int, narrowing: Narrowing) -> list[Passage]:
    """The best `k`, best first."""
    probe = probe if head.model else probe._replace(vector=None)
    wanted, budget = k, narrowing.budget
    while True:

        def choose(index: Index, count: int = wanted, narrowing: Narrowing = narrowing) -> list[Candidate]:
            return select(runtime, index, probe, count, narrowing)

        best = _on_index(runtime, user, head, probe, 0 if budget else wanted, narrowing.only_session, choose)
        passages = _read(runtime, user, probe, best)
        # The best may be in conversations that have expired, and are not yet swept from the index.
        enough = 2 * len(passages) >= len(best) if budget else len(best) < wanted
        if enough or len(passages) >= k or wanted > 64 * k + 4096:
            return passages[:k]
        wanted *= 8
        if budget:
            narrowing = narrowing._replace(budget=(budget := budget._replace(characters=8 * budget.characters)))


def _on_index(
    runtime: Runtime,
    user: str,
    head: Head,
    probe: Probe,
    count: int,
    session: str | None,
    choose: Callable[[Index], list[Candidate]],
) -> list[Candidate]:
    """The process's index of the user's messages or, until there is one, a sample that the database chooses."""
    backend, indexes, vector, space = runtime.main, runtime.indexes, probe.vector, spaces.MESSAGE
    if (engine := backend.vectors) is None or vector is None:
        return indexes.use(backend, user, space, head, choose)

    def in_sample() -> list[Candidate]:
        size = sample_size(head, count, indexes.has_room_for(space, head, len(vector)))
        terms = shortlisting_terms(probe)
        return choose(sampled_index(engine, user, head, session, terms, vector, size))

    return indexes.search(backend, user, space, head, len(vector), choose, in_sample)


def _read(runtime: Runtime, user: str, probe: Probe, candidates: list[Candidate]) -> list[Passage]:
    places = [(found.session, found.entry.epoch, found.entry.seq) for found in candidates]
    distinct = list(dict.fromkeys(places))
    rows = zip(distinct, picked(runtime, user, distinct) if distinct else (), strict=True)
    messages = {place: (row, gist_of(row.body)) for place, row in rows if row}
    terms = query_terms(f"{probe.text} {probe.context}")
    passages = []
    for found, place in zip(candidates, places, strict=True):
        if place in messages and messages[place][0].revised == found.entry.revised:
            row, message = messages[place]
            indexed = found.entry.start, found.entry.end or len(message.text)
            passage = Passage(found, row, message, excerpt(message.text, indexed, terms, QUOTED_CHARACTERS))
            # The tool may have been left out since its result was indexed.
            if message.type != "tool" or (
                is_searchable(runtime, decode(row.body)) and (passage.span == indexed or _is_close(passage, probe))
            ):
                passages.append(passage)
    return passages


def _is_close(passage: Passage, probe: Probe) -> bool:
    """A very long result has most words somewhere, so the part that would be quoted must match by itself."""
    text = passage.message.text[slice(*passage.span)]
    return max(closeness_of([text, text], [passage.found.similarity, None], probe)) >= CLOSE
