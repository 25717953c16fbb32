"""Conversations on SQLite, where saving messages is one transaction."""

from langchain_memtools.storage.contract import Append, SessionRow
from langchain_memtools.storage.sql.database import Link
from langchain_memtools.storage.sql.sessions import SqlSessions, advance_parameters


class SqliteSessions(SqlSessions):
    def _append(self, user: str, session: str, batch: Append) -> bool:
        advance = advance_parameters(user, session, batch)
        turn = "$4" if batch.complete else f"coalesce({self._turn_so_far}, $4)"
        save = self._save_statement(f"VALUES ($1, $2, $3, $4, {turn}, $5, $6, $7, $8)")

        def work(link: Link) -> bool:
            advanced = link.rows(self._advance, advance)
            if advanced:
                first = SessionRow._make(advanced[0]).last_seq - len(batch.drafts) + 1
                for seq, draft in enumerate(batch.drafts, first):
                    link.rows(save, (*advance[:3], seq, draft.key, batch.at, batch.author, draft.body))
                self._queue.add(link, user, batch.jobs)
            return bool(advanced)

        return self._db.transaction(work)
