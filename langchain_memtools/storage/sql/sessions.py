"""Conversations as rows: one for each conversation and one for each message."""

import json
from abc import ABC, abstractmethod
from collections.abc import Sequence

from langchain_memtools.storage.contract import Append, JobRequest, MessageRow, SessionRow
from langchain_memtools.storage.sql.database import Database, Link, Row
from langchain_memtools.storage.sql.dialect import Dialect
from langchain_memtools.storage.sql.queue import SqlQueue

_ONE = "user_id = $1 AND session_id = $2"
_SESSION = ", ".join(f"s.{field}" for field in SessionRow._fields)
_MESSAGE = ", ".join(f"m.{field}" for field in MessageRow._fields)
_WIDTH = len(SessionRow._fields)
READ = f"{_SESSION}, {_MESSAGE}"
PICKED = f"s.session_id, {READ}"


def advance_parameters(user: str, session: str, batch: Append) -> Row:
    return user, session, batch.turn_id, len(batch.drafts), batch.user_messages, batch.now, batch.expires_at


def state_and_messages(rows: list[Row]) -> tuple[SessionRow, list[MessageRow]]:
    """From rows of the `READ` columns."""
    messages = [MessageRow._make(row[_WIDTH:]) for row in rows] if rows[0][_WIDTH] else []
    messages.sort()
    return SessionRow._make(rows[0][:_WIDTH]), messages


class SqlSessions(ABC):
    """A dialect joins the three statements of an append in its own way; all else is shared."""

    def __init__(self, db: Database, dialect: Dialect, queue: SqlQueue) -> None:
        self._db = db
        self._dialect = dialect
        self._queue = queue
        self._sessions = dialect.table("sessions")
        self._messages = dialect.table("messages")
        # It takes `advance_parameters`, and returns no row if the conversation has expired.
        self._advance = (
            f"INSERT INTO {self._sessions} AS s "
            "(user_id, session_id, epoch, last_seq, user_messages, created_at, updated_at, expires_at) "
            "VALUES ($1, $2, CAST(random() AS text), $4, $5, $6, $6, $7) "
            "ON CONFLICT (user_id, session_id) DO UPDATE SET "
            "last_seq = s.last_seq + excluded.last_seq, user_messages = s.user_messages + excluded.user_messages, "
            "updated_at = excluded.updated_at, expires_at = excluded.expires_at "
            "WHERE s.expires_at IS NULL OR s.expires_at > excluded.updated_at "
            f"RETURNING {', '.join(SessionRow._fields)}"
        )
        self._turn_so_far = (
            f"(SELECT turn FROM {self._messages} WHERE {_ONE} AND turn_id = $3 AND turn_id <> '' ORDER BY key LIMIT 1)"
        )
        # A subquery, not s.last_seq: as a join condition the range may be applied after reading every message.
        last = f"coalesce($3, (SELECT last_seq FROM {self._sessions} WHERE {_ONE}))"
        self._read = (
            f"SELECT {READ} FROM {self._sessions} s LEFT JOIN {self._messages} m "
            f"ON m.user_id = $1 AND m.session_id = $2 AND m.seq <= {last} AND m.seq > {last} - $4 "
            "WHERE s.user_id = $1 AND s.session_id = $2"
        )

    def _save_statement(self, source: str) -> str:
        return (
            f"INSERT INTO {self._messages} (user_id, session_id, turn_id, seq, turn, key, at, author, body) {source} "
            "ON CONFLICT (user_id, session_id, turn_id, key) WHERE turn_id <> '' DO UPDATE SET body = excluded.body"
        )

    @abstractmethod
    def _append(self, user: str, session: str, batch: Append) -> bool:
        """False if the conversation has expired."""

    def append(self, user: str, session: str, batch: Append) -> None:
        while not self._append(user, session, batch):
            self.delete(user, session, (), expired_by=batch.now)

    def read(self, user: str, session: str, last: int | None, span: int) -> tuple[SessionRow | None, list[MessageRow]]:
        rows = self._db.rows(self._read, (user, session, last, span))
        return state_and_messages(rows) if rows else (None, [])

    def _picking(self, count: int) -> str:
        """Takes the user, then `count` pairs of session and seq. Each is one look-up, so there can be no bad plan."""
        return " UNION ALL ".join(
            f"SELECT {PICKED} FROM {self._sessions} s, {self._messages} m WHERE s.user_id = $1 AND s.session_id = ${n} "
            f"AND m.user_id = $1 AND m.session_id = ${n} AND m.seq = ${n + 1}"
            for n in range(2, 2 * count + 2, 2)
        )

    def pick(self, user: str, wanted: Sequence[tuple[str, int]]) -> list[tuple[str, SessionRow, MessageRow]]:
        found = []
        for start in range(0, len(wanted), 20):
            some = wanted[start : start + 20]
            found += self._db.rows(self._picking(len(some)), (user, *(part for pair in some for part in pair)))
        return [(row[0], SessionRow._make(row[1 : _WIDTH + 1]), MessageRow._make(row[_WIDTH + 1 :])) for row in found]

    def seqs(self, user: str, session: str, turn_id: str) -> dict[str, int]:
        sql = f"SELECT key, seq FROM {self._messages} WHERE {_ONE} AND turn_id = $3 AND turn_id <> '' ORDER BY key"
        return dict(self._db.rows(sql, (user, session, turn_id)))

    def remove(self, user: str, session: str, seqs: Sequence[int], jobs: Sequence[JobRequest]) -> None:
        def work(link: Link) -> None:
            link.rows(f"UPDATE {self._sessions} SET edits = edits + 1, summary = NULL WHERE {_ONE}", (user, session))
            sql = f"DELETE FROM {self._messages} WHERE {_ONE} AND seq {self._dialect.one_of_integers.format('$3')}"
            link.rows(sql, (user, session, json.dumps(seqs)))
            self._queue.add(link, user, jobs)

        self._db.transaction(work)

    def summary(self, user: str, session: str) -> str | None:
        rows = self._db.rows(f"SELECT summary FROM {self._sessions} WHERE {_ONE}", (user, session))
        return rows[0][0] if rows else None

    def swap_summary(self, user: str, session: str, seen: SessionRow, old: str | None, new: str) -> bool:
        sql = (
            f"UPDATE {self._sessions} SET summary = $3 "
            f"WHERE {_ONE} AND epoch = $4 AND edits = $5 AND coalesce(summary, '') = $6 RETURNING 1"
        )
        return bool(self._db.rows(sql, (user, session, new, seen.epoch, seen.edits, old or "")))

    def delete(self, user: str, session: str, jobs: Sequence[JobRequest], expired_by: float | None = None) -> None:
        expired, more = ("", ()) if expired_by is None else ("AND expires_at <= $3", (expired_by,))

        def work(link: Link) -> None:
            if link.rows(f"DELETE FROM {self._sessions} WHERE {_ONE} {expired} RETURNING 1", (user, session, *more)):
                link.rows(f"DELETE FROM {self._messages} WHERE {_ONE}", (user, session))
                self._queue.add(link, user, jobs)

        self._db.transaction(work)

    def all(self, user: str) -> dict[str, SessionRow]:
        rows = self._db.rows(f"SELECT s.session_id, {_SESSION} FROM {self._sessions} s WHERE user_id = $1", (user,))
        return {row[0]: SessionRow._make(row[1:]) for row in rows}

    def users(self) -> list[str]:
        return [user for (user,) in self._db.rows(f"SELECT DISTINCT user_id FROM {self._sessions}")]
