"""Connections to Postgres, through psycopg."""

import contextlib
import functools
import math
from collections.abc import Sequence
from typing import Any, cast

import psycopg
from psycopg.conninfo import conninfo_to_dict
from psycopg.pq import TransactionStatus

from langchain_memtools.errors import InvalidInput, MemtoolsError, ReadOnly, Unavailable
from langchain_memtools.limits import DEFAULT_TIMEOUT
from langchain_memtools.storage.sql.database import Database
from langchain_memtools.storage.sql.postgres_link import PatientConnection, PostgresLink
from langchain_memtools.storage.urls import redacted, without_password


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
        connection = PatientConnection.connect(autocommit=True, prepare_threshold=None, **self._settings)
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
