"""A conversation as strategies read it: whole, valid turns from the newest back, wherever it is stored."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from langchain_core.messages import BaseMessage, HumanMessage

from langchain_memtools.checks import to_json
from langchain_memtools.conversations.portable import portable
from langchain_memtools.conversations.repair import repaired, same_objects, with_distinct_call_ids
from langchain_memtools.conversations.summaries import StoredSummary, SummarySlot
from langchain_memtools.conversations.tool_text import ToolText
from langchain_memtools.prompts import marked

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
    partial = False
    """Only the newest turns are in hand, so they cannot be counted."""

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

    def same(self, stored: BaseMessage, given: BaseMessage) -> bool:
        """Whether a stored message is that very message, and not merely one like it."""
        return stored.id == given.id and stored.id is not None

    def turns(self, span: int = 64) -> Iterator[Turn]:
        """The earlier turns, newest first, each valid for any provider. They are read only as they are asked for."""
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
    messages = portable(repaired(stored))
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


class ListConversation(Conversation):
    """Messages in hand. With `partial`, they are only the newest, and `ran_out` tells that more were wanted."""

    def __init__(self, messages: Sequence[BaseMessage], slot: SummarySlot | None = None, partial: bool = False):
        self._messages = messages
        self._slot = slot
        self.partial = partial
        self.ran_out = False

    def raw_turns(self, span: int) -> Iterator[Turn]:
        for turn in split_turns(self._messages):
            if self.partial and turn.position[0] == 1:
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
        summary = self._slot.read() if self._slot else None
        return summary if summary and summary.digest == self._digest(summary.through) else None

    def save_summary(self, summary: StoredSummary) -> bool:
        return bool(self._slot and self._slot.save(summary._replace(digest=self._digest(summary.through))))
