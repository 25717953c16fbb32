"""Finds the sentences of a user's conversations that say what a memory says."""

import itertools
import logging
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from langchain_memtools import limits
from langchain_memtools.conversations.codec import decode, is_from_user
from langchain_memtools.conversations.progress import progress_in
from langchain_memtools.conversations.stored import StoredConversation, is_open
from langchain_memtools.errors import MemtoolsError
from langchain_memtools.memories.claims import (
    MOST,
    ON_TOPIC,
    alludes,
    content_terms,
    contrasts,
    echoes,
    is_parallel,
    long_roots,
    repeats,
    share,
)
from langchain_memtools.memories.model import StoredSource
from langchain_memtools.memories.sources import Placed, TurnKey, cited_by, messages_of, placed
from langchain_memtools.redaction import Span
from langchain_memtools.runtime import Runtime
from langchain_memtools.search import top
from langchain_memtools.search.entry import Entry
from langchain_memtools.search.index import Index
from langchain_memtools.search.passages import sentences
from langchain_memtools.steps import Steps
from langchain_memtools.storage import spaces
from langchain_memtools.storage.transaction import read_head, walk

logger = logging.getLogger("langchain_memtools")

_CONJUNCTION = re.compile(r",? (?:and|but) |; ")
_DOUBTFUL = 64  # the most sentences that one comparison embeds
_WEAK_MATCHES = 100  # index entries that are read though they hold few of a memory's words
_REPLIES = 64  # how far past a message its replies are looked for


class Sentence(NamedTuple):
    message: Placed
    length: int  # of the whole message
    span: Span
    text: str
    terms: list[int]


def sentences_of(message: Placed) -> list[Sentence]:
    text = str(decode(message.row.body).text)
    spans = sentences(text, 0, min(len(text), limits.MEMORY_CHARACTERS * 10))
    return [Sentence(message, len(text), (a, b), text[a:b], content_terms(text[a:b])) for a, b in spans]


def _narrowed(sentence: Sentence, fact: list[int]) -> list[Sentence]:
    """Of "I keep bees and play chess", the half that has the fact's words. A scrap such as "and wasps" goes with it."""
    if not (is_from_user(sentence.message.row.body) and share(fact, sentence.terms)):
        return [sentence]
    text, offset = sentence.text, sentence.span[0]
    cuts = [0, *(match.start() for match in _CONJUNCTION.finditer(text)), len(text)]
    clauses = [
        (offset + start, offset + end, content_terms(text[start:end])) for start, end in itertools.pairwise(cuts)
    ]
    return [sentence._replace(span=(a, b)) for a, b, terms in clauses if share(fact, terms) or len(terms) < 2]


def every_message(runtime: Runtime, user: str) -> Iterator[Placed]:
    for session, state in runtime.sessions.all(user).items():
        for row in StoredConversation(runtime, user, session).rows(every_branch=True):
            yield Placed(session, state.epoch, row)


def replies_to(runtime: Runtime, user: str, message: Placed) -> list[Placed]:
    """The rest of its turn; or for messages that were saved as a plain list, those before the user speaks again."""
    session, epoch, row = message
    _, later = runtime.sessions.read(user, session, row.seq + _REPLIES, _REPLIES, every_branch=True)
    later = [one for one in later if one.turn == row.turn] or later
    return [Placed(session, epoch, one) for one in itertools.takewhile(lambda one: not is_from_user(one.body), later)]


class Mentions:
    """A search for some memories of one user. It reads what the index lacks once, for all of them."""

    def __init__(self, runtime: Runtime, user: str) -> None:
        self._runtime, self._user = runtime, user
        self._head = read_head(runtime.records, user)
        self._can_embed = True
        self._unindexed: dict[int, list[Sentence]] = defaultdict(list)
        for message in self._not_in_index():
            for sentence in sentences_of(message):
                for term in sentence.terms:
                    self._unindexed[term].append(sentence)

    def of(self, text: str, sources: Sequence[StoredSource], asked_in: TurnKey | None) -> Steps[list[Sentence]]:
        """What said it in its sources, what repeats it anywhere, and what alludes to it in the replies to those."""
        runtime, user, fact = self._runtime, self._user, content_terms(text)
        origin = []
        for message in (message for source in sources for message in cited_by(runtime, user, source)):
            whole = sentences_of(message)
            origin += (yield from self._origin(text, fact, whole)) or whole
        found = origin + (yield from self._repeats(text, fact, origin))
        requests = messages_of(runtime, user, asked_in)[:1] if asked_in else []
        for request in requests:
            found += yield from self._origin(text, fact, sentences_of(request))
        answered = requests + [one.message for one in found if is_from_user(one.message.row.body)]
        clauses = [clause for sentence in found for clause in _narrowed(sentence, fact)]
        return clauses + (yield from self._allusions(text, fact, origin, answered))

    def _repeats(self, text: str, fact: list[int], origin: list[Sentence]) -> Steps[list[Sentence]]:
        candidates = [one for one in self._with_a_word_of(fact) if share(fact, one.terms)]
        candidates = [one for one in candidates if share(fact, one.terms) >= MOST or not is_parallel(text, one.text)]
        similarities = yield from self._similarities(text, fact, candidates)
        # The words that the memory took from its source are those that the assistant uses when it recalls it.
        key = [term for term in fact if any(term in one.terms for one in origin)]
        return [
            one
            for one, near in zip(candidates, similarities, strict=True)
            if repeats(fact, one.terms, near)
            or (not is_from_user(one.message.row.body) and echoes(fact, key, one.terms))
        ]

    def _allusions(
        self, text: str, fact: list[int], origin: list[Sentence], answered: list[Placed]
    ) -> Steps[list[Sentence]]:
        replies = (one for message in dict.fromkeys(answered) for one in replies_to(self._runtime, self._user, message))
        candidates = [sentence for reply in replies for sentence in sentences_of(reply)]
        similarities = yield from self._similarities(text, fact, candidates)
        # A memory may have none of the words in which it was said, and a reply is likely to use those.
        reworded = [one for one in origin if not share(fact, one.terms)]
        words = fact + [term for one in reworded for term in one.terms]
        roots = long_roots(" ".join([text, *(one.text for one in reworded)]))
        return [
            one
            for one, near in zip(candidates, similarities, strict=True)
            if alludes(words, one.terms, near) or roots & long_roots(one.text)
        ]

    def _origin(self, text: str, fact: list[int], message: list[Sentence]) -> Steps[list[Sentence]]:
        """The fewest sentences of a message that hold the fact's words, and the closest in meaning."""
        chosen, missing = [], set(fact)
        for sentence in sorted(message, key=lambda one: (contrasts(fact, one.terms), -share(fact, one.terms))):
            if missing.intersection(sentence.terms):
                chosen.append(sentence)
                missing.difference_update(sentence.terms)
        if missing and message:
            similarities = [near or 0.0 for near in (yield from self._similarities(text, fact, message))]
            if max(similarities) >= ON_TOPIC:
                chosen.append(message[int(np.argmax(similarities))])
        return chosen

    def _similarities(self, text: str, fact: list[int], among: Sequence[Sentence]) -> Steps[list[float | None]]:
        """Of the likeliest sentences that words do not settle. Forgetting must not fail with the embedding model."""
        shares = {one.text: held for one in among if (held := share(fact, one.terms)) < 1}
        doubtful = sorted(shares, key=lambda said: -shares[said])[:_DOUBTFUL]
        values = None
        if doubtful and self._can_embed:
            try:
                values = yield from self._runtime.embedder.compare([text], doubtful)
            except (MemtoolsError, ImportError) as error:
                logger.warning("What repeats a forgotten memory is found by its words alone: %s", error)
                self._can_embed = False
        known = {} if values is None else dict(zip(doubtful, values[0].tolist(), strict=True))
        return [known.get(one.text) for one in among]

    def _with_a_word_of(self, fact: list[int]) -> Iterable[Sentence]:
        def likely(index: Index) -> set[tuple[str, int]]:
            live = index.live(0)
            scores = index.keywords.scores(fact, live)
            held = np.bincount(index.keywords.matches(fact)[1], minlength=len(index))
            rows = {*((2 * held > len(fact)) & (scores > 0)).nonzero()[0].tolist()}
            rows.update(top.best_among(scores > 0, scores, _WEAK_MATCHES).tolist())
            return {(entry.collection, Entry.parse(entry.body).seq) for entry in map(index.record, rows)}

        runtime, wanted = self._runtime, set()
        if self._head and fact:
            wanted = runtime.indexes.use(
                runtime.main, self._user, spaces.MESSAGE, self._head, lambda one: likely(one) if len(one) else set()
            )
        indexed = (one for message in placed(runtime, self._user, [*wanted]) for one in sentences_of(message))
        both = itertools.chain(indexed, *(self._unindexed.get(term, ()) for term in fact))
        return {(one.message.key, one.span): one for one in both}.values()

    def _not_in_index(self) -> Iterator[Placed]:
        """Messages that the index job has not reached, and those on other branches, which may come back."""
        runtime, user = self._runtime, self._user
        marks = {one.id: progress_in(one) for one in walk(runtime.records, user, spaces.PROGRESS, spaces.INDEX_JOB)}
        for session, state in runtime.sessions.all(user).items():
            if not is_open(state):
                continue
            conversation, mark = StoredConversation(runtime, user, session), marks.get(session)
            through = mark.through if mark and mark.epoch == state.epoch else 0
            rows = conversation.rows_aside() if state.edits else []
            if through < state.last_seq:
                newest = conversation.rows(min(state.last_seq - through, 500))
                rows += itertools.takewhile(lambda row, end=through - _REPLIES: row.seq > end, newest)  # type: ignore[misc]
                rows += runtime.sessions.find(user, session, "revised", through + 1, state.last_seq) if through else []
            yield from (Placed(session, state.epoch, row) for row in rows)
