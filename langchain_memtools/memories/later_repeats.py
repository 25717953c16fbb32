"""Finds later repeats of a forgotten fact: where a model can still read it, or in a check that it is gone.

A tombstone keeps none of the fact's text. It points at the fact's words in the transcript.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from langchain_memtools.conversations.codec import is_from_user
from langchain_memtools.conversations.gist import gist_of
from langchain_memtools.memories.claims import match
from langchain_memtools.memories.languages import FORGET, OF_MEMORY
from langchain_memtools.memories.sentences import Sentence, sentences_of
from langchain_memtools.memories.sources import Placed, TurnKey, messages_of, placed
from langchain_memtools.memories.tombstones import Tombstone
from langchain_memtools.memories.words import Statement, question_in, statement
from langchain_memtools.redaction import Span
from langchain_memtools.runtime import Runtime

_KEPT_RESULTS = 2048
_CHECKED = 200  # of the newest tombstones, in conversations that never said the fact
_ANYWHERE = ""  # in place of a session


class _Forgotten(NamedTuple):
    after: int  # the last seq in the conversation that the tombstone covers
    keywords: list[Statement]  # sets of the fact's words, the fullest first
    replies: list[Statement]  # failing those, what was said in the turn that forgot it

    def is_in(self, said: Statement) -> bool:
        if matches := [match(one, said) for one in self.keywords]:
            return not matches[0].contrasts and any(found.repeats() for found in matches)
        return any(len((found := match(said, reply)).held) > 1 and found.repeats() for reply in self.replies)


class LaterRepeats:
    """For one set of tombstones. A conversation's are looked into when one of its later messages is first quoted."""

    def __init__(self, tombstones: Sequence[Tombstone]) -> None:
        self._tombstones: dict[str, list[tuple[int, Tombstone]]] = defaultdict(list)
        for tombstone in tombstones:
            ends = [(session, seq) for session, _, seq, _, _ in tombstone["passages"]]
            ends += [(session, seq) for session, _, seq in tombstone["turns"]]
            for session, seq in dict(sorted(ends)).items():
                self._tombstones[session].append((seq, tombstone))
        self._tombstones[_ANYWHERE] = [(0, one) for one in tombstones if one.get("keywords")][-_CHECKED:]
        self._by_start: dict[str, dict[str, list[_Forgotten]]] = {}  # by session, then by how a word of it starts
        self._results: dict[tuple[object, int], list[Span]] = {}

    def spans(self, runtime: Runtime, user: str, message: Placed) -> list[Span]:
        """Where the assistant repeats a fact, or the user asks about it. What the user states is heard."""
        if not (self._tombstones[_ANYWHERE] or self._goes_on(message)):
            return []
        key = message.key, message.row.revised
        if (spans := self._results.get(key)) is None:
            if len(self._results) >= _KEPT_RESULTS:
                self._results = {}
            spans = self._results[key] = list(self._repeats(runtime, user, message))
        return spans

    def _goes_on(self, message: Placed) -> bool:
        return any(after < message.row.seq for after, _ in self._tombstones.get(message.session, ()))

    def _repeats(self, runtime: Runtime, user: str, message: Placed) -> Iterator[Span]:
        own = [message.session] if self._goes_on(message) else []
        text = gist_of(message.row.body).text
        for sentence, start in _suspects(message) if own or OF_MEMORY.search(text) else ():
            places = [*own, _ANYWHERE] if OF_MEMORY.search(sentence.text, start) else own
            said = places and (statement(sentence.text[start:]) if start else sentence.statement)
            if said and any(self._is_repeat(runtime, user, place, message.row.seq, said) for place in places):
                yield sentence.span[0] + start, sentence.span[1]

    def _is_repeat(self, runtime: Runtime, user: str, session: str, seq: int, said: Statement) -> bool:
        if session not in self._by_start:
            self._by_start[session] = _by_start(self._read(runtime, user, session))
        near = (one for word in said.words for one in self._by_start[session].get(word.start, ()))
        return any(one.after < seq and one.is_in(said) for one in near)

    def _read(self, runtime: Runtime, user: str, session: str) -> Iterator[_Forgotten]:
        own = self._tombstones[session]
        pointers = [[(one["passages"][at], spans) for at, spans in one.get("keywords", ())] for _, one in own]
        wanted = {(passage[0], passage[2]) for some in pointers for passage, _ in some}
        texts = {one.key: gist_of(one.row.body).text for one in placed(runtime, user, [*wanted])}
        for (after, tombstone), some in zip(own, pointers, strict=True):
            keywords = [
                statement(" ".join(text[start:end] for start, end in spans))
                for (name, epoch, seq, length, _), spans in some
                if len(text := texts.get((name, epoch, seq), "")) == length
            ]
            turns = [] if keywords else [turn for turn in tombstone["turns"] if turn[0] == session]
            replies = [
                sentence.statement
                for _, turn_id, through in turns
                for message in messages_of(runtime, user, TurnKey(session, turn_id))
                if message.row.seq > through and gist_of(message.row.body).type != "tool"
                for sentence in sentences_of(message)
            ]
            yield _Forgotten(after, keywords, replies)


def _by_start(facts: Iterable[_Forgotten]) -> dict[str, list[_Forgotten]]:
    found = defaultdict(list)
    for fact in facts:
        for start in {word.start for one in (*fact.keywords, *fact.replies) for word in one.words}:
            found[start].append(fact)
    return found


def _suspects(message: Placed) -> Iterator[tuple[Sentence, int]]:
    """Sentences, with where in each the part begins that the user does not state."""
    if gist_of(message.row.body).type == "ai":
        yield from ((one, 0) for one in sentences_of(message))
    elif is_from_user(message.row.body):
        for one in sentences_of(message):
            if (start := 0 if FORGET.search(one.text) else question_in(one.text)) < len(one.text):
                yield one, start
