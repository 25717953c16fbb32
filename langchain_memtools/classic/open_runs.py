"""Lets `RunnableWithMessageHistory` find its own input in a history that changes while it runs.

A run copies the history and adds its input to the copy. As it ends, it reads the history again, and saves what it sent
but for that many messages. Had the history grown, it would drop its input; had it shrunk, it would save old messages
again. So inside a run, a second read is no longer than the first, and what is saved is matched with what was sent.
"""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple, Self

from langchain_core.messages import BaseMessage

_OPEN_RUNS = 64  # a run that fails never ends, so its entry has to age out


class _Run(NamedTuple):
    history: list[BaseMessage]
    inputs: list[BaseMessage]


class _Request(list[BaseMessage]):
    """A run's copy of the history, which reports the input that is added to it."""

    def __init__(self, history: Iterable[BaseMessage], report: Callable[[_Run], None]) -> None:
        super().__init__(history)
        self._report = report

    def __iadd__(self, inputs: Iterable[BaseMessage]) -> Self:  # type: ignore[override, misc]
        run = _Run(list(self), list(inputs))
        self._report(run)
        self.extend(run.inputs)
        return self


class _Reading(list[BaseMessage]):
    """The history as the runs under way know it. A copy, with which a new run begins, is up to date."""

    def __init__(self, known: Iterable[BaseMessage], copy: Callable[[], list[BaseMessage]]) -> None:
        super().__init__(known)
        self._copy = copy

    def copy(self) -> list[BaseMessage]:
        return self._copy()


class OpenRuns:
    def __init__(self) -> None:
        self._runs: deque[_Run] = deque(maxlen=_OPEN_RUNS)
        self._uncopied: list[BaseMessage] | None = None
        self._lock = threading.Lock()

    def reading(self, fresh: list[BaseMessage]) -> list[BaseMessage]:
        def begin() -> list[BaseMessage]:
            self._uncopied = None
            return _Request(fresh, self._opened)

        with self._lock:
            if self._runs:
                return _Reading(min(self._runs, key=lambda run: len(run.history)).history, begin)
            # A subclass may hand the run a list of its own making. Its next read then gets the same messages.
            known, self._uncopied = (fresh, fresh) if self._uncopied is None else (self._uncopied, None)
        return _Reading(known, begin)

    def _opened(self, run: _Run) -> None:
        with self._lock:
            self._runs.append(run)

    def new_among(self, saved: Sequence[BaseMessage]) -> Sequence[BaseMessage]:
        """What a run is saving, without any of the history that it was given."""
        with self._lock:
            for run in sorted(self._runs, key=lambda run: -len(run.history)):
                sent = run.history + run.inputs
                for old in range(min(len(run.history), len(saved)), -1, -1):
                    if _leads(sent[len(run.history) - old :], saved):
                        self._runs.remove(run)
                        return saved[old:]
        return saved


def _leads(sent: Sequence[BaseMessage], saved: Sequence[BaseMessage]) -> bool:
    # By value, since a traced run's messages have been serialised and loaded again.
    pairs = zip(sent, saved, strict=False)
    return len(sent) <= len(saved) and all((one.type, one.text) == (other.type, other.text) for one, other in pairs)
