"""The tables, as the migrations that make them. Each table leads with the user, so it can be partitioned by user.

To change the schema, append to `MIGRATIONS`; a released migration is never edited. A migration runs in one
transaction while programs wait to start, so it must be quick. It leaves any rewriting of rows to the upgrade job.
"""

from collections.abc import Callable
from typing import NamedTuple

from langchain_memtools.storage import spaces
from langchain_memtools.storage.sql.dialect import TABLES, Dialect
from langchain_memtools.storage.sql.queue import enqueue_statement


class SqlMigration(NamedTuple):
    format: int  # releases that know only earlier formats refuse the store from here on
    statements: Callable[[Dialect], list[str]]


def _create_tables(dialect: Dialect) -> list[str]:
    key = f"{dialect.key} NOT NULL"
    heads, records, sessions, messages, jobs = map(dialect.table, TABLES[1:])
    # The indexes on rev, turn_id and due_at are partial on a condition that always holds. Only the statements that
    # repeat it can use them, so a planner without statistics never walks one of them in place of the primary key.
    return [
        f"CREATE TABLE {heads} (user_id {key} PRIMARY KEY, head text)",
        f"""CREATE TABLE {records} (
    user_id {key}, space {key}, collection {key}, id {key},
    rev bigint NOT NULL, expires_at double precision, terms {dialect.blob} NOT NULL, body text NOT NULL,
    PRIMARY KEY (user_id, space, collection, id)){dialect.records_options}""",
        f"CREATE INDEX memtools_records_by_rev ON {records} (user_id, space, rev) WHERE rev <> 0",
        f"CREATE INDEX memtools_records_by_expiry ON {records} (user_id, expires_at) WHERE expires_at IS NOT NULL",
        f"""CREATE TABLE {sessions} (
    user_id {key}, session_id {key}, epoch text NOT NULL,
    last_seq bigint NOT NULL, user_messages bigint NOT NULL, edits bigint NOT NULL DEFAULT 0,
    created_at double precision NOT NULL, updated_at double precision NOT NULL, expires_at double precision,
    summary text,
    PRIMARY KEY (user_id, session_id))""",
        f"""CREATE TABLE {messages} (
    user_id {key}, session_id {key}, seq bigint NOT NULL, turn bigint NOT NULL,
    turn_id {key}, key {key}, at double precision NOT NULL, author text, body text NOT NULL,
    PRIMARY KEY (user_id, session_id, seq))""",
        f"CREATE UNIQUE INDEX memtools_messages_by_turn ON {messages}"
        " (user_id, session_id, turn_id, key) WHERE turn_id <> ''",
        f"""CREATE TABLE {jobs} (
    user_id {key}, kind {key}, key {key},
    due_at double precision NOT NULL, version bigint NOT NULL DEFAULT 1, state text NOT NULL DEFAULT '',
    PRIMARY KEY (user_id, kind, key))""",
        f"CREATE INDEX memtools_jobs_by_due ON {jobs} (kind, due_at) WHERE due_at < 1e300",
        *([f"ALTER TABLE {records} ADD COLUMN embedding blob"] if dialect.name == "sqlite" else []),
    ]


def _queue_upgrade(dialect: Dialect) -> list[str]:
    """Queues the upgrade job, if the store holds anything."""
    used = " OR ".join(f"EXISTS (SELECT 1 FROM {dialect.table(name)})" for name in ("heads", "sessions"))
    store = f"{dialect.character}({ord(spaces.STORE[0])}) || '{spaces.STORE[1:]}'"  # printable, for `setup --sql`
    return [enqueue_statement(dialect, f"SELECT {store}, '{spaces.UPGRADE_JOB}', '', 0 WHERE {used}")]


def _add_branches(dialect: Dialect) -> list[str]:
    """Branches, unanswered messages, a conversation's own lifetime and details, and what paging needs."""
    sessions, messages = dialect.table("sessions"), dialect.table("messages")
    columns = {
        sessions: ("ttl double precision", "details text"),
        messages: (
            "revised bigint NOT NULL DEFAULT 0",
            "aside bigint",
            "branch bigint",
            "id_hash integer",
            "utc_offset integer",
            "status smallint NOT NULL DEFAULT 0",
        ),
    }
    indexed = {"id_hash": "IS NOT NULL", "revised": "> 0", "aside": "IS NOT NULL"}
    return [
        *(f"ALTER TABLE {table} ADD COLUMN {column}" for table, some in columns.items() for column in some),
        f"CREATE INDEX memtools_sessions_by_time ON {sessions} (user_id, updated_at, session_id) WHERE last_seq >= 0",
        *(
            f"CREATE INDEX memtools_messages_by_{field} ON {messages} (user_id, session_id, {field}) "
            f"WHERE {field} {test}"
            for field, test in indexed.items()
        ),
    ]


def _close_to_api_roles(dialect: Dialect) -> list[str]:
    """Supabase can grant every new table to the roles behind its public API key. Repeat this after adding a table."""
    if dialect.name != "postgres":
        return []
    tables = ", ".join(map(dialect.table, TABLES))
    return [
        f"DO $revoke$ BEGIN IF to_regrole('{role}') IS NOT NULL AND current_user <> '{role}' THEN\n"
        f"    REVOKE ALL ON {tables} FROM {role};\nEND IF; END $revoke$"
        for role in ("anon", "authenticated")
    ]


MIGRATIONS = [
    SqlMigration(1, _create_tables),
    SqlMigration(2, _queue_upgrade),
    SqlMigration(2, _add_branches),
    SqlMigration(2, _close_to_api_roles),
]


def add_vectors_statement(dialect: Dialect, extension_schema: str | None = None) -> str:
    """The columns have no fixed width, so the embedding model can be changed in place."""
    home = f"{extension_schema}." if extension_schema else ""
    return (
        f"ALTER TABLE {dialect.table('records')} ADD COLUMN IF NOT EXISTS embedding {home}vector, "
        f"ADD COLUMN IF NOT EXISTS half_embedding {home}halfvec"
    )
