"""What the middleware keeps in an agent's state, and how it finds the turn under way there."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal, NotRequired, TypedDict

from langchain.agents.middleware.types import AgentState, OmitFromInput, PrivateStateAttr
from langchain_core.messages import BaseMessage

StopReason = Literal["done", "max_iterations"]


class TurnState(TypedDict):
    """Fixed when a turn begins. A checkpointer keeps it through a pause, and until the next turn."""

    id: str
    user: str | None
    session: str | None  # None for an agent that runs inside a tool of the conversation's owner
    group: bool
    extract: bool
    before: str | None  # the id of the message just before the turn
    inputs: list[str]  # the ids of its first messages
    stored: list[str]  # the ids of those of its messages that were stored before this run began
    last: NotRequired[str | None]  # the id of its last message, once it has ended
    refused: NotRequired[bool]  # another user has tried to start a turn on this thread


class MemoryState(AgentState[Any]):
    memtools_turn: NotRequired[Annotated[TurnState, PrivateStateAttr]]
    memtools_iterations: NotRequired[Annotated[int, PrivateStateAttr]]
    stop_reason: NotRequired[Annotated[StopReason | None, OmitFromInput]]


def live_messages(messages: Sequence[BaseMessage], turn: TurnState) -> list[BaseMessage]:
    """If other middleware has trimmed away both the turn's start and all before it, then all that is left is live."""
    start = 0
    for place in range(len(messages) - 1, -1, -1):
        if messages[place].id == turn["before"] and turn["before"]:
            return list(messages[place + 1 :])
        if messages[place].id in turn["inputs"]:
            start = place
    return list(messages[start:])
