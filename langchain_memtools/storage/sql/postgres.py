"""Postgres: creating the tables, and putting the back end together."""

from langchain_memtools.errors import NotFound
from langchain_memtools.storage.contract import Backend
from langchain_memtools.storage.format import check_format
from langchain_memtools.storage.sql.database import Executor, Link
from langchain_memtools.storage.sql.dialect import Dialect, postgres_dialect, quote
from langchain_memtools.storage.sql.pgvector import PgVector
from langchain_memtools.storage.sql.postgres_database import PostgresDatabase
from langchain_memtools.storage.sql.postgres_sessions import PostgresSessions
from langchain_memtools.storage.sql.postgres_setup import change_schema
from langchain_memtools.storage.sql.queue import SqlQueue
from langchain_memtools.storage.sql.records import SqlRecords
from langchain_memtools.storage.sql.schema import create_statements

# A plan made while a table was small would go on reading all of it, until the next automatic ANALYZE.
# The statements are written to have one good plan, so planning them again for each call's values only costs time.
_TUNING = ("enable_seqscan = off", "jit = off", "plan_cache_mode = force_generic_plan")


class PostgresTables:
    def __init__(self, db: PostgresDatabase, dialect: Dialect, read_only: bool) -> None:
        self._db = db
        self._dialect = dialect
        self._read_only = read_only

    def ready(self) -> None:
        stored = self._stored_format(self._db)
        if stored is None:
            if self._read_only:
                raise NotFound(f"There is no store at {self._db.where}, and read_only=True does not create one.")
            change_schema(self._db, self._dialect, "The tables are missing", self._create)
            stored = self._stored_format(self._db) or 0
        check_format(stored, self._db.where)

    def _stored_format(self, db: Executor) -> int | None:
        # Not to_regclass: its cache can miss a table that another process made while this one waited for the lock.
        sql = (
            "SELECT 1 FROM pg_tables WHERE tablename = 'memtools_meta' "
            "AND schemaname = ANY(CASE WHEN $1::name IS NULL THEN current_schemas(false) ELSE ARRAY[$1::name] END)"
        )
        if not db.rows(sql, (self._dialect.schema,)):
            return None
        return int(db.rows(f"SELECT value FROM {self._dialect.table('meta')} WHERE name = 'format'")[0][0])

    def _create(self, link: Link) -> None:
        if self._stored_format(link) is not None:
            return
        schema = self._dialect.schema
        if schema and not link.rows("SELECT 1 FROM pg_namespace WHERE nspname = $1", (schema,)):
            link.rows(f"CREATE SCHEMA {quote(schema)}")
        for statement in create_statements(self._dialect):
            link.rows(statement)

    def close(self) -> None:
        self._db.close()


def open_postgres(url: str, schema: str | None, read_only: bool, timeout: float) -> Backend:
    db = PostgresDatabase(url, timeout, _TUNING)
    dialect = postgres_dialect(schema)
    queue = SqlQueue(db, dialect)
    vectors = PgVector(db, dialect)
    records = SqlRecords(db, dialect, vectors, queue)
    tables = PostgresTables(db, dialect, read_only)
    return Backend(tables, records, PostgresSessions(db, dialect, queue), queue, vectors)
