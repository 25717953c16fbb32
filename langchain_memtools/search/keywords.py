"""BM25 over rows of hashed terms."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from langchain_memtools.search.growing import Growing

_K1, _B = 1.2, 0.75
_BEST_MATCH = 0.3
Integers = NDArray[np.int64]
Matches = tuple[Integers, Integers, Integers]


class Keywords:
    """Rows are only ever added. New ones are searched by a scan, until there are enough to be worth sorting."""

    def __init__(self, reused: bool = True) -> None:
        self._reused = reused
        self._lengths = Growing(np.int64)
        self._postings = np.zeros(0, np.uint64)  # term << 32 | row, sorted
        self._new_terms = np.zeros(0, np.uint32)
        self._new_rows = np.zeros(0, np.uint32)
        self._last: tuple[list[int], Matches] | None = None  # one search may ask for the same terms several times

    @property
    def lengths(self) -> Integers:
        return self._lengths.values

    @property
    def nbytes(self) -> int:
        return self._lengths.nbytes + self._postings.nbytes + 2 * self._new_terms.nbytes

    def add(self, terms: NDArray[np.uint32], lengths: Integers) -> None:
        first, self._last = len(self.lengths), None
        self._lengths.extend(lengths)
        rows = np.repeat(np.arange(first, first + len(lengths), dtype=np.uint32), lengths)
        self._new_terms = np.concatenate([self._new_terms, terms])
        self._new_rows = np.concatenate([self._new_rows, rows])

    def _sort(self) -> None:
        new = np.sort(self._new_terms.astype(np.uint64) << np.uint64(32) | self._new_rows)
        self._postings = np.insert(self._postings, self._postings.searchsorted(new), new)
        self._new_terms = self._new_rows = np.zeros(0, np.uint32)

    def matches(self, terms: Sequence[int]) -> Matches:
        """For each row that holds one of the distinct terms: the term's place in `terms`, the row, and the count."""
        if self._last is None or self._last[0] != terms:
            self._last = list(terms), self._find(terms)
        return self._last[1]

    def _find(self, terms: Sequence[int]) -> Matches:
        if self._reused and len(self._new_terms) > len(self._postings) // 256:
            self._sort()
        wanted = np.array(terms, np.uint64)
        pairs = self._sorted_pairs(wanted)
        if len(self._new_terms) and len(wanted):
            pairs = np.concatenate([pairs, self._new_pairs(wanted)])
        # Equal pairs are neighbours in both parts, and no row is in both.
        edges = np.empty(len(pairs) + 1, bool)
        edges[0] = edges[-1] = True
        np.not_equal(pairs[1:], pairs[:-1], out=edges[1:-1])
        bounds = edges.nonzero()[0]
        pairs = pairs[bounds[:-1]]
        return pairs >> 32, pairs & 0xFFFFFFFF, bounds[1:] - bounds[:-1]

    def _sorted_pairs(self, wanted: NDArray[np.uint64]) -> Integers:
        if not len(self._postings):
            return np.zeros(0, np.int64)
        lowest = wanted << np.uint64(32)
        starts = self._postings.searchsorted(lowest)
        sizes = self._postings.searchsorted(lowest | np.uint64(0xFFFFFFFF)) - starts
        term = np.arange(len(wanted)).repeat(sizes)
        places = np.arange(len(term)) + (starts - sizes.cumsum() + sizes)[term]
        pairs: Integers = term << 32 | (self._postings[places].view(np.int64) & 0xFFFFFFFF)
        return pairs

    def _new_pairs(self, wanted: NDArray[np.uint64]) -> Integers:
        # A table on the low bits rules out nearly every term in one pass, however many are wanted.
        possible = np.zeros(1 << 16, bool)
        possible[wanted.astype(np.uint16)] = True
        places = possible.take(self._new_terms.astype(np.uint16)).nonzero()[0]
        order = wanted.argsort()
        found = self._new_terms[places]
        term = order.take(wanted[order].searchsorted(found), mode="clip")
        pairs: Integers = (term << 32 | self._new_rows[places])[wanted[term] == found]
        pairs.sort()
        return pairs

    def scores(self, terms: Sequence[int], among: NDArray[np.bool_] | None = None) -> NDArray[Any]:
        """For each row: its BM25 as a share of the best, plus a bonus that mostly goes to holding the whole query.

        Only the rows `among` count towards the statistics, so a score does not depend on what else is loaded.
        """
        term, row, count = self.matches(terms)
        lengths = self.lengths
        if among is None:
            total, words = len(lengths), len(self._postings) + len(self._new_terms)
        else:
            kept = among[row]
            term, row, count = term[kept], row[kept], count[kept]
            counted = among.nonzero()[0]
            total, words = len(counted), int(lengths.take(counted).sum())
        if not len(row):
            return np.zeros(len(lengths))
        rarity = rarity_of(np.maximum(np.bincount(term, minlength=len(terms)), 1), total)
        share = (rarity / rarity.sum())[term]
        scores = np.bincount(row, share * saturated(count, lengths[row] * (total / words)), len(lengths))
        # From here on only the rows that match, which in a large index are few.
        matched, coverage = scores.take(row), np.bincount(row, share, len(lengths)).take(row)
        scores[row] = matched * (_BEST_MATCH / matched.max()) + coverage * coverage * (1 - _BEST_MATCH)
        return scores


def rarity_of(holders: NDArray[Any], total: int) -> NDArray[Any]:
    rarity: NDArray[Any] = np.log((total + 1) / (holders + 0.5))
    return rarity


def saturated(count: NDArray[Any], relative_length: NDArray[Any]) -> NDArray[Any]:
    weight: NDArray[Any] = count * (_K1 + 1) / (count + _K1 * (1 - _B) + (_K1 * _B) * relative_length)
    return weight
