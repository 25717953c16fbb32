"""Gives the public classes a sync and an async form of each method, from logic that is written once.

`@twinned` on a blocking method `get` adds `aget`. On steps named `_recall` it adds `recall` and `arecall`.
Editors do not run code, so they read the added methods from twins.pyi, which `python -m testkit.stubs` writes.
"""

import functools
import inspect
from collections.abc import Callable
from typing import Any, TypeVar, get_args

from langchain_memtools.steps import arun, run
from langchain_memtools.threads import in_own_thread

F = TypeVar("F", bound=Callable[..., Any])

_marked: set[Callable[..., Any]] = set()


def twinned(method: F) -> F:
    _marked.add(method)
    return method


def _named(name: str, twin: Callable[..., Any], original: Callable[..., Any], returns: Any) -> Callable[..., Any]:
    """Makes `help()` and `inspect` show the twin as if it had been written out."""
    functools.update_wrapper(twin, original)
    twin.__name__ = name
    twin.__qualname__ = original.__qualname__.removesuffix(original.__name__) + name
    twin.__annotations__ = original.__annotations__ | {"return": returns}
    vars(twin)["__signature__"] = inspect.signature(original).replace(return_annotation=returns)
    return twin


def _twins_of_steps(logic: Callable[..., Any]) -> list[Callable[..., Any]]:
    def blocking(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        return run(logic(self, *args, **kwargs))

    async def awaitable(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        return await arun(logic(self, *args, **kwargs), self._runtime)

    name, returns = logic.__name__.removeprefix("_"), get_args(logic.__annotations__["return"])[-1]
    return [_named(name, blocking, logic, returns), _named(f"a{name}", awaitable, logic, returns)]


def _twins_of_blocking(method: Callable[..., Any]) -> list[Callable[..., Any]]:
    async def awaitable(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        return await self._runtime.threads.run(method, self, *args, **kwargs)

    return [_named(f"a{method.__name__}", awaitable, method, method.__annotations__["return"])]


def long_twins(*functions: Callable[..., Any]) -> dict[str, Callable[..., Any]]:
    """The async forms, by name, of functions that may take minutes."""
    return {twin.__name__: twin for twin in map(_long_twin, functions)}


def _long_twin(function: Callable[..., Any]) -> Callable[..., Any]:
    async def awaitable(*args: Any, **kwargs: Any) -> Any:
        return await in_own_thread(function, *args, **kwargs)

    return _named(f"a{function.__name__}", awaitable, function, function.__annotations__["return"])


class Twins:
    """A subclass keeps its store's `Runtime` in `_runtime`."""

    def __init_subclass__(cls) -> None:
        for name, method in list(vars(cls).items()):
            if inspect.isfunction(method) and method in _marked:
                for twin in (_twins_of_steps if name.startswith("_") else _twins_of_blocking)(method):
                    setattr(cls, twin.__name__, twin)


# Each of these is a class of its own in twins.pyi, where it declares the methods that are added.
CollectionsTwins = JobsTwins = MemoriesTwins = MemoryStoreTwins = Twins
ScopeTwins = SessionTwins = TenantTwins = ViewsTwins = Twins
