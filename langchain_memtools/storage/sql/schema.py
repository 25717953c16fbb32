"""The tables of format version 1. Each leads with the user, so it can be partitioned by user."""

from langchain_memtools.storage.contract import FORMAT_VERSION
from langchain_memtools.storage.sql.dialect import TABLES, Dialect, postgres_dialect, quote


def create_statements(dialect: Dialect) -> list[str]:
    key = f"{dialect.key} NOT NULL"
    meta, heads, records, sessions, messages, jobs = map(dialect.table, TABLES)
    # The indexes on rev, turn_id and due_at are partial on a condition that always holds. Only the statements that
    # repeat it can use them, so a planner without statistics never walks one of them in place of the primary key.
    return [
        f"CREATE TABLE IF NOT EXISTS {meta} (name text PRIMARY KEY, value text NOT NULL)",
        f"CREATE TABLE IF NOT EXISTS {heads} (user_id {key} PRIMARY KEY, head text)",
        f"""CREATE TABLE IF NOT EXISTS {records} (
    user_id {key}, space {key}, collection {key}, id {key},
    rev bigint NOT NULL, expires_at double precision, terms {dialect.blob} NOT NULL, body text NOT NULL,
    PRIMARY KEY (user_id, space, collection, id)){dialect.records_options}""",
        f"CREATE INDEX IF NOT EXISTS memtools_records_by_rev ON {records} (user_id, space, rev) WHERE rev <> 0",
        f"CREATE INDEX IF NOT EXISTS memtools_records_by_expiry ON {records} (user_id, expires_at)"
        " WHERE expires_at IS NOT NULL",
        f"""CREATE TABLE IF NOT EXISTS {sessions} (
    user_id {key}, session_id {key}, epoch text NOT NULL,
    last_seq bigint NOT NULL, user_messages bigint NOT NULL, edits bigint NOT NULL DEFAULT 0,
    created_at double precision NOT NULL, updated_at double precision NOT NULL, expires_at double precision,
    summary text,
    PRIMARY KEY (user_id, session_id))""",
        f"""CREATE TABLE IF NOT EXISTS {messages} (
    user_id {key}, session_id {key}, seq bigint NOT NULL, turn bigint NOT NULL,
    turn_id {key}, key {key}, at double precision NOT NULL, author text, body text NOT NULL,
    PRIMARY KEY (user_id, session_id, seq))""",
        f"CREATE UNIQUE INDEX IF NOT EXISTS memtools_messages_by_turn ON {messages}"
        " (user_id, session_id, turn_id, key) WHERE turn_id <> ''",
        f"""CREATE TABLE IF NOT EXISTS {jobs} (
    user_id {key}, kind {key}, key {key},
    due_at double precision NOT NULL, version bigint NOT NULL DEFAULT 1, state text NOT NULL DEFAULT '',
    PRIMARY KEY (user_id, kind, key))""",
        f"CREATE INDEX IF NOT EXISTS memtools_jobs_by_due ON {jobs} (kind, due_at) WHERE due_at < 1e300",
        f"INSERT INTO {meta} VALUES ('format', '{FORMAT_VERSION}') ON CONFLICT DO NOTHING",
    ]


def add_vectors_statement(dialect: Dialect, extension_schema: str | None = None) -> str:
    """The columns have no fixed width, so the embedding model can be changed in place."""
    home = f"{extension_schema}." if extension_schema else ""
    return (
        f"ALTER TABLE {dialect.table('records')} ADD COLUMN IF NOT EXISTS embedding {home}vector, "
        f"ADD COLUMN IF NOT EXISTS half_embedding {home}halfvec"
    )


def postgres_setup_sql(schema: str | None = None, vectors: bool = True) -> str:
    """What an administrator runs when the program's own role may only read and write rows."""
    dialect = postgres_dialect(schema)
    statements = [f"CREATE SCHEMA IF NOT EXISTS {quote(schema)}"] if schema else []
    statements += create_statements(dialect)
    if vectors:
        statements += ["CREATE EXTENSION IF NOT EXISTS vector", add_vectors_statement(dialect)]
    return "".join(f"{statement};\n" for statement in statements)
