"""Calls a developer's function that finds a conversation's history."""

import inspect
from collections.abc import Callable
from typing import TypeVar

from langchain_memtools.errors import InvalidInput
from langchain_memtools.turns.identity import Identity

T = TypeVar("T")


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
