"""Lets the program go on while Postgres commits a write, without changing the order of what happens to a user."""

import atexit
import logging
import threading
import time
import weakref
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import psycopg

from langchain_memtools.backends.sql.database import Row
from langchain_memtools.backends.sql.postgres_database import PostgresDatabase
from langchain_memtools.backends.sql.postgres_link import NoAnswer, PostgresLink
from langchain_memtools.errors import MemtoolsError
from langchain_memtools.forks import ForkAware

logger = logging.getLogger("langchain_memtools")


@dataclass
class _Write:
    user: str
    link: PostgresLink | None  # until its answer is read
    redo: Callable[[], object]
    answer: list[Row] | None = None  # once it is stored
    sent_at: float = field(default_factory=time.monotonic)


class Ahead(ForkAware):
    """Holds at most one unanswered write. Whatever must come after it, in any thread, calls `settle` first."""

    def __init__(self, db: PostgresDatabase) -> None:
        super().__init__()
        self._db = db
        self.after_fork()
        _all.add(self)

    def after_fork(self) -> None:
        self._lock = threading.RLock()
        self._write: _Write | None = None

    def rows(self, sql: str, params: Sequence[Any] = ()) -> list[Row]:
        """For a statement that may touch any user."""
        self.settle()
        return self._db.rows(sql, params)

    def send(
        self, user: str, sql: str, params: Sequence[Any], redo: Callable[[], object]
    ) -> Callable[[], list[Row]] | None:
        """Sends a write that returns rows if it takes effect. If it does not, `redo` makes it the ordinary way.

        The result waits for the write, and gives its rows, or none if it was redone. There is no result if nothing was
        sent, as while other threads use the database: their work fills the wait anyway.
        """
        self.settle(user)
        if not self._lock.acquire(blocking=False):
            return None
        try:
            if self._write and self._write.link and self._write.link.is_answered():
                self.settle()
            if self._write or self._db.in_use or not (link := self._db.send(sql, params)):
                return None
            write = self._write = _Write(user, link, redo)
        finally:
            self._lock.release()
        return lambda: self._confirm(write)

    def settle(self, user: str | None = None) -> None:
        """Sees that user's write through, or anyone's. Its run may have paused or failed, and never ask about it."""
        if (write := self._write) and user in (None, write.user):
            try:
                self._collect(write, for_its_run=False)
            except MemtoolsError as error:
                logger.warning("A step of a conversation was not saved. If its run goes on, it tries again: %s", error)

    def _confirm(self, write: _Write) -> list[Row]:
        self._collect(write, for_its_run=True)
        if write.answer is None:
            write.redo()
            write.answer = []
        return write.answer

    def _collect(self, write: _Write, for_its_run: bool) -> None:
        with self._lock:
            link, write.link = write.link, None
            if link and write is self._write:
                try:
                    if not (answer := self._receive(link, write.sent_at + self._db.timeout, for_its_run)):
                        write.redo()
                    write.answer = answer
                finally:
                    self._write = None

    def _receive(self, link: PostgresLink, deadline: float, for_its_run: bool) -> list[Row]:
        """No rows mean that the write should be made again."""
        try:
            return link.receive(deadline)
        except psycopg.Error as error:
            # Long after its run has stopped, another try could bring back what someone has erased since.
            if isinstance(error, NoAnswer) or (time.monotonic() > deadline and not for_its_run):
                raise self._db.translate(error) from None
            return []
        finally:
            self._db.give_back(link)


_all: weakref.WeakSet[Ahead] = weakref.WeakSet()


@atexit.register
def _settle_all() -> None:
    for ahead in list(_all):
        ahead.settle()
