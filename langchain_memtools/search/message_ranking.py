"""Scores a user's past messages for a query, as a weighted sum of signals."""

import time
from collections.abc import Iterator
from functools import reduce
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from langchain_memtools.search import cues
from langchain_memtools.search.cues import Trait
from langchain_memtools.search.dates import Period, named_periods
from langchain_memtools.search.message_columns import MessageColumns, Scores
from langchain_memtools.search.message_words import Matcher, WordMatches
from langchain_memtools.search.terms import query_terms

# docs/search-quality.md has what each signal adds, and benchmarks/evidence.py measures it.
WEIGHTS = {
    "words": 3.0,
    "coverage": 2.0,
    "meaning": 3.0,
    "best nearby": 3.0,
    "sitting": 1.0,
    "reply": 1.5,
    "speaker": 2.5,
    "date": 5.0,
    "answer kind": 2.0,
    "substance": 1.0,
    "asks": -0.5,
}
_WEEK = 7 * 86400

Signal = tuple[str, NDArray[Any]]


def rank_messages(
    query: str, similarity: Scores | None, keywords: Matcher, rows: MessageColumns, now: float | None = None
) -> Scores:
    """One score for each row; higher is better, and 0 means that nothing links the row to the query."""
    if not len(rows):
        return np.zeros(0, np.float32)
    found = signals(query, similarity, keywords, rows, time.time() if now is None else now)
    weights = np.array([[WEIGHTS[name]] for name in found], np.float32)
    total: Scores = (weights * np.array(list(found.values()), np.float32)).sum(axis=0)
    total += 1 - total.min()
    if similarity is None:
        total *= (found["coverage"] > 0) | (found["reply"] > 0) | (found.get("date", 0) == 1)
    return total


def signals(
    query: str, similarity: Scores | None, keywords: Matcher, rows: MessageColumns, now: float
) -> dict[str, NDArray[Any]]:
    """Each signal that applies to the query, with a value of at most 1 for every row."""
    speakers, topic = cues.mentions(query, rows.speakers)
    words = WordMatches(query_terms(topic), keywords, rows)
    return dict(chain(_content(words, similarity, rows), _circumstances(query, speakers, rows, now)))


def _content(words: WordMatches, similarity: Scores | None, rows: MessageColumns) -> Iterator[Signal]:
    """How well what was said, in a message and around it, fits the query."""
    timeline = rows.timeline
    yield "words", _scaled(words.with_neighbours())
    yield "coverage", words.coverage() ** 2  # squared, so that it mostly rewards holding the whole query
    yield "sitting", _scaled(words.in_sitting())
    match = _scaled(words.alone())
    if similarity is not None:
        meaning = _scaled(similarity - similarity.min())
        yield "meaning", meaning
        match = (match + meaning) / 2
    yield "best nearby", timeline.around(match).max(axis=0)
    yield "reply", timeline.best_in_previous_turn(match * rows.asks)


def _circumstances(query: str, speakers: list[int], rows: MessageColumns, now: float) -> Iterator[Signal]:
    """Who said a message, when, and what kind of message it is."""
    if speakers:
        yield "speaker", np.logical_or.reduce([rows.speaker == code for code in speakers])
    elif (about_user := cues.about_user(query)) is not None:
        yield "speaker", rows.from_user == about_user
    if periods := named_periods(query, now, rows.years):
        # "What should I cook today?" names a day, but is not about what was said on it.
        yield "date", _closeness(rows.at, periods) * (1 if cues.looks_back(query) else 0.2)
    if cues.wants_time(query):
        yield "answer kind", rows.has(Trait.TELLS_TIME)
    elif cues.wants_name(query):
        yield "answer kind", rows.has(Trait.HAS_NAME)
    yield "substance", rows.substance
    yield "asks", rows.asks


def _closeness(at: NDArray[np.float64], periods: list[Period]) -> NDArray[np.float64]:
    """1 inside a period, fading outside. People tell of a thing in the days after it, and less often ahead of it."""
    distance = reduce(np.minimum, (np.maximum(4 * (start - at), at - end) for start, end in set(periods)))
    closeness: NDArray[np.float64] = np.exp(-np.maximum(distance, 0) / _WEEK)
    return closeness


def _scaled(values: NDArray[Any]) -> Scores:
    scaled: Scores = np.divide(values, values[values.argmax()] or 1, dtype=np.float32)
    return scaled
