"""Runs queued jobs: in a thread of the store's process, in a process of its own, or in `flush`."""

import atexit
import contextlib
import logging
import threading
import time
import weakref
from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

from langchain_memtools.errors import MemtoolsError, Unavailable
from langchain_memtools.jobs.options import JobOptions
from langchain_memtools.jobs.queue import NEVER, Claim, state_of
from langchain_memtools.steps import Steps, run
from langchain_memtools.storage.contract import JobRow, Queue
from langchain_memtools.storage.handle import Storage

logger = logging.getLogger("langchain_memtools")

_BATCH = 64
_STOP_SECONDS = 5.0


class Handler(NamedTuple):
    """`run(user, key)` must be safe to run twice. It returns when to run again, or None."""

    run: Callable[[str, str], Steps[float | None]]
    possible: Callable[[], bool] = lambda: True  # False leaves the job to a better equipped process
    timer: bool = False  # its time is a deadline, which `flush` does not bring forward


class Worker:
    def __init__(self, storage: Storage, options: JobOptions, handlers: Mapping[str, Handler]) -> None:
        self._storage = storage
        self._options = options
        self._handlers = handlers
        self._stopping = threading.Event()
        self._thread: threading.Thread | None = None

    def _due(self, early: bool) -> list[tuple[Queue, JobRow]]:
        kinds = [kind for kind, handler in self._handlers.items() if handler.possible()]
        hurried = [kind for kind in kinds if early and not self._handlers[kind].timer]
        horizons = [(hurried, NEVER - 1), ([kind for kind in kinds if kind not in hurried], time.time())]
        return [
            (queue, job)
            for queue in self._storage.queues
            for some, by in horizons
            if some
            for job in queue.due(some, by, _BATCH)
        ]

    def _attempt(self, queue: Queue, job: JobRow) -> bool | None:
        """Whether the job succeeded; None if another worker has it."""
        claim = Claim.take(queue, job, self._options)
        if claim is None:
            return None
        try:
            with self._renewing(claim):
                again_at = run(self._handlers[job.kind].run(job.user, job.key))
        except Exception as error:
            reason = f"{type(error).__name__}: {error}"[:1000]
            logger.warning("A background %s job failed (attempt %d): %s", job.kind, claim.state.attempts, reason)
            claim.fail(reason)
            return False
        claim.finish(again_at)
        return True

    @contextlib.contextmanager
    def _renewing(self, claim: Claim) -> Iterator[None]:
        finished = threading.Event()

        def renew() -> None:
            while not finished.wait(self._options.lease / 3):
                with contextlib.suppress(MemtoolsError):  # the next beat tries again
                    claim.renew()

        heartbeat = threading.Thread(target=renew, name="memtools-lease", daemon=True)
        heartbeat.start()
        try:
            yield
        finally:
            finished.set()
            heartbeat.join()

    def run_due(self, stop: threading.Event) -> int:
        """Runs jobs until none is due, and counts the attempts."""
        total = 0
        while not stop.is_set():
            ran = sum(not stop.is_set() and self._attempt(*job) is not None for job in self._due(early=False))
            if not ran:
                break
            total += ran
        return total

    def flush(self, timeout: float | None) -> None:
        """Runs or waits for every job that this process could run, until each is done or has failed for good."""
        deadline = None if timeout is None else time.monotonic() + timeout
        while due := self._due(early=True):
            pause = 0.02
            for queue, job in due:
                if deadline is not None and time.monotonic() > deadline:
                    raise Unavailable(f"Jobs were still queued after {timeout:g} s.")
                outcome = self._attempt(queue, job)
                if outcome is not None:
                    pause = 0 if outcome else min(0.05 * 2 ** state_of(job).attempts, 2)
            time.sleep(pause)

    def poll(self, stop: threading.Event) -> None:
        try:
            self.run_due(stop)
        except MemtoolsError as error:
            if not stop.is_set():
                logger.warning("Background jobs are waiting for the database: %s", error)

    def start(self) -> None:
        if not self._stopping.is_set() and not (self._thread and self._thread.is_alive()):
            self._stopping = threading.Event()
            arguments = (weakref.ref(self), self._stopping, self._options.poll)
            self._thread = threading.Thread(target=_serve, args=arguments, name="memtools-worker", daemon=True)
            self._thread.start()
            _started.add(self)

    def stop(self) -> None:
        """Lets a job under way finish if it does so soon. Otherwise its lease runs out and it runs again later."""
        self._stopping.set()
        if self._thread and self._thread is not threading.current_thread():
            self._thread.join(_STOP_SECONDS)


def _serve(reference: "weakref.ref[Worker]", stop: threading.Event, poll: float) -> None:
    # Held weakly while idle, so that a store which is dropped unclosed takes its thread with it.
    while not stop.wait(poll) and (worker := reference()):
        worker.poll(stop)
        del worker


_started: weakref.WeakSet[Worker] = weakref.WeakSet()


@atexit.register
def _stop_all() -> None:
    for worker in list(_started):
        worker.stop()
