"""Who is speaking. The program decides that; a model never does."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, NamedTuple

from langchain_core.runnables import RunnableConfig
from langchain_core.runnables.config import var_child_runnable_config

from langchain_memtools.checks import checked_id


class Identity(NamedTuple):
    user_id: str | None = None
    session_id: str | None = None


_pinned: ContextVar[Identity | None] = ContextVar("memtools_identity", default=None)


@contextmanager
def pinned(identity: Identity) -> Iterator[None]:
    """Fixes who is speaking for all that runs inside, such as a tool and any agent that it starts."""
    token = _pinned.set(identity)
    try:
        yield
    finally:
        _pinned.reset(token)


def pinned_identity() -> Identity | None:
    return _pinned.get()


def graph_identity() -> Identity | None:
    """The ids of a hand-built graph's turn, while it runs tools. A `ToolNode` pins nothing, so they come from state."""
    read = (var_child_runnable_config.get() or {}).get("configurable", {}).get("__pregel_read")
    try:
        state = read(["memtools_turn", "messages"]) if read else {}
    except KeyError:
        return None  # a graph without the memory nodes
    turn, messages = state.get("memtools_turn"), state.get("messages")
    if not (turn and "shown" in turn and messages and getattr(messages[-1], "tool_calls", None)):
        return None  # "shown" is in the nodes' turns only
    # The turn is an earlier one, perhaps another user's, if no node has seen the newest input.
    newest = next((message.id for message in reversed(messages) if message.type == "human"), None)
    return Identity(turn["user"], turn["session"]) if newest in turn["inputs"] else None


def given_value(name: str, config: RunnableConfig | None = None, context: Any = None) -> Any:
    """A value from the runtime context, else from `configurable`, else from the run's metadata."""
    config = config or var_child_runnable_config.get() or {}
    configurable = config.get("configurable") or {}
    if context is None:
        context = getattr(configurable.get("__pregel_runtime"), "context", None)
    for place in (context, configurable, config.get("metadata")):
        if place is not None:
            value = place.get(name) if isinstance(place, Mapping) else getattr(place, name, None)
            if value is not None:
                return value
    return None


def given_identity(config: RunnableConfig | None = None, context: Any = None) -> Identity:
    def find(name: str) -> str | None:
        value = given_value(name, config, context)
        return None if value is None else checked_id(value, name)

    return Identity(find("user_id"), find("session_id") or find("thread_id"))


def current_identity(config: RunnableConfig | None = None, context: Any = None) -> Identity:
    """The ids pinned when the turn began, else those given to the run. Either may be None."""
    return _pinned.get() or graph_identity() or given_identity(config, context)
