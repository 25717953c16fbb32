"""Scores a user's past messages for a query."""

from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from langchain_memtools.search.terms import query_terms


class Keywords(Protocol):
    def scores(self, terms: list[int]) -> NDArray[np.float32]: ...


class Description(NamedTuple):
    """What to index for one message."""

    to_embed: str
    to_match: str
    traits: int


@dataclass(frozen=True, eq=False)
class MessageColumns:
    """Aligned arrays with one row for each indexed message, in any order."""

    session: NDArray[np.integer]
    position: NDArray[np.integer]
    at: NDArray[np.float64]
    speaker: NDArray[np.integer]
    speakers: list[str | None]
    from_user: NDArray[np.bool_]
    length: NDArray[np.integer]
    traits: NDArray[np.integer]


def describe(text: str, speaker: str | None, previous: str | None = None) -> Description:
    return Description(f"{speaker}: {text}" if speaker else text, text, 0)


def rank_messages(
    query: str,
    similarity: NDArray[np.float32] | None,
    keywords: Keywords,
    rows: MessageColumns,
    now: float | None = None,
) -> NDArray[np.float32]:
    """One score for each row; higher is better, and 0 means that nothing links the row to the query."""
    scores = keywords.scores(query_terms(query))
    scores = 0.6 * scores / (scores.max(initial=0) or 1)
    return scores if similarity is None else scores + 0.4 * similarity
