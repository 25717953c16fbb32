"""Each user's records as rows. A transaction takes the user's head row as its lock."""

import json
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any, Protocol, TypeVar

from langchain_memtools.storage.contract import Commit, Reader, Record, Vector
from langchain_memtools.storage.sql.database import Database, Executor, Link, Row, Statement
from langchain_memtools.storage.sql.dialect import Dialect
from langchain_memtools.storage.sql.queue import SqlQueue
from langchain_memtools.storage.transaction import deletes_for_good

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
_NAMES = tuple(_COLUMNS)
_BULK = 16  # from this many records on, a bulk load is worth its round trips
FIELDS = "space, collection, id, rev, body, expires_at, terms"


class VectorColumn(Protocol):
    """How a database holds a vector."""

    def name(self, space: str) -> str: ...

    def encode(self, space: str, vector: Vector) -> bytes: ...

    def decode(self, space: str, stored: bytes) -> Vector: ...

    def drop_index(self, user: str) -> None: ...


class SqlReader:
    def __init__(self, db: Executor, dialect: Dialect, column: VectorColumn) -> None:
        self._db = db
        self._dialect = dialect
        self._column = column
        self._heads = dialect.table("heads")
        self._records = dialect.table("records")

    def select(self, user: str, space: str, where: str, params: Sequence[Any], vectors: bool = False) -> list[Record]:
        """The placeholders in `where` start at $3."""
        columns = f"{FIELDS}, {self._column.name(space)}" if vectors else FIELDS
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
        rows = self._db.rows(f"SELECT {FIELDS} FROM {self._records} WHERE {where}", (user, limit))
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

    def _set_head(self, user: str, head: str | None) -> Statement:
        if head is None:
            return f"DELETE FROM {self._heads} WHERE user_id = $1", (user,)
        return f"UPDATE {self._heads} SET head = $2 WHERE user_id = $1", (user, head)

    def transact(self, user: str, work: Callable[[Reader, str | None], tuple[Commit | None, T]]) -> T:
        def locked(link: Link) -> tuple[Commit | None, T]:
            head = self._lock(link, user)
            commit, result = work(SqlReader(link, self._dialect, self._column), head)
            if commit is not None:
                self._commit(link, user, commit)
            elif head is None:
                link.finish([self._set_head(user, None)])
            return commit, result

        commit, result = self._database.transaction(locked)
        if commit and deletes_for_good(commit):
            self._database.drop_traces()
        return result

    def _commit(self, link: Link, user: str, commit: Commit) -> None:
        statements = self._deletions(user, commit.deletes)
        if len(commit.inserts) < _BULK:
            for columns, row in (self._row(user, record) for record in commit.inserts):
                places = ", ".join(f"${n + 1}" for n in range(len(row)))
                statements.append((f"INSERT INTO {self._records} ({', '.join(columns)}) VALUES ({places})", row))
        else:
            while statements:
                link.rows(*statements.pop())
            self._load(link, user, commit.inserts)
        link.finish([*statements, *self._queue.additions(user, commit.jobs), self._set_head(user, commit.head)])

    def _deletions(self, user: str, records: Sequence[Record]) -> list[Statement]:
        ids = defaultdict(list)
        for record in records:
            ids[record.space, record.collection].append(record.id)
        sql = (
            f"DELETE FROM {self._records} WHERE user_id = $1 AND space = $2 AND collection = $3 "
            f"AND id {self._dialect.one_of_text.format('$4')}"
        )
        return [(sql, (user, *place, json.dumps(some))) for place, some in ids.items()]

    def _row(self, user: str, record: Record) -> tuple[tuple[str, ...], Row]:
        """The columns that a record fills, and their values. A store without embeddings has no vector column."""
        if record.vector is None:
            return _NAMES, (user, *record[:7])
        vector = self._column.encode(record.space, record.vector)
        return (*_NAMES, self._column.name(record.space)), (user, *record[:7], vector)

    def _load(self, link: Link, user: str, records: Sequence[Record]) -> None:
        by_columns = defaultdict(list)
        for columns, row in (self._row(user, record) for record in records):
            by_columns[columns].append(row)
        for columns, rows in by_columns.items():
            link.load(self._records, {name: _COLUMNS.get(name, "bytea") for name in columns}, rows)

    def erase(self, user: str) -> None:
        def locked(link: Link) -> None:
            self._lock(link, user)
            link.finish([(f"DELETE FROM {self._records} WHERE user_id = $1", (user,)), self._set_head(user, None)])

        self._database.transaction(locked)
        self._column.drop_index(user)

    def users(self) -> list[str]:
        return [user for (user,) in self._db.rows(f"SELECT user_id FROM {self._heads}")]
