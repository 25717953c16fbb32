"""Runs a classic memory on a scratch copy of its history, so that nothing it does can damage the real one.

The copy holds each turn with its tool calls folded into the reply. That is the shape those memories assume: two
messages to a turn, all of it text.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from langchain_core.chat_history import BaseChatMessageHistory
from langchain_core.messages import BaseMessage

from langchain_memtools.classic.rewriting import newly_said
from langchain_memtools.conversations.conversation import Turn
from langchain_memtools.conversations.strategies import Everything
from langchain_memtools.conversations.tool_text import ToolText


class Shown(NamedTuple):
    message: BaseMessage
    turn: list[BaseMessage]
    """The stored messages of the turn that it stands for."""


def shown(turns: Iterable[Turn], tool_text: ToolText) -> list[Shown]:
    return [Shown(message, turn.messages) for turn in turns for message in tool_text.fold_turn(turn.messages)]


class ScratchHistory(BaseChatMessageHistory):
    def __init__(self, entries: Sequence[Shown]) -> None:
        self._entries = entries
        self._turns = {id(entry.message): entry.turn for entry in entries}
        self.messages = [entry.message for entry in entries]
        self._added: list[BaseMessage] = []
        self._cleared = False

    def add_messages(self, messages: Sequence[BaseMessage]) -> None:
        self.messages.extend(messages)
        if not self._cleared:
            self._added.extend(messages)

    def clear(self) -> None:
        self.messages = []
        self._cleared = True

    def said(self) -> list[BaseMessage]:
        """The turn that the memory saved, without what it put back after a rewrite."""
        return self._added or newly_said(self.messages, [entry.message for entry in self._entries])

    def left(self, stored: list[BaseMessage]) -> list[Shown]:
        """What the memory has kept, given the form in which its turn was stored."""
        turns = self._turns | {id(message): stored for message in self.said()}
        return [Shown(message, turns.get(id(message), [message])) for message in self.messages]

    def whole_turns(self, chosen: Iterable[BaseMessage]) -> list[BaseMessage]:
        """A valid list, with the whole stored turn in place of any part that the memory chose."""
        turns = [self._turns.get(id(message), [message]) for message in chosen]
        distinct = {id(turn): turn for turn in turns}.values()
        return Everything().apply([message for turn in distinct for message in turn])
