"""What the middleware adds to an agent's state."""

from typing import Annotated, Any, NotRequired

from langchain.agents.middleware.types import AgentState, OmitFromInput, PrivateStateAttr
from langgraph.channels import UntrackedValue

from langchain_memtools.turns.state import StopReason, TurnState


class MemoryState(AgentState[Any]):
    memtools_turn: NotRequired[Annotated[TurnState, PrivateStateAttr]]
    memtools_iterations: NotRequired[Annotated[int, PrivateStateAttr]]
    stop_reason: NotRequired[Annotated[StopReason | None, OmitFromInput]]
    # Untracked, so that no checkpoint keeps a copy of what may later be forgotten.
    recalled: NotRequired[Annotated[list[Any], UntrackedValue, OmitFromInput]]
