"""Who is speaking. The program decides that; a model never does."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, NamedTuple, Self

from langchain_core.runnables import RunnableConfig
from langchain_core.runnables.config import var_child_runnable_config

from langchain_memtools import upstream
from langchain_memtools.checks import checked_id
from langchain_memtools.errors import InvalidInput
from langchain_memtools.storage.scope_keys import (
    scope_key,
)
from langchain_memtools.turns.state import TurnState

TURN_KEY = "memtools_turn"  # where a graph's state keeps the turn
_CALLER = "__memtools_caller"
_TRUSTED = "__memtools_trusted"  # the server copies a key that has no such prefix into its checkpoints
_SIGNED_IN = "langgraph_auth_user_id"


class _Pair(NamedTuple):
    user_id: str | None = None
    session_id: str | None = None


class Identity(_Pair):
    """It unpacks as `user_id, session_id`. The tenant is read by name."""

    tenant_id: str | None = None

    def __new__(cls, user_id: str | None = None, session_id: str | None = None, tenant_id: str | None = None) -> Self:
        identity = super().__new__(cls, user_id, session_id)
        identity.tenant_id = tenant_id
        return identity

    def __eq__(self, other: object) -> bool:
        return tuple(self) == (tuple(other) if isinstance(other, tuple) else None) and self.tenant_id == getattr(
            other, "tenant_id", None
        )

    def __ne__(self, other: object) -> bool:
        return not self == other

    __hash__ = _Pair.__hash__


def key_for(who: Identity) -> str:
    """The speaker's scope, as storage names it."""
    return scope_key(who.tenant_id, who.user_id)


def speaker_of(turn: TurnState) -> Identity:
    return Identity(turn["user"], turn["session"], turn.get("tenant"))


class Caller(NamedTuple):
    """The turn whose tool is running."""

    who: Identity
    given: Identity
    """The ids in the tool's config, which all that it starts inherits. After a pause they are the resumer's."""
    turn_id: str | None = None
    """Under which its messages are stored, if that is known."""
    collection: str | None = None
    """The one that its agent is kept to."""


_pinned: ContextVar[Caller | None] = ContextVar("memtools_caller", default=None)


@contextmanager
def pinned(caller: Caller) -> Iterator[None]:
    """Fixes who is speaking for all that runs inside, such as a tool and any agent that it starts."""
    token = _pinned.set(caller)
    try:
        yield
    finally:
        _pinned.reset(token)


def _running() -> RunnableConfig:
    return var_child_runnable_config.get() or {}


def _graph_caller() -> Caller | None:
    """A hand-built graph's turn, while it runs tools. A `ToolNode` pins nothing, so the ids come from its state."""
    state = upstream.graph_state(_running(), [TURN_KEY, "messages"])
    turn, messages = state.get(TURN_KEY), state.get("messages")
    if not (turn and "shown" in turn and messages and getattr(messages[-1], "tool_calls", None)):
        return None  # only the graph nodes' turns have "shown"
    # The turn is an earlier one, perhaps another user's, if no node has seen the newest input.
    newest = next((message.id for message in reversed(messages) if message.type == "human"), None)
    if newest not in turn["inputs"]:
        return None
    return Caller(speaker_of(turn), given_identity(), turn["id"], turn.get("collection"))


def current_caller(config: RunnableConfig | None = None) -> Caller | None:
    """Inside a tool: the turn that called it."""
    handed_down: Caller | None = (config or {}).get("configurable", {}).get(_CALLER)
    return _pinned.get() or _graph_caller() or handed_down


def with_caller(config: RunnableConfig | None) -> RunnableConfig | None:
    """Once an agent has started, it can no longer read the state of the graph whose tool started it."""
    if caller := _graph_caller():
        config = config or {}
        return {**config, "configurable": {**config.get("configurable", {}), _CALLER: caller}}
    return config


def given_value(name: str, config: RunnableConfig | None = None, context: Any = None) -> Any:
    """A value from the runtime context, else from `configurable`, else from the run's metadata."""
    config = config or _running()
    if context is None:
        context = upstream.run_context(config)
    for place in (context, config.get("configurable"), config.get("metadata")):
        if place is not None:
            value = place.get(name) if isinstance(place, Mapping) else getattr(place, name, None)
            if value is not None:
                return value
    return None


def given_identity(config: RunnableConfig | None = None, context: Any = None) -> Identity:
    configurable = (config or _running()).get("configurable") or {}

    def find(name: str) -> str | None:
        value = given_value(name, config, context)
        # With nobody signed in, LangGraph Server fills in an empty user id.
        return None if value is None or (value == "" and _SIGNED_IN in configurable) else checked_id(value, name)

    named = Identity(find("user_id"), find("session_id") or find("thread_id"), find("tenant_id"))
    return _as_signed_in(named, configurable) if configurable.get(_SIGNED_IN) else named


def acts_for_others(is_trusted: Callable[[Any], bool]) -> RunnableConfig:
    """For a graph's `with_config`. On LangGraph Server, a signed-in user who passes the test may name another."""
    if not callable(is_trusted):
        raise InvalidInput("acts_for_others takes a function of the signed-in user.")
    return {"configurable": {_TRUSTED: is_trusted}}


def _as_signed_in(named: Identity, configurable: Mapping[str, Any]) -> Identity:
    """On LangGraph Server a client writes the config. Only the server can set who is signed in, or a function."""
    account = configurable.get("langgraph_auth_user")
    user, tenant = checked_id(configurable[_SIGNED_IN], "user_id"), getattr(account, "tenant_id", None)
    tenant = None if tenant is None else checked_id(tenant, "tenant_id")
    if named.user_id in (None, user) and named.tenant_id in (None, tenant):
        return Identity(user, named.session_id, tenant)
    trusted = configurable.get(_TRUSTED)
    # Going on as the account would pool the memories of all whom a service names.
    if not (callable(trusted) and trusted(account)) or (tenant and named.tenant_id not in (None, tenant)):
        raise InvalidInput(
            f"The run names a user_id or tenant_id other than that of {user!r}, who is signed in. To allow that, use "
            "agent.with_config(acts_for_others(...)), with a function that says whether a signed-in user may."
        )
    return Identity(named.user_id or user, named.session_id, named.tenant_id or tenant)


def current_identity(config: RunnableConfig | None = None, context: Any = None) -> Identity:
    """The ids fixed when the turn began, else those given to the run. Any may be None."""
    caller = current_caller()
    return caller.who if caller else given_identity(config, context)


def current_collection() -> str | None:
    """Inside a tool: the collection that its agent is kept to."""
    caller = current_caller()
    return caller.collection if caller else None


class StoredTurn(NamedTuple):
    user: str  # the key of the speaker's scope
    session_id: str
    turn_id: str


def current_turn() -> StoredTurn | None:
    """Inside a tool: where the turn that called it is stored, or will be."""
    caller = current_caller()
    if caller and caller.who.session_id and caller.turn_id:
        return StoredTurn(key_for(caller.who), caller.who.session_id, caller.turn_id)
    return None


def whose_turn(config: RunnableConfig, context: Any = None) -> Identity:
    """Inside a tool, the user carries over and there is no conversation, unless the program names others."""
    given = given_identity(config, context)
    if caller := current_caller(config):
        outer, inherited = caller.who, caller.given
        user = outer.user_id if given.user_id in (None, inherited.user_id) else given.user_id
        tenant = outer.tenant_id if given.tenant_id in (None, inherited.tenant_id) else given.tenant_id
        same = given.session_id in (inherited.session_id, outer.session_id) and (tenant, user) == (
            outer.tenant_id,
            outer.user_id,
        )
        return Identity(user, None if same else given.session_id, tenant)
    if given.session_id is None:
        raise InvalidInput(
            "The run has no session id. Give one, as in "
            'agent.invoke(input, {"configurable": {"user_id": "ann", "session_id": "s1"}}).'
        )
    return given
