"""Conversations on SQLite, where saving messages is one transaction."""

from collections.abc import Sequence

from langchain_memtools.storage.contract import Append, Appended, MessageRow, SessionRow
from langchain_memtools.storage.sql.database import Link, Row
from langchain_memtools.storage.sql.sessions import ONE, PICKED, SqlSessions, advance_parameters


class SqliteSessions(SqlSessions):
    def _append(self, user: str, session: str, batch: Append) -> Appended | None:
        advance = advance_parameters(user, session, batch)
        place = advance[:3]
        save = self._save_statement(f"VALUES ({', '.join(f'${number}' for number in range(1, 15))})")

        def work(link: Link) -> Appended | None:
            if not (advanced := link.rows(self._advance(bool(batch.epoch)), advance)):
                return None
            state = SessionRow._make(advanced[0])
            earlier, turn, *branch = link.rows(self._turn_so_far, place)[0]
            first = state.last_seq - advance[3] + 1
            stamp = batch.at, batch.author, batch.utc_offset, batch.status, *branch
            for seq, draft in enumerate(batch.drafts, first):
                link.rows(save, (*place, seq, seq if batch.complete else turn or first, *draft, *stamp))
            if earlier:
                link.rows(self._status_statement("$4", "$5"), (*place, batch.status, first))
            self._queue.add(link, user, batch.jobs)
            return Appended(state, earlier)

        return self._db.transaction(work)

    def _update(self, link: Link, user: str, session: str, rows: Sequence[MessageRow]) -> None:
        sql = (
            f"UPDATE {self._messages} SET revised = $4, aside = $5, branch = $6, id_hash = $7, status = $8 "
            f"WHERE {ONE} AND seq = $3"
        )
        for row in rows:
            link.rows(sql, (user, session, row.seq, row.revised, row.aside, row.branch, row.id_hash, row.status))

    def _pick(self, user: str, wanted: Sequence[tuple[str, int]]) -> list[Row]:
        sql = (
            f"SELECT {PICKED} FROM {self._sessions} s, {self._messages} m "
            "WHERE s.user_id = $1 AND s.session_id = $2 AND m.user_id = $1 AND m.session_id = $2 AND m.seq = $3"
        )
        return self._db.using(lambda link: [row for place in wanted for row in link.rows(sql, (user, *place))])
