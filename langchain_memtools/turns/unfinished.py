"""What becomes of a turn that never ended, once its thread has a new message."""

from collections.abc import Sequence
from typing import NamedTuple

from langchain_core.exceptions import ContextOverflowError, ModelInvalidRequestError, ModelRefusalError
from langchain_core.messages import BaseMessage

from langchain_memtools.conversations.codec import wording
from langchain_memtools.steps import Steps
from langchain_memtools.turns.state import TurnState, is_answer, live_messages, live_start, said_in
from langchain_memtools.turns.threads import Thread


class Unfinished(NamedTuple):
    messages: Sequence[BaseMessage] = ()
    raised: bool = False
    """Its run ended in an error. Otherwise it was paused or stopped, and the user has gone on."""
    answered_by_hand: bool = False
    """Someone has ended it with a reply of their own, by `update_state`."""

    @property
    def unanswered(self) -> list[BaseMessage]:
        """Its input, unless a tool ran."""
        ran_a_tool = any(message.type == "tool" for message in self.messages)
        return [] if ran_a_tool else [message for message in self.messages if message.type == "human"]

    @property
    def maybe_blocked(self) -> list[BaseMessage]:
        """What a guardrail may have raised on."""
        reply = [message for message in self.messages[-1:] if message.type == "ai"]
        return [*self.unanswered, *reply] if self.raised else []


def is_refusal(error: BaseException | str) -> bool:
    """Whether a provider objects to what a request says. One that was only too long is shortened next time.

    A checkpointer keeps only the `repr` of an error.
    """
    refusals: list[type[BaseException]] = [ModelInvalidRequestError, ModelRefusalError]
    for kind in refusals:
        refusals += kind.__subclasses__()
    names = {kind.__name__ for kind in refusals if not issubclass(kind, ContextOverflowError)}
    return (error.partition("(")[0] if isinstance(error, str) else type(error).__name__) in names


def unfinished_turn(thread: Thread, messages: Sequence[BaseMessage], previous: TurnState | None) -> Steps[Unfinished]:
    if not thread.is_own:
        # The parent graph holds only the input of such a turn, just before the new one.
        waiting = [message for message in said_in(messages[live_start(messages) :]) if message.type == "human"][:-1]
        for count in range(len(waiting), 0, -1):
            if (raised := (yield from thread.error_after(waiting[count - 1]))) is not None:
                return Unfinished(waiting[:count], bool(raised))
        # A client that sends its history without ids has added it after the thread's own copy of that input.
        earlier, again = messages[: live_start(messages)], {wording(message) for message in waiting}
        for message in [m for m in earlier if again and m.type == "human" and wording(m) in again][-1:]:
            if (yield from thread.error_after(message)):
                return Unfinished([message], raised=True)
    elif previous and not previous.get("last"):
        since = said_in(live_messages(messages, previous))
        if end := next((n for n, m in enumerate(since) if m.type == "human" and m.id not in previous["inputs"]), 0):
            if is_answer(since[end - 1]) and (yield from thread.was_added_by_hand(since[end - 1])):
                return Unfinished(since[:end], answered_by_hand=True)
            return Unfinished(since[:end], bool((yield from thread.error_after(since[end - 1]))))
    return Unfinished()
