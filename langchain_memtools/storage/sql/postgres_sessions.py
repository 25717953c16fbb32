"""Conversations on Postgres, where saving messages is one statement."""

import json
from collections.abc import Sequence

from langchain_memtools.storage.contract import Append, Appended, MessageRow, SessionRow
from langchain_memtools.storage.sql.database import Database, Link, Row
from langchain_memtools.storage.sql.dialect import Dialect
from langchain_memtools.storage.sql.queue import SqlQueue
from langchain_memtools.storage.sql.sessions import ONE, PICKED, SqlSessions, advance_parameters


def _lines(number: int) -> str:
    """Lists travel as lines, which is far cheaper to send than arrays. JSON bodies and hashed keys hold no newline."""
    return f"string_to_array(${number}, E'\\n')"


class PostgresSessions(SqlSessions):
    def __init__(self, db: Database, dialect: Dialect, queue: SqlQueue) -> None:
        super().__init__(db, dialect, queue)
        queued = queue.insert_statement(
            f"SELECT $1, kind, $2, due::float8 FROM advanced, unnest({_lines(18)}, {_lines(19)}) AS asked (kind, due)"
        )
        first, status = "last_seq - $4 + 1", "$13::smallint"
        saved = self._save_statement(
            f"SELECT $1, $2, $3, last_seq - $4 + n, "
            f"CASE WHEN $14 THEN last_seq - $4 + n ELSE coalesce(turn, {first}) END, "
            f"key, body, nullif(id_hash, '-')::int, $10, $11, $12::int, {status}, aside, branch FROM advanced, so_far, "
            f"unnest({_lines(15)}, {_lines(16)}, {_lines(17)}) WITH ORDINALITY AS draft (key, body, id_hash, n)"
        )
        answered = self._status_statement(status, f"(SELECT {first} FROM advanced)")
        rest = (
            f"so_far AS ({self._turn_so_far}), queued AS ({queued}), saved AS ({saved}), "
            f"answered AS ({answered} AND key <> ALL({_lines(15)}) AND EXISTS (SELECT 1 FROM advanced)) "
            "SELECT earlier, advanced.* FROM advanced, so_far"
        )
        self._appends = {going: f"WITH advanced AS ({self._advance(going)}), {rest}" for going in (False, True)}

    def _append(self, user: str, session: str, batch: Append) -> Appended | None:
        jobs = sorted(batch.jobs)
        lists = (
            [draft.key for draft in batch.drafts],
            [draft.body for draft in batch.drafts],
            ["-" if draft.id_hash is None else str(draft.id_hash) for draft in batch.drafts],
            [job.kind for job in jobs],
            [repr(job.due_at) for job in jobs],
        )
        stamp = batch.at, batch.author, batch.utc_offset, batch.status, batch.complete
        parameters = *advance_parameters(user, session, batch), *stamp, *map("\n".join, lists)
        rows = self._db.rows_and_reads(self._appends[bool(batch.epoch)], parameters, batch.reads)
        return Appended(SessionRow._make(rows[0][1:]), rows[0][0]) if rows else None

    def _update(self, link: Link, user: str, session: str, rows: Sequence[MessageRow]) -> None:
        sql = (
            f"UPDATE {self._messages} SET (revised, aside, branch, id_hash, status) = "
            "(SELECT (new->>0)::bigint, (new->>1)::bigint, (new->>2)::bigint, (new->>3)::int, (new->>4)::int2 "
            "FROM jsonb_extract_path($3::jsonb, seq::text) AS new) "
            f"WHERE {ONE} AND seq = ANY(ARRAY(SELECT jsonb_object_keys($3::jsonb)::bigint))"
        )
        changes = {row.seq: (row.revised, row.aside, row.branch, row.id_hash, row.status) for row in rows}
        link.rows(sql, (user, session, json.dumps(changes)))

    def _pick(self, user: str, wanted: Sequence[tuple[str, int]]) -> list[Row]:
        # OFFSET keeps the planner from making joins of the look-ups.
        of_session = "WHERE user_id = $1 AND session_id = wanted.session_id"
        sql = (
            f"SELECT {PICKED} FROM (SELECT pair->>0 AS session_id, (pair->>1)::bigint AS seq "
            "FROM jsonb_array_elements($2::jsonb) AS pair) AS wanted, "
            f"LATERAL (SELECT * FROM {self._sessions} {of_session} OFFSET 0) s, "
            f"LATERAL (SELECT * FROM {self._messages} {of_session} AND seq = wanted.seq OFFSET 0) m"
        )
        return self._db.rows(sql, (user, json.dumps(wanted, ensure_ascii=False)))
