"""Lets a job read each message of a conversation once, whatever is deleted or erased while it works."""

import json
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from langchain_memtools.checks import to_json
from langchain_memtools.conversations.stored import is_open, state_of
from langchain_memtools.runtime import Runtime
from langchain_memtools.storage import spaces
from langchain_memtools.storage.contract import MessageRow, Record, SessionRow, Stretch
from langchain_memtools.storage.transaction import Head, Transaction, read_head

BATCH_BYTES = 16_000_000  # a batch ends with the message that brings it to this size, as photos soon do


class Progress(NamedTuple):
    epoch: str
    through: int = 0
    edits: int = 0
    model: str = ""


def progress_in(record: Record | None) -> Progress | None:
    return Progress(*json.loads(record.body)) if record else None


class Batch(NamedTuple):
    """The next messages that are new or have changed, in that order, visible or not. `earlier` come just before."""

    job: str
    session: str
    head: Head
    state: SessionRow
    seen: Progress | None
    reached: Progress
    earlier: list[MessageRow]
    rows: list[MessageRow]

    def through(self, row: MessageRow) -> "Batch":
        """The batch cut short after that row, and any that changed with it."""
        rows = [one for one in self.rows if one.clock <= row.clock]
        return self._replace(reached=self.reached._replace(through=row.clock), rows=rows)

    def advance(self, transaction: Transaction) -> bool:
        """Marks the batch as read. False if the user was erased meanwhile, or another worker got there first."""
        if transaction.head is None or transaction.head.epoch != self.head.epoch:
            return False
        if progress_in(transaction.get(spaces.PROGRESS, self.job, self.session)) != self.seen:
            return False
        transaction.put(spaces.PROGRESS, self.job, self.session, to_json(self.reached))
        return True


def _keep_head(keep: bool) -> Callable[[Transaction], None]:
    def work(transaction: Transaction) -> None:
        transaction.keep_head = keep

    return work


def next_batch(
    runtime: Runtime, user: str, session: str, job: str, size: int, lookback: int = 0, model: str = ""
) -> Batch | None:
    return next(next_batches(runtime, user, [session], job, size, lookback, model), None)


def next_batches(
    runtime: Runtime, user: str, sessions: Sequence[str], job: str, size: int, lookback: int = 0, model: str = ""
) -> Iterator[Batch]:
    """One for each conversation that has something new, read as it is asked for.

    It starts again from the first message if the conversation was begun anew, or the `model` differs.
    """
    # `erase` deletes conversations first and the head last. So with the head read before the messages, either
    # they are gone already, or `advance` finds that the head is.
    made_head = False
    while (head := read_head(runtime.records, user)) is None:
        if not any(state_of(runtime, user, session) for session in sessions):
            return
        runtime.transact(user, _keep_head(True))
        made_head = True
    stored = {record.id: record for record in runtime.records.get(user, spaces.PROGRESS, job, sessions)}
    for session in sessions:
        seen = progress_in(stored.get(session))
        start = seen if seen and seen.model == model else None
        found = runtime.sessions.read_on(user, session, start.through if start else 0, size, BATCH_BYTES)
        if found and start and found.state.epoch != start.epoch:
            start, found = None, runtime.sessions.read_on(user, session, 0, size, BATCH_BYTES)
        if found is None or not is_open(found.state):
            if made_head:
                runtime.transact(user, _keep_head(False))
            continue
        start = start or Progress(found.state.epoch, 0, found.state.edits, model)
        if found.through > start.through:
            earlier, rows = _rows(runtime, user, session, start.through, found, lookback)
            yield Batch(job, session, head, found.state, seen, start._replace(through=found.through), earlier, rows)


def _rows(
    runtime: Runtime, user: str, session: str, after: int, found: Stretch, lookback: int
) -> tuple[list[MessageRow], list[MessageRow]]:
    """The visible messages just before `after`, and all that have changed since."""
    revised = runtime.sessions.find(user, session, "revised", after + 1, found.through) if after else []
    before = runtime.sessions.read(user, session, after, lookback)[1] if after and lookback else []
    changed = {row.seq: row for row in (*revised, *found.rows) if after < row.clock <= found.through}
    earlier = [row for row in before if row.clock <= after and row.visible]
    return earlier, sorted(changed.values(), key=lambda row: (row.clock, row.seq))
