"""The store that an import writes to."""

from collections.abc import Callable, Container

from langchain_memtools.interop.transfer.report import Report
from langchain_memtools.memories.changes import Changes, change_memories
from langchain_memtools.memories.marks import name_by_words, names_in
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
        self._forgotten: dict[str, dict[str, float]] = {}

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
        """Reads the user's tombstones, except those with the `ignored` ids."""
        if user not in self._forgotten:
            stored = walk(self.runtime.records, user, spaces.FORGOTTEN)
            names = (pair for record in stored if record.id not in ignored for pair in names_in(record))
            self._forgotten[user] = dict(sorted(names))

    def forgot(self, user: str, name: str, text: str, since: float) -> bool:
        """Whether the store has forgotten the memory of that name, or in format 1 one in these words since then."""
        names = self._forgotten[user]
        return bool(names) and (name in names or names.get(name_by_words(text), -1) >= since)
