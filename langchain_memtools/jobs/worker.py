"""Runs queued jobs: in a thread of the store's process, in a process of its own, or in `flush`."""

import atexit
import contextlib
import contextvars
import logging
import math
import threading
import time
import weakref
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future
from typing import NamedTuple, TypeVar

from langchain_memtools.errors import MemtoolsError, Unavailable
from langchain_memtools.jobs.options import JobOptions
from langchain_memtools.jobs.pacing import Pacer, Retries
from langchain_memtools.jobs.queue import NEVER, Claim, state_of
from langchain_memtools.steps import Steps, run
from langchain_memtools.storage import spaces
from langchain_memtools.storage.contract import JobRow, Queue
from langchain_memtools.storage.handle import Storage

logger = logging.getLogger("langchain_memtools")

T = TypeVar("T")
Queued = tuple[Queue, JobRow]

_BATCH = 64
_STOP_SECONDS = 5.0
_RECENT_WRITES = 256
_in_job = contextvars.ContextVar("memtools_in_job", default=False)


class Handler(NamedTuple):
    """`run(user, key)` must be safe to run twice. It returns when to run again, or None."""

    run: Callable[[str, str], Steps[float | None]]
    possible: Callable[[], bool] = lambda: True  # False leaves the job to a better equipped process
    timer: bool = False  # its time is a deadline, which `flush` does not bring forward
    run_many: Callable[[Sequence[tuple[str, str]]], Steps[None]] | None = None  # does several jobs for less


def _run_as_job(steps: Steps[T]) -> T:
    token = _in_job.set(True)
    try:
        return run(steps)
    finally:
        _in_job.reset(token)


class Worker:
    def __init__(self, storage: Storage, options: JobOptions, handlers: Mapping[str, Handler]) -> None:
        self._storage = storage
        self._options = options
        self._handlers = handlers
        self._pacer = Pacer(options.poll)
        self._thread: threading.Thread | None = None
        self._recent_users: deque[str] = deque(maxlen=_RECENT_WRITES)
        storage.on_write = self._expect_jobs

    def _expect_jobs(self, user: str | None) -> None:
        self._pacer.wake()
        if user is not None and not _in_job.get():
            self._recent_users.append(user)

    def _kinds(self) -> list[str]:
        return [kind for kind, handler in self._handlers.items() if handler.possible()]

    def _queued(self, kinds: list[str], by: float, limit: int, user: str | None = None) -> list[Queued]:
        return [(queue, job) for queue in self._storage.queues if kinds for job in queue.due(kinds, by, limit, user)]

    def _attempts(self, jobs: Sequence[Queued], stop: threading.Event) -> Iterator[tuple[JobRow, bool]]:
        """Whether each job succeeded. One that another worker has is left out."""
        groups: dict[object, list[Queued]] = {}
        for queue, job in jobs:
            # A job that has been tried before runs alone, as it may be the one that spoilt a group.
            shares = self._handlers[job.kind].run_many and not state_of(job).attempts
            groups.setdefault(job.kind if shares else len(groups), []).append((queue, job))
        for group in groups.values():
            if stop.is_set():
                return
            claims = [claim for queue, job in group if (claim := Claim.take(queue, job, self._options))]
            with self._renewing(claims):
                together = len(claims) > 1 and self._run_together([claim.job for claim in claims])
                for claim in claims:
                    if together:
                        claim.finish(None)
                    yield claim.job, together or self._run_alone(claim)

    def _run_together(self, jobs: list[JobRow]) -> bool:
        run_many = self._handlers[jobs[0].kind].run_many
        assert run_many
        try:
            _run_as_job(run_many([(job.user, job.key) for job in jobs]))
        except Exception as error:
            logger.debug("%d %s jobs failed together, and will now run apart: %s", len(jobs), jobs[0].kind, error)
            return False
        return True

    def _run_alone(self, claim: Claim) -> bool:
        job = claim.job
        try:
            again_at = _run_as_job(self._handlers[job.kind].run(job.user, job.key))
        except Exception as error:
            reason = f"{type(error).__name__}: {error}"[:1000]
            logger.warning("A background %s job failed (attempt %d): %s", job.kind, claim.state.attempts, reason)
            claim.fail(reason)
            return False
        claim.finish(again_at)
        return True

    @contextlib.contextmanager
    def _renewing(self, claims: Sequence[Claim]) -> Iterator[None]:
        finished = threading.Event()

        def renew() -> None:
            while not finished.wait(self._options.lease / 3):
                for claim in claims:
                    with contextlib.suppress(MemtoolsError):  # the next beat tries again
                        claim.renew()

        heartbeat = threading.Thread(target=renew, name="memtools-lease", daemon=True)
        heartbeat.start()
        try:
            yield
        finally:
            finished.set()
            heartbeat.join()

    def _run_due(self, stop: threading.Event, ahead: float) -> tuple[int, float]:
        total = 0
        while True:
            now = time.time()
            queued = self._queued(self._kinds(), now + ahead, _BATCH)
            due = [(queue, job) for queue, job in queued if job.due_at <= now]
            ran = sum(1 for _ in self._attempts(due, stop))
            total += ran
            if not ran or stop.is_set():
                return total, min((job.due_at - now for _, job in queued), default=math.inf)

    def poll(self, stop: threading.Event, ahead: float = 0) -> tuple[int, float]:
        """Runs jobs until none is due. Returns the number of attempts, and the seconds to a job within `ahead`."""
        try:
            return self._run_due(stop, ahead)
        except MemtoolsError as error:
            if not stop.is_set():
                logger.warning("Background jobs are waiting for the database: %s", error)
            return 0, math.inf

    def flush(self, timeout: float | None) -> None:
        """Runs or waits for every job that this process could run, until each is done or keeps failing."""
        stop = threading.Event()
        if timeout is None:
            return self._flush(stop)
        finished: Future[None] = Future()

        def flush() -> None:
            try:
                self._flush(stop)
                finished.set_result(None)
            except BaseException as error:
                finished.set_exception(error)

        # In a thread, so that the caller can leave on time. The job under way then finishes by itself.
        context = contextvars.copy_context()
        threading.Thread(target=context.run, args=[flush], name="memtools-flush", daemon=True).start()
        try:
            return finished.result(timeout)
        except TimeoutError:
            raise Unavailable(f"Jobs were still queued after {timeout:g} s.") from None
        finally:
            stop.set()

    def _flush(self, stop: threading.Event) -> None:
        retries = Retries(self._options.attempts)
        if len(self._hurried(retries)) >= _BATCH:  # in a long queue, the jobs of this process's own writes go first
            for user in dict.fromkeys(reversed(self._recent_users.copy())):
                while self._try_each(self._hurried(retries, user), retries, stop):
                    pass
        while not stop.is_set() and (jobs := self._hurried(retries)):
            if not self._try_each(jobs, retries, stop):
                stop.wait(0.05)

    def _hurried(self, retries: Retries, user: str | None = None) -> list[Queued]:
        """The jobs for `flush`, due or not. An index build can take minutes, so it comes last."""
        kinds, limit = self._kinds(), _BATCH + len(retries)
        timers = [kind for kind in kinds if self._handlers[kind].timer]
        jobs = self._queued([kind for kind in kinds if kind not in timers], NEVER - 1, limit, user)
        jobs += self._queued(timers, time.time(), limit, user)
        jobs = [(queue, job) for queue, job in jobs if not retries.is_given_up(job)]
        return sorted(jobs, key=lambda pair: pair[1].kind == spaces.VECTOR_INDEX_JOB)

    def _try_each(self, jobs: list[Queued], retries: Retries, stop: threading.Event) -> bool:
        """Whether any could be tried."""
        tried = False
        for job, succeeded in self._attempts([one for one in jobs if retries.is_ready(one[1])], stop):
            retries.note(job, succeeded)
            tried = True
        return tried

    def start(self) -> None:
        if not self._pacer.stopped.is_set() and not (self._thread and self._thread.is_alive()):
            self._pacer = Pacer(self._options.poll)  # after a fork, the old one's lock may be held
            weakref.finalize(self, self._pacer.stop)
            arguments = (weakref.ref(self), self._pacer)
            self._thread = threading.Thread(target=_serve, args=arguments, name="memtools-worker", daemon=True)
            self._thread.start()
            _started.add(self)

    def stop(self) -> None:
        """Lets a job under way finish if it does so soon. Otherwise its lease runs out and it runs again later."""
        self._pacer.stop()
        if self._thread and self._thread is not threading.current_thread():
            self._thread.join(_STOP_SECONDS)


def _serve(reference: "weakref.ref[Worker]", pacer: Pacer) -> None:
    # Held weakly while idle, so that a store which is dropped unclosed takes its thread with it.
    next_job = math.inf
    while pacer.wait(next_job) and (worker := reference()):
        ran, next_job = worker.poll(pacer.stopped, pacer.pause)
        if ran:
            pacer.wake()
        del worker


_started: weakref.WeakSet[Worker] = weakref.WeakSet()


@atexit.register
def _stop_all() -> None:
    for worker in list(_started):
        worker.stop()
