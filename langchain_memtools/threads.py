"""Threads for the blocking work of async callers, so that the event loop's own pool is left to the host program."""

import asyncio
import contextvars
import functools
import math
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import ParamSpec, TypeVar

from langchain_memtools.errors import InvalidInput, Unavailable
from langchain_memtools.forks import ForkAware

P = ParamSpec("P")
T = TypeVar("T")


class Threads(ForkAware):
    """Up to `size` threads, started as they are needed. A call waits at most `timeout` seconds for a free one."""

    def __init__(self, size: int, timeout: float | None = None) -> None:
        super().__init__()
        self._size, self._timeout = size, timeout
        self._closed = False
        self._timed_out_at = -math.inf
        self._pool = self._new_pool()

    def _new_pool(self) -> ThreadPoolExecutor:
        return ThreadPoolExecutor(self._size, "memtools")

    def after_fork(self) -> None:
        self._pool = self._new_pool()  # the old one would wait for threads that the child does not have

    async def run(self, function: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        """If the caller is cancelled, work that has begun still ends in its thread, so a write is whole or absent."""
        if self._closed:
            raise InvalidInput("This MemoryStore is closed.")
        call = functools.partial(contextvars.copy_context().run, functools.partial(function, *args, **kwargs))
        if self._timeout is None:
            return await asyncio.wrap_future(self._pool.submit(call))
        work = self._pool.submit(self._unless_hung, call, time.monotonic(), self._timeout)
        result = asyncio.wrap_future(work)
        try:
            await asyncio.wait([result], timeout=self._timeout)
            if work.cancel():  # only work that has not begun can be cancelled
                raise Unavailable(f"The store's threads were all still busy after {self._timeout:g} s.")
            return await result
        finally:
            result.cancel()

    def _unless_hung(self, call: Callable[[], T], queued_at: float, timeout: float) -> T:
        """A call that has spent most of its time-out queued behind one that timed out does not start the wait anew."""
        started_at = time.monotonic()
        if self._timed_out_at > queued_at + timeout / 2:
            raise Unavailable(f"The database did not answer within {timeout:g} s while this call waited for a thread.")
        try:
            return call()
        except Unavailable:
            if time.monotonic() - started_at >= timeout:
                self._timed_out_at = time.monotonic()
            raise

    def close(self) -> None:
        """Each thread ends once the work that was already handed in is done."""
        self._closed = True
        self._pool.shutdown(wait=False)


async def in_own_thread(function: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
    """For work that may take minutes, such as an import, and so must not hold a thread that turns need."""
    threads = Threads(1)
    try:
        return await threads.run(function, *args, **kwargs)
    finally:
        threads.close()
