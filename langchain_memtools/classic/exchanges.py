"""An executor's intermediate steps, as native tool calls and results."""

import uuid
from collections.abc import Callable, Iterable
from typing import Any

from langchain_core.agents import AgentAction
from langchain_core.messages import AIMessage, BaseMessage, ToolCall, ToolMessage, message_chunk_to_message

from langchain_memtools.conversations.repair import UNKNOWN_OUTCOME, without_calls
from langchain_memtools.conversations.tool_text import as_text

Step = tuple[AgentAction, Any]


def result_of(observation: Any) -> Any:
    return observation.content if isinstance(observation, ToolMessage) else observation


def exchanges(steps: Iterable[Step], cap: Callable[[str], str] = str) -> list[BaseMessage]:
    """Calls that the model made together stay in its one message, followed by their results."""
    groups: list[tuple[AIMessage | None, list[ToolCall], list[ToolMessage]]] = []
    for action, observation in steps:
        said = next((m for m in getattr(action, "message_log", ()) if isinstance(m, AIMessage)), None)
        call = _call_of(action, said)
        if not (groups and said and said == groups[-1][0] and call not in groups[-1][1]):
            groups.append((said, [], []))
        text = as_text(result_of(observation))
        failed = text == UNKNOWN_OUTCOME or (isinstance(observation, ToolMessage) and observation.status == "error")
        groups[-1][1].append(call)
        groups[-1][2].append(
            ToolMessage(cap(text), tool_call_id=call["id"], name=call["name"], status="error" if failed else "success")
        )
    return [message for said, calls, results in groups for message in (_calling(said, calls), *results)]


def _call_of(action: AgentAction, said: AIMessage | None) -> ToolCall:
    call_id = getattr(action, "tool_call_id", None)
    if call_id and said and (own := next((call for call in said.tool_calls if call["id"] == call_id), None)):
        return own
    # Agents that parse their calls out of text have no ids, and may have a bare string for arguments.
    arguments = action.tool_input if isinstance(action.tool_input, dict) else {"input": action.tool_input}
    return ToolCall(name=action.tool, args=arguments, id=call_id or f"call_{uuid.uuid4().hex[:24]}", type="tool_call")


def _calling(said: AIMessage | None, calls: list[ToolCall]) -> BaseMessage:
    if said is None:
        return AIMessage("", tool_calls=calls)
    if said.tool_calls != calls or said.invalid_tool_calls:
        said = without_calls(said).model_copy(update={"tool_calls": calls})
    return message_chunk_to_message(said)
