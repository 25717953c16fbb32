"""Postgres: putting the back end together."""

from langchain_memtools.storage.contract import Backend
from langchain_memtools.storage.sql.dialect import Dialect, postgres_dialect
from langchain_memtools.storage.sql.migrations import migrate
from langchain_memtools.storage.sql.pgvector import PgVector
from langchain_memtools.storage.sql.postgres_database import PostgresDatabase
from langchain_memtools.storage.sql.postgres_records import PostgresRecords
from langchain_memtools.storage.sql.postgres_sessions import PostgresSessions
from langchain_memtools.storage.sql.queue import SqlQueue
from langchain_memtools.storage.sql.rewriter import SqlRewriter

# A plan made while a table was small would go on reading all of it, until the next automatic ANALYZE.
# The statements are written to have one good plan, so planning them again for each call's values only costs time.
_TUNING = ("enable_seqscan = off", "jit = off", "plan_cache_mode = force_generic_plan")


class PostgresTables:
    def __init__(self, db: PostgresDatabase, dialect: Dialect, read_only: bool) -> None:
        self._db = db
        self._dialect = dialect
        self._read_only = read_only

    def ready(self) -> None:
        migrate(self._db, self._dialect, self._read_only)

    def purge(self) -> None:
        pass

    def close(self) -> None:
        self._db.close()


def open_postgres(url: str, schema: str | None, read_only: bool, timeout: float) -> Backend:
    db = PostgresDatabase(url, timeout, _TUNING)
    dialect = postgres_dialect(schema)
    queue = SqlQueue(db, dialect)
    vectors = PgVector(db, dialect)
    records = PostgresRecords(db, dialect, vectors, queue)
    tables = PostgresTables(db, dialect, read_only)
    return Backend(tables, records, PostgresSessions(db, dialect, queue), queue, SqlRewriter(db, dialect), vectors)
