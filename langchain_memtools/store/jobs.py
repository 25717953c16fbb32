"""`store.jobs`: which code runs each kind of job, and a view of the queue."""

import threading
import time
from collections.abc import Callable, Container
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from typing import Literal, get_args

from langchain_memtools.checks import Id, from_key, to_datetime
from langchain_memtools.conversations.indexing import index_session, index_sessions, reindex_all, tidy_session
from langchain_memtools.conversations.writing import expire_session
from langchain_memtools.errors import InvalidInput
from langchain_memtools.jobs.queue import EVERY_JOB, NEVER, JobState, change, state_of
from langchain_memtools.jobs.worker import Handler, Worker
from langchain_memtools.memories.branches import follow_branch
from langchain_memtools.memories.extraction.job import extract
from langchain_memtools.memories.forgetting import sweep_expired
from langchain_memtools.memories.views.building import run_view_job
from langchain_memtools.memories.views.upkeep import scrub
from langchain_memtools.runtime import Runtime
from langchain_memtools.search.large import build_vector_index
from langchain_memtools.steps import Steps, done
from langchain_memtools.storage import spaces
from langchain_memtools.storage.contract import JobRow, Queue
from langchain_memtools.storage.scope_keys import (
    scope_key,
    shared_key,
    tenant_id_of,
    user_id_of,
)
from langchain_memtools.store.term_refresh import adopt_our_terms, refresh_terms
from langchain_memtools.store.upgrade import upgrade
from langchain_memtools.twins import JobsTwins, twinned


def _tidy(runtime: Runtime, user: str, session: str) -> Steps[None]:
    yield from tidy_session(runtime, user, session)
    yield from follow_branch(runtime, user, session)


def encrypt(runtime: Runtime, progress: Callable[[int], None] | None = None) -> int:
    return runtime.encrypt([*_handlers(runtime)], progress)


def _encrypt(runtime: Runtime, user: str, key: str) -> Steps[None]:
    encrypt(runtime)
    return done(None)


def _handlers(runtime: Runtime) -> dict[str, Handler]:
    has_model, can_embed = runtime.options.model is not None, runtime.embedder.usable
    can_extract = has_model or runtime.options.extractor is not None
    return {
        spaces.UPGRADE_JOB: Handler(partial(upgrade, runtime)),
        spaces.ENCRYPT_JOB: Handler(partial(_encrypt, runtime)),
        spaces.INDEX_JOB: Handler(
            partial(index_session, runtime), can_embed, run_many=partial(index_sessions, runtime)
        ),
        spaces.REINDEX_JOB: Handler(partial(reindex_all, runtime)),
        spaces.TERMS_JOB: Handler(partial(refresh_terms, runtime), partial(adopt_our_terms, runtime)),
        spaces.TIDY_JOB: Handler(partial(_tidy, runtime)),
        spaces.EXTRACT_JOB: Handler(partial(extract, runtime), lambda: can_extract and can_embed()),
        spaces.VIEW_JOB: Handler(partial(run_view_job, runtime), lambda: has_model),
        spaces.SCRUB_JOB: Handler(partial(scrub, runtime)),
        spaces.VECTOR_INDEX_JOB: Handler(partial(build_vector_index, runtime)),
        spaces.EXPIRE_SESSION_JOB: Handler(partial(expire_session, runtime), timer=True),
        spaces.EXPIRE_RECORDS_JOB: Handler(partial(sweep_expired, runtime), timer=True),
    }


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
        self._handlers = _handlers(runtime)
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
