"""Reads a user's conversations as sentences, each with its place."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from langchain_memtools import limits
from langchain_memtools.conversations.codec import is_from_user
from langchain_memtools.conversations.gist import gist_of
from langchain_memtools.conversations.progress import progress_in
from langchain_memtools.conversations.stored import StoredConversation, is_open
from langchain_memtools.memories.languages import CLAUSE_BREAK
from langchain_memtools.memories.sources import Placed
from langchain_memtools.memories.words import Statement, statement
from langchain_memtools.redaction import Span
from langchain_memtools.runtime import Runtime
from langchain_memtools.search.passages import sentences
from langchain_memtools.storage import spaces
from langchain_memtools.storage.transaction import walk

_TURN = 64  # how far from a message the rest of its turn is looked for


@dataclass(frozen=True)
class Sentence:
    message: Placed
    length: int  # of the whole message
    span: Span
    text: str

    @cached_property
    def statement(self) -> Statement:
        return statement(self.text)

    @property
    def is_from_user(self) -> bool:
        return is_from_user(self.message.row.body)

    def clauses(self) -> list["Sentence"]:
        cuts = [0, *(found.start() for found in CLAUSE_BREAK.finditer(self.text)), len(self.text)]
        offset = self.span[0]
        return [
            Sentence(self.message, self.length, (offset + start, offset + end), self.text[start:end])
            for start, end in itertools.pairwise(cuts)
        ]


def sentences_of(message: Placed) -> list[Sentence]:
    text = gist_of(message.row.body).text
    spans = sentences(text, 0, min(len(text), limits.MEMORY_CHARACTERS * 10))
    return [Sentence(message, len(text), (start, end), text[start:end]) for start, end in spans]


def every_message(runtime: Runtime, user: str) -> Iterator[Placed]:
    for session, state in runtime.sessions.all(user).items():
        for row in StoredConversation(runtime, user, session).rows(every_branch=True):
            yield Placed(session, state.epoch, row)


def replies_to(runtime: Runtime, user: str, message: Placed) -> list[Placed]:
    """The rest of its turn; or for messages that were saved as a plain list, those before the user speaks again."""
    session, epoch, row = message
    _, later = runtime.sessions.read(user, session, row.seq + _TURN, _TURN, every_branch=True)
    later = [one for one in later if one.turn == row.turn] or later
    return [Placed(session, epoch, one) for one in itertools.takewhile(lambda one: not is_from_user(one.body), later)]


def turn_before(runtime: Runtime, user: str, message: Placed) -> list[Placed]:
    """What the user said before that message, and the replies to it."""
    session, epoch, row = message
    _, earlier = runtime.sessions.read(user, session, row.seq - 1, _TURN)
    start = max((place for place, one in enumerate(earlier) if is_from_user(one.body)), default=len(earlier))
    return [Placed(session, epoch, one) for one in earlier[start:]]


def unindexed_messages(runtime: Runtime, user: str) -> Iterator[Placed]:
    """Messages that the index job has not reached, and those on other branches, which may come back."""
    marks = {one.id: progress_in(one) for one in walk(runtime.records, user, spaces.PROGRESS, spaces.INDEX_JOB)}
    for session, state in runtime.sessions.all(user).items():
        if not is_open(state):
            continue
        conversation, mark = StoredConversation(runtime, user, session), marks.get(session)
        through = mark.through if mark and mark.epoch == state.epoch else 0
        rows = conversation.rows_aside() if state.edits else []
        if through < state.last_seq:
            newest = conversation.rows(min(state.last_seq - through, 500))
            rows += itertools.takewhile(lambda row, end=through - _TURN: row.seq > end, newest)  # type: ignore[misc]
            rows += runtime.sessions.find(user, session, "revised", through + 1, state.last_seq) if through else []
        yield from (Placed(session, state.epoch, row) for row in rows)
