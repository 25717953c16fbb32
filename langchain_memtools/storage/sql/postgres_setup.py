"""Changes to the Postgres schema: one process at a time, whole or not at all."""

import shlex
from collections.abc import Callable

from langchain_memtools.errors import ReadOnly, Unavailable
from langchain_memtools.storage.sql.database import Database, Link
from langchain_memtools.storage.sql.dialect import Dialect

_SETUP_LOCK = int.from_bytes(b"memtools", "big")


def change_schema(db: Database, dialect: Dialect, missing: str, change: Callable[[Link], None]) -> None:
    def locked(link: Link) -> None:
        link.rows(f"SELECT pg_advisory_xact_lock({_SETUP_LOCK})")
        change(link)

    try:
        db.transaction(locked)
    except ReadOnly as refusal:
        option = f" --schema {shlex.quote(dialect.schema)}" if dialect.schema else ""
        raise Unavailable(
            f"{missing}, and this role may not create what is needed ({refusal}). An administrator must run the SQL "
            f"that `memtools setup --sql{option}` prints (CREATE TABLE, and CREATE EXTENSION vector), then grant this "
            "role SELECT, INSERT, UPDATE and DELETE on the memtools_ tables."
        ) from None
