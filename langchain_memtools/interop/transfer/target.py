"""The store that an import writes to."""

import json
from collections.abc import Callable, Container

from langchain_memtools.interop.transfer.report import Report
from langchain_memtools.memories.changes import Changes, change_memories
from langchain_memtools.memories.forgotten import marks_of
from langchain_memtools.storage import spaces
from langchain_memtools.storage.transaction import Transaction, walk
from langchain_memtools.store import MemoryStore
from langchain_memtools.store.internals import runtime_of

FORGOTTEN_SINCE = "it has been forgotten in the store"


class Target:
    def __init__(self, store: MemoryStore, dry_run: bool) -> None:
        if not dry_run:
            runtime_of(store).check_writable()
        self.runtime = runtime_of(store)
        self.dry_run = dry_run
        self.report = Report(dry_run)
        self._forgotten: dict[str, dict[bytes, float]] = {}

    def change(self, user: str, work: Callable[[Changes, Report], None]) -> None:
        """Runs `work` in a transaction, which a dry run never commits. Only the attempt that counts is reported."""

        def reported(changes: Changes) -> Report:
            report = Report()
            work(changes, report)
            return report

        if self.dry_run:
            records = self.runtime.records
            self.report.include(reported(Changes(Transaction(records, user, records.head(user)))))
        else:
            self.report.include(change_memories(self.runtime, user, reported))

    def load_forgotten(self, user: str, ignored: Container[str] = ()) -> None:
        """Reads the user's notes of what was forgotten, except those with the `ignored` ids."""
        if user not in self._forgotten:
            notes = [note for note in walk(self.runtime.records, user, spaces.FORGOTTEN) if note.id not in ignored]
            self._forgotten[user] = {
                bytes(terms): at for at, terms in sorted((json.loads(note.body), note.terms) for note in notes)
            }

    def forgot(self, user: str, text: str, since: float) -> bool:
        """Whether a memory in these very words was forgotten in the store after that time."""
        notes = self._forgotten[user]
        return bool(notes) and notes.get(marks_of(text), -1) >= since
