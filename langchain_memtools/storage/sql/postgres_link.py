"""One connection to Postgres, with a deadline on every round trip."""

import contextlib
import functools
import socket
import threading
import time
from collections.abc import Callable, Sequence
from typing import Any, Self, TypeVar

import psycopg
from psycopg.adapt import Dumper
from psycopg.pq import Format
from psycopg.types.numeric import Int8BinaryDumper

from langchain_memtools.storage.sql.database import Row, Statement, in_transaction

T = TypeVar("T")
_PREPARED = 200  # statements for each connection
_ROWS_PER_COPY = 2000  # each COPY has a deadline of its own
# A transaction is idle while its process prepares a large batch, so this is several times the time-out.
_IDLE_TIMEOUTS = 6


class NoAnswer(psycopg.OperationalError):
    pass


class Watchdog:
    """Shuts the socket of a connection that waits too long. No libpq or server setting ends a wait on a hung server."""

    def __init__(self, timeout: float) -> None:
        self.timeout = timeout
        self._deadlines: dict[psycopg.Connection[Row], float] = {}
        self._lock = threading.Lock()
        self._running = False

    def run(self, connection: psycopg.Connection[Row], work: Callable[[], T]) -> T:
        with self._lock:
            if not self._running:
                threading.Thread(target=self._watch, name="memtools-watchdog", daemon=True).start()
                self._running = True
            deadline = self._deadlines[connection] = time.monotonic() + self.timeout
        try:
            return work()
        except psycopg.OperationalError:
            if time.monotonic() >= deadline:
                raise NoAnswer(f"no answer within {self.timeout:g} s") from None
            raise
        finally:
            with self._lock:
                self._deadlines.pop(connection, None)

    def _watch(self) -> None:
        # A new deadline is always later than those before it, so nothing needs to wake this thread.
        earliest = time.monotonic() + self.timeout
        while True:
            time.sleep(max(0, earliest - time.monotonic()))
            with self._lock:
                for connection in [one for one, due in self._deadlines.items() if due <= time.monotonic()]:
                    del self._deadlines[connection]
                    _shut(connection)
                if not self._deadlines:
                    self._running = False
                    return
                earliest = min(self._deadlines.values())


def _shut(connection: psycopg.Connection[Row]) -> None:
    with contextlib.suppress(psycopg.Error, OSError):
        borrowed = socket.socket(fileno=connection.fileno())
        try:
            borrowed.shutdown(socket.SHUT_RDWR)
        finally:
            borrowed.detach()  # libpq closes it


class _BinaryValue(Dumper):
    """Sends bytes untyped, so the server reads them as the binary form of whatever it expects: bytea or a vector."""

    format = Format.BINARY

    def dump(self, obj: bytes) -> bytes:
        return obj


class PostgresLink(psycopg.Connection[Row]):
    @classmethod
    def connect(cls, conninfo: str = "", **options: Any) -> Self:
        """The pool calls this in a thread of its own, so the caller learns of an error through `on_error`."""
        on_error, watchdog, tuning = (options.pop(name) for name in ("on_error", "watchdog", "tuning"))
        with contextlib.ExitStack() as on_failure:
            try:
                link = super().connect(
                    conninfo, autocommit=True, prepare_threshold=None, cursor_factory=psycopg.RawCursor, **options
                )
                on_failure.callback(link.close)
                link._configure(watchdog, tuning)
            except psycopg.Error as error:
                raise on_error(error) from None
            on_failure.pop_all()
        return link

    def _configure(self, watchdog: Watchdog, tuning: Sequence[str]) -> None:
        self.adapters.register_dumper(bytes, _BinaryValue)
        self.adapters.register_dumper(int, Int8BinaryDumper)  # or each size of number would be prepared apart
        self._watchdog = watchdog
        self._used: set[str] = set()
        self._open_pipeline: psycopg.Pipeline | None = None
        self._pipeline_scope = contextlib.ExitStack()
        self._in_transaction = self._own_transactions = self._pooled = False
        # Without these limits, a frozen process would hold its locks for ever, and each write that gave up waiting
        # for one would leave a server process behind.
        limits = [
            f"lock_timeout = {round(900 * watchdog.timeout)}",
            f"idle_in_transaction_session_timeout = {round(1000 * _IDLE_TIMEOUTS * watchdog.timeout)}",
        ]
        self._opening = ["BEGIN ISOLATION LEVEL READ COMMITTED"]
        settings = [*limits, *tuning, "default_transaction_isolation = read committed"]
        calls = ("set_config('{}', '{}', false)".format(*setting.split(" = ")) for setting in settings)
        # A pooler makes up the process id that it reports. Behind one, a setting or a prepared statement may be gone
        # by the next transaction.
        ((isolation, applied),) = self.rows(
            "SELECT current_setting('transaction_isolation'), "
            f"CASE WHEN pg_backend_pid() = {self.info.backend_pid} THEN concat({', '.join(calls)}) END"
        )
        if applied:
            self.prepare_threshold, self.prepared_max = 0, _PREPARED
        else:
            self._opening += [f"SET LOCAL {limit}" for limit in limits]
            self._pooled, self._own_transactions = True, isolation != "read committed"

    def _execute(self, sql: str, params: Sequence[Any] = ()) -> psycopg.Cursor[Row]:
        return self.execute(sql, params, prepare=bool(params), binary=True)

    def _must_prepare(self, sql: str, params: Sequence[Any]) -> bool:
        """Outside a pipeline, the first use of a statement takes a second round trip, to prepare it."""
        if self._open_pipeline or self.prepare_threshold is None or not params or sql in self._used:
            return False
        if len(self._used) >= _PREPARED:
            self._used.clear()
        self._used.add(sql)
        return True

    def rows(self, sql: str, params: Sequence[Any] = ()) -> list[Row]:
        def run() -> list[Row]:
            with self.pipeline() if self._must_prepare(sql, params) else contextlib.nullcontext():
                cursor = self._execute(sql, params)
            if self._open_pipeline:
                self._open_pipeline.sync()
            return self._fetched(cursor)

        if self._own_transactions and not self._in_transaction:
            # At a stricter isolation level, the second of two writers to a row would fail, and not wait.
            return in_transaction(self, lambda link: link.finish([(sql, params)]))[0]
        return self._watchdog.run(self, run)

    def _fetched(self, cursor: psycopg.Cursor[Row]) -> list[Row]:
        if cursor.rownumber is not None:
            return cursor.fetchall()
        if (cursor.statusmessage or "").startswith(("ALTER", "DROP")):
            # psycopg now drops its prepared statements, but in a pipeline only after the next statement. If that one
            # were prepared too, psycopg would go on using it after the server had dropped it.
            self._execute("SELECT 1")
        return []

    def load(self, table: str, columns: dict[str, str], rows: Sequence[Row]) -> None:
        def copy_some(start: int) -> None:
            with self.cursor().copy(f"COPY {table} ({', '.join(columns)}) FROM STDIN (FORMAT BINARY)") as copy:
                copy.set_types(list(columns.values()))
                for row in rows[start : start + _ROWS_PER_COPY]:
                    copy.write_row(row)

        self._watchdog.run(self, self._leave_pipeline)  # COPY cannot run in one
        for start in range(0, len(rows), _ROWS_PER_COPY):
            self._watchdog.run(self, functools.partial(copy_some, start))

    def begin(self) -> None:
        """Opens a pipeline for the whole transaction, so that nothing waits for BEGIN.

        One for each round trip would not do: leaving a pipeline stops the server's clock on an idle transaction.
        """
        self._in_transaction = True
        self._open_pipeline = self._pipeline_scope.enter_context(self.pipeline())
        for statement in self._opening:
            self._execute(statement)

    def _leave_pipeline(self) -> None:
        self._open_pipeline = None
        self._pipeline_scope.close()

    def finish(self, statements: Sequence[Statement] = ()) -> list[list[Row]]:
        def run() -> list[list[Row]]:
            if not self._open_pipeline:
                self._pipeline_scope.enter_context(self.pipeline())
            cursors = [self._execute(*statement) for statement in statements]
            self._execute("COMMIT")
            self._leave_pipeline()
            self._in_transaction = False
            return [self._fetched(cursor) for cursor in cursors]

        if not self._in_transaction:
            return []
        results = self._watchdog.run(self, run)
        with contextlib.suppress(psycopg.Error):  # the transaction is committed, whatever becomes of the connection
            self._watchdog.run(self, self._release)
        return results

    def _release(self) -> None:
        """psycopg ends a pipeline with a message that has no answer.

        If that comes after the commit's, PgBouncer gives it a server connection, and holds that until the next answer.
        """
        if self._pooled:
            self._execute("SELECT 1")

    def rollback(self) -> None:
        self._in_transaction = False
        for step in (self._leave_pipeline, super().rollback, self._release):
            with contextlib.suppress(psycopg.Error):  # the error that led here is the one to report
                self._watchdog.run(self, step)
