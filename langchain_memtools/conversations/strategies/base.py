"""What every strategy does."""

from abc import ABC, abstractmethod
from collections.abc import Generator, Sequence

from langchain_core.messages import BaseMessage

from langchain_memtools.conversations.conversation import Context, Conversation, ListConversation
from langchain_memtools.conversations.sendable import sendable
from langchain_memtools.errors import InvalidInput
from langchain_memtools.steps import Steps, arun, run


class Strategy(ABC):
    """Chooses the earlier turns that a model is sent. To write your own, subclass it and define `select`."""

    span = 0
    """About how many of the newest messages `select` reads first. That many are fetched ahead, to save a round trip."""

    @property
    def counts_from_start(self) -> bool:
        """Whether it needs each turn's place in the whole conversation, and not just the newest turns."""
        return False

    @abstractmethod
    def select(self, conversation: Conversation, live: Sequence[BaseMessage] = ()) -> Context | Steps[Context]:
        """Returns `Context(turns)` with the earlier turns to send, oldest first.

        `conversation.turns()` gives whole, valid turns from the newest back, and reads only as far as you go. `live`
        is the input of the turn under way, if there is one. In an async run this is called in a thread.
        """

    def maintain(self, conversation: Conversation, backlog_only: bool = False) -> Steps[None] | None:
        """Work to do after a turn is saved, or with `backlog_only`, work that cannot wait until after this turn."""
        return None

    def for_model(self, model: object) -> "Strategy":
        """This strategy, sized for a chat model. `model` is None where it is not known."""
        return self

    def fit_live(self, messages: list[BaseMessage], beside: Sequence[BaseMessage] = ()) -> list[BaseMessage]:
        """The turn under way, as it is sent after the messages `beside`."""
        return messages

    def apply(self, messages: Sequence[BaseMessage]) -> list[BaseMessage]:
        """What this strategy would send of a list of messages, in a form that any provider accepts."""
        return sendable(run(selected(self, ListConversation(messages))).messages)

    async def aapply(self, messages: Sequence[BaseMessage]) -> list[BaseMessage]:
        """What this strategy would send of a list of messages, in a form that any provider accepts."""
        return sendable((await arun(selected(self, ListConversation(messages)))).messages)


def selected(
    strategy: Strategy, conversation: Conversation, live: Sequence[BaseMessage] = (), model: object = None
) -> Steps[Context]:
    """Runs `select`, which is a plain method or, if it calls a model, a generator of steps."""
    chosen = strategy.for_model(model).select(conversation, live)
    context = (yield from chosen) if isinstance(chosen, Generator) else chosen
    if not isinstance(context, Context):
        raise InvalidInput(f"{type(strategy).__name__}.select must return a Context, not a {type(context).__name__}.")
    return context


def maintained(strategy: Strategy, conversation: Conversation, backlog_only: bool = False) -> Steps[None]:
    """Runs `maintain`, which may be a plain method too."""
    yield from strategy.maintain(conversation, backlog_only) or ()


class Everything(Strategy):
    """Every turn, made valid. Its cost grows with the conversation."""

    @property
    def counts_from_start(self) -> bool:
        return True

    def select(self, conversation: Conversation, live: Sequence[BaseMessage] = ()) -> Context:
        return Context(list(conversation.turns(2000))[::-1])

    def __repr__(self) -> str:
        return "Everything()"


def checked_strategy(strategy: object) -> Strategy:
    if not isinstance(strategy, Strategy):
        raise InvalidInput(f"strategy must be a Strategy, such as Window(turns=10), not {strategy!r:.60}.")
    return strategy
