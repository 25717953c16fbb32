"""SQLite: a private file in WAL mode, or one connection to a database in memory."""

import contextlib
import os
import sqlite3
import threading
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar

from langchain_memtools.errors import InvalidInput, MemtoolsError, NotFound, Unavailable
from langchain_memtools.storage.contract import Backend, Vector
from langchain_memtools.storage.sql.database import Database, Link, Row
from langchain_memtools.storage.sql.dialect import sqlite_dialect
from langchain_memtools.storage.sql.migrations import migrate, next_migration
from langchain_memtools.storage.sql.queue import SqlQueue
from langchain_memtools.storage.sql.records import SqlRecords
from langchain_memtools.storage.sql.sqlite_sessions import SqliteSessions
from langchain_memtools.storage.vector_bytes import from_bytes, to_bytes

T = TypeVar("T")
_DIALECT = sqlite_dialect()


class SqliteLink(sqlite3.Connection):
    def rows(self, sql: str, params: Sequence[Any] = ()) -> list[Row]:
        return self.execute(sql.replace("$", "?"), params).fetchall()

    def load(self, table: str, columns: dict[str, str], rows: Sequence[Row]) -> None:
        self.executemany(f"INSERT INTO {table} ({', '.join(columns)}) VALUES ({', '.join('?' * len(columns))})", rows)


class SqliteDatabase(Database):
    begin = "BEGIN IMMEDIATE"
    driver_errors = (sqlite3.Error, OSError)

    def __init__(self, path: Path | None, read_only: bool, timeout: float) -> None:
        super().__init__(str(path or ":memory:"), timeout, connections=8 if path else 1)
        self._path = path
        self._read_only = read_only and path is not None
        # SQLite makes a waiting writer poll; a lock hands over at once between this process's threads.
        self._writing = threading.Lock()
        self._gate = threading.Condition()
        self._in_use = 0
        self._forking: set[int] = set()

    def connect(self) -> SqliteLink:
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

    def translate(self, error: Exception) -> MemtoolsError:
        if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_NOTADB:
            return InvalidInput(f"{self.where} is not a SQLite database.")
        return Unavailable(f"SQLite at {self.where}: {error}")

    def using(self, work: Callable[[Link], T], retry: bool = True) -> T:
        with self._gate:
            self._gate.wait_for(lambda: not self._forking)
            self._in_use += 1
        try:
            return super().using(work, retry)
        finally:
            with self._gate:
                self._in_use -= 1
                self._gate.notify_all()

    def transaction(self, work: Callable[[Link], T]) -> T:
        if not self._writing.acquire(timeout=self.timeout):
            raise Unavailable(f"SQLite at {self.where} stayed busy for {self.timeout:g} s.")
        try:
            return super().transaction(work)
        finally:
            self._writing.release()

    def roll_back(self, link: SqliteLink) -> None:
        link.rollback()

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
            self.close_idle()

    def after_fork_in_parent(self) -> None:
        with self._gate:
            self._forking.discard(threading.get_ident())
            self._gate.notify_all()

    def after_fork(self) -> None:
        self._writing, self._gate = threading.Lock(), threading.Condition()
        self._in_use, self._forking = 0, set()
        if self._path:
            super().after_fork()


class BlobColumn:
    def __init__(self, db: SqliteDatabase) -> None:
        self._db = db

    def name(self, space: str) -> str:
        return "embedding"

    def encode(self, space: str, vector: Vector) -> bytes:
        return to_bytes(space, vector)

    def decode(self, space: str, stored: bytes) -> Vector:
        return from_bytes(space, stored)

    def drop_traces(self, user: str) -> None:
        self._db.rows("PRAGMA wal_checkpoint(TRUNCATE)")  # the log still holds the erased pages


def _path_of(url: str) -> Path | None:
    scheme, is_url, rest = url.partition("://")
    if is_url and rest and not rest.startswith("/"):
        raise InvalidInput(f"A SQLite URL has three slashes before a relative path: {scheme}:///{rest}")
    name = rest.partition("?")[0][1:] if is_url else url
    return None if name in ("", ":memory:") else Path(name).expanduser().absolute()


def open_sqlite(url: str, read_only: bool, timeout: float) -> Backend:
    db = SqliteDatabase(_path_of(url), read_only, timeout)
    queue = SqlQueue(db, _DIALECT)
    return Backend(db, SqlRecords(db, _DIALECT, BlobColumn(db), queue), SqliteSessions(db, _DIALECT, queue), queue)
