"""SQLite: a private file in WAL mode, or one connection to a database in memory."""

import contextlib
import os
import re
import sqlite3
import threading
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import unquote

from langchain_memtools.errors import InvalidInput, MemtoolsError, NotFound, ReadOnly, Unavailable
from langchain_memtools.storage.contract import Backend, Vector
from langchain_memtools.storage.sql.database import Database, Link, Row, Statement
from langchain_memtools.storage.sql.dialect import sqlite_dialect
from langchain_memtools.storage.sql.migrations import migrate, next_migration
from langchain_memtools.storage.sql.queue import SqlQueue
from langchain_memtools.storage.sql.records import SqlRecords
from langchain_memtools.storage.sql.rewriter import SqlRewriter
from langchain_memtools.storage.sql.sqlite_sessions import SqliteSessions
from langchain_memtools.storage.urls import is_read_only
from langchain_memtools.storage.vector_bytes import from_bytes, to_bytes

T = TypeVar("T")
_DIALECT = sqlite_dialect()


class SqliteLink(sqlite3.Connection):
    def rows(self, sql: str, params: Sequence[Any] = ()) -> list[Row]:
        return self.execute(sql.replace("$", "?"), params).fetchall()

    def load(self, table: str, columns: dict[str, str], rows: Sequence[Row]) -> None:
        self.executemany(f"INSERT INTO {table} ({', '.join(columns)}) VALUES ({', '.join('?' * len(columns))})", rows)

    def begin(self) -> None:
        self.execute("BEGIN IMMEDIATE")

    def finish(self, statements: Sequence[Statement] = ()) -> list[list[Row]]:
        results = [self.rows(*statement) for statement in statements]
        self.commit()
        return results


class SqliteDatabase(Database):
    def __init__(self, path: Path | None, read_only: bool, timeout: float) -> None:
        super().__init__(str(path or ":memory:"), timeout)
        self._path = path
        self._read_only = read_only and path is not None
        self._connections = 8 if path else 1
        self._idle: list[SqliteLink] = []
        self._closed = False
        self._has_traces = False
        self.after_fork()

    def _connect(self) -> SqliteLink:
        if self._path and not self._path.exists():
            if self._read_only:
                raise NotFound(f"There is no store at {self.where}, and read_only=True does not create one.")
            self._path.parent.mkdir(parents=True, exist_ok=True)
            with contextlib.suppress(FileExistsError):
                os.close(os.open(self._path, os.O_CREAT | os.O_EXCL, 0o600))
        link = sqlite3.connect(
            self.where, timeout=self.timeout, isolation_level=None, check_same_thread=False, factory=SqliteLink
        )
        try:
            link.executescript(
                f"PRAGMA synchronous = FULL; PRAGMA secure_delete = ON; PRAGMA query_only = {int(self._read_only)}"
            )
        except sqlite3.Error:
            link.close()
            raise
        return link

    def _translate(self, error: Exception) -> MemtoolsError:
        code = getattr(error, "sqlite_errorcode", None)
        if code == sqlite3.SQLITE_NOTADB:
            return InvalidInput(f"{self.where} is not a SQLite database.")
        return (ReadOnly if code == sqlite3.SQLITE_READONLY else Unavailable)(f"SQLite at {self.where}: {error}")

    def _busy(self) -> Unavailable:
        return Unavailable(f"SQLite at {self.where} stayed busy for {self.timeout:g} s.")

    def using(self, work: Callable[[Link], T], retry: bool = True) -> T:
        with self._gate:
            if not self._gate.wait_for(lambda: not self._forking and self._in_use < self._connections, self.timeout):
                raise self._busy()
            self._in_use += 1
            link = self._idle.pop() if self._idle else None
        try:
            link = link or self._connect()
            return work(link)
        except (sqlite3.Error, OSError) as error:
            raise self._translate(error) from None
        finally:
            with self._gate:
                self._in_use -= 1
                self._idle += [link] if link else []
                self._gate.notify_all()
            if self._closed:
                self._close_idle()

    def transaction(self, work: Callable[[Link], T]) -> T:
        # SQLite makes a waiting writer poll; a lock hands over at once between this process's threads.
        if not self._writing.acquire(timeout=self.timeout):
            raise self._busy()
        try:
            result = super().transaction(work)
        finally:
            self._writing.release()
        if self._has_traces:
            self.drop_traces(patience=0)
        return result

    def drop_traces(self, patience: float = 0.1) -> bool:
        """Empties the write-ahead log, which holds deleted text. If a reader is in the way, each later write tries."""

        def empty_log(link: Link) -> bool:
            # Writers wait while this waits for readers, so each wait is short.
            link.rows(f"PRAGMA busy_timeout = {round(1000 * min(patience, 0.1))}")
            try:
                return not link.rows("PRAGMA wal_checkpoint(TRUNCATE)")[0][0]
            finally:
                link.rows(f"PRAGMA busy_timeout = {round(1000 * self.timeout)}")

        deadline = time.monotonic() + patience
        while True:
            self._has_traces = False
            with contextlib.suppress(Unavailable):  # the deletion itself has been committed
                if self.using(empty_log):
                    return True
            self._has_traces = True
            if time.monotonic() >= deadline:
                return False
            time.sleep(0.02)

    def purge(self) -> None:
        if not self.drop_traces(self.timeout):
            raise Unavailable(
                f"The rows are deleted, but another connection's open read keeps their text in {self.where} and its "
                "-wal file. Run this again once that read has ended."
            )

    def _close_idle(self) -> None:
        with self._gate:
            while self._idle:
                self._idle.pop().close()

    def close(self) -> None:
        if self._has_traces:
            self.drop_traces()
        self._closed = True
        self._close_idle()

    def ready(self) -> None:
        if not self._read_only and next_migration(self, _DIALECT, self.where) == 1:
            self.using(self._switch_to_wal)
        migrate(self, _DIALECT, self._read_only)

    def _switch_to_wal(self, link: Link) -> None:
        # This pragma ignores the busy timeout when several processes make the switch at once.
        deadline = time.monotonic() + self.timeout
        while True:
            try:
                link.rows("PRAGMA journal_mode = WAL")
                return
            except sqlite3.OperationalError as error:
                if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                    raise
                time.sleep(0.01)

    def before_fork(self) -> None:
        # A child that inherits an open connection believes that it holds the parent's file locks.
        with self._gate:
            self._forking.add(threading.get_ident())
            self._gate.wait_for(lambda: not self._in_use, self.timeout)
        if self._path:
            self._close_idle()

    def after_fork_in_parent(self) -> None:
        with self._gate:
            self._forking.discard(threading.get_ident())
            self._gate.notify_all()

    def after_fork(self) -> None:
        self._writing, self._gate = threading.Lock(), threading.Condition()
        self._in_use = 0
        self._forking: set[int] = set()


class BlobColumn:
    def name(self, space: str) -> str:
        return "embedding"

    def encode(self, space: str, vector: Vector) -> bytes:
        return to_bytes(space, vector)

    def decode(self, space: str, stored: bytes) -> Vector:
        return from_bytes(space, stored)

    def drop_index(self, user: str) -> None:
        pass


def _path_of(url: str) -> Path | None:
    scheme, is_url, rest = url.partition("://")
    if is_url and rest and not rest.startswith("/"):
        raise InvalidInput(f"A SQLite URL has three slashes before a relative path: {scheme}:///{rest}")
    name = rest.partition("?")[0][1:] if is_url else url
    if is_url and re.search(r"[?&]uri=true", rest, re.IGNORECASE):  # SQLAlchemy's way to give SQLite's options
        name = unquote(name.removeprefix("file:"))
    return None if name in ("", ":memory:") else Path(name).expanduser().absolute()


def open_sqlite(url: str, read_only: bool, timeout: float) -> Backend:
    if sqlite3.sqlite_version_info < (3, 35):  # the first with RETURNING
        raise Unavailable(
            f"This Python has SQLite {sqlite3.sqlite_version}, and the store needs SQLite 3.35 or later. "
            "Use a newer build of Python, or Postgres or Redis."
        )
    db = SqliteDatabase(_path_of(url), read_only or is_read_only(url), timeout)
    queue = SqlQueue(db, _DIALECT)
    records, sessions = SqlRecords(db, _DIALECT, BlobColumn(), queue), SqliteSessions(db, _DIALECT, queue)
    return Backend(db, records, sessions, queue, SqlRewriter(db, _DIALECT))
