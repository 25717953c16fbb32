"""Connections to Postgres, through psycopg."""

import contextlib
import functools
import math
import time
from collections.abc import Sequence
from typing import Any, cast

import psycopg
from psycopg.abc import PQGen
from psycopg.adapt import Dumper
from psycopg.conninfo import conninfo_to_dict
from psycopg.pq import Format, TransactionStatus

from langchain_memtools.backends.sql.database import Database, Row
from langchain_memtools.backends.urls import redacted, without_password
from langchain_memtools.errors import InvalidInput, MemtoolsError, ReadOnly, Unavailable
from langchain_memtools.limits import DEFAULT_TIMEOUT


class _BinaryValue(Dumper):
    """Sends bytes untyped, so the server reads them as the binary form of whatever it expects: bytea or a vector."""

    format = Format.BINARY

    def dump(self, obj: bytes) -> bytes:
        return obj


class _PatientConnection(psycopg.Connection[Row]):
    """Gives up on a server that stops answering, which no libpq or server setting does."""

    patience = math.inf

    def wait(self, gen: PQGen[Any], *args: Any, **kwargs: Any) -> Any:
        return super().wait(self._until(gen, time.monotonic() + self.patience), *args, **kwargs)

    def _until(self, gen: PQGen[Any], deadline: float) -> PQGen[Any]:
        try:
            wanted = next(gen)
            while True:
                ready = yield wanted
                if not ready and time.monotonic() > deadline:
                    self.pgconn.finish()
                    raise psycopg.OperationalError(f"no answer within {self.patience:g} s")
                wanted = gen.send(ready)
        except StopIteration as stop:
            return stop.value


class PostgresLink:
    def __init__(self, connection: _PatientConnection, tuning: Sequence[str]) -> None:
        self.connection = connection
        connection.adapters.register_dumper(bytes, _BinaryValue)
        self._cursor = psycopg.RawCursor(connection)
        # A pooler makes up the process id that it reports. Behind one, a prepared statement may not be there next time.
        self.direct = self.rows("SELECT pg_backend_pid()")[0][0] == connection.info.backend_pid
        if self.direct:
            connection.prepare_threshold = 1
            for setting in tuning:
                self.rows(f"SET {setting}")

    def rows(self, sql: str, params: Sequence[Any] = ()) -> list[Row]:
        cursor = self._cursor.execute(sql, params, binary=True)
        return cursor.fetchall() if cursor.pgresult and cursor.pgresult.nfields else []

    def load(self, table: str, columns: dict[str, str], rows: Sequence[Row]) -> None:
        names = ", ".join(columns)
        if len(rows) == 1:
            places = ", ".join(f"${n + 1}" for n in range(len(columns)))
            self.rows(f"INSERT INTO {table} ({names}) VALUES ({places})", rows[0])
            return
        with self.connection.cursor().copy(f"COPY {table} ({names}) FROM STDIN (FORMAT BINARY)") as copy:
            copy.set_types(list(columns.values()))
            for row in rows:
                copy.write_row(row)

    def close(self) -> None:
        self.connection.close()


class PostgresDatabase(Database):
    begin = "BEGIN ISOLATION LEVEL READ COMMITTED"
    driver_errors = (psycopg.Error,)

    def __init__(self, url: str, timeout: float, tuning: Sequence[str] = ()) -> None:
        """`tuning` is set on direct connections only, so nothing but speed may depend on it."""
        super().__init__(redacted(url), timeout, connections=10)
        self._tuning = tuning
        self._url = "postgresql://" + url.partition("://")[2]
        try:
            given = conninfo_to_dict(self._url)
        except psycopg.Error as error:
            raise InvalidInput(f"{self.where} is not a valid URL: {without_password(str(error), url)}") from None
        defaults = {"connect_timeout": math.ceil(timeout), "application_name": "memtools", "client_encoding": "utf8"}
        self._settings: dict[str, Any] = defaults | given

    def connect(self) -> PostgresLink:
        connection = _PatientConnection.connect(autocommit=True, prepare_threshold=None, **self._settings)
        connection.patience = self.timeout
        try:
            return PostgresLink(connection, self._tuning)
        except BaseException:
            connection.close()
            raise

    def lost(self, link: PostgresLink) -> bool:
        return link.connection.pgconn.transaction_status != TransactionStatus.IDLE

    def roll_back(self, link: PostgresLink) -> None:
        with contextlib.suppress(psycopg.Error):
            link.connection.rollback()

    def translate(self, error: Exception) -> MemtoolsError:
        # The primary message only: the detail lines quote rows.
        said = cast(psycopg.Error, error).diag.message_primary or str(error)
        message = f"Postgres at {self.where}: {without_password(said, self._url)}"
        if isinstance(error, psycopg.errors.InsufficientPrivilege | psycopg.errors.ReadOnlySqlTransaction):
            return ReadOnly(message)
        return InvalidInput(message) if isinstance(error, psycopg.DataError) else Unavailable(message)

    def run_slowly(self, statement: str, settings: Sequence[str] = ()) -> None:
        """Runs one long statement on a connection of its own, with no time limit."""
        try:
            with contextlib.closing(self.connect()) as link:
                link.connection.patience = math.inf
                for setting in settings if link.direct else ():
                    link.rows(f"SET {setting}")
                link.rows(statement)
        except psycopg.Error as error:
            raise self.translate(error) from None


@functools.cache
def shared_postgres(url: str) -> PostgresDatabase:
    """One pool for each URL, for objects that are made anew for every request."""
    return PostgresDatabase(url, DEFAULT_TIMEOUT)
