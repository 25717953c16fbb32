"""Lets the program go on while Postgres commits a write, without changing the order in which things happen."""

import logging
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import psycopg

from langchain_memtools.backends.sql.database import Link, Row
from langchain_memtools.backends.sql.postgres_database import PostgresDatabase
from langchain_memtools.backends.sql.postgres_link import PostgresLink
from langchain_memtools.errors import MemtoolsError
from langchain_memtools.forks import ForkAware

logger = logging.getLogger("langchain_memtools")
T = TypeVar("T")


@dataclass
class _Write:
    link: PostgresLink | None  # until its answer is read
    redo: Callable[[], object]
    answer: list[Row] | None = None  # once it is stored


class InOrder(ForkAware):
    """At most one write is unanswered. Every later statement, from any thread, first sees it through."""

    def __init__(self, db: PostgresDatabase) -> None:
        super().__init__()
        self._db = db
        self.after_fork()

    def after_fork(self) -> None:
        self._lock = threading.RLock()
        self._write: _Write | None = None

    def rows(self, sql: str, params: Sequence[Any] = ()) -> list[Row]:
        self.settle()
        return self._db.rows(sql, params)

    def transaction(self, work: Callable[[Link], T]) -> T:
        self.settle()
        return self._db.transaction(work)

    def send(self, sql: str, params: Sequence[Any], redo: Callable[[], object]) -> Callable[[], list[Row]] | None:
        """Sends a write that returns rows if it takes effect. If it does not, `redo` makes it the ordinary way.

        The result waits for the write, and gives its rows, or none if it was redone. There is no result if nothing was
        sent, as while other threads use the database: their work fills the wait, and they should not have to share it.
        """
        self.settle()
        if self._db.in_use or not self._lock.acquire(blocking=False):
            return None
        try:
            if self._write or not (link := self._db.send(sql, params)):
                return None
            write = self._write = _Write(link, redo)
        finally:
            self._lock.release()
        return lambda: self._confirm(write)

    def settle(self) -> None:
        """For whoever comes next: the run that sent the write may have paused or failed, and never ask about it."""
        if write := self._write:
            try:
                self._collect(write)
            except MemtoolsError as error:
                logger.warning("A step of a conversation was not saved. If its run goes on, it tries again: %s", error)

    def _confirm(self, write: _Write) -> list[Row]:
        self._collect(write)
        if write.answer is None:
            write.redo()
        return write.answer or []

    def _collect(self, write: _Write) -> None:
        with self._lock:
            link, write.link = write.link, None
            if link and write is self._write:
                try:
                    if not (answer := self._receive(link)):
                        write.redo()
                    write.answer = answer
                finally:
                    self._write = None

    def _receive(self, link: PostgresLink) -> list[Row]:
        started = time.monotonic()
        try:
            return link.receive()
        except psycopg.Error as error:
            if time.monotonic() - started >= self._db.timeout:
                raise self._db.translate(error) from None
            return []
        finally:
            self._db.give_back(link)
