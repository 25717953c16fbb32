"""One conversation in n8n's Postgres Chat Memory table."""

from langchain_memtools.errors import InvalidInput, Unavailable
from langchain_memtools.storage.foreign.names import table_name
from langchain_memtools.storage.sql.database import Link
from langchain_memtools.storage.sql.postgres_database import shared_postgres

_SESSION_ID_CHARACTERS = 255


class ChatTable:
    def __init__(self, url: str, table: str, session_id: str) -> None:
        if len(session_id) > _SESSION_ID_CHARACTERS or "\x00" in session_id:
            raise InvalidInput(
                f"n8n's table takes session ids of up to {_SESSION_ID_CHARACTERS} characters, without NUL."
            )
        self._db = shared_postgres(url)
        self._table = table_name(table)
        self._session_id = session_id

    def read(self, count: int | None) -> list[str]:
        """The newest `count` rows, or all, oldest first."""
        sql = f"SELECT message::text FROM {self._table} WHERE session_id = $1 ORDER BY id DESC LIMIT $2"
        try:
            rows = self._db.rows(sql, (self._session_id, count))
        except Unavailable:
            if not self._exists():
                return []
            rows = self._db.rows(sql, (self._session_id, count))  # it may have been created just now
        return [row[0] or "null" for row in reversed(rows)]

    def append(self, rows: list[str]) -> None:
        if not self._exists():
            self._db.transaction(self._create)
        # The lock keeps one batch's ids together, so that no other batch comes between a call and its result.
        sql = (
            f"INSERT INTO {self._table} (session_id, message) SELECT $1::text, message "
            "FROM (SELECT pg_advisory_xact_lock(hashtext($1::text))) AS locked, "
            "jsonb_array_elements($2::text::jsonb) WITH ORDINALITY AS batch (message, n) ORDER BY n"
        )
        # No retry: these rows have no key that would reveal a repeat. The check above has replaced a dead connection.
        self._db.using(lambda link: link.rows(sql, (self._session_id, f"[{','.join(rows)}]")), retry=False)

    def clear(self) -> None:
        if self._exists():
            self._db.rows(f"DELETE FROM {self._table} WHERE session_id = $1", (self._session_id,))

    def _exists(self) -> bool:
        return bool(self._db.rows("SELECT to_regclass($1) IS NOT NULL", (self._table,))[0][0])

    def _create(self, link: Link) -> None:
        link.rows("SELECT pg_advisory_xact_lock(hashtext($1))", (self._table,))
        # n8n's columns. The constraint adds the index that n8n lacks, and only to a table made here.
        link.rows(
            f"CREATE TABLE IF NOT EXISTS {self._table} (id serial PRIMARY KEY, "
            f"session_id varchar({_SESSION_ID_CHARACTERS}) NOT NULL, message jsonb NOT NULL, UNIQUE (session_id, id))"
        )
