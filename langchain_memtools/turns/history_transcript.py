"""Records a turn in a chat history of another library."""

import itertools
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage

from langchain_memtools.conversations.conversation import ListConversation
from langchain_memtools.conversations.reconcile import Alignment, align, listed_exchanges
from langchain_memtools.conversations.repair import REFUSED_RESULTS, repaired
from langchain_memtools.conversations.summaries import SummarySlot
from langchain_memtools.errors import Conflict
from langchain_memtools.steps import Steps, call
from langchain_memtools.turns.ownership import has_other_owner, with_owner
from langchain_memtools.turns.state import TurnState
from langchain_memtools.turns.transcripts import FIRST_READ, Keyed, Transcript
from langchain_memtools.turns.unfinished import Unfinished

if TYPE_CHECKING:
    from langchain_core.chat_history import BaseChatMessageHistory


class HistoryTranscript(Transcript):
    """A history can only be added to and marks nothing, so a user's message goes in with the first reply to it.

    One with `whole_turns = True` has another reader that cannot cope with half a turn, and gets each turn at its end.
    """

    def __init__(
        self,
        turn: TurnState,
        history: "BaseChatMessageHistory",
        slot: SummarySlot,
        resumed: bool,
        owner: str | None = None,
    ) -> None:
        """With `owner`, others may be given the same history. Messages get that mark, and any other is refused."""
        super().__init__(turn)
        self._owner = owner
        self._history: Any = history
        self._slot = slot
        self._resumed = resumed
        self._whole_turns = getattr(history, "whole_turns", False)
        self._saved: set[str] = set()
        self._waiting: Keyed = {}

    def conversation(self, at_least: int | None = None) -> Steps[ListConversation]:
        messages = yield from self._newest(at_least)
        partial = hasattr(self._history, "newest") and len(messages) == at_least
        return ListConversation(messages, self._slot, partial)

    def _newest(self, count: int | None) -> Steps[list[BaseMessage]]:
        history = self._history
        if count and hasattr(history, "newest"):
            messages = list((yield from call(history.newest, history.anewest, count)))
        else:
            messages = yield from call(lambda: list(history.messages), history.aget_messages)
        if self._owner is not None and has_other_owner(messages, self._owner):
            raise Conflict(
                "This conversation belongs to another user. Give each user's conversation a session id of its own, "
                "or give history= a function of (user_id, session_id)."
            )
        return messages

    def holds_inputs(self) -> bool:
        return bool(self._saved or self.turn["stored"])

    def aligned(self, said: Sequence[BaseMessage]) -> Steps[Alignment]:
        return align(said, listed_exchanges((yield from self._newest(4 * FIRST_READ))))

    def add(self, messages: Sequence[BaseMessage]) -> Steps[None]:
        listed = repaired(messages) if self._whole_turns else list(messages)
        listed = with_owner(listed, self._owner) if self._owner else listed
        yield from call(self._history.add_messages, self._history.aadd_messages, listed)

    def save(self, messages: Keyed, answered: bool, ended: bool) -> Steps[None]:
        if not answered:
            return
        if self._resumed and not self._whole_turns:
            self._resumed = False
            self._saved |= set(itertools.islice(messages, (yield from self._count_stored(list(messages.values())))))
        self._waiting |= messages
        if ended or not self._whole_turns:
            yield from self._add_waiting()

    def save_earlier(self, messages: Keyed, typed: Mapping[str | None, int]) -> Steps[None]:
        # A run that is taken up again may have added them before it failed.
        new = list(messages.values())
        if self._resumed:
            new = (yield from self.aligned([*new, HumanMessage("")])).unsaved[:-1]
        if new:
            yield from self.add(new)

    def _count_stored(self, live: list[BaseMessage]) -> Steps[int]:
        """Of a turn that another process began. The history may have dropped ids, or hold the same words twice."""
        conversation = yield from self.conversation(4 * len(live) + FIRST_READ)
        for turn in conversation.raw_turns(0) if live else ():
            if conversation.same(turn.messages[0], live[0]) and all(map(conversation.same, turn.messages, live)):
                return len(turn.messages)
        return 0

    def fail(self, refused: bool) -> Steps[None]:
        if refused and self._waiting and list(self._waiting.values())[-1].type == "tool":
            self._waiting["refused"] = AIMessage(REFUSED_RESULTS)
        return self._add_waiting()

    def leave_behind(self, earlier: Unfinished) -> Steps[list[str]]:
        # Only a reply shows that guardrails have passed the question.
        asked = earlier.unanswered if not earlier.raised and earlier.messages[-1:] != earlier.unanswered[-1:] else []
        if asked and not (yield from self._count_stored(asked[-1:])):
            yield from self.add(asked)
        return [str(message.id) for message in earlier.maybe_blocked]

    def _add_waiting(self) -> Steps[None]:
        # Claimed before the write, as parallel tool calls each ask for the same message to be saved.
        new = {key: message for key, message in self._waiting.items() if key not in self._saved}
        self._saved |= new.keys()
        try:
            if new:
                yield from self.add(list(new.values()))
        except BaseException:
            self._saved -= new.keys()
            raise
