"""A conversation as strategies read it: whole, valid turns from the newest back, wherever it is stored."""

import hashlib
import json
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from langchain_core.messages import BaseMessage, HumanMessage

from langchain_memtools.checks import to_json
from langchain_memtools.conversations.repair import repaired, same_objects, with_distinct_call_ids
from langchain_memtools.conversations.tool_text import ToolText
from langchain_memtools.prompts import marked
from langchain_memtools.runtime import Runtime
from langchain_memtools.storage import spaces
from langchain_memtools.storage.transaction import Transaction, read_one

Position = tuple[int, int]
REMEMBERED_TURNS = 50_000
_sound: set[int] = set()  # the fingerprints of turns that needed no repair


class Turn(NamedTuple):
    """A user message and everything up to the next one."""

    position: Position
    messages: list[BaseMessage]
    seqs: Sequence[int] = ()
    used_tools: bool = False
    fingerprint: int | None = None  # the same for the same messages, where that is cheap to know


class StoredSummary(NamedTuple):
    text: str
    through: Position  # of the last turn that it covers


class Context(NamedTuple):
    """What a strategy chose, oldest first."""

    turns: list[Turn]
    summary: str | None = None

    @property
    def messages(self) -> list[BaseMessage]:
        messages: list[BaseMessage] = [summary_message(self.summary)] if self.summary else []
        for turn in self.turns:
            messages += turn.messages
        return messages


def summary_message(summary: str) -> HumanMessage:
    return HumanMessage(marked("conversation_summary", f"Summary of the earlier conversation:\n{summary}"))


class Conversation(ABC):
    live: Sequence[BaseMessage] = ()
    """The user messages of a turn under way, which its run supplies itself and so are left out here."""
    tool_text: ToolText | None = None

    @abstractmethod
    def raw_turns(self, span: int) -> Iterator[Turn]:
        """As stored, newest first. `span` is a guess at how many messages will be read."""

    @abstractmethod
    def turn_count(self) -> int:
        """Valid once a turn has been read."""

    @abstractmethod
    def summary(self) -> StoredSummary | None: ...

    @abstractmethod
    def save_summary(self, summary: StoredSummary) -> bool:
        """False if the conversation or its summary has been changed since `summary()` was read."""

    def has_deletions(self) -> bool:
        """Whether a message is known to have been deleted from it. Valid once a turn has been read."""
        return False

    def same(self, stored: BaseMessage, given: BaseMessage) -> bool:
        """Whether a stored message is that very message, and not merely one like it."""
        return stored.id == given.id and stored.id is not None

    def turns(self, span: int) -> Iterator[Turn]:
        live = list(self.live)
        call_ids: set[str] = set()
        for position, stored, seqs, _, fingerprint in self.raw_turns(span):
            if live and (own := next((m for m in live if self.same(stored[0], m)), None)):
                live.remove(own)
                continue
            messages = _valid(stored, fingerprint)
            used_tools = any(message.type == "tool" for message in messages)
            if used_tools:
                fold, native = self.tool_text, messages
                messages = fold.fold_turn(native) if fold else with_distinct_call_ids(native, call_ids)
                fingerprint = fingerprint if messages is native else None
            if messages:
                yield Turn(position, messages, seqs, used_tools, fingerprint)


def _valid(stored: list[BaseMessage], fingerprint: int | None) -> list[BaseMessage]:
    if fingerprint in _sound:
        return stored
    messages = repaired(stored)
    if fingerprint is not None and same_objects(messages, stored):
        if len(_sound) >= REMEMBERED_TURNS:
            _sound.clear()
        _sound.add(fingerprint)
    return messages


def split_turns(messages: Sequence[BaseMessage]) -> Iterator[Turn]:
    """Newest first, as they are."""
    end = len(messages)
    for start in range(end - 1, -1, -1):
        if not start or messages[start].type == "human":
            yield Turn((start + 1, 0), list(messages[start:end]))
            end = start


class SummaryShelf(NamedTuple):
    """Where the summary goes of a conversation that another library stores."""

    runtime: Runtime
    user: str
    session: str


class ListConversation(Conversation):
    """Messages in hand. With `partial`, they are only the newest, and `ran_out` tells that more were wanted."""

    def __init__(self, messages: Sequence[BaseMessage], shelf: SummaryShelf | None = None, partial: bool = False):
        self._messages = messages
        self._shelf = shelf
        self._partial = partial
        self._seen: str | None = None
        self.ran_out = False

    def raw_turns(self, span: int) -> Iterator[Turn]:
        for turn in split_turns(self._messages):
            if self._partial and turn.position[0] == 1:
                self.ran_out = True
                return
            yield turn

    def turn_count(self) -> int:
        return sum(message.type == "human" for message in self._messages)

    def same(self, stored: BaseMessage, given: BaseMessage) -> bool:
        # Other libraries may drop ids.
        return (
            stored.id == given.id if stored.id and given.id else (stored.type, stored.text) == (given.type, given.text)
        )

    def _digest(self, through: Position) -> str:
        """Of the messages that a summary covers, to notice when they have been cleared or edited."""
        return hashlib.sha256(to_json([str(m.text) for m in self._messages[: through[0]]]).encode()).hexdigest()

    def summary(self) -> StoredSummary | None:
        if self._shelf is None:
            return None
        runtime, user, session = self._shelf
        record = read_one(runtime.records, user, spaces.SUMMARY, spaces.ALL, session)
        self._seen = record.body if record else None
        if record is None:
            return None
        text, through, digest = json.loads(record.body)
        return StoredSummary(text, tuple(through)) if digest == self._digest(through) else None

    def save_summary(self, summary: StoredSummary) -> bool:
        if self._shelf is None:
            return False
        runtime, user, session = self._shelf
        body = to_json([*summary, self._digest(summary.through)])

        def work(transaction: Transaction) -> bool:
            record = transaction.get(spaces.SUMMARY, spaces.ALL, session)
            if (record.body if record else None) != self._seen:
                return False
            transaction.put(spaces.SUMMARY, spaces.ALL, session, body)
            return True

        if saved := runtime.transact(user, work):
            self._seen = body
        return saved
