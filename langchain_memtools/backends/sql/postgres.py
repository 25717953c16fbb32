"""Postgres: creating the tables, and saving messages in one round trip."""

import functools

from langchain_memtools.backends.contract import Append, Backend, Page, Receipt
from langchain_memtools.backends.format import check_format
from langchain_memtools.backends.sql.database import Database, Executor, Link, Row
from langchain_memtools.backends.sql.dialect import Dialect, postgres_dialect, quote
from langchain_memtools.backends.sql.pgvector import PgVector
from langchain_memtools.backends.sql.postgres_ahead import Ahead
from langchain_memtools.backends.sql.postgres_database import PostgresDatabase
from langchain_memtools.backends.sql.postgres_setup import change_schema
from langchain_memtools.backends.sql.queue import SqlQueue
from langchain_memtools.backends.sql.records import SqlRecords
from langchain_memtools.backends.sql.schema import create_statements
from langchain_memtools.backends.sql.sessions import PICKED, READ, SqlSessions, advance_parameters, state_and_messages
from langchain_memtools.errors import NotFound

# A plan made while a table was small would go on reading all of it, until the next automatic ANALYZE.
# The statements are written to have one good plan, so planning them again for each call's values only costs time.
_TUNING = ("enable_seqscan = off", "jit = off", "plan_cache_mode = force_generic_plan")
# Postgres commits only once it has sent a statement's rows. So they must fit in the sockets' buffers, read or not.
_PAGE_BYTES, _ROW_BYTES = 50_000, 150


class PostgresTables:
    def __init__(self, db: PostgresDatabase, ahead: Ahead, dialect: Dialect, read_only: bool) -> None:
        self._db = db
        self._ahead = ahead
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
        self._ahead.settle()
        self._db.close()


class PostgresSessions(SqlSessions):
    def __init__(self, db: PostgresDatabase, ahead: Ahead, dialect: Dialect, queue: SqlQueue) -> None:
        super().__init__(db, dialect, queue)
        self._ahead = ahead
        # Lists travel as lines, which is far cheaper to send than arrays. JSON bodies and hashed keys hold no newline.
        queued = queue.insert_statement(
            "SELECT $1, kind, $2, due::float8 FROM advanced, "
            "unnest(string_to_array($12, E'\\n'), string_to_array($13, E'\\n')) AS asked (kind, due)"
        )
        saved = self._save_statement(
            "SELECT $1, $2, $3, last_seq - $4 + n, "
            f"CASE WHEN $14 THEN last_seq - $4 + n ELSE coalesce({self._turn_so_far}, last_seq - $4 + 1) END, "
            "key, $8, $9, body FROM advanced, unnest(string_to_array($10, E'\\n'), string_to_array($11, E'\\n')) "
            "WITH ORDINALITY AS draft (key, body, n)"
        )
        steps = f"WITH advanced AS ({self._advance}), queued AS ({queued}), saved AS ({saved})"
        self._all_at_once = f"{steps} SELECT 1 FROM advanced"
        page = (
            f"SELECT *, sum(octet_length(body) + coalesce(octet_length(author), 0) + {_ROW_BYTES}) OVER () AS bytes "
            f"FROM {self._messages} "
            "WHERE user_id = $1 AND session_id = $2 AND seq <= s.last_seq AND seq > s.last_seq - $15"
        )
        self._and_read = f"{steps} SELECT {READ} FROM advanced s LEFT JOIN LATERAL ({page}) m ON bytes <= {_PAGE_BYTES}"

    def _db_for(self, user: str | None) -> Database:
        self._ahead.settle(user)
        return self._db

    def _picking(self, count: int) -> str:
        # Two scans to set up, in place of two for each pair. OFFSET keeps the planner from making joins of them.
        pairs = ", ".join(f"(${n}::text, ${n + 1})" for n in range(2, 2 * count + 2, 2))
        of_session = "WHERE user_id = $1 AND session_id = wanted.session_id"
        return (
            f"SELECT {PICKED} FROM (VALUES {pairs}) AS wanted (session_id, seq), "
            f"LATERAL (SELECT * FROM {self._sessions} {of_session} OFFSET 0) s, "
            f"LATERAL (SELECT * FROM {self._messages} {of_session} AND seq = wanted.seq OFFSET 0) m"
        )

    def _append(self, user: str, session: str, batch: Append) -> bool:
        return bool(self._db_for(user).rows(self._all_at_once, _parameters(user, session, batch)))

    def append(self, user: str, session: str, batch: Append) -> Receipt | None:
        waiting = functools.partial(super().append, user, session, batch)
        if not batch.ahead:
            return waiting()
        span = batch.then_read
        sql, more = (self._and_read, (span,)) if span else (self._all_at_once, ())
        answer = self._ahead.send(user, sql, (*_parameters(user, session, batch), *more), waiting)
        if answer is None:
            return waiting()
        return lambda: _page(answer(), span)


def _page(rows: list[Row], span: int) -> Page | None:
    """With no messages it may have been too large, and must be read the ordinary way."""
    page = Page(*state_and_messages(rows), span) if rows and span else None
    return page if page and page.rows else None


def _parameters(user: str, session: str, batch: Append) -> Row:
    jobs = sorted(batch.jobs)
    lists = (
        "\n".join([draft.key for draft in batch.drafts]),
        "\n".join([draft.body for draft in batch.drafts]),
        "\n".join([job.kind for job in jobs]),
        "\n".join([repr(job.due_at) for job in jobs]),
    )
    return *advance_parameters(user, session, batch), batch.at, batch.author, *lists, batch.complete


def open_postgres(url: str, schema: str | None, read_only: bool, timeout: float) -> Backend:
    db = PostgresDatabase(url, timeout, _TUNING)
    ahead = Ahead(db)
    dialect = postgres_dialect(schema)
    queue = SqlQueue(ahead, dialect)
    vectors = PgVector(db, dialect)
    records = SqlRecords(db, dialect, vectors, queue)
    tables = PostgresTables(db, ahead, dialect, read_only)
    return Backend(tables, records, PostgresSessions(db, ahead, dialect, queue), queue, vectors)
