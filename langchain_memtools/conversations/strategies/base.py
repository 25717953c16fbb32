"""What every strategy does."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

from langchain_core.messages import BaseMessage

from langchain_memtools.conversations.conversation import Context, Conversation, ListConversation
from langchain_memtools.errors import InvalidInput
from langchain_memtools.steps import Steps, awaitable, blocking, done


class Strategy(ABC):
    @property
    def counts_from_start(self) -> bool:
        """Whether it needs each turn's place in the whole conversation, and not just the newest turns."""
        return False

    @property
    def span(self) -> int:
        """About how many of the newest messages `select` starts by reading, or 0 if it cannot tell."""
        return 0

    @abstractmethod
    def select(self, conversation: Conversation, live: Sequence[BaseMessage] = ()) -> Steps[Context]:
        """The earlier turns to send. `live` is the input of a turn under way, which takes from a token budget."""

    def maintain(self, conversation: Conversation, backlog_only: bool = False) -> Steps[None]:
        """Work to do after a turn is saved, or with `backlog_only`, work that cannot wait until after this turn."""
        return done(None)

    def fit_live(self, messages: list[BaseMessage]) -> list[BaseMessage]:
        """The turn under way, as it is sent."""
        return messages

    def _apply(self, messages: Sequence[BaseMessage]) -> Steps[list[BaseMessage]]:
        """What this strategy would send of a list of messages."""
        return (yield from self.select(ListConversation(messages))).messages

    apply = blocking(_apply)
    aapply = awaitable(_apply)


class Everything(Strategy):
    """Every turn, made valid. Its cost grows with the conversation."""

    @property
    def counts_from_start(self) -> bool:
        return True

    def select(self, conversation: Conversation, live: Sequence[BaseMessage] = ()) -> Steps[Context]:
        return done(Context(list(conversation.turns(2000))[::-1]))

    def __repr__(self) -> str:
        return "Everything()"


def checked_strategy(strategy: object) -> Strategy:
    if not isinstance(strategy, Strategy):
        raise InvalidInput(f"strategy must be a Window, Summary, Selective or Everything, not {strategy!r:.60}.")
    return strategy
