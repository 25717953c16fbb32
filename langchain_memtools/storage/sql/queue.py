"""The job queue as a table."""

import json
from collections.abc import Sequence

from langchain_memtools.storage.contract import JobRequest, JobRow
from langchain_memtools.storage.sql.database import Executor, Statement
from langchain_memtools.storage.sql.dialect import Dialect


def enqueue_statement(dialect: Dialect, source: str) -> str:
    """Queues the (user, kind, key, due_at) rows of `source`."""
    return (
        f"INSERT INTO {dialect.table('jobs')} AS job (user_id, kind, key, due_at) {source} "
        "ON CONFLICT (user_id, kind, key) "
        f"DO UPDATE SET version = job.version + 1, due_at = {dialect.least}(job.due_at, excluded.due_at)"
    )


class SqlQueue:
    def __init__(self, db: Executor, dialect: Dialect) -> None:
        self._db = db
        self._dialect = dialect
        self._jobs = dialect.table("jobs")
        self._select = f"SELECT user_id, kind, key, due_at, version, state FROM {self._jobs}"

    def insert_statement(self, source: str) -> str:
        return enqueue_statement(self._dialect, source)

    def additions(self, user: str, jobs: Sequence[JobRequest]) -> list[Statement]:
        # Sorted, so that two writers cannot deadlock.
        return [(self.insert_statement("VALUES ($1, $2, $3, $4)"), (user, *job)) for job in sorted(jobs)]

    def add(self, link: Executor, user: str, jobs: Sequence[JobRequest]) -> None:
        for statement in self.additions(user, jobs):
            link.rows(*statement)

    def due(self, kinds: Sequence[str], by: float, limit: int, user: str | None = None) -> list[JobRow]:
        of_user, more = ("", ()) if user is None else ("AND user_id = $4", (user,))
        sql = (
            f"{self._select} WHERE kind {self._dialect.one_of_text.format('$1')} AND due_at <= $2 {of_user} "
            "AND due_at < 1e300 ORDER BY due_at LIMIT $3"
        )
        return [JobRow(*row) for row in self._db.rows(sql, (json.dumps(kinds), by, limit, *more))]

    def get(self, user: str, kind: str, key: str) -> JobRow | None:
        rows = self._db.rows(f"{self._select} WHERE user_id = $1 AND kind = $2 AND key = $3", (user, kind, key))
        return JobRow(*rows[0]) if rows else None

    def clear(self, user: str, kinds: Sequence[str]) -> int:
        of_kinds = self._dialect.one_of_text.format("$2")
        sql = f"DELETE FROM {self._jobs} WHERE user_id = $1 AND kind {of_kinds} RETURNING 1"
        return len(self._db.rows(sql, (user, json.dumps(kinds))))

    def swap(self, old: JobRow, new: JobRow | None) -> bool:
        unchanged = "WHERE user_id = $1 AND kind = $2 AND key = $3 AND version = $4 AND state = $5 RETURNING 1"
        seen = (old.user, old.kind, old.key, old.version, old.state)
        if new is None:
            return bool(self._db.rows(f"DELETE FROM {self._jobs} {unchanged}", seen))
        sql = f"UPDATE {self._jobs} SET due_at = $6, version = $7, state = $8 {unchanged}"
        return bool(self._db.rows(sql, (*seen, new.due_at, new.version, new.state)))
