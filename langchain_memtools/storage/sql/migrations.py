"""Runs the migrations of `schema.py`: one process at a time, each migration committed together with its record."""

import shlex
import textwrap
from collections.abc import Callable

from langchain_memtools.errors import Conflict, NotFound, ReadOnly, Unavailable
from langchain_memtools.storage.format import check_format
from langchain_memtools.storage.sql.database import Database, Executor
from langchain_memtools.storage.sql.dialect import Dialect, postgres_dialect, quote
from langchain_memtools.storage.sql.schema import MIGRATIONS, add_vectors_statement

_LOCK = f"pg_advisory_xact_lock({int.from_bytes(b'memtools', 'big')})"


def _record(number: int) -> str:
    """The name of the row in the meta table which says that a migration has run."""
    return "format" if number == 1 else f"migration {number}"


def _create_meta(dialect: Dialect) -> str:
    return f"CREATE TABLE IF NOT EXISTS {dialect.table('meta')} (name text PRIMARY KEY, value text NOT NULL)"


def _statements(dialect: Dialect, number: int) -> list[str]:
    migration, meta = MIGRATIONS[number - 1], dialect.table("meta")
    return [
        *migration.statements(dialect),
        f"INSERT INTO {meta} VALUES ('{_record(number)}', '{migration.format}')",
        f"UPDATE {meta} SET value = '{migration.format}' WHERE name = 'format'",
    ]


def _has_meta(db: Executor, dialect: Dialect) -> bool:
    if dialect.name == "sqlite":
        return bool(db.rows("SELECT 1 FROM sqlite_master WHERE name = 'memtools_meta'"))
    # Not to_regclass: its cache can miss a table that another process made while this one waited for the lock.
    sql = (
        "SELECT 1 FROM pg_tables WHERE tablename = 'memtools_meta' "
        "AND schemaname = ANY(CASE WHEN $1::name IS NULL THEN current_schemas(false) ELSE ARRAY[$1::name] END)"
    )
    return bool(db.rows(sql, (dialect.schema,)))


def owns(db: Executor, table: str) -> bool:
    sql = "SELECT pg_has_role(relowner, 'USAGE') FROM pg_class WHERE oid = $1::text::regclass"
    return bool(db.rows(sql, (table,))[0][0])


def next_migration(db: Executor, dialect: Dialect, where: str) -> int | None:
    """The number of the first migration that the store lacks. Raises if the store is not of a known format."""
    if not _has_meta(db, dialect):
        return 1
    meta = dialect.table("meta")
    recorded: dict[str, str] = dict(db.rows(f"SELECT name, value FROM {meta}"))
    if "format" in recorded:
        check_format(recorded["format"], where)
    elif dialect.name == "postgres" and db.rows("SELECT row_security_active($1::text)", (meta,))[0][0]:
        raise Unavailable(
            f"Row-level security hides the store at {where} from this role. Connect as the owner of the memtools_ "
            "tables, or give this role a policy on each of them: CREATE POLICY ... TO <role> USING (true)."
        )
    return next((number for number in range(1, len(MIGRATIONS) + 1) if _record(number) not in recorded), None)


def migrate(db: Database, dialect: Dialect, read_only: bool) -> None:
    def run_next(link: Executor) -> None:
        number = next_migration(link, dialect, db.where)  # again, now that no other process can be migrating
        if number == 1:
            schema = dialect.schema
            if schema and not link.rows("SELECT 1 FROM pg_namespace WHERE nspname = $1", (schema,)):
                link.rows(f"CREATE SCHEMA {quote(schema)}")
            link.rows(_create_meta(dialect))
        elif number and dialect.name == "postgres" and not owns(link, dialect.table("meta")):
            # It might manage a first migration, and so shut out the earlier release, but never the rest.
            raise ReadOnly("it does not own the tables")
        for statement in _statements(dialect, number) if number else ():
            link.rows(statement)

    while number := next_migration(db, dialect, db.where):
        if read_only and number == 1:
            raise NotFound(f"There is no store at {db.where}, and read_only=True does not create one.")
        if read_only:
            raise Conflict(
                f"The store at {db.where} was written by an earlier release, and a read-only store does not upgrade "
                "it. Run `memtools setup` on it, or open it once without read_only=True."
            )
        need = "The tables are missing" if number == 1 else "The tables are those of an earlier release"
        change_schema(db, dialect, need, run_next)


def change_schema(db: Database, dialect: Dialect, need: str, change: Callable[[Executor], None]) -> None:
    """Makes a change whole or not at all, while no other process makes one."""

    def locked(link: Executor) -> None:
        if dialect.name == "postgres":  # on SQLite, any transaction that writes is alone
            link.rows(f"SELECT {_LOCK}")
        change(link)

    try:
        db.transaction(locked)
    except ReadOnly as refusal:
        if dialect.name == "sqlite":
            raise
        option = f" --schema {shlex.quote(dialect.schema)}" if dialect.schema else ""
        raise Unavailable(
            f"{need}, and this role may not create what is needed ({refusal}). An administrator must run the SQL "
            f"that `memtools setup --sql{option}` prints (CREATE TABLE, and CREATE EXTENSION vector), then grant this "
            "role SELECT, INSERT, UPDATE and DELETE on the memtools_ tables."
        ) from None


def postgres_setup_sql(schema: str | None = None, vectors: bool = True) -> str:
    """What an administrator runs when the program's own role may only read and write rows. It can be run again."""
    dialect = postgres_dialect(schema)
    statements = [f"CREATE SCHEMA IF NOT EXISTS {quote(schema)}"] if schema else []
    statements += [_create_meta(dialect), *(_guarded(dialect, n) for n in range(1, len(MIGRATIONS) + 1))]
    if vectors:
        statements += ["CREATE EXTENSION IF NOT EXISTS vector", add_vectors_statement(dialect)]
    return "\n".join(f"{statement};\n" for statement in statements)


def _guarded(dialect: Dialect, number: int) -> str:
    """A migration as one statement, which does nothing if the migration has run."""
    body = "".join(f"{statement};\n" for statement in _statements(dialect, number))
    tag = f"$migration_{number}$"
    return (
        f"DO {tag} BEGIN\n  PERFORM {_LOCK};\n"
        f"  IF EXISTS (SELECT 1 FROM {dialect.table('meta')} WHERE name = '{_record(number)}') THEN RETURN; END IF;\n"
        f"{textwrap.indent(body, '  ')}END {tag}"
    )
