"""Runs a ported agent for one item."""

from typing import Any
from uuid import uuid4

from langchain_core.chat_history import BaseChatMessageHistory, InMemoryChatMessageHistory
from langchain_core.messages import HumanMessage
from langchain_core.runnables import Runnable

from langchain_memtools.conversations.strategies import Everything, Window
from langchain_memtools.errors import InvalidInput
from langchain_memtools.interop.n8n.runtime.values import text


def answer(
    agent: Runnable[Any, Any], message: Any, *, session_id: str | None = None, user_id: str | None = None
) -> Any:
    """What n8n puts in `output`: the agent's last text, or its structured answer."""
    if not text(message).strip():
        raise InvalidInput("The item has no message for the agent. Give it a 'chatInput'.")
    ids = {"session_id": session_id or uuid4().hex, "user_id": user_id}
    result = agent.invoke({"messages": [HumanMessage(text(message))]}, {"configurable": ids})
    structured = result.get("structured_response")
    return str(result["messages"][-1].text) if structured is None else structured


def no_history(session_id: str) -> BaseChatMessageHistory:
    """The history of an agent that has no memory node."""
    return InMemoryChatMessageHistory()


def context_window(length: float) -> Window | Everything:
    """n8n's context window length counts pairs of messages, and 0 means no limit."""
    return Window(messages=2 * int(length)) if length >= 1 else Everything()
