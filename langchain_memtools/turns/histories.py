"""Calls a developer's function that finds a conversation's history, and keeps apart those whom it cannot tell apart."""

import inspect
from collections.abc import Callable, Sequence
from typing import TypeVar

from langchain_core.messages import BaseMessage

from langchain_memtools.conversations.writing import digest
from langchain_memtools.errors import Conflict, InvalidInput
from langchain_memtools.turns.identity import Identity, key_for

T = TypeVar("T")

_OWNER = "memtools_owner"


def _parameters(function: Callable[..., object]) -> list[inspect.Parameter]:
    try:
        return list(inspect.signature(function).parameters.values())
    except ValueError:  # a built-in, such as a dict's `get`
        return []


def is_told_user(function: Callable[..., object]) -> bool:
    """Whether it is a function of `(user_id, session_id)`, and not of the session id alone."""
    positional = [one for one in _parameters(function) if one.kind <= one.POSITIONAL_OR_KEYWORD]
    return len(positional) > 1 and (positional[1].default is inspect.Parameter.empty or positional[0].name == "user_id")


def called_for(who: Identity, function: Callable[..., T]) -> T:
    """Calls a function of `(user_id, session_id)`. It gets `tenant_id` too if it has a parameter of that name."""
    if any(one.name == "tenant_id" for one in _parameters(function)):
        return function(*who, tenant_id=who.tenant_id)
    if who.tenant_id is not None:
        raise InvalidInput(
            "This run has a tenant_id, and two tenants may have a user of the same id. "
            "Give the function of (user_id, session_id) a third parameter, tenant_id."
        )
    return function(*who)


def owner_mark(who: Identity) -> str:
    """Says whose a message is without naming them. It is empty for nobody."""
    return (key := key_for(who)) and digest(key)


def with_owner(messages: Sequence[BaseMessage], mark: str) -> list[BaseMessage]:
    return [m.model_copy(update={"response_metadata": m.response_metadata | {_OWNER: mark}}) for m in messages]


def has_other_owner(messages: Sequence[BaseMessage], mark: str) -> bool:
    return any(message.response_metadata.get(_OWNER, mark) != mark for message in messages)


def check_owner(messages: Sequence[BaseMessage], mark: str) -> None:
    if has_other_owner(messages, mark):
        raise Conflict(
            "This conversation belongs to another user. Give each user's conversation a session id of its own, "
            "or give history= a function of (user_id, session_id)."
        )
