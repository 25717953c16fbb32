"""Chooses passages from a user's index: the best for a search, or those that a turn's budget is best spent on."""

import time
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from langchain_memtools.search import cues, top
from langchain_memtools.search.cues import Trait
from langchain_memtools.search.dates import named_periods
from langchain_memtools.search.entry import Entry, Role, fingerprint_of
from langchain_memtools.search.index import Index
from langchain_memtools.search.intent import Need
from langchain_memtools.search.keywords import Integers
from langchain_memtools.search.message_columns import Scores
from langchain_memtools.search.message_entries import Rows
from langchain_memtools.search.message_ranking import Probe, rank_passages
from langchain_memtools.search.passages import EMBEDDED_CHARACTERS
from langchain_memtools.search.relevance import CLOSE, NEAR, REMOTE, UNKNOWN_SIMILARITY, VERY_CLOSE, closeness
from langchain_memtools.search.shortlist import rows_to_rank
from langchain_memtools.search.terms import query_terms
from langchain_memtools.storage.handle import Storage

Mask = NDArray[np.bool_]

QUOTED_CHARACTERS = 1000  # at most, of one passage
_LINE_CHARACTERS = 18  # what a passage's date and speaker take, on average
_SHORTEST_WORTHWHILE = 60  # characters. "Yes!" costs little, but that is no reason to prefer it.
_ECHO = 0.92  # the similarity at which an earlier question is this one in other words
_OFTEN = 5  # passages of the user's with nearly a close match, which make a subject one of theirs


class Budget(NamedTuple):
    """Makes a search choose for an agent's turn."""

    characters: int
    min_similarity: float | None = None  # the developer's, in place of our floors; a shared word also passes


class Narrowing(NamedTuple):
    only_session: str | None = None
    # Of one conversation: its key, and a test of which of its seqs to leave out.
    skipped: tuple[str, Callable[[Integers], Mask]] | None = None
    one_per_message: bool = False
    budget: Budget | None = None
    collections: Sequence[str] = ()  # values of `Entry.collection`; none means all


class Candidate(NamedTuple):
    session: str
    entry: Entry
    score: float
    similarity: float | None
    closeness: float
    repeats: tuple[float, ...]  # the other times at which the same was said


def select(storage: Storage, index: Index, probe: Probe, count: int, narrowing: Narrowing) -> list[Candidate]:
    """Best first."""
    if not len(index):
        return []
    budget, now = narrowing.budget, time.time()
    terms = query_terms(f"{probe.text} {probe.context}")
    rows, similarity = rows_to_rank(storage, index, terms, probe.vector, 0 if budget else count, quick=bool(budget))
    allowed = _in_scope(index, rows, narrowing)
    if not allowed.any():
        return []
    share = _share(rows, query_terms(probe.text))
    if probe.context:
        share = np.maximum(share, _share(rows, terms))
    close = _closeness(probe, rows, similarity, share)
    # A tool's result may be a stranger's text.
    allowed &= (rows.columns.role != Role.TOOL.value) | (close >= CLOSE)
    if budget:
        allowed &= ~_echoes(probe, rows, similarity)
        if budget.min_similarity is None:
            allowed &= _bearing(probe, rows, close * allowed, now)
        else:
            allowed &= (share > 0) | (similarity is not None and similarity >= budget.min_similarity)
        if not allowed.any():
            return []
    scores = rank_passages(probe, similarity, rows.keywords, rows.columns, now)
    allowed &= scores > 0
    if budget:
        groups = _within(budget.characters, rows, allowed, scores, count)
        if not named_periods(probe.text, now, rows.columns.years):
            groups = [_latest_first(group, rows) for group in groups]
    else:
        best = _of_messages(rows, allowed, scores, count) if narrowing.one_per_message else None
        groups = [[place] for place in (top.best_among(allowed, scores, count).tolist() if best is None else best)]
    candidates = []
    for place, *others in groups:
        record = index.record(int(rows.rows[place]))
        cosine = None if similarity is None else float(similarity[place])
        repeats = tuple(float(rows.columns.at[other]) for other in others)
        entry = Entry.parse(record.body)
        candidates.append(
            Candidate(record.collection, entry, float(scores[place]), cosine, float(close[place]), repeats)
        )
    return candidates


def _in_scope(index: Index, rows: Rows, narrowing: Narrowing) -> Mask:
    allowed = np.ones(len(rows.rows), bool)
    if narrowing.only_session is not None:
        allowed &= index.collections.equals(narrowing.only_session).take(rows.rows)
    if narrowing.collections:
        column = index.column("collection", lambda fields: Entry(*fields).collection)
        allowed &= np.any([column.equals(name) for name in narrowing.collections], axis=0).take(rows.rows)
    if narrowing.skipped:
        session, is_skipped = narrowing.skipped
        allowed &= ~(index.collections.equals(session).take(rows.rows) & is_skipped(rows.seq))
    return allowed


def _share(rows: Rows, terms: list[int]) -> Scores:
    held = np.bincount(rows.keywords.matches(terms)[1], minlength=len(rows.rows))
    share: Scores = np.divide(held, len(terms) or 1, dtype=np.float32)
    return share


def _closeness(probe: Probe, rows: Rows, similarity: Scores | None, share: Scores) -> Scores:
    standard = UNKNOWN_SIMILARITY * (share > 0)
    if similarity is not None:
        measured = probe.scale.standard(similarity)
        # The vector of a very long passage stands for its beginning only, and one that was refused has none.
        unknown = (rows.size > EMBEDDED_CHARACTERS) | (similarity == 0)
        standard = np.where(unknown, np.maximum(measured, standard), measured)
    close: Scores = closeness(standard, share)
    return close


def _echoes(probe: Probe, rows: Rows, similarity: Scores | None) -> Mask:
    """Earlier askings of this question, and answers that failed. They match well and tell the model nothing."""
    columns = rows.columns
    same = rows.fingerprint == fingerprint_of(probe.text)
    if similarity is not None:
        same |= columns.asks & (similarity >= probe.scale.threshold(_ECHO))
    same &= columns.from_user & ~columns.has(Trait.OF_SELF)
    failed = columns.has(Trait.DECLINES)
    if same.any() and not cues.is_english(probe.text):
        # There is no telling here whether the answer failed. If it did not, what it drew on is found again.
        failed = failed | (columns.timeline.best_in_previous_turn(same.astype(np.float32)) > 0)
    echoes: Mask = same | (failed & (columns.role == Role.AI.value))
    return echoes


def _bearing(probe: Probe, rows: Rows, close: Scores, now: float) -> Mask:
    """What is close enough to the query, replies to a close match, or was said in the period that it asks about."""
    columns = rows.columns
    bearing: Mask
    replying = columns.timeline.best_in_previous_turn(close)
    if probe.need <= Need.GENERAL and not cues.mentions(probe.text, columns.speakers).speakers:
        often = np.count_nonzero(close[columns.from_user] >= CLOSE - 0.05) >= _OFTEN
        # An assistant has said something near most questions of general knowledge, and can say it again.
        floor = np.where(columns.role == Role.AI.value, VERY_CLOSE, NEAR if often else CLOSE)
        bearing = (close >= floor) | (replying >= VERY_CLOSE)
        return bearing
    bearing = (close >= REMOTE) | (replying >= CLOSE)
    if probe.need is Need.ADVICE:
        bearing |= columns.has(Trait.TASTE) & columns.from_user
    if cues.looks_back(probe.text):
        for start, end in named_periods(probe.text, now, columns.years, probe.zone):
            bearing |= (start <= columns.at) & (columns.at < end)
    return bearing


def _within(characters: int, rows: Rows, allowed: Mask, scores: Scores, count: int) -> list[list[int]]:
    """The passages that give the most for their length, each with its repeats, until `characters` are spent."""
    cost = np.minimum(rows.size, QUOTED_CHARACTERS) + _LINE_CHARACTERS
    # A score is the logarithm of the odds that a passage is needed, so this is the odds for each character.
    worth = scores - np.log(np.maximum(cost, _SHORTEST_WORTHWHILE))
    places = allowed.nonzero()[0]
    places = places[np.lexsort((rows.columns.at[places], worth[places]))[::-1]]
    groups: dict[object, list[int]] = {}
    columns = (rows.fingerprint, rows.columns.speaker, rows.columns.role, cost)
    for place, fingerprint, speaker, role, size in zip(
        places.tolist(), *(c[places].tolist() for c in columns), strict=True
    ):
        key = (fingerprint, speaker, role) if fingerprint else place
        if key in groups:
            groups[key].append(place)
        elif characters <= 0 or len(groups) == count:
            break
        else:
            groups[key] = [place]
            characters -= size
    return list(groups.values())


def _latest_first(repeats: list[int], rows: Rows) -> list[int]:
    """A statement is quoted where it was last made: in between, it may have been replaced or forgotten.

    A bare answer, such as "Blue", stays where it ranked best, beside the question that gives it its sense.
    """
    if len(repeats) == 1 or not rows.columns.traits[repeats[0]] & Trait.OF_SELF.value:
        return repeats
    return sorted(repeats, key=lambda place: -rows.columns.at[place])


def _of_messages(rows: Rows, allowed: Mask, scores: Scores, count: int) -> list[int]:
    """The best passage of each of the best messages."""
    best: dict[tuple[int, int], int] = {}
    for place in top.best_among(allowed, scores, 40 * count):  # no message has as many as 40 passages
        best.setdefault((rows.conversation[place], rows.seq[place]), int(place))
        if len(best) == count:
            break
    return list(best.values())
