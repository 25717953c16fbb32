"""The one door to a SQL database: pooling, transactions, one retry on a lost connection, and error translation."""

import contextlib
import time
import weakref
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from queue import Empty, SimpleQueue
from typing import Any, Protocol, TypeVar

from langchain_memtools.errors import MemtoolsError, Unavailable
from langchain_memtools.forks import ForkAware

T = TypeVar("T")
Row = tuple[Any, ...]


class Executor(Protocol):
    def rows(self, sql: str, params: Sequence[Any] = ()) -> list[Row]:
        """Runs one statement, whose placeholders are $1, $2 and so on."""


class Link(Executor, Protocol):
    """An open connection in autocommit mode."""

    def load(self, table: str, columns: dict[str, str], rows: Sequence[Row]) -> None:
        """Inserts rows the fastest way. `columns` maps names to Postgres types."""

    def close(self) -> None: ...


class _Permit:
    """The right to a connection. One that Ctrl-C knocks out of its holder's hands is replaced."""

    def __init__(self, free: "SimpleQueue[_Permit]") -> None:
        self._free = weakref.ref(free)

    def __del__(self) -> None:
        if (free := self._free()) is not None:
            free.put(type(self)(free))


class Database(ForkAware, ABC):
    begin = "BEGIN"
    driver_errors: tuple[type[Exception], ...]

    def __init__(self, where: str, timeout: float, connections: int) -> None:
        super().__init__()
        self.where = where
        self.timeout = timeout
        self._connections = connections
        self._closed = False
        self._inherited: list[Link] = []
        self._start_pool()

    def _start_pool(self) -> None:
        self._idle: list[Link] = []  # the last one back is the first out, as its server process is the warmest
        self._permits: SimpleQueue[_Permit] = SimpleQueue()
        for _ in range(self._connections):
            self._permits.put(_Permit(self._permits))

    @abstractmethod
    def connect(self) -> Link: ...

    @abstractmethod
    def translate(self, error: Exception) -> MemtoolsError: ...

    def lost(self, link: Any) -> bool:
        """Whether the connection is of no more use after an error."""
        return False

    def rows(self, sql: str, params: Sequence[Any] = ()) -> list[Row]:
        return self.using(lambda link: link.rows(sql, params))

    def transaction(self, work: Callable[[Link], T]) -> T:
        def whole(link: Link) -> T:
            link.rows(self.begin)
            try:
                result = work(link)
                link.rows("COMMIT")
            except BaseException:
                self.roll_back(link)
                raise
            return result

        return self.using(whole)

    @abstractmethod
    def roll_back(self, link: Any) -> None: ...

    def using(self, work: Callable[[Link], T], retry: bool = True) -> T:
        """Runs `work` on a pooled connection, and once more on a new one if that connection turns out to be dead."""
        started = time.monotonic()
        link = self.take()
        try:
            return work(link)
        except self.driver_errors as error:
            if not (retry and self.lost(link) and time.monotonic() - started < self.timeout):
                raise self.translate(error) from None
        finally:
            self.give_back(link)
        self.close_idle()  # they died with this one
        return self.using(work, retry=False)

    def take(self) -> Link:
        try:
            permit = self._permits.get(timeout=self.timeout)
        except Empty:
            raise Unavailable(f"No connection to {self.where} came free within {self.timeout:g} s.") from None
        try:
            link = self._idle_or_new()
        except BaseException:
            self._permits.put(permit)
            raise
        vars(link)["permit"] = permit
        return link

    def _idle_or_new(self) -> Link:
        try:
            return self._idle.pop()
        except IndexError:
            pass
        try:
            return self.connect()
        except self.driver_errors as error:
            raise self.translate(error) from None

    def give_back(self, link: Link) -> None:
        permit = vars(link).pop("permit")
        if self.lost(link):
            link.close()
        else:
            self._idle.append(link)
        self._permits.put(permit)
        if self._closed:
            self.close_idle()

    @property
    def in_use(self) -> int:
        return self._connections - self._permits.qsize()

    def close_idle(self) -> None:
        with contextlib.suppress(IndexError):
            while True:
                self._idle.pop().close()

    def after_fork(self) -> None:
        self._inherited += self._idle  # the parent's connections stay referenced, so that the child never closes them
        self._start_pool()

    def close(self) -> None:
        self._closed = True
        self.close_idle()
