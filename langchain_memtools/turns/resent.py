"""A history that a client sends to a checkpointer's thread, where LangGraph merges it by id before any node sees it.

A message that the client has left out is then still there. Only whoever sees the run's input can tell that.
"""

from collections.abc import Mapping, Sequence
from typing import Any

from langchain_core.messages import BaseMessage, convert_to_messages
from langchain_core.runnables import RunnableConfig

from langchain_memtools.turns.state import TurnState

_RESENT = "__memtools_resent"


def with_resent_ids(config: RunnableConfig | None, given: Any) -> RunnableConfig | None:
    """Notes the ids in a run's input, if that is a history which ends on a user's message."""
    listed = given.get("messages") if isinstance(given, Mapping) else None
    if not isinstance(listed, list) or not listed:
        return config
    messages = convert_to_messages(listed)
    if messages[-1].type != "human":
        return config
    resent = [message.id for message in messages if message.id], any(message.type == "ai" for message in messages)
    config = config or {}
    return {**config, "configurable": {**config.get("configurable", {}), _RESENT: resent}}


def cut_by_client(messages: Sequence[BaseMessage], previous: TurnState | None, config: RunnableConfig) -> list[str]:
    """The ids of the thread's turns after the last one that the client shows, or of the reply to be regenerated."""
    ids, has_replies = config["configurable"].get(_RESENT, ((), False))
    places = {message.id: place for place, message in enumerate(messages)}
    if not (previous and (end := places.get(previous.get("last") or "")) is not None):
        return []
    held, has_news = messages[: end + 1], any(message.type == "human" for message in messages[end + 1 :])
    asked = [place for place, message in enumerate(held) if message.type == "human"]
    shown = sorted(set(asked).intersection(map(places.get, ids)))
    # Without a reply beside it, an earlier message is no history, and may be an object that is only being used again.
    if not shown or not (has_replies or shown[-1] in (asked[0], asked[-1])):
        return []
    if not has_news:
        return [str(message.id) for message in messages[shown[-1] + 1 :]]
    start = next((place for place in asked if place > shown[-1]), len(held)) if has_replies else len(held)
    return [str(message.id) for message in held[start:]]
