"""Runs a ported agent for one item."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any
from uuid import uuid4

from langchain_core.chat_history import BaseChatMessageHistory, InMemoryChatMessageHistory
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, ToolMessage
from langchain_core.runnables import Runnable, RunnableConfig

from langchain_memtools.conversations.strategies import Everything, Window
from langchain_memtools.errors import InvalidInput
from langchain_memtools.interop.n8n.runtime.values import text


@dataclass(frozen=True)
class AgentRun:
    """An agent with its message and conversation, ready to run. The result is the item that n8n's node gives."""

    agent: Runnable[Any, Any]
    message: Any
    _: KW_ONLY
    session_id: str | None = None
    user_id: str | None = None
    intermediate_steps: bool = False

    def result(self) -> dict[str, Any]:
        return self._item(self.agent.invoke(*self._request()))

    async def aresult(self, on_text: Callable[[str], None] | None = None) -> dict[str, Any]:
        """`on_text` is given each piece of text as the model writes it."""
        if on_text is None:
            return self._item(await self.agent.ainvoke(*self._request()))
        state: dict[str, Any] = {}
        async for mode, event in self.agent.astream(*self._request(), stream_mode=["messages", "values"]):
            if mode == "values":
                state = event
            # A tool may call a model of its own, whose text is not for the user.
            elif isinstance(event[0], AIMessage) and event[1].get("langgraph_node") == "model" and event[0].text:
                on_text(str(event[0].text))
        return self._item(state)

    def _request(self) -> tuple[dict[str, Any], RunnableConfig]:
        if not text(self.message).strip():
            raise InvalidInput("The item has no message for the agent. Give it a 'chatInput'.")
        ids = {"session_id": self.session_id or uuid4().hex, "user_id": self.user_id}
        return {"messages": [HumanMessage(text(self.message))]}, {"configurable": ids}

    def _item(self, state: dict[str, Any]) -> dict[str, Any]:
        structured = state.get("structured_response")
        item = {"output": str(state["messages"][-1].text) if structured is None else structured}
        return {**item, "intermediateSteps": _steps(state["messages"])} if self.intermediate_steps else item


def _steps(messages: Sequence[BaseMessage]) -> list[dict[str, Any]]:
    results = {each.tool_call_id: str(each.text) for each in messages if isinstance(each, ToolMessage)}
    return [
        {
            "action": {"tool": call["name"], "toolInput": call["args"], "toolCallId": call["id"]},
            "observation": results.get(call["id"] or ""),
        }
        for message in messages
        if isinstance(message, AIMessage)
        for call in message.tool_calls
    ]


def answer(
    agent: Runnable[Any, Any], message: Any, *, session_id: str | None = None, user_id: str | None = None
) -> Any:
    """What n8n puts in `output`: the agent's last text, or its structured answer."""
    return AgentRun(agent, message, session_id=session_id, user_id=user_id).result()["output"]


@dataclass(frozen=True)
class Served:
    """What `memtools serve` offers of a program. Each function takes the item, and `model` and `store` by name."""

    prepare: Callable[..., AgentRun]
    _: KW_ONLY
    name: str = "AI Agent"
    streaming: bool = False
    """Whether the chat answers in JSON lines. The widget's `enableStreaming` must agree."""
    previous_session: Callable[..., Sequence[BaseMessage]] | None = None
    """Gives the messages for `loadPreviousSession`. Without it there are none."""
    webhook: bool = False
    """Whether the agent reads a Webhook node's `body`, `query` and `headers`."""
    bridged: Mapping[str, Callable[..., AgentRun]] = field(default_factory=dict)
    """The agents that the bridged workflow calls, by the end of their URL."""


def no_history(session_id: str) -> BaseChatMessageHistory:
    """The history of an agent that has no memory node."""
    return InMemoryChatMessageHistory()


def context_window(length: float) -> Window | Everything:
    """n8n's context window length counts pairs of messages, and 0 means no limit."""
    return Window(messages=2 * int(length)) if length >= 1 else Everything()
