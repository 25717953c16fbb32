"""How well a query's words match each passage: by itself, with its neighbours, and with its whole sitting."""

from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from langchain_memtools.search.keywords import Integers, rarity_of, saturated
from langchain_memtools.search.message_columns import REACH, MessageColumns

# The share of a word's weight that passes to the passage n places later. An answer follows its subject more often
# than it comes before it.
_CARRY = {-2: 0.4, -1: 0.4, 1: 0.7, 2: 0.7}
_MOST_TERMS = 32  # memory grows with terms times rows, so a long query is cut to its rarest terms


class Matcher(Protocol):
    def matches(self, terms: list[int]) -> tuple[Integers, Integers, Integers]:
        """As `Keywords.matches`."""


class WordMatches:
    """Each method gives one value for every row."""

    def __init__(self, terms: list[int], keywords: Matcher, rows: MessageColumns) -> None:
        term, row, count = keywords.matches(terms)
        holders = np.bincount(term, minlength=len(terms))
        rarities = rarity_of(holders, len(rows))
        self._whole_query = rarities.sum() or 1
        if len(terms) > _MOST_TERMS:
            kept = np.sort(np.argsort(np.where(holders, holders, len(rows) + 1), kind="stable")[:_MOST_TERMS])
            wanted = np.isin(term, kept)
            term, row, count = np.searchsorted(kept, term[wanted]), row[wanted], count[wanted]
            rarities = rarities[kept]
        self._rows, self._terms = rows, len(rarities)
        self._term, self._row, self._count, self._rarity = term, row, count, rarities[term]
        self._weight = self._rarity * saturated(count, rows.relative_length[row])

    def alone(self) -> NDArray[Any]:
        """BM25."""
        return np.bincount(self._row, self._weight, len(self._rows))

    def coverage(self) -> NDArray[Any]:
        """The share of the query that the passage holds, with rare words counting for more."""
        share: NDArray[Any] = np.bincount(self._row, self._rarity, len(self._rows)) / self._whole_query
        return share

    def with_neighbours(self) -> NDArray[Any]:
        """BM25 in which a passage may borrow a word from a neighbour. Each word counts once."""
        timeline = self._rows.timeline
        own = np.zeros(self._terms * timeline.size, np.float32)
        own[self._term * timeline.size + timeline.slot[self._row]] = self._weight
        best = own.copy()
        inner = best[REACH:-REACH]
        for shift, share in _CARRY.items():
            np.maximum(inner, share * own[REACH - shift : -REACH - shift], out=inner)
        scores: NDArray[Any] = best.reshape(self._terms, timeline.size).sum(axis=0)[timeline.slot]
        return scores

    def in_sitting(self) -> NDArray[Any]:
        """BM25 of the message's sitting, taken as one text."""
        sitting, length = self._rows.timeline.sitting, self._rows.timeline.relative_sitting_length
        cells = self._term * len(length) + sitting[self._row]
        counts = np.bincount(cells, self._count, self._terms * len(length)).reshape(self._terms, len(length))
        rarities = rarity_of((counts > 0).sum(axis=1), len(length))
        scores: NDArray[Any] = (rarities @ saturated(counts, length))[sitting]
        return scores
