"""Conversations as rows: one for each conversation and one for each message."""

import json
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import get_args

from langchain_memtools.storage.contract import (
    NEVER_EXPIRES,
    SAID,
    Append,
    Appended,
    IndexedField,
    JobRequest,
    MessageRow,
    Note,
    Overview,
    Revision,
    SessionRow,
    Stretch,
)
from langchain_memtools.storage.sql.database import Database, Link, Row
from langchain_memtools.storage.sql.dialect import Dialect
from langchain_memtools.storage.sql.queue import SqlQueue

ONE = "user_id = $1 AND session_id = $2"
# Each secondary index is partial. Only a statement that repeats its condition can use it, whatever the planner guesses.
OF_TURN = f"{ONE} AND turn_id = $3 AND turn_id <> ''"
_INDEXED = {"id_hash": "id_hash IS NOT NULL", "revised": "revised > 0", "aside": "aside IS NOT NULL"}
STATE = ", ".join(SessionRow._fields)
_STATE = ", ".join(f"s.{field}" for field in SessionRow._fields)
_MESSAGE = ", ".join(f"m.{field}" for field in MessageRow._fields)
_WIDTH = len(SessionRow._fields)
PICKED = f"s.session_id, {_STATE}, {_MESSAGE}"
_TYPES = {"seq": "int8", "turn": "int8", "at": "float8", "status": "int2", "id_hash": "int4", "utc_offset": "int4"}
_TYPES |= dict.fromkeys(("revised", "aside", "branch"), "int8")
_COLUMNS = {name: _TYPES.get(name, "text") for name in ("user_id", "session_id", "key", *MessageRow._fields)}


def advance_parameters(user: str, session: str, batch: Append) -> Row:
    """$1 to $9 of an append."""
    counts = max(len(batch.drafts), 1), batch.user_messages
    return user, session, batch.turn_id, *counts, batch.now, batch.ttl, batch.default_ttl, batch.epoch


class SqlSessions(ABC):
    """A dialect joins the statements of an append in its own way; all else is shared."""

    def __init__(self, db: Database, dialect: Dialect, queue: SqlQueue) -> None:
        self._db = db
        self._dialect = dialect
        self._queue = queue
        self._sessions = dialect.table("sessions")
        self._messages = dialect.table("messages")
        self._several = f"user_id = $1 AND session_id {dialect.one_of_text.format('$2')}"
        # A subquery, not s.last_seq: as a join condition the range may be applied after reading every message.
        last = f"coalesce($3, (SELECT last_seq FROM {self._sessions} WHERE {ONE}))"
        self._read = (
            f"SELECT {_STATE}, {_MESSAGE} FROM {self._sessions} s LEFT JOIN {self._messages} m "
            f"ON m.user_id = $1 AND m.session_id = $2 AND m.seq <= {last} AND m.seq > {last} - $4 "
            "AND ($5 OR m.aside IS NULL) WHERE s.user_id = $1 AND s.session_id = $2"
        )
        # What the turn holds so far: how many messages, its place, and where it hangs if all of it is set aside.
        self._turn_so_far = (
            "SELECT count(*) AS earlier, min(turn) AS turn, "
            "CASE WHEN count(aside) = count(*) THEN max(aside) END AS aside, "
            "CASE WHEN count(aside) = count(*) THEN max(branch) END AS branch "
            f"FROM {self._messages} WHERE {OF_TURN}"
        )

    def _advance(self, continuing: bool) -> str:
        """Moves the clock on. It returns no row if the conversation has expired, or is no longer the one expected."""
        now, ttl, default = (f"CAST(${number} AS double precision)" for number in (6, 7, 8))
        lifetime = f"coalesce({ttl}, s.ttl, {default}, s.expires_at - s.updated_at)"
        # The last condition fails if a branch was changed while this statement waited for the row.
        change = (
            f"SET last_seq = s.last_seq + $4, user_messages = s.user_messages + $5, updated_at = {now}, "
            f"ttl = coalesce({ttl}, s.ttl), expires_at = {now} + nullif({lifetime}, {NEVER_EXPIRES}) "
            f"WHERE (s.expires_at IS NULL OR s.expires_at > {now}) "
            f"AND s.edits = coalesce((SELECT edits FROM {self._sessions} WHERE {ONE}), 0)"
        )
        if continuing:
            return f"UPDATE {self._sessions} AS s {change} AND {ONE} AND epoch = $9 RETURNING {STATE}"
        return (
            f"INSERT INTO {self._sessions} AS s "
            "(user_id, session_id, epoch, last_seq, user_messages, created_at, updated_at, ttl, expires_at) "
            f"VALUES ($1, $2, coalesce($9, CAST(random() AS text)), $4, $5, {now}, {now}, {ttl}, "
            f"{now} + nullif(coalesce({ttl}, {default}), {NEVER_EXPIRES})) "
            f"ON CONFLICT (user_id, session_id) DO UPDATE {change} RETURNING {STATE}"
        )

    def _save_statement(self, source: str) -> str:
        """A row that is rewritten or answered is stamped with the seq that it would have had as a new one."""
        answered = f"(m.status <> {SAID} AND excluded.status = {SAID})"
        return (
            f"INSERT INTO {self._messages} AS m (user_id, session_id, turn_id, seq, turn, key, body, id_hash, "
            f"at, author, utc_offset, status, aside, branch) {source} "
            "ON CONFLICT (user_id, session_id, turn_id, key) WHERE turn_id <> '' DO UPDATE SET body = excluded.body, "
            f"id_hash = excluded.id_hash, status = CASE WHEN m.status = {SAID} THEN m.status ELSE excluded.status END, "
            f"revised = CASE WHEN m.body <> excluded.body OR {answered} THEN excluded.seq ELSE m.revised END"
        )

    def _status_statement(self, status: str, clock: str) -> str:
        """Gives the turn's unanswered messages the status of the append."""
        return (
            f"UPDATE {self._messages} SET status = {status}, "
            f"revised = CASE WHEN {status} = {SAID} THEN {clock} ELSE revised END "
            f"WHERE {OF_TURN} AND status <> {SAID} AND status <> {status}"
        )

    @abstractmethod
    def _append(self, user: str, session: str, batch: Append) -> Appended | None:
        """None if `_advance` returned no row."""

    def append(self, user: str, session: str, batch: Append) -> Appended | None:
        while not (appended := self._append(user, session, batch)):
            state, _ = self.read(user, session, None, 0)
            expired = state is not None and not state.is_open(batch.now)
            if batch.epoch and (state is None or expired or state.epoch != batch.epoch):
                return None
            if expired:
                self.delete(user, session, (), expired_by=batch.now)
        return appended

    def revise(self, user: str, session: str, seen: SessionRow | None, revision: Revision) -> bool:
        places = [f"${number}" for number in range(3, 3 + _WIDTH)]
        if seen is None:
            sql = (
                f"INSERT INTO {self._sessions} (user_id, session_id, {STATE}) VALUES ($1, $2, {', '.join(places)}) "
                "ON CONFLICT DO NOTHING RETURNING 1"
            )
            expected: Row = ()
        else:
            summary, epoch, last_seq, edits = (f"${number}" for number in range(3 + _WIDTH, 7 + _WIDTH))
            sql = (
                f"UPDATE {self._sessions} SET ({STATE}) = ({', '.join(places)}), "
                f"summary = CASE WHEN summary = {summary} THEN summary END "
                f"WHERE {ONE} AND epoch = {epoch} AND last_seq = {last_seq} AND edits = {edits} RETURNING 1"
            )
            expected = revision.summary, seen.epoch, seen.last_seq, seen.edits

        def work(link: Link) -> bool:
            if not link.rows(sql, (user, session, *revision.state, *expected)):
                return False
            if revision.deletes:
                among = self._dialect.one_of_integers.format("$3")
                deletes = json.dumps(revision.deletes)
                link.rows(f"DELETE FROM {self._messages} WHERE {ONE} AND seq {among}", (user, session, deletes))
            if revision.updates:
                self._update(link, user, session, revision.updates)
            if revision.inserts:
                link.load(self._messages, _COLUMNS, [(user, session, f"#{row.seq}", *row) for row in revision.inserts])
            self._queue.add(link, user, revision.jobs)
            return True

        revised = self._db.transaction(work)
        if revised and revision.deletes:
            self._db.drop_traces()
        return revised

    @abstractmethod
    def _update(self, link: Link, user: str, session: str, rows: Sequence[MessageRow]) -> None: ...

    def read(
        self, user: str, session: str, last: int | None, span: int, every_branch: bool = False
    ) -> tuple[SessionRow | None, list[MessageRow]]:
        rows = self._db.rows(self._read, (user, session, last, span, every_branch))
        if not rows:
            return None, []
        messages = [MessageRow._make(row[_WIDTH:]) for row in rows] if rows[0][_WIDTH] else []
        return SessionRow._make(rows[0][:_WIDTH]), sorted(messages)

    def read_on(self, user: str, session: str, after: int, span: int, most_bytes: int) -> Stretch | None:
        sql = (
            f"WITH cut AS (SELECT coalesce(min(seq), $4) AS through FROM (SELECT seq, "
            f"sum({self._dialect.size}(body)) OVER (ORDER BY seq) AS so_far FROM {self._messages} "
            f"WHERE {ONE} AND seq > $3 AND seq <= $4) AS sizes WHERE so_far >= $5) "
            f"SELECT (SELECT through FROM cut), {_STATE}, {_MESSAGE} FROM {self._sessions} s "
            f"LEFT JOIN {self._messages} m ON m.user_id = $1 AND m.session_id = $2 "
            "AND m.seq > $3 AND m.seq <= (SELECT through FROM cut) WHERE s.user_id = $1 AND s.session_id = $2"
        )
        found = self._db.rows(sql, (user, session, after, after + span, most_bytes))
        if not found:
            return None
        state = SessionRow._make(found[0][1 : _WIDTH + 1])
        rows = sorted(MessageRow._make(row[_WIDTH + 1 :]) for row in found if row[_WIDTH + 1])
        return Stretch(state, rows, min(found[0][0], state.last_seq))

    def current_seqs(self, user: str, session: str) -> tuple[SessionRow | None, list[int]]:
        joined = f"{self._dialect.joined}(CAST(seq AS text), ' ')"
        seqs = f"SELECT {joined} FROM {self._messages} WHERE {ONE} AND aside IS NULL"
        rows = self._db.rows(f"SELECT ({seqs}), {STATE} FROM {self._sessions} WHERE {ONE}", (user, session))
        return (SessionRow._make(rows[0][1:]), [*map(int, (rows[0][0] or "").split())]) if rows else (None, [])

    def find(self, user: str, session: str, field: IndexedField, lowest: int, highest: int) -> list[MessageRow]:
        sql = (
            f"SELECT {_MESSAGE} FROM {self._messages} m "
            f"WHERE {ONE} AND {_INDEXED[field]} AND {field} >= $3 AND {field} <= $4 ORDER BY {field}"
        )
        return sorted(map(MessageRow._make, self._db.rows(sql, (user, session, lowest, highest))))

    @abstractmethod
    def _pick(self, user: str, wanted: Sequence[tuple[str, int]]) -> list[Row]:
        """Rows of the `PICKED` columns."""

    def pick(self, user: str, wanted: Sequence[tuple[str, int]]) -> list[tuple[str, SessionRow, MessageRow]]:
        found = self._pick(user, wanted) if wanted else []
        return [(row[0], SessionRow._make(row[1 : _WIDTH + 1]), MessageRow._make(row[_WIDTH + 1 :])) for row in found]

    def seqs(self, user: str, session: str, turn_id: str) -> dict[str, int]:
        sql = f"SELECT key, seq FROM {self._messages} WHERE {OF_TURN} ORDER BY key"
        return dict(self._db.rows(sql, (user, session, turn_id)))

    def note(self, user: str, session: str, name: Note) -> str | None:
        assert name in get_args(Note)
        rows = self._db.rows(f"SELECT {name} FROM {self._sessions} WHERE {ONE}", (user, session))
        return rows[0][0] if rows else None

    def notes(self, user: str, sessions: Sequence[str], name: Note) -> dict[str, str]:
        assert name in get_args(Note)
        sql = f"SELECT session_id, {name} FROM {self._sessions} WHERE {self._several} AND {name} IS NOT NULL"
        return dict(self._db.rows(sql, (user, json.dumps(sessions))))

    def swap_note(self, user: str, session: str, name: Note, seen: SessionRow, old: str | None, new: str) -> bool:
        assert name in get_args(Note)
        sql = (
            f"UPDATE {self._sessions} SET {name} = $3 "
            f"WHERE {ONE} AND epoch = $4 AND edits = $5 AND coalesce({name}, '') = $6 RETURNING 1"
        )
        return bool(self._db.rows(sql, (user, session, new, seen.epoch, seen.edits, old or "")))

    def delete(self, user: str, session: str, jobs: Sequence[JobRequest], expired_by: float | None = None) -> None:
        expired, more = ("", ()) if expired_by is None else ("AND expires_at <= $3", (expired_by,))

        def work(link: Link) -> None:
            if link.rows(f"DELETE FROM {self._sessions} WHERE {ONE} {expired} RETURNING 1", (user, session, *more)):
                link.rows(f"DELETE FROM {self._messages} WHERE {ONE}", (user, session))
                self._queue.add(link, user, jobs)

        self._db.transaction(work)
        self._db.drop_traces()

    def erase(self, user: str, sessions: Sequence[str]) -> dict[str, int]:
        statements = (
            f"DELETE FROM {self._sessions} WHERE {self._several}",
            f"SELECT session_id, count(*) FROM {self._messages} WHERE {self._several} GROUP BY session_id",
            f"DELETE FROM {self._messages} WHERE {self._several}",
        )
        _, counts, _ = self._db.batch([(sql, (user, json.dumps(sessions))) for sql in statements])
        self._db.drop_traces()
        return dict(counts)

    def all(self, user: str, among: Sequence[str] | None = None) -> dict[str, SessionRow]:
        where, more = ("user_id = $1", ()) if among is None else (self._several, (json.dumps(among),))
        rows = self._db.rows(f"SELECT session_id, {STATE} FROM {self._sessions} WHERE {where}", (user, *more))
        return {row[0]: SessionRow._make(row[1:]) for row in rows}

    def recent(self, user: str, before: tuple[float, str], limit: int, now: float) -> list[Overview]:
        last = (
            f"SELECT body FROM {self._messages} m WHERE m.user_id = $1 AND m.session_id = s.session_id "
            "AND m.aside IS NULL ORDER BY m.seq DESC LIMIT 1"
        )
        sql = (
            f"SELECT s.session_id, s.details, ({last}), {_STATE} FROM {self._sessions} s "
            "WHERE s.user_id = $1 AND s.last_seq >= 0 AND (s.updated_at, s.session_id) < ($2, $3) "
            "AND (s.expires_at IS NULL OR s.expires_at > $5) ORDER BY s.updated_at DESC, s.session_id DESC LIMIT $4"
        )
        rows = self._db.rows(sql, (user, *before, limit, now))
        return [Overview(row[0], SessionRow._make(row[3:]), row[1], row[2]) for row in rows]

    def users(self) -> list[str]:
        return [user for (user,) in self._db.rows(f"SELECT DISTINCT user_id FROM {self._sessions}")]
