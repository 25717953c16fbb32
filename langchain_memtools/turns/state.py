"""What the middleware keeps in an agent's state, and how it finds the turn under way there."""

import uuid
from collections.abc import Sequence
from typing import Annotated, Any, Literal, NotRequired, TypedDict

from langchain.agents.middleware.types import AgentState, OmitFromInput, PrivateStateAttr
from langchain_core.messages import AIMessage, BaseMessage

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


def with_unused_ids(replies: Sequence[BaseMessage], earlier: Sequence[BaseMessage]) -> list[BaseMessage]:
    """A cache or a model may repeat an id. The reply would then replace an earlier one, or two calls share a result."""
    taken = {message.id for message in earlier}
    distinct = []
    for reply in replies:
        changes: dict[str, Any] = {"id": str(uuid.uuid4())} if reply.id in taken else {}
        calls = reply.tool_calls if isinstance(reply, AIMessage) else []
        ids = [call["id"] for call in calls]
        if not all(ids) or len(set(ids)) < len(ids):
            changes["tool_calls"] = [
                call if call["id"] and call["id"] not in ids[:place] else call | {"id": f"call_{uuid.uuid4().hex[:24]}"}
                for place, call in enumerate(calls)
            ]
        distinct.append(reply.model_copy(update=changes) if changes else reply)
    return distinct
