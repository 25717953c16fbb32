"""The one door to a SQL database. No driver's error comes through it."""

import contextlib
import itertools
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from typing import Any, Protocol, TypeVar

from langchain_memtools.errors import MemtoolsError, Unavailable
from langchain_memtools.forks import ForkAware
from langchain_memtools.storage.contract import ReadAhead

T = TypeVar("T")
Row = tuple[Any, ...]
Statement = tuple[str, Sequence[Any]]

# Answers `Database.rows` in place of the database, while statements are gathered for one round trip.
_stand_in: ContextVar[Callable[[Statement], list[Row]] | None] = ContextVar("memtools_stand_in", default=None)


class DuplicateKey(Unavailable):
    """A statement was undone because a row with one of its keys exists."""


class Executor(Protocol):
    def rows(self, sql: str, params: Sequence[Any] = ()) -> list[Row]:
        """Runs one statement, whose placeholders are $1, $2 and so on."""


class Link(Executor, Protocol):
    """An open connection. Outside a transaction, each statement commits by itself."""

    def load(self, table: str, columns: dict[str, str], rows: Sequence[Row]) -> None:
        """Inserts many rows the fastest way. `columns` maps names to Postgres types."""

    def begin(self) -> None: ...

    def finish(self, statements: Sequence[Statement] = ()) -> list[list[Row]]:
        """Runs the transaction's last statements and commits it, in one round trip. A second call does nothing."""

    def rollback(self) -> None: ...


def in_transaction(link: Link, work: Callable[[Link], T]) -> T:
    try:
        link.begin()
        result = work(link)
        link.finish()
    except BaseException:
        link.rollback()
        raise
    return result


def _answered(ahead: ReadAhead, answer: Callable[[Statement], list[Row]]) -> Any:
    token = _stand_in.set(answer)
    try:
        return ahead.read()
    finally:
        _stand_in.reset(token)


def _statements_of(ahead: ReadAhead) -> list[Statement]:
    statements: list[Statement] = []

    def note(statement: Statement) -> list[Row]:
        statements.append(statement)
        return []

    _answered(ahead, note)
    return statements


def _result_of(ahead: ReadAhead, found: list[list[Row]]) -> Any:
    return _answered(ahead, lambda _: found.pop(0))


class Database(ForkAware, ABC):
    def __init__(self, where: str, timeout: float) -> None:
        super().__init__()
        self.where = where
        self.timeout = timeout

    @abstractmethod
    def using(self, work: Callable[[Link], T], retry: bool = True) -> T:
        """Runs `work` on a connection; with `retry`, once more if that connection turns out to be dead."""

    @abstractmethod
    def close(self) -> None: ...

    def drop_traces(self, patience: float = 0.1) -> bool:
        """Removes deleted rows from files that this process keeps. False if that was not possible in time."""
        return True

    def rows(self, sql: str, params: Sequence[Any] = ()) -> list[Row]:
        if answer := _stand_in.get():
            return answer((sql, params))
        return self.using(lambda link: link.rows(sql, params))

    def rows_and_reads(self, sql: str, params: Sequence[Any], reads: Sequence[ReadAhead]) -> list[Row]:
        """Each read runs twice: on no rows, to learn its statements, and then on the rows that those found."""
        if not reads:
            return self.rows(sql, params)
        asked = [_statements_of(one) for one in reads]
        found = iter(self.batch([(sql, params), *itertools.chain(*asked)]))
        rows = next(found)
        for one, statements in zip(reads, asked, strict=True):
            # The write has succeeded. Whoever needs this read makes it again, and deals with its error.
            with contextlib.suppress(MemtoolsError):
                one.deliver(_result_of(one, [next(found) for _ in statements]))
        return rows

    def batch(self, statements: Sequence[Statement]) -> list[list[Row]]:
        """Runs statements as one transaction, in one round trip, and returns the rows of each."""
        return self.transaction(lambda link: link.finish(statements))

    def transaction(self, work: Callable[[Link], T]) -> T:
        return self.using(lambda link: in_transaction(link, work))
