"""Records on Postgres, where a transaction that only adds some is one statement."""

from collections.abc import Sequence
from typing import Any

from langchain_memtools.storage.additions import Additions, Key
from langchain_memtools.storage.contract import Commit, Record
from langchain_memtools.storage.sql.database import DuplicateKey
from langchain_memtools.storage.sql.records import FIELDS, SqlRecords

_REV = "({}::jsonb ->> 1)::bigint"
_LASTING = "({}::jsonb - 5 - 1)"  # a head without its stamp and rev, which every commit changes


class PostgresRecords(SqlRecords, Additions):
    def snapshot(self, user: str, keys: Sequence[Key]) -> tuple[str | None, list[Record]]:
        found = " UNION ALL ".join(
            f"SELECT {FIELDS} FROM {self._records} "
            f"WHERE user_id = $1 AND space = ${n} AND collection = ${n + 1} AND id = ${n + 2}"
            for n in range(2, 3 * len(keys) + 2, 3)
        )
        sql = f"SELECT head, found.* FROM {self._heads} LEFT JOIN ({found}) AS found ON true WHERE user_id = $1"
        rows = self._db.rows(sql, (user, *(part for key in keys for part in key)))
        return rows[0][0] if rows else None, [Record(*row[1:]) for row in rows if row[1]]

    def add(self, user: str, seen: str | None, commit: Commit) -> bool:
        params: list[Any] = [user, commit.head]

        def bound(value: Any) -> str:
            params.append(value)
            return f"${len(params)}"

        if seen is None:
            steps = [f"INSERT INTO {self._heads} VALUES ($1, $2) ON CONFLICT DO NOTHING RETURNING 0 AS shift"]
        else:
            old, new = f"{bound(seen)}::text", "$2::text"
            rev = f"{_REV.format('head')} + {_REV.format(new)} - {_REV.format(old)}"
            steps = [
                f"UPDATE {self._heads} SET head = jsonb_set({new}::jsonb, '{{1}}', to_jsonb({rev}))::text "
                f"WHERE user_id = $1 AND {_LASTING.format('head')} = {_LASTING.format(old)} "
                f"RETURNING {_REV.format('head')} - {_REV.format(new)} AS shift"
            ]
        for columns, row in (self._row(user, record) for record in commit.inserts):
            values = (bound(value) + " + shift" * (name == "rev") for name, value in zip(columns, row, strict=True))
            steps.append(f"INSERT INTO {self._records} ({', '.join(columns)}) SELECT {', '.join(values)} FROM step0")
        for job in sorted(commit.jobs):
            steps.append(self._queue.insert_statement(f"SELECT $1, {', '.join(map(bound, job))} FROM step0"))
        sql = "WITH " + ", ".join(f"step{number} AS ({step})" for number, step in enumerate(steps))
        try:
            return bool(self._db.rows(f"{sql} SELECT 1 FROM step0", params))
        except DuplicateKey:
            return False
