"""What the engine needs of the place where a turn is recorded."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import ClassVar

from langchain_core.messages import BaseMessage

from langchain_memtools.conversations.codec import has_given_id
from langchain_memtools.conversations.conversation import Context, Conversation, ListConversation
from langchain_memtools.conversations.reconcile import Alignment
from langchain_memtools.conversations.strategies import CachingWindow, Strategy, selected
from langchain_memtools.conversations.tool_text import ToolText
from langchain_memtools.conversations.writing import Writer
from langchain_memtools.steps import Steps, done
from langchain_memtools.storage.contract import ReadAhead
from langchain_memtools.turns.state import TurnState
from langchain_memtools.turns.unfinished import Unfinished

Keyed = dict[str, BaseMessage]
FIRST_READ = 64  # messages
_COUNTED = 512  # the default strategy caches best when it can number the turns, so it reads this many


class Transcript(ABC):
    rewrites: ClassVar[bool] = False
    """Whether a message can be saved before guardrails have seen it, and corrected afterwards."""

    def __init__(self, turn: TurnState) -> None:
        self.turn = turn
        self.gone = False
        """The conversation was deleted, or has expired, since the turn began."""
        self.stored_as: str | None = None
        """The turn id that its messages have, or will have, in a store of ours."""
        self.branching: Writer | None = None
        """What makes branches, if the conversation follows its caller when they go back."""

    @abstractmethod
    def conversation(self, at_least: int | None = None) -> Steps[Conversation]:
        """With `at_least`, it may hold only that many of the newest messages."""

    @abstractmethod
    def save(self, messages: Keyed, answered: bool, ended: bool) -> Steps[None]:
        """Saves what is new in the turn. What is not `answered` is kept, but not yet sent or searched."""

    def save_input(self, messages: Keyed, span: int, reads: Sequence[ReadAhead]) -> Steps[None]:
        """Saves the turn's input. It may make those reads with it, and read that many messages for `context`."""
        return self.save(messages, answered=False, ended=False)

    def save_earlier(self, messages: Keyed, typed: Mapping[str | None, int]) -> Steps[None]:
        """Saves turns that come before this one. `typed` has the wording of each message before guardrails saw it."""
        return done(None)

    def aligned(self, said: Sequence[BaseMessage]) -> Steps[Alignment]:
        return done(Alignment(list(said)))

    def may_hold(self, said: Sequence[BaseMessage]) -> bool:
        """Whether one of those messages may be stored already, going by its id."""
        return any(map(has_given_id, said))

    def may_have_deleted(self, found: Alignment) -> bool:
        """Whether the messages that are not stored may once have been."""
        return False

    @abstractmethod
    def fail(self, refused: bool) -> Steps[None]:
        """The model or a tool has raised. A provider that `refused` the newest results would refuse them again."""

    def leave_behind(self, earlier: Unfinished) -> Steps[list[str]]:
        """Keeps the question of a turn that was paused, since the new message may well refer to it.

        Of a turn that raised, gives the ids of what was never stored. A guardrail may have blocked that, and would
        block every later turn too if it stayed in the thread.
        """
        return done([])

    def holds_inputs(self) -> bool:
        """Whether the turn's own input is among the stored turns."""
        return True

    def context(
        self, strategy: Strategy, inputs: Sequence[BaseMessage], tool_text: ToolText | None, model: object
    ) -> Steps[Context]:
        """The turns before this one."""
        first = _COUNTED if isinstance(strategy, CachingWindow) else FIRST_READ
        at_least = None if strategy.counts_from_start else first
        while True:
            conversation = yield from self.conversation(at_least)
            conversation.live = [message for message in inputs if message.type == "human" and self.holds_inputs()]
            conversation.tool_text = tool_text
            context = yield from selected(strategy, conversation, inputs, model)
            if not (at_least and isinstance(conversation, ListConversation) and conversation.ran_out):
                return context
            at_least *= 4
