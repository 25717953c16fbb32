"""`store.jobs`: listing, retrying and running background jobs."""

import threading
import time
from collections.abc import Container
from dataclasses import dataclass
from datetime import datetime
from typing import Literal, get_args

from langchain_memtools.checks import Id, from_key, to_datetime
from langchain_memtools.errors import InvalidInput
from langchain_memtools.jobs.queue import EVERY_JOB, NEVER, JobState, change, state_of
from langchain_memtools.jobs.worker import Worker
from langchain_memtools.runtime import Runtime
from langchain_memtools.storage.contract import JobRow, Queue
from langchain_memtools.storage.scope_keys import (
    scope_key,
    shared_key,
    tenant_id_of,
    user_id_of,
)
from langchain_memtools.store.job_handlers import handlers
from langchain_memtools.twins import JobsTwins, twinned

JobStatus = Literal["queued", "running", "retrying", "failed"]


@dataclass(frozen=True, slots=True)
class Job:
    kind: str
    user_id: str | None
    subject: str
    """The conversation or view that it works on."""
    status: JobStatus
    attempts: int
    error: str | None
    due_at: datetime | None
    tenant_id: str | None = None


def _public(row: JobRow) -> Job:
    state = state_of(row)
    status: JobStatus = "failed" if row.due_at >= NEVER else "retrying" if state.error else "queued"
    return Job(
        row.kind,
        user_id_of(row.user),
        from_key(row.key),
        "running" if state.leased_until > time.time() else status,
        state.attempts,
        state.error,
        None if status == "failed" else to_datetime(row.due_at),
        tenant_id_of(row.user),
    )


class Jobs(JobsTwins):
    """The queue of background jobs: indexing, extraction, views and expiry."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._handlers = handlers(runtime)
        self._worker = Worker(runtime, runtime.options.jobs, self._handlers)

    def _rows(self, user: str | None) -> list[tuple[Queue, JobRow]]:
        return [
            (queue, row)
            for queue in self._runtime.queues
            for row in queue.due([*self._handlers], NEVER, EVERY_JOB, user)
        ]

    def _rows_of(self, user_id: Id | None, tenant_id: Id | None) -> list[tuple[Queue, JobRow]]:
        key = scope_key(tenant_id, user_id)
        rows = self._rows(None if user_id is None else key)
        return [(queue, row) for queue, row in rows if tenant_id is None or shared_key(row.user) == shared_key(key)]

    def _discard_all(self, user: str, spared: Container[str] = ()) -> int:
        kinds = [kind for kind in self._handlers if kind not in spared]
        return sum(queue.clear(user, kinds) for queue in self._runtime.queues)

    @twinned
    def retry(self, user_id: Id | None = None, *, tenant_id: Id | None = None) -> int:
        """Queues failed jobs again, and counts them."""
        self._runtime.check_writable()
        rows = self._rows_of(user_id, tenant_id)
        return sum(bool(change(queue, row, time.time(), JobState())) for queue, row in rows if row.due_at >= NEVER)

    def work(self, stop: threading.Event | None = None) -> None:
        """Runs jobs as they come due, until `stop` is set. Any number of processes can do so at once."""
        self._runtime.check_writable()
        self._runtime.open()  # so that a wrong URL is an error now, and not a warning for ever
        stop = stop or threading.Event()
        while not stop.is_set():
            self._worker.poll(stop)
            stop.wait(self._runtime.options.jobs.poll)

    @twinned
    def list(
        self, status: JobStatus | None = None, user_id: Id | None = None, *, tenant_id: Id | None = None
    ) -> list[Job]:
        """The jobs that are not done. Timers for expiry are left out until they are due or have failed."""
        if status not in (None, *get_args(JobStatus)):
            raise InvalidInput(f"status must be one of {', '.join(get_args(JobStatus))}, not {status!r:.60}.")
        rows = [row for _, row in self._rows_of(user_id, tenant_id)]
        shown = [
            row
            for row in rows
            if not self._handlers[row.kind].timer or row.due_at <= time.time() or state_of(row).attempts
        ]
        return [job for job in map(_public, shown) if status in (None, job.status)]
