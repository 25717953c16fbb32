"""Conversations on Postgres, where saving messages is one statement."""

from langchain_memtools.storage.contract import Append
from langchain_memtools.storage.sql.database import Database, Row
from langchain_memtools.storage.sql.dialect import Dialect
from langchain_memtools.storage.sql.queue import SqlQueue
from langchain_memtools.storage.sql.sessions import PICKED, SqlSessions, advance_parameters


class PostgresSessions(SqlSessions):
    def __init__(self, db: Database, dialect: Dialect, queue: SqlQueue) -> None:
        super().__init__(db, dialect, queue)
        # Lists travel as lines, which is far cheaper to send than arrays. JSON bodies and hashed keys hold no newline.
        queued = queue.insert_statement(
            "SELECT $1, kind, $2, due::float8 FROM advanced, "
            "unnest(string_to_array($12, E'\\n'), string_to_array($13, E'\\n')) AS asked (kind, due)"
        )
        saved = self._save_statement(
            "SELECT $1, $2, $3, last_seq - $4 + n, "
            f"CASE WHEN $14 THEN last_seq - $4 + n ELSE coalesce({self._turn_so_far}, last_seq - $4 + 1) END, "
            "key, $8, $9, body FROM advanced, unnest(string_to_array($10, E'\\n'), string_to_array($11, E'\\n')) "
            "WITH ORDINALITY AS draft (key, body, n)"
        )
        steps = f"WITH advanced AS ({self._advance}), queued AS ({queued}), saved AS ({saved})"
        self._all_at_once = f"{steps} SELECT 1 FROM advanced"

    def _picking(self, count: int) -> str:
        # Two scans to set up, in place of two for each pair. OFFSET keeps the planner from making joins of them.
        pairs = ", ".join(f"(${n}::text, ${n + 1})" for n in range(2, 2 * count + 2, 2))
        of_session = "WHERE user_id = $1 AND session_id = wanted.session_id"
        return (
            f"SELECT {PICKED} FROM (VALUES {pairs}) AS wanted (session_id, seq), "
            f"LATERAL (SELECT * FROM {self._sessions} {of_session} OFFSET 0) s, "
            f"LATERAL (SELECT * FROM {self._messages} {of_session} AND seq = wanted.seq OFFSET 0) m"
        )

    def _append(self, user: str, session: str, batch: Append) -> bool:
        return bool(self._db.rows(self._all_at_once, _parameters(user, session, batch)))


def _parameters(user: str, session: str, batch: Append) -> Row:
    jobs = sorted(batch.jobs)
    lists = (
        "\n".join([draft.key for draft in batch.drafts]),
        "\n".join([draft.body for draft in batch.drafts]),
        "\n".join([job.kind for job in jobs]),
        "\n".join([repr(job.due_at) for job in jobs]),
    )
    return *advance_parameters(user, session, batch), batch.at, batch.author, *lists, batch.complete
