"""The one door to a SQL database: pooling, transactions, one retry on a lost connection, and error translation."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, Protocol, TypeVar

from sqlalchemy.exc import TimeoutError as PoolTimeout
from sqlalchemy.pool import QueuePool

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


class Database(ForkAware, ABC):
    begin = "BEGIN"
    driver_errors: tuple[type[Exception], ...]

    def __init__(self, where: str, timeout: float, connections: int) -> None:
        super().__init__()
        self.where = where
        self.timeout = timeout
        self._pool = QueuePool(
            self.connect,  # type: ignore[arg-type]
            pool_size=connections,
            max_overflow=0,
            timeout=timeout,
            use_lifo=True,
            reset_on_return=None,
        )
        self._closed = False
        self._inherited: list[QueuePool] = []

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
        try:
            pooled = self._pool.connect()
        except PoolTimeout:
            raise Unavailable(f"No connection to {self.where} came free within {self.timeout:g} s.") from None
        except self.driver_errors as error:
            raise self.translate(error) from None
        link: Any = pooled.dbapi_connection
        try:
            return work(link)
        except self.driver_errors as error:
            if not (retry and self.lost(link) and time.monotonic() - started < self.timeout):
                raise self.translate(error) from None
        finally:
            if self._closed or self.lost(link):
                pooled.invalidate()
            else:
                pooled.close()
        self._renew_pool()  # the idle connections died with this one
        return self.using(work, retry=False)

    def _renew_pool(self) -> None:
        old, self._pool = self._pool, self._pool.recreate()
        old.dispose()

    def after_fork(self) -> None:
        # The parent's connections stay referenced, so that the child never closes them.
        self._inherited.append(self._pool)
        self._pool = self._pool.recreate()

    def close(self) -> None:
        self._closed = True
        self._renew_pool()
