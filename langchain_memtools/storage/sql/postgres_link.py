"""One connection to Postgres.

Statements go through psycopg's libpq layer and not a cursor, which costs more, and cannot send without waiting.
"""

import contextlib
import itertools
import math
import time
from collections.abc import Sequence
from typing import Any

import psycopg
from psycopg import generators
from psycopg.abc import PQGen
from psycopg.adapt import Dumper, PyFormat, Transformer
from psycopg.pq import ExecStatus, Format
from psycopg.pq.abc import PGresult
from psycopg.types.numeric import Int8BinaryDumper

from langchain_memtools.storage.sql.database import Row

_MOST_PREPARED = 200


class _BinaryValue(Dumper):
    """Sends bytes untyped, so the server reads them as the binary form of whatever it expects: bytea or a vector."""

    format = Format.BINARY

    def dump(self, obj: bytes) -> bytes:
        return obj


class NoAnswer(psycopg.OperationalError):
    pass


class PatientConnection(psycopg.Connection[Row]):
    """Gives up on a server that stops answering, which no libpq or server setting does."""

    patience = math.inf

    def wait(self, gen: PQGen[Any], *args: Any, deadline: float | None = None, **kwargs: Any) -> Any:
        return super().wait(self._until(gen, deadline or time.monotonic() + self.patience), *args, **kwargs)

    def _until(self, gen: PQGen[Any], deadline: float) -> PQGen[Any]:
        try:
            wanted = next(gen)
            while True:
                ready = yield wanted
                if not ready and time.monotonic() > deadline:
                    self.pgconn.finish()
                    raise NoAnswer(f"no answer within {self.patience:g} s")
                wanted = gen.send(ready)
        except StopIteration as stop:
            return stop.value


class PostgresLink:
    def __init__(self, connection: PatientConnection, tuning: Sequence[str]) -> None:
        self.connection = connection
        connection.adapters.register_dumper(bytes, _BinaryValue)
        connection.adapters.register_dumper(int, Int8BinaryDumper)  # or each size of number would be prepared apart
        self._adapter = Transformer(connection)
        self._prepared: dict[tuple[str, tuple[int, ...] | None], bytes] = {}
        self._numbers = itertools.count()
        self.direct = False
        # A pooler makes up the process id that it reports. Behind one, a prepared statement may not be there next time.
        self.direct = self.rows("SELECT pg_backend_pid()")[0][0] == connection.info.backend_pid
        for setting in tuning if self.direct else ():
            self.rows(f"SET {setting}")

    def rows(self, sql: str, params: Sequence[Any] = ()) -> list[Row]:
        self.send(sql, params)
        return self.receive()

    def check_open(self) -> None:
        """Raises if the server has closed the connection, which a send alone would not notice."""
        for _ in ("its last words", "the end of the stream"):
            self.connection.pgconn.consume_input()

    def send(self, sql: str, params: Sequence[Any]) -> None:
        """Returns once the whole statement has left this process."""
        adapter, wire = self._adapter, self.connection.pgconn
        values = adapter.dump_sequence(params, [PyFormat.AUTO] * len(params))
        if name := self._prepared.get((sql, adapter.types)) or (params and self._prepare(sql, adapter.types)):
            wire.send_query_prepared(name, values, adapter.formats, Format.BINARY)
        else:
            wire.send_query_params(self._encoded(sql), values, adapter.types, adapter.formats, Format.BINARY)
        if wire.flush():
            self.connection.wait(generators.send(wire))

    def is_answered(self) -> bool:
        with contextlib.suppress(psycopg.Error):  # `receive` then raises
            self.connection.pgconn.consume_input()
            return not self.connection.pgconn.is_busy()
        return True

    def receive(self, deadline: float | None = None) -> list[Row]:
        result = self._result(deadline)
        self._adapter.set_pgresult(result)
        rows: list[Row] = self._adapter.load_rows(0, result.ntuples, tuple)
        self._adapter.set_pgresult(None)  # or an idle connection would keep a large result in memory
        return rows

    def _prepare(self, sql: str, types: tuple[int, ...] | None) -> bytes | None:
        if not self.direct or len(self._prepared) >= _MOST_PREPARED:
            return None
        name = b"memtools_%d" % next(self._numbers)
        self.connection.pgconn.send_prepare(name, self._encoded(sql), types)
        self._result()
        self._prepared[sql, types] = name
        return name

    def _encoded(self, sql: str) -> bytes:
        return sql.encode(self.connection.info.encoding)

    def _result(self, deadline: float | None = None) -> PGresult:
        results = self._results(deadline)
        for result in results:
            if result.status == ExecStatus.FATAL_ERROR:
                raise psycopg.errors.error_from_result(result, self.connection.info.encoding)
        return results[0]

    def _results(self, deadline: float | None) -> list[PGresult]:
        wire = self.connection.pgconn
        results: list[PGresult] = []
        wire.consume_input()  # an answer that is here already is taken for much less than a wait costs
        while not wire.is_busy():
            if (result := wire.get_result()) is None:
                return results
            results.append(result)
        return [*results, *self.connection.wait(generators.execute(wire), deadline=deadline)]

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
