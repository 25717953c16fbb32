"""One piece of logic, run from sync or async code.

Logic is ordinary blocking code. Where it calls something that has an async form of its own (a chat model, an
embedding model, another library's store), it is a generator that yields that call. `run` makes the call directly.
`arun` awaits it, and runs the stretches between calls in a thread, so storage and ranking never block the loop.
"""

import asyncio
import functools
import inspect
from collections.abc import Awaitable, Callable, Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, NamedTuple, Protocol, TypeAlias, TypeVar, cast

from langchain_memtools.threads import Threads

T = TypeVar("T")


class Call(NamedTuple):
    blocking: Callable[[], Any]
    awaitable: Callable[[], Awaitable[Any]]


class HasThreads(Protocol):
    threads: Threads


class _Finished(NamedTuple):
    value: Any


Steps: TypeAlias = Generator[Call, Any, T]


def call(sync: Callable[..., T], twin: Callable[..., Awaitable[T]], /, *args: Any, **kwargs: Any) -> Steps[T]:
    """`result = yield from call(model.invoke, model.ainvoke, prompt)`"""
    return cast(T, (yield Call(functools.partial(sync, *args, **kwargs), functools.partial(twin, *args, **kwargs))))


def call_given(function: Callable[..., T | Awaitable[T]], /, *args: Any) -> Steps[T]:
    """Calls a developer's function, which may be sync or async, from either kind of code."""

    async def awaited() -> Any:
        result = await asyncio.to_thread(function, *args)
        return await result if inspect.isawaitable(result) else result

    def waited() -> Any:
        result = function(*args)
        if not inspect.iscoroutine(result):
            return result
        with ThreadPoolExecutor(1) as thread:  # this thread may have a loop of its own
            return thread.submit(asyncio.run, result).result()

    return cast(T, (yield Call(waited, awaited)))


def done(value: T) -> Steps[T]:
    """Steps that need no call."""
    yield from ()
    return value


def _advance(resume: Callable[[Any], Call], value: Any) -> Call | _Finished:
    try:
        return resume(value)
    except StopIteration as stop:
        return _Finished(stop.value)


def within_context(variable: ContextVar[Any], value: object, steps: Steps[T]) -> Steps[T]:
    """Sets a context variable for the steps and their calls. Under `arun` each of these has a context of its own."""

    @contextmanager
    def setting() -> Iterator[None]:
        token = variable.set(value)
        try:
            yield
        finally:
            variable.reset(token)

    async def awaited(step: Call) -> Any:
        with setting():
            return await step.awaitable()

    advance = setting()(_advance)
    step = advance(steps.send, None)
    while isinstance(step, Call):
        try:
            result = yield Call(setting()(step.blocking), functools.partial(awaited, step))
        except Exception as error:
            step = advance(steps.throw, error)
        else:
            step = advance(steps.send, result)
    return cast(T, step.value)


def run(steps: Steps[T]) -> T:
    step = _advance(steps.send, None)
    while isinstance(step, Call):
        try:
            result = step.blocking()
        except Exception as error:
            step = _advance(steps.throw, error)
        else:
            step = _advance(steps.send, result)
    return cast(T, step.value)


async def arun(steps: Steps[T], runtime: HasThreads | None = None) -> T:
    """Pass the store's runtime. Only logic that works on no store of ours falls back on the loop's threads."""
    in_thread: Callable[..., Awaitable[Call | _Finished]] = runtime.threads.run if runtime else asyncio.to_thread
    step = await in_thread(_advance, steps.send, None)
    while isinstance(step, Call):
        try:
            result = await step.awaitable()
        except Exception as error:
            step = await in_thread(_advance, steps.throw, error)
        else:
            step = await in_thread(_advance, steps.send, result)
    return cast(T, step.value)
