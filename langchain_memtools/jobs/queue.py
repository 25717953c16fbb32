"""The life of a job: claimed under a lease, then finished, put off, retried or failed."""

import json
import secrets
import threading
import time
from collections.abc import Callable
from typing import NamedTuple

from langchain_memtools.checks import to_json
from langchain_memtools.jobs.options import JobOptions
from langchain_memtools.storage.contract import JobRow, Queue

# A failed job is due at this time, so any new request for it brings it back for one more attempt.
NEVER = 1e15
EVERY_JOB = 10**9


class JobState(NamedTuple):
    lease: str = ""
    leased_until: float = 0.0
    attempts: int = 0
    error: str | None = None
    retry_at: float = 0.0  # a try before this time, for `flush` or a new request, does not use up an attempt


def state_of(job: JobRow) -> JobState:
    return JobState(*json.loads(job.state)) if job.state else JobState()


def change(queue: Queue, job: JobRow, due_at: float, state: JobState) -> JobRow | None:
    """The changed job, or None if someone else changed it first."""
    changed = job._replace(due_at=due_at, state=to_json(state))
    return changed if queue.swap(job, changed) else None


class Claim:
    """One worker's hold on a job. A request that arrives meanwhile raises the job's version, so it runs again."""

    def __init__(self, queue: Queue, job: JobRow, options: JobOptions) -> None:
        self.job = job
        self.state = state_of(job)
        self._queue = queue
        self._options = options
        self._latest = job
        self._early = time.time() < self.state.retry_at
        self._lock = threading.Lock()

    @classmethod
    def take(cls, queue: Queue, job: JobRow, options: JobOptions) -> "Claim | None":
        state, now = state_of(job), time.time()
        if state.leased_until > now:
            return None
        if state.lease and state.attempts >= options.attempts:
            change(queue, job, NEVER, JobState(attempts=state.attempts, error="Its worker died while running it."))
            return None
        # The attempt counts from now, so that a job which kills its worker ends as failed too.
        until, attempts = now + options.lease, state.attempts + (now >= state.retry_at or bool(state.lease))
        leased = state._replace(lease=secrets.token_hex(8), leased_until=until, attempts=attempts)
        taken = change(queue, job, until, leased)
        return cls(queue, taken, options) if taken else None

    def _update(self, decide: Callable[[JobRow, bool], tuple[float, JobState] | None]) -> None:
        with self._lock:
            job: JobRow | None = self._latest
            while job and state_of(job).lease == self.state.lease:
                outcome = decide(job, job.version != self.job.version)
                if outcome is None:
                    if self._queue.swap(job, None):
                        return
                elif changed := change(self._queue, job, *outcome):
                    self._latest = changed
                    return
                job = self._queue.get(job.user, job.kind, job.key)

    def renew(self) -> None:
        until = time.time() + self._options.lease
        state = self.state._replace(leased_until=until)
        self._update(lambda job, asked_again: (job.due_at if asked_again else until, state))

    def finish(self, again_at: float | None) -> None:
        def decide(job: JobRow, asked_again: bool) -> tuple[float, JobState] | None:
            if asked_again:
                return min(job.due_at, again_at or NEVER), JobState()
            return None if again_at is None else (again_at, JobState())

        self._update(decide)

    def fail(self, error: str) -> None:
        attempts = self.state.attempts
        if attempts >= self._options.attempts:
            retry_at, due_at = 0.0, NEVER
        elif self._early:
            retry_at = due_at = self.state.retry_at
        else:
            retry_at = due_at = time.time() + self._options.backoff * 4 ** min(attempts - 1, 8)
        self._update(lambda job, asked_again: (due_at, JobState(attempts=attempts, error=error, retry_at=retry_at)))
