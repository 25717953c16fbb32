"""Each user's records as rows. A transaction takes the user's head row as its lock."""

import json
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any, Protocol, TypeVar

from langchain_memtools.storage.contract import Commit, Reader, Record, Vector
from langchain_memtools.storage.sql.database import Database, Executor, Link, Row
from langchain_memtools.storage.sql.dialect import Dialect
from langchain_memtools.storage.sql.queue import SqlQueue

T = TypeVar("T")

_COLUMNS = {
    "user_id": "text",
    "space": "text",
    "collection": "text",
    "id": "text",
    "rev": "int8",
    "body": "text",
    "expires_at": "float8",
    "terms": "bytea",
}
_FIELDS = "space, collection, id, rev, body, expires_at, terms"


class VectorColumn(Protocol):
    """How a database holds a vector."""

    def name(self, space: str) -> str: ...

    def encode(self, space: str, vector: Vector) -> bytes: ...

    def decode(self, space: str, stored: bytes) -> Vector: ...

    def drop_traces(self, user: str) -> None:
        """Removes what outlives an erased user's rows."""


class SqlReader:
    def __init__(self, db: Executor, dialect: Dialect, column: VectorColumn) -> None:
        self._db = db
        self._dialect = dialect
        self._column = column
        self._heads = dialect.table("heads")
        self._records = dialect.table("records")

    def select(self, user: str, space: str, where: str, params: Sequence[Any], vectors: bool = False) -> list[Record]:
        """The placeholders in `where` start at $3."""
        columns = f"{_FIELDS}, {self._column.name(space)}" if vectors else _FIELDS
        sql = f"SELECT {columns} FROM {self._records} WHERE user_id = $1 AND space = $2 AND {where}"
        rows = self._db.rows(sql, (user, space, *params))
        if not vectors:
            return [Record(*row) for row in rows]
        decode = self._column.decode
        return [Record._make((*row[:7], row[7] and decode(space, row[7]))) for row in rows]

    def head(self, user: str) -> str | None:
        rows = self._db.rows(f"SELECT head FROM {self._heads} WHERE user_id = $1", (user,))
        return rows[0][0] if rows else None

    def get(self, user: str, space: str, collection: str, ids: Sequence[str], vectors: bool = False) -> list[Record]:
        test, value = ("= $4", ids[0]) if len(ids) == 1 else (self._dialect.one_of_text.format("$4"), json.dumps(ids))
        return self.select(user, space, f"collection = $3 AND id {test}", (collection, value), vectors)

    def scan(self, user: str, space: str, after: tuple[str, str], limit: int, vectors: bool = False) -> list[Record]:
        where = "(collection, id) > ($3, $4) ORDER BY collection, id LIMIT $5"
        return self.select(user, space, where, (*after, limit), vectors)

    def changes(self, user: str, space: str, since: int, limit: int, vectors: bool = False) -> list[Record]:
        return self.select(user, space, "rev <> 0 AND rev > $3 ORDER BY rev LIMIT $4", (since, limit), vectors)

    def expiring(self, user: str, limit: int) -> list[Record]:
        where = "user_id = $1 AND expires_at IS NOT NULL ORDER BY expires_at LIMIT $2"
        rows = self._db.rows(f"SELECT {_FIELDS} FROM {self._records} WHERE {where}", (user, limit))
        return [Record(*row) for row in rows]


class SqlRecords(SqlReader):
    def __init__(self, db: Database, dialect: Dialect, column: VectorColumn, queue: SqlQueue) -> None:
        super().__init__(db, dialect, column)
        self._database = db
        self._queue = queue

    def _lock(self, link: Link, user: str) -> str | None:
        sql = (
            f"INSERT INTO {self._heads} AS old (user_id) VALUES ($1) "
            "ON CONFLICT (user_id) DO UPDATE SET head = old.head RETURNING head"
        )
        head: str | None = link.rows(sql, (user,))[0][0]
        return head

    def _set_head(self, link: Link, user: str, head: str | None) -> None:
        if head is None:
            link.rows(f"DELETE FROM {self._heads} WHERE user_id = $1", (user,))
        else:
            link.rows(f"UPDATE {self._heads} SET head = $2 WHERE user_id = $1", (user, head))

    def transact(self, user: str, work: Callable[[Reader, str | None], tuple[Commit | None, T]]) -> T:
        def locked(link: Link) -> T:
            head = self._lock(link, user)
            commit, result = work(SqlReader(link, self._dialect, self._column), head)
            if commit is not None:
                self._delete(link, user, commit.deletes)
                self._insert(link, user, commit.inserts)
                self._queue.add(link, user, commit.jobs)
                self._set_head(link, user, commit.head)
            elif head is None:
                self._set_head(link, user, None)
            return result

        return self._database.transaction(locked)

    def _delete(self, link: Link, user: str, records: Sequence[Record]) -> None:
        ids = defaultdict(list)
        for record in records:
            ids[record.space, record.collection].append(record.id)
        sql = (
            f"DELETE FROM {self._records} WHERE user_id = $1 AND space = $2 AND collection = $3 "
            f"AND id {self._dialect.one_of_text.format('$4')}"
        )
        for place, some in ids.items():
            link.rows(sql, (user, *place, json.dumps(some)))

    def _insert(self, link: Link, user: str, records: Sequence[Record]) -> None:
        by_column: dict[str | None, list[Row]] = defaultdict(list)
        for record in records:
            if record.vector is None:
                by_column[None].append((user, *record[:7]))
            else:
                vector = self._column.encode(record.space, record.vector)
                by_column[self._column.name(record.space)].append((user, *record[:7], vector))
        for column, rows in by_column.items():
            link.load(self._records, _COLUMNS | {column: "bytea"} if column else _COLUMNS, rows)

    def erase(self, user: str) -> None:
        def locked(link: Link) -> None:
            self._lock(link, user)
            link.rows(f"DELETE FROM {self._records} WHERE user_id = $1", (user,))
            self._set_head(link, user, None)

        self._database.transaction(locked)
        self._column.drop_traces(user)

    def users(self) -> list[str]:
        return [user for (user,) in self._db.rows(f"SELECT user_id FROM {self._heads}")]
