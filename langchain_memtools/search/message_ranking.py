"""Scores the passages of a user's messages for a query, as a weighted sum of signals."""

from collections.abc import Iterator
from datetime import UTC, tzinfo
from functools import reduce
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from langchain_memtools.search import cues
from langchain_memtools.search.calibration import REFERENCE, Scale
from langchain_memtools.search.cues import Trait
from langchain_memtools.search.dates import Period, named_periods
from langchain_memtools.search.intent import Need
from langchain_memtools.search.keywords import Integers
from langchain_memtools.search.languages import is_english
from langchain_memtools.search.message_columns import MessageColumns, Scores
from langchain_memtools.search.message_words import Matcher, WordMatches
from langchain_memtools.search.terms import query_terms
from langchain_memtools.storage.contract import Vector

# The weight of each signal for a look-up, which the words of a question pin down, and for a request for advice, which
# may share no word with what should shape it. docs/search-quality.md says what each adds.
WEIGHTS = {
    "words": (3.0, 1.0),
    "coverage": (2.0, 0.0),
    "meaning": (3.0, 8.0),
    "best nearby": (3.0, 2.5),
    "sitting": (1.0, 0.0),
    "reply": (1.5, 0.0),
    "speaker": (2.7, 3.0),
    "of self": (0.6, 1.7),
    "taste": (0.0, 2.0),
    "date": (5.0, 4.0),
    "when": (2.0, 0.0),
    "substance": (1.0, 0.0),
}
# A turn has room for dozens of passages, and so gains by reaching further than a search for keywords. So does a
# sentence that names no speaker, which is seldom in the words of what answers it.
_BREADTH = 0.4
_LEAST_TRUST = 0.25
_FEWEST_NAMING = 5  # passages, for their mean to say something of the name
_WEEK = 7 * 86400

Signal = tuple[str, NDArray[Any]]


class Probe(NamedTuple):
    """What to search for."""

    text: str
    vector: Vector | None = None
    context: str = ""  # further words to look for, such as the subject of the last turns
    zone: tzinfo = UTC  # in which the text's dates are read
    scale: Scale = REFERENCE
    need: Need = Need.PERSONAL
    for_turn: bool = False
    inflation: float = 0  # see `relevance.inflation`


def rank_passages(
    probe: Probe, similarity: Scores | None, keywords: Matcher, rows: MessageColumns, now: float
) -> Scores:
    """One score for each row; higher is better, and 0 means that nothing links the row to the query."""
    if not len(rows):
        return np.zeros(0, np.float32)
    found = signals(probe, similarity, keywords, rows, now)
    breadth = 0 if similarity is None else _breadth(probe, rows)
    weights = (np.array([WEIGHTS[name] for name in found]) @ [[1 - breadth], [breadth]]).astype(np.float32)
    total: Scores = (weights * np.array(list(found.values()), np.float32)).sum(axis=0)
    total += 1 - total.min()
    if similarity is None:
        total *= (found["coverage"] > 0) | (found["reply"] > 0) | (found.get("date", 0) == 1)
    return total


def _breadth(probe: Probe, rows: MessageColumns) -> float:
    """How far the weights are moved from those of a look-up to those for advice."""
    names_nobody = not cues.mentions(probe.text, rows.speakers).speakers
    if probe.need is Need.ADVICE and names_nobody:
        return 1
    return _BREADTH * _trust(probe) if probe.for_turn or (names_nobody and is_english(probe.text)) else 0


def _trust(probe: Probe) -> float:
    """How much similarity counts. Where a model finds all texts alike, it is mostly noise beside the words."""
    return min(max(1.2 - 3 * probe.inflation, _LEAST_TRUST), 1)


def signals(
    probe: Probe, similarity: Scores | None, keywords: Matcher, rows: MessageColumns, now: float
) -> dict[str, NDArray[Any]]:
    """Each signal that applies to the query, with a value of at most 1 for every row."""
    speakers, topic = cues.mentions(probe.text, rows.speakers)
    terms = query_terms(f"{topic} {probe.context}")
    words = WordMatches(terms, keywords, rows)
    if similarity is not None and (names := [term for term in query_terms(probe.text) if term not in terms]):
        similarity = _discounted(similarity, keywords.matches(names)[1])
    return dict(chain(_content(words, similarity, _trust(probe), rows), _circumstances(probe, speakers, rows, now)))


def _discounted(similarity: Scores, naming: Integers) -> Scores:
    """Takes from the passages that name a speaker what the name alone adds to their similarity.

    To an embedding model, "Thanks, Ann!" is closer to "What does Ann grow?" than "I grow beans" is.
    """
    names = np.zeros(len(similarity), bool)
    names[naming] = True
    if not _FEWEST_NAMING <= np.count_nonzero(names) <= len(names) - _FEWEST_NAMING:
        return similarity
    lift = max(similarity[names].mean() - similarity[~names].mean(), 0)
    discounted: Scores = np.subtract(similarity, lift * names, dtype=np.float32)
    return discounted


def _content(words: WordMatches, similarity: Scores | None, trust: float, rows: MessageColumns) -> Iterator[Signal]:
    """How well what was said, in a passage and around it, fits the query."""
    timeline = rows.timeline
    yield "words", _scaled(words.with_neighbours())
    yield "coverage", words.coverage() ** 2  # squared, so that it mostly rewards holding the whole query
    yield "sitting", _scaled(words.in_sitting())
    match = _scaled(words.alone())
    if similarity is not None:
        meaning = trust * _scaled(similarity - similarity.min())
        yield "meaning", meaning
        match = np.divide(match + meaning, 1 + trust, dtype=np.float32)
    yield "best nearby", timeline.best_nearby(match)
    yield "reply", timeline.best_in_previous_turn(match * rows.asks)


def _circumstances(probe: Probe, speakers: list[int], rows: MessageColumns, now: float) -> Iterator[Signal]:
    """Who said a passage, when, and what kind of passage it is."""
    query = probe.text
    if speakers:
        subject = np.logical_or.reduce([rows.speaker == code for code in speakers])
    else:
        subject = ~rows.from_user if cues.about_assistant(query) else rows.from_user
    yield "speaker", subject
    yield "of self", rows.has(Trait.OF_SELF) & rows.from_user
    yield "taste", rows.has(Trait.TASTE) & rows.from_user
    if periods := named_periods(query, now, rows.years, probe.zone):
        # "What should I cook today?" names a day, but is not about what was said on it.
        yield "date", _closeness(rows.at, periods) * (1 if cues.looks_back(query) else 0.2)
    if cues.wants_time(query):
        yield "when", rows.has(Trait.TELLS_TIME)
    yield "substance", rows.substance


def _closeness(at: NDArray[np.float64], periods: list[Period]) -> NDArray[np.float64]:
    """1 inside a period, fading outside. People tell of a thing in the days after it, and less often ahead of it."""
    distance = reduce(np.minimum, (np.maximum(4 * (start - at), at - end) for start, end in set(periods)))
    closeness: NDArray[np.float64] = np.exp(-np.maximum(distance, 0) / _WEEK)
    return closeness


def _scaled(values: NDArray[Any]) -> Scores:
    scaled: Scores = np.divide(values, values[values.argmax()] or 1, dtype=np.float32)
    return scaled
