"""When a store's thread looks for jobs, and when `flush` tries a failed one again."""

import threading
import time

from langchain_memtools.storage.contract import JobRow

# Longer than the five minutes after which a hosted Postgres goes to sleep.
LONGEST_PAUSE = 600.0


class Pacer:
    """Doubles the pause after each look that finds nothing, so that an idle store leaves its database alone."""

    def __init__(self, poll: float) -> None:
        self.pause = self._poll = poll
        self.stopped = threading.Event()
        self._woken = threading.Event()

    def wake(self) -> None:
        if not self._woken.is_set():
            self._woken.set()

    def stop(self) -> None:
        self.stopped.set()
        self._woken.set()

    def wait(self, next_job: float) -> bool:
        """Waits until it is time to look, which is no sooner than `poll`. False once stopped."""
        if self.stopped.wait(self._poll):
            return False
        if self._woken.wait(max(0, min(self.pause, next_job) - self._poll)):
            self._woken.clear()
            self.pause = self._poll
        else:
            self.pause = min(2 * self.pause, max(LONGEST_PAUSE, self._poll))
        return not self.stopped.is_set()


class Retries:
    """The failures that one `flush` has seen. It tries each job a few times over some seconds, and then leaves it."""

    def __init__(self, tries: int) -> None:
        self._tries = tries
        self._failures: dict[tuple[str, str, str], tuple[int, float]] = {}  # how many, and when to try again

    def __len__(self) -> int:
        return len(self._failures)

    def note(self, job: JobRow, succeeded: bool) -> None:
        count, _ = self._failures.pop(job[:3], (0, 0))
        if not succeeded:
            self._failures[job[:3]] = count + 1, time.monotonic() + 0.25 * 2 ** min(count, 4)

    def is_ready(self, job: JobRow) -> bool:
        return job.due_at <= time.time() or self._failures.get(job[:3], (0, 0))[1] <= time.monotonic()

    def is_given_up(self, job: JobRow) -> bool:
        return self._failures.get(job[:3], (0, 0))[0] >= self._tries
