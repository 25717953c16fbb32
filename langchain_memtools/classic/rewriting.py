"""Follows a classic memory as it prunes or rewrites the list that it takes for its history."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, SupportsIndex

from langchain_core.messages import BaseMessage


class WatchedList(list[BaseMessage]):
    """Reports what is left whenever messages are taken out or replaced."""

    def __init__(self, messages: Iterable[BaseMessage], report: Callable[[list[BaseMessage]], None]) -> None:
        super().__init__(messages)
        self._report = report

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (list(self),)  # a copy or a pickle is an ordinary list

    def pop(self, index: SupportsIndex = -1) -> BaseMessage:
        message = super().pop(index)
        self._report(list(self))
        return message

    def remove(self, message: BaseMessage) -> None:
        self.pop(self.index(message))

    def clear(self) -> None:
        del self[:]

    def __delitem__(self, index: SupportsIndex | slice) -> None:
        super().__delitem__(index)
        self._report(list(self))

    def __setitem__(self, index: Any, value: Any) -> None:
        super().__setitem__(index, value)
        self._report(list(self))


def newly_said(written: Sequence[BaseMessage], earlier: list[BaseMessage]) -> list[BaseMessage]:
    """Of messages that replace `earlier`, those that belong in the transcript. Matches are taken out of `earlier`.

    What comes before a message that was kept, or is a system message among replacements, is the memory's own note.
    """
    replaces = bool(earlier)
    new: list[BaseMessage] = []
    for message in written:
        if message in earlier:
            del earlier[: earlier.index(message) + 1]
            new = []
        elif not (replaces and message.type == "system"):
            new.append(message)
    return new
