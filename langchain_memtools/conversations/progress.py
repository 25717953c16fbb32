"""Lets a job read each message of a conversation once, whatever is deleted or erased while it works."""

import json
from collections.abc import Callable
from typing import NamedTuple

from langchain_memtools.checks import to_json
from langchain_memtools.conversations.stored import is_open, state_of
from langchain_memtools.runtime import Runtime
from langchain_memtools.storage import spaces
from langchain_memtools.storage.contract import MessageRow, Record, SessionRow
from langchain_memtools.storage.transaction import Head, Transaction, read_head, read_one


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
    """Starts again from the first message if the conversation was begun anew, or the `model` differs."""
    # `erase` deletes conversations first and the head last. So with the head read before the messages, either
    # they are gone already, or `advance` finds that the head is.
    made_head = False
    while (head := read_head(runtime.records, user)) is None:
        if state_of(runtime, user, session) is None:
            return None
        runtime.transact(user, _keep_head(True))
        made_head = True
    seen = progress_in(read_one(runtime.records, user, spaces.PROGRESS, job, session))
    state = state_of(runtime, user, session)
    if state is None:
        if made_head:
            runtime.transact(user, _keep_head(False))
        return None
    start = (
        seen
        if seen and (seen.epoch, seen.model) == (state.epoch, model)
        else Progress(state.epoch, 0, state.edits, model)
    )
    last = min(start.through + size, state.last_seq)
    if last <= start.through:
        return None
    latest, rows = runtime.sessions.read(user, session, last, last - start.through + lookback, every_branch=True)
    if latest is None or not is_open(latest) or latest.epoch != state.epoch:
        return None
    revised = runtime.sessions.find(user, session, "revised", start.through + 1, last) if start.through else []
    changed = {row.seq: row for row in (*revised, *rows) if start.through < row.clock <= last}
    earlier = [row for row in rows if row.clock <= start.through and row.visible]
    in_order = sorted(changed.values(), key=lambda row: (row.clock, row.seq))
    return Batch(job, session, head, state, seen, start._replace(through=last), earlier, in_order)
