"""Restores a conversation with every message's seq, so that its summary and the sources of memories still hold.

Every step can be run again, which is how an import that was cut short is finished.
"""

import secrets
import time
from collections.abc import Sequence

from langchain_memtools.checks import from_key, to_json
from langchain_memtools.conversations.codec import decode, id_hash, is_from_user, may_extract
from langchain_memtools.conversations.progress import Progress, progress_in
from langchain_memtools.conversations.stored import StoredConversation
from langchain_memtools.conversations.summaries import SummarySlot
from langchain_memtools.conversations.writing import note_guest
from langchain_memtools.errors import Conflict
from langchain_memtools.interop.transfer.lines import ConversationLine, MessageLine
from langchain_memtools.interop.transfer.models import Reuse
from langchain_memtools.interop.transfer.report import Note, Report
from langchain_memtools.interop.transfer.target import Target
from langchain_memtools.memories.changes import Changes
from langchain_memtools.search.embedder import Embedded
from langchain_memtools.search.entry import entry_id
from langchain_memtools.storage import spaces
from langchain_memtools.storage.contract import JobRequest, MessageRow, Revision, SessionRow
from langchain_memtools.storage.scope_keys import (
    is_user,
)

_BATCH = 500


class ConversationRestorer:
    def __init__(self, target: Target, line: ConversationLine, messages: Sequence[MessageLine], reuse: Reuse | None):
        self._target, self._runtime, self._line, self._reuse = target, target.runtime, line, reuse
        self._place = line.user, line.session
        self._messages = {message.seq: message for message in messages}
        self._whole = len(messages) >= line.messages
        # The end of a file that was cut short must stay free for a later import.
        self._last_seq = line.last_seq if self._whole else max(self._messages, default=0)
        self._rows = {message.seq: self._row_of(message) for message in sorted(messages, key=lambda one: one.seq)}

    def _row_of(self, line: MessageLine) -> MessageRow:
        message_id = decode(line.message).id
        place = line.turn_id or f"import-{line.turn}", line.status, min(line.revised, self._last_seq)
        marks = line.aside, line.branch, id_hash(message_id) if message_id else None, line.utc_offset
        return MessageRow(line.seq, line.turn, line.at, line.author or None, line.message, *place, *marks)

    def restore(self) -> str | None:
        """Gives the conversation's epoch in the store, if it is there now."""
        line, report = self._line, self._target.report
        conversation = StoredConversation(self._runtime, *self._place)
        stored = {row.seq: row for row in conversation.rows(every_branch=True)}
        state = conversation.state
        if line.expires_at is not None and line.expires_at <= time.time() and state is None:
            self._keep("it has expired")
            return None
        reached = state.last_seq if state else 0
        if state and (state.created_at != line.created_at or not self._agrees_with(stored, reached)):
            self._keep("the store has other messages under this id, so none was imported")
            return state.epoch if state.created_at == line.created_at else None
        absent = {seq for seq in self._rows if seq <= reached and seq not in stored}
        if absent:
            self._keep(f"{len(absent)} of its messages are left out, as the store has deleted them or gone past them")
        new = sum(seq > reached for seq in self._rows)
        (report.added if state is None else report.updated if new else report.unchanged)["conversations"] += 1
        report.added["messages"] += new
        report.unchanged["messages"] += len(self._rows) - new - len(absent)
        if not self._target.dry_run:
            if state is None:
                self._runtime.sessions.delete(*self._place, (), expired_by=time.time())
            if state is None or reached < self._last_seq:
                state = self._write(
                    state, [row for row in self._rows.values() if row.clock > reached and row.seq not in absent]
                )
            self._restore_progress(state.epoch, absent)
            self._restore_notes(state, with_summary=self._whole and not absent)
            if state.last_seq == self._last_seq and (jobs := self._jobs()):
                summary = self._runtime.sessions.note(*self._place, "summary")
                self._runtime.sessions.revise(*self._place, state, Revision(state, summary=summary, jobs=jobs))
        return state.epoch if state else None

    def _keep(self, reason: str) -> None:
        where = f"{self._line.where}, conversation {from_key(self._line.session)!r}"
        self._target.report.kept.append(Note(where, reason))

    def _agrees_with(self, stored: dict[int, MessageRow], reached: int) -> bool:
        """A message that was rewritten after the store's copy was made may differ."""
        pairs = ((row, stored[seq]) for seq, row in self._rows.items() if seq in stored)
        return all(
            (new.at, new.author) == (old.at, old.author) and (new.body == old.body or new.clock > reached)
            for new, old in pairs
        )

    def _write(self, state: SessionRow | None, rows: list[MessageRow]) -> SessionRow:
        line = self._line
        for author in {row.author for row in rows if row.author}:
            note_guest(self._runtime, line.user, line.session, author)
        times = line.created_at, line.updated_at, line.expires_at, line.ttl
        whole = SessionRow(
            state.epoch if state else secrets.token_hex(8), self._last_seq, line.user_messages, 0, *times
        )
        for start in range(0, len(rows) or 1, _BATCH):
            some, reached = rows[start : start + _BATCH], state.last_seq if state else 0
            clock = self._last_seq if start + _BATCH >= len(rows) else max(some[-1].seq, reached)
            after = whole._replace(last_seq=clock, edits=state.edits if state else 0)
            revision = Revision(after, some, deletes=[row.seq for row in some if row.seq <= reached])
            if not self._runtime.sessions.revise(*self._place, state, revision):
                raise Conflict(
                    f"The conversation {from_key(line.session)!r} was written to while it was being imported."
                )
            state = after
        return state or whole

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
            entries = {entry_id(one.seq, part): entry for one in found for part, entry in enumerate(one.search)}
            if entries:
                Embedded(reuse.tag, ()).stamp(changes.transaction)
                changes.transaction.distrust_terms()  # the export's may come from another stemmer
                changes.transaction.load(spaces.MESSAGE, line.session, list(entries))
            for id, entry in entries.items():
                body = to_json([epoch, *entry.body])
                changes.transaction.put(spaces.MESSAGE, line.session, id, body, None, entry.terms, entry.vector)

        if is_user(line.user) and (line.indexed_through or line.extracted_through):
            self._target.change(line.user, work)

    def _restore_notes(self, state: SessionRow, with_summary: bool) -> None:
        line, slot = self._line, SummarySlot(self._runtime, *self._place)
        if line.summary and with_summary and ((old := slot.read()) is None or old.through < line.summary.through):
            slot.save(line.summary)
        if details := {name: value for name in ("title", "metadata") if (value := getattr(line, name))}:
            self._runtime.sessions.swap_note(*self._place, "details", state, None, to_json(details))

    def _jobs(self) -> list[JobRequest]:
        """What was still to do."""
        line, now = self._line, time.time()
        jobs = [] if line.expires_at is None else [JobRequest(spaces.EXPIRE_SESSION_JOB, line.session, line.expires_at)]
        indexed = line.indexed_through if self._reuse else 0
        if is_user(line.user) and self._runtime.options.index_messages and indexed < self._last_seq:
            jobs.append(JobRequest(spaces.INDEX_JOB, line.session, now))
        unread = [row.body for row in self._rows.values() if row.clock > line.extracted_through]
        if any(is_from_user(body) and may_extract(body) for body in unread):
            jobs.append(JobRequest(spaces.EXTRACT_JOB, line.session, now + self._runtime.options.jobs.extract_delay))
        return jobs
