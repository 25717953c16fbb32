"""Changes the stored form of rows, and nothing else about them."""

from collections.abc import Sequence

from langchain_memtools.storage.contract import MessageRow, Record
from langchain_memtools.storage.sql.database import Database
from langchain_memtools.storage.sql.dialect import Dialect


class SqlRewriter:
    def __init__(self, db: Database, dialect: Dialect) -> None:
        self._db = db
        self._dialect = dialect
        self._records, self._messages = dialect.table("records"), dialect.table("messages")

    def spaces(self, user: str) -> list[str]:
        return [
            space
            for (space,) in self._db.rows(f"SELECT DISTINCT space FROM {self._records} WHERE user_id = $1", (user,))
        ]

    def rewrite_records(self, user: str, changes: Sequence[tuple[Record, Record]]) -> None:
        # Other writers take the user's head before any record. Doing the same rules out a deadlock.
        lock = f"UPDATE {self._dialect.table('heads')} SET head = head WHERE user_id = $1", (user,)
        sql = (
            f"UPDATE {self._records} SET body = $6, terms = $7 "
            "WHERE user_id = $1 AND space = $2 AND collection = $3 AND id = $4 AND body = $5"
        )
        rows = [(user, old.space, old.collection, old.id, old.body, new.body, new.terms) for old, new in changes]
        self._db.batch([lock, *((sql, row) for row in rows)])

    def rewrite_messages(self, user: str, session: str, changes: Sequence[tuple[MessageRow, str]]) -> None:
        one = "user_id = $1 AND session_id = $2"
        lock = f"UPDATE {self._dialect.table('sessions')} SET edits = edits WHERE {one}", (user, session)
        sql = f"UPDATE {self._messages} SET body = $5 WHERE {one} AND seq = $3 AND body = $4"
        self._db.batch([lock, *((sql, (user, session, row.seq, row.body, body)) for row, body in changes)])

    def compact(self) -> None:
        # SQLite keeps old text in the unused parts of pages, and Postgres samples of it in its statistics.
        tables = ", ".join(map(self._dialect.table, ("records", "sessions", "messages", "jobs")))
        self._db.rows("VACUUM" if self._dialect.name == "sqlite" else f"ANALYZE {tables}")
