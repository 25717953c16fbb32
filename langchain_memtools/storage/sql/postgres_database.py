"""A pool of connections to Postgres."""

import contextlib
import functools
import math
import re
import threading
import time
import weakref
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

import psycopg
from psycopg.conninfo import conninfo_to_dict
from psycopg_pool import ConnectionPool, PoolClosed, PoolTimeout

from langchain_memtools.errors import InvalidInput, MemtoolsError, ReadOnly, Unavailable
from langchain_memtools.limits import DEFAULT_TIMEOUT
from langchain_memtools.storage.sql.database import Database, DuplicateKey, Link
from langchain_memtools.storage.sql.postgres_link import NoAnswer, PostgresLink, Watchdog
from langchain_memtools.storage.urls import redacted, without_password

T = TypeVar("T")
_CONNECTIONS = 10
# Hosted services put these in their URLs for other drivers. They mean nothing here, and libpq refuses them.
_FOREIGN_OPTIONS = re.compile(r"(?<=[?&])(pgbouncer|supa|workaround|connection_limit|pool_timeout)=[^&]*&?")

_inherited: list[object] = []  # a parent process's pools, kept so that its child never closes them


class _Pool:
    """psycopg's pool connects in the background, and keeps callers waiting while it fails to. This one ends instead."""

    def __init__(self, url: str, settings: dict[str, Any], watchdog: Watchdog, tuning: Sequence[str]) -> None:
        self.errors: list[psycopg.Error] = []
        on_error = functools.partial(_noted, self.errors, url)
        self.connections = ConnectionPool(
            connection_class=PostgresLink,
            kwargs=settings | {"on_error": on_error, "watchdog": watchdog, "tuning": tuning},
            min_size=0,
            max_size=_CONNECTIONS,
            timeout=watchdog.timeout,
            reconnect_timeout=0,
            reconnect_failed=self._end_if_empty,
            num_workers=1,
            name="memtools",
            open=True,
        )
        self.close = weakref.finalize(self, self.connections.close)

    @staticmethod
    def _end_if_empty(pool: ConnectionPool[Any]) -> None:
        if not pool.get_stats()["pool_size"]:  # otherwise callers can wait for a connection that is in use
            threading.Thread(target=pool.close, daemon=True).start()  # `close` waits for the thread that calls this


def _noted(errors: list[psycopg.Error], url: str, error: psycopg.Error) -> psycopg.Error:
    """Keeps the latest error from connecting. The pool logs it, so the password is taken out first."""
    errors[:] = [psycopg.OperationalError(without_password(str(error), url))]
    return errors[0]


class PostgresDatabase(Database):
    def __init__(self, url: str, timeout: float, tuning: Sequence[str] = ()) -> None:
        """`tuning` is set on direct connections only, so nothing but speed may depend on it."""
        super().__init__(redacted(url), timeout)
        self._tuning = tuning
        self._url = "postgresql://" + _FOREIGN_OPTIONS.sub("", url.partition("://")[2])
        try:
            given = conninfo_to_dict(self._url)
        except psycopg.Error as error:
            raise InvalidInput(f"{self.where} is not a valid URL: {without_password(str(error), url)}") from None
        defaults = {"connect_timeout": math.ceil(timeout), "application_name": "memtools", "client_encoding": "utf8"}
        self._settings: dict[str, Any] = defaults | given
        self._pool: _Pool | None = None
        self._closed = False
        self._lock, self._watchdog = threading.Lock(), Watchdog(timeout)

    def after_fork(self) -> None:
        if self._pool:
            self._pool.close.detach()
            _inherited.append(self._pool)
        self._pool, self._lock, self._watchdog = None, threading.Lock(), Watchdog(self.timeout)

    def _open_pool(self) -> _Pool:
        with self._lock:
            if self._closed:
                raise Unavailable(f"The connections to {self.where} are closed.")
            if self._pool is None or self._pool.connections.closed:
                self._pool = _Pool(self._url, self._settings, self._watchdog, self._tuning)
            return self._pool

    def _take(self) -> tuple[_Pool, PostgresLink]:
        while True:
            pool = self._open_pool()
            try:
                return pool, pool.connections.getconn()
            except PoolTimeout:
                raise Unavailable(f"Postgres at {self.where}: no connection within {self.timeout:g} s.") from None
            except PoolClosed:
                if pool.errors and pool.close.alive:  # it ended by itself, and not because `using` replaced it
                    raise self._translate(pool.errors[0]) from None

    def using(self, work: Callable[[Link], T], retry: bool = True) -> T:
        started = time.monotonic()
        pool, link = self._take()
        try:
            return work(link)
        except psycopg.Error as error:
            dead = link.closed and not isinstance(error, NoAnswer)
            if dead:
                pool.close()  # the other idle connections died with this one
            if not (retry and dead and time.monotonic() - started < self.timeout):
                raise self._translate(error) from None
        finally:
            pool.connections.putconn(link)
        return self.using(work, retry=False)

    def _translate(self, error: psycopg.Error) -> MemtoolsError:
        # The primary message only: the detail lines quote rows.
        said = error.diag.message_primary or str(error)
        message = f"Postgres at {self.where}: {without_password(said, self._url)}"
        if isinstance(error, psycopg.errors.InsufficientPrivilege | psycopg.errors.ReadOnlySqlTransaction):
            return ReadOnly(message)
        if isinstance(error, psycopg.errors.UniqueViolation):
            return DuplicateKey(message)
        return InvalidInput(message) if isinstance(error, psycopg.DataError) else Unavailable(message)

    @contextlib.contextmanager
    def own_connection(self) -> Iterator[psycopg.Connection[Any]]:
        """One from outside the pool, with no time limit."""
        try:
            with psycopg.connect(autocommit=True, prepare_threshold=None, **self._settings) as connection:
                yield connection
        except psycopg.Error as error:
            raise self._translate(error) from None

    def run_slowly(self, statement: str, settings: Sequence[str] = ()) -> None:
        """Runs one long statement."""
        with self.own_connection() as connection:
            direct = connection.execute("SELECT pg_backend_pid()").fetchone() == (connection.info.backend_pid,)
            for setting in settings if direct else ():
                connection.execute(f"SET {setting}")
            connection.execute(statement)

    def close(self) -> None:
        with self._lock:
            self._closed = True
        if self._pool:
            self._pool.close()


@functools.cache
def shared_postgres(url: str) -> PostgresDatabase:
    """One pool for each URL, for objects that are made anew for every request."""
    return PostgresDatabase(url, DEFAULT_TIMEOUT)
