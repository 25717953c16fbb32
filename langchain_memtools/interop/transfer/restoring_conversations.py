"""Restores a conversation with every message's seq, so that its summary and the sources of memories still hold.

A back end numbers messages itself, so each gap in the numbers is filled with a blank that is removed afterwards.
Every step can be run again, which is how an import that was cut short is finished.
"""

import itertools
import json
import time
from collections.abc import Iterator, Sequence

from langchain_memtools.checks import from_key, to_json
from langchain_memtools.conversations.codec import is_from_user, may_extract
from langchain_memtools.conversations.indexing import entry_id
from langchain_memtools.conversations.progress import Progress, progress_in
from langchain_memtools.conversations.stored import StoredConversation, state_of
from langchain_memtools.conversations.writing import GUESTS, NOBODY, note_membership
from langchain_memtools.errors import Conflict
from langchain_memtools.interop.transfer.lines import ConversationLine, MessageLine
from langchain_memtools.interop.transfer.models import Reuse
from langchain_memtools.interop.transfer.report import Note, Report
from langchain_memtools.interop.transfer.target import Target
from langchain_memtools.memories.changes import Changes
from langchain_memtools.search.embedder import Embedded
from langchain_memtools.storage import spaces
from langchain_memtools.storage.contract import Append, Draft, JobRequest, MessageRow, SessionRow

_BLANK = '{"type":"system","content":"","id":"memtools-import-blank"}'
_BATCH = 500


class ConversationRestorer:
    def __init__(self, target: Target, line: ConversationLine, messages: Sequence[MessageLine], reuse: Reuse | None):
        self._target, self._runtime, self._line, self._reuse = target, target.runtime, line, reuse
        self._place = line.user, line.session
        self._messages = {message.seq: message for message in messages}
        self._rows = {m.seq: MessageRow(m.seq, m.turn, m.at, m.author or None, m.message) for m in messages}
        self._whole = len(self._rows) >= line.messages
        # The end of a file that was cut short must stay free for a later import.
        self._last_seq = line.last_seq if self._whole else max(self._rows, default=0)

    def restore(self) -> str | None:
        """Gives the conversation's epoch in the store, if it is there now."""
        line, report = self._line, self._target.report
        conversation = StoredConversation(self._runtime, *self._place)
        stored = {row.seq: row for row in conversation.rows()}
        state = conversation.state
        if line.expires_at is not None and line.expires_at <= time.time() and state is None:
            self._keep("it has expired")
            return None
        if state and (state.created_at != line.created_at or not self._agrees_with(stored)):
            self._keep("the store has other messages under this id, so none was imported")
            return state.epoch if state.created_at == line.created_at else None
        reached = state.last_seq if state else 0
        absent = {seq for seq in self._rows if seq <= reached and (seq not in stored or stored[seq].body == _BLANK)}
        if absent:
            self._keep(f"{len(absent)} of its messages are left out, as the store has deleted them or gone past them")
        new = sum(seq > reached for seq in self._rows)
        (report.added if state is None else report.updated if new else report.unchanged)["conversations"] += 1
        report.added["messages"] += new
        report.unchanged["messages"] += len(self._rows) - new - len(absent)
        if not self._target.dry_run:
            if state is None:
                self._runtime.sessions.delete(*self._place, (), expired_by=time.time())
            if blanks := [seq for seq, row in stored.items() if row.body == _BLANK] + self._append_after(reached):
                self._runtime.sessions.remove(*self._place, blanks, ())
            if state := state_of(self._runtime, *self._place):
                self._restore_progress(state.epoch, absent)
                if line.summary and self._whole and not absent:
                    self._restore_summary(state, line.summary)
                if state.last_seq == self._last_seq:
                    self._finish(state)
        return state.epoch if state else None

    def _keep(self, reason: str) -> None:
        where = f"{self._line.where}, conversation {from_key(self._line.session)!r}"
        self._target.report.kept.append(Note(where, reason))

    def _agrees_with(self, stored: dict[int, MessageRow]) -> bool:
        return all(
            row.body == _BLANK or row[2:] == self._rows[seq][2:] for seq, row in stored.items() if seq in self._rows
        )

    def _with_blanks(self, reached: int) -> Iterator[MessageRow]:
        before = MessageRow(0, 0, self._line.created_at, None, _BLANK)
        for seq in range(reached + 1, self._last_seq + 1):
            before = self._rows.get(seq) or before._replace(seq=seq, turn=seq, body=_BLANK)
            yield before

    def _append_after(self, reached: int) -> list[int]:
        """Gives the seqs of the blanks."""
        line = self._line
        for guest in {row.author for row in self._rows.values() if row.author} - {line.user}:
            if line.user:
                note_membership(self._runtime, line.user, GUESTS, guest)
            note_membership(self._runtime, guest, line.user or NOBODY, line.session)
        joined = {row.turn for row in self._rows.values() if row.turn != row.seq}

        def batch_of(row: MessageRow) -> tuple[int | None, float, str | None]:
            """Messages that are each a turn of their own can be saved together."""
            return row.turn if row.turn in joined else None, row.at, row.author

        for (turn, at, author), together in itertools.groupby(self._with_blanks(reached), batch_of):
            while rows := list(itertools.islice(together, _BATCH)):
                drafts = [Draft(str(row.seq), row.body) for row in rows]
                from_user = sum(is_from_user(row.body) for row in rows)
                now = line.created_at if rows[0].seq == 1 else line.updated_at
                turn_id = f"import-{turn or rows[0].seq}"
                batch = Append(turn_id, drafts, from_user, at, author, now, line.expires_at, (), turn is None)
                self._runtime.sessions.append(*self._place, batch)
        state = state_of(self._runtime, *self._place)
        if reached < self._last_seq and state and state.last_seq != self._last_seq:
            raise Conflict(f"The conversation {from_key(line.session)!r} was written to while it was being imported.")
        return [seq for seq in range(reached + 1, self._last_seq + 1) if seq not in self._rows]

    def _restore_progress(self, epoch: str, absent: set[int]) -> None:
        """With the search entries, so that no message is embedded or extracted from a second time."""
        line, reuse = self._line, self._reuse

        def advance(changes: Changes, job: str, through: int, model: str = "") -> range:
            seen = progress_in(changes.transaction.get(spaces.PROGRESS, job, line.session))
            start = seen.through if seen and (seen.epoch, seen.model) == (epoch, model) else 0
            end = min(through, self._last_seq)
            if end > start:
                changes.transaction.put(spaces.PROGRESS, job, line.session, to_json(Progress(epoch, end, 0, model)))
            return range(start + 1, end + 1)

        def work(changes: Changes, report: Report) -> None:
            advance(changes, spaces.EXTRACT_JOB, line.extracted_through)
            if reuse is None:
                return
            seqs = advance(changes, spaces.INDEX_JOB, line.indexed_through, reuse.tag)
            found = [self._messages[seq] for seq in seqs if seq in self._messages and seq not in absent]
            if entries := {entry_id(message.seq): message.search for message in found if message.search}:
                Embedded(reuse.tag, ()).stamp(changes.transaction)
                changes.transaction.load(spaces.MESSAGE, line.session, list(entries))
            for id, entry in entries.items():
                body = to_json([epoch, *entry.body])
                changes.transaction.put(spaces.MESSAGE, line.session, id, body, None, entry.terms, entry.vector)

        if line.user and (line.indexed_through or line.extracted_through):
            self._target.change(line.user, work)

    def _restore_summary(self, state: SessionRow, summary: tuple[str, tuple[int, int]]) -> None:
        old = self._runtime.sessions.summary(*self._place)
        if old is None or tuple(json.loads(old)[1]) < summary[1]:
            self._runtime.sessions.swap_summary(*self._place, state, old, to_json(summary))

    def _finish(self, state: SessionRow) -> None:
        """Sets the conversation's time and count, and queues what was still to do."""
        line, now = self._line, time.time()
        jobs = [] if line.expires_at is None else [JobRequest(spaces.EXPIRE_SESSION_JOB, line.session, line.expires_at)]
        indexed = line.indexed_through if self._reuse else 0
        if line.user and self._runtime.options.index_messages and indexed < self._last_seq:
            jobs.append(JobRequest(spaces.INDEX_JOB, line.session, now))
        unread = [row.body for row in self._rows.values() if row.seq > line.extracted_through]
        if any(is_from_user(body) and may_extract(body) for body in unread):
            jobs.append(JobRequest(spaces.EXTRACT_JOB, line.session, now + self._runtime.options.jobs.extract_delay))
        uncounted = max(line.user_messages - state.user_messages, 0) if self._whole else 0
        if jobs or uncounted or state.updated_at < line.updated_at:
            updated_at = max(state.updated_at, line.updated_at)
            nothing = Append("import", (), uncounted, now, None, updated_at, line.expires_at, jobs, True)
            self._runtime.sessions.append(*self._place, nothing)
