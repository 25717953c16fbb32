"""What ranking knows of a user's passages, and which of them are next to each other."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property, reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from langchain_memtools.search.cues import Trait
from langchain_memtools.search.entry import Role

Scores = NDArray[np.float32]

REACH = 4  # how many passages to each side count as a passage's surroundings
_PAUSE = 6 * 3600  # seconds of silence after which a conversation has started afresh
_FAR_FUTURE = datetime(2200, 1, 1, tzinfo=UTC).timestamp()


@dataclass(frozen=True, eq=False)
class MessageColumns:
    """Aligned arrays with one row for each indexed passage, in any order."""

    session: NDArray[np.integer]
    position: NDArray[np.integer]
    at: NDArray[np.float64]
    speaker: NDArray[np.integer]
    speakers: list[str | None]
    role: NDArray[np.integer]
    length: NDArray[np.integer]
    traits: NDArray[np.integer]

    def __len__(self) -> int:
        return len(self.session)

    def has(self, trait: Trait) -> NDArray[np.bool_]:
        return (self.traits & trait.value).astype(np.bool_)

    @cached_property
    def from_user(self) -> NDArray[np.bool_]:
        said: NDArray[np.bool_] = self.role == Role.HUMAN.value
        return said

    @cached_property
    def asks(self) -> NDArray[np.bool_]:
        return self.has(Trait.ASKS)

    @cached_property
    def relative_length(self) -> NDArray[np.float64]:
        return _against_mean(self.length)

    @cached_property
    def timeline(self) -> "Timeline":
        return Timeline(self)

    @cached_property
    def years(self) -> range:
        """The years that the messages span, and the one before, which January's messages talk about."""
        moments = np.clip([self.at.min(), self.at.max()], 0, _FAR_FUTURE)
        first, last = (datetime.fromtimestamp(moment, UTC).year for moment in moments)
        return range(first - 1, last + 1)

    @cached_property
    def substance(self) -> Scores:
        """Log length against the mean for the same role, so that a wordy assistant does not bury the user."""
        size: Scores = np.log1p(self.length, dtype=np.float32)
        side = self.from_user.astype(np.intp)
        size -= (np.bincount(side, size) / np.maximum(np.bincount(side), 1)).take(side)
        return np.minimum(size, 1)


def _against_mean(lengths: NDArray[Any]) -> NDArray[np.float64]:
    relative: NDArray[np.float64] = lengths / (lengths.mean() or 1)
    return relative


class Timeline:
    """The rows in the order they were said, in sittings: stretches of one conversation with no long pause.

    Each row has a slot. Empty slots lie between sittings, so that shifting an array of slots by up to `REACH`
    reaches a passage's neighbours and never another sitting.
    """

    def __init__(self, rows: MessageColumns) -> None:
        order = np.lexsort((rows.position, rows.session))
        opens = np.ones(len(rows), bool)
        opens[1:] = (np.diff(rows.session[order]) != 0) | (np.diff(rows.at[order]) > _PAUSE)
        sitting = np.cumsum(opens)
        self.sitting, self.slot = np.empty((2, len(rows)), np.intp)
        self.sitting[order] = sitting - 1
        self.slot[order] = np.arange(len(rows)) + REACH * sitting
        self.size = len(rows) + REACH * (int(sitting[-1]) + 1)
        self.relative_sitting_length = _against_mean(np.bincount(self.sitting, rows.length))

        # People send several short messages in a row; such a run is one turn.
        takes_over = opens.copy()
        takes_over[1:] |= (np.diff(rows.speaker[order]) != 0) | np.diff(rows.from_user[order])
        turns = np.zeros(self.size, np.int32)
        turns[self.slot[order]] = np.cumsum(takes_over) + 1
        previous = _shifted(turns, 0) - 1
        self._in_previous_turn = {shift: _shifted(turns, shift) == previous for shift in range(-REACH, 0)}

    def best_nearby(self, scores: Scores) -> Scores:
        """For each row, the best score within `REACH` passages, its own included."""
        slots = self._in_slots(scores)
        return self._best_of(_shifted(slots, shift) for shift in range(-REACH, REACH + 1))

    def best_in_previous_turn(self, scores: Scores) -> Scores:
        """For each row, the best score among the nearby messages that it replies to."""
        slots = self._in_slots(scores)
        return self._best_of(_shifted(slots, shift) * replied for shift, replied in self._in_previous_turn.items())

    def _in_slots(self, scores: Scores) -> Scores:
        slots = np.zeros(self.size, np.float32)
        slots[self.slot] = scores
        return slots

    def _best_of(self, shifted: Iterable[Scores]) -> Scores:
        return reduce(np.maximum, shifted).take(self.slot - REACH)


def _shifted(slots: NDArray[Any], shift: int) -> NDArray[Any]:
    """For each slot but the empty ones at the two ends, what is `shift` slots later."""
    return slots[REACH + shift : len(slots) - REACH + shift]
