"""Puts the parts of a turn together as the messages that a model is sent."""

from collections.abc import Sequence

from langchain_core.messages import BaseMessage, HumanMessage, ToolMessage

from langchain_memtools.conversations.conversation import Context
from langchain_memtools.conversations.repair import repaired, with_distinct_call_ids
from langchain_memtools.conversations.strategies import Strategy


def request_messages(
    earlier: Context, recalled: str, live: Sequence[BaseMessage], strategy: Strategy, model: object = None
) -> list[BaseMessage]:
    """The earlier turns, what was recalled, and the turn under way. `model` is None where the adapter cannot see it."""
    prefix = [*earlier.messages, HumanMessage(recalled)] if recalled else earlier.messages
    used = {message.tool_call_id for message in prefix if isinstance(message, ToolMessage)}
    return [*prefix, *with_distinct_call_ids(strategy.fit_live(repaired(live)), used)]
