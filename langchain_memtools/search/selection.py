"""Chooses passages from a user's index: the best for a search, or those that a turn's budget is best spent on."""

import time
from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from langchain_memtools.search import top
from langchain_memtools.search.cues import Trait
from langchain_memtools.search.dates import named_periods
from langchain_memtools.search.eligibility import Eligibility, Mask
from langchain_memtools.search.entry import Entry, Role
from langchain_memtools.search.index import Index
from langchain_memtools.search.intent import Need
from langchain_memtools.search.keywords import Integers
from langchain_memtools.search.languages import is_english
from langchain_memtools.search.message_columns import Scores
from langchain_memtools.search.message_entries import MessageEntries, Rows
from langchain_memtools.search.message_ranking import Probe, rank_passages
from langchain_memtools.search.relevance import inflation
from langchain_memtools.search.shortlist import rows_to_rank
from langchain_memtools.search.terms import query_terms
from langchain_memtools.storage.handle import Storage

QUOTED_CHARACTERS = 1000  # at most, of one passage
_LINE_CHARACTERS = 18  # what a passage's date and speaker take, on average
_SHORTEST_WORTHWHILE = 60  # characters. "Yes!" costs little, but that is no reason to prefer it.
_SAMPLED = 64
_PAGE = 100
# Advice that ignores these can do harm, so a few go with it however much else sounds more like the request.
_RESTRICTIONS = "allergic allergy anaphylaxis intolerant intolerance coeliac celiac vegan vegetarian halal kosher"
_SURE_RESTRICTIONS = 4
_SHORT_STATEMENT = 160  # characters


class Budget(NamedTuple):
    """Makes a search choose for an agent's turn."""

    characters: int
    min_similarity: float | None = None  # the developer's, in place of our floors; a shared word also passes
    rivals: Sequence[tuple[float, int]] = ()  # the closeness and characters of each memory that shares the budget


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
    closeness: float  # for a turn, that of its rank: the best passage has the highest that any has
    repeats: tuple[float, ...]  # the other times at which the same was said


def select(storage: Storage, index: Index, probe: Probe, count: int, narrowing: Narrowing) -> list[Candidate]:
    """Best first."""
    if not len(index):
        return []
    budget, now = narrowing.budget, time.time()
    terms = shortlisting_terms(probe)
    rows, similarity = rows_to_rank(storage, index, terms, probe.vector, 0 if budget else count, quick=bool(budget))
    in_scope = _in_scope(index, rows, narrowing)
    if not in_scope.any():
        return []
    probe = probe._replace(inflation=inflation(probe, _sampled_cosines(index, probe)))
    eligibility = Eligibility(probe, rows, similarity)
    allowed = in_scope & eligibility.for_search()
    if budget:
        allowed = eligibility.for_turn(allowed, budget.min_similarity, now)
        if not allowed.any():
            return []
    scores = rank_passages(probe, similarity, rows.keywords, rows.columns, now)
    allowed &= scores > 0
    if budget:
        cost = np.minimum(rows.size, QUOTED_CHARACTERS) + _LINE_CHARACTERS
        if probe.need is Need.ADVICE:
            sure = top.best_among(_restrictions(rows, in_scope), scores, _SURE_RESTRICTIONS)
            allowed[sure], scores[sure] = True, scores.max() + np.log(cost[sure])
        groups = _within(budget.characters, cost, rows, allowed, scores, count)
        places = [group[0] for group in groups]
        closeness = sorted(eligibility.closeness[places].tolist(), reverse=True)
        groups = groups[: _beside_rivals(budget, closeness, cost[places].tolist())]
        if not named_periods(probe.text, now, rows.columns.years):
            groups = [_latest_first(group, rows) for group in groups]
    else:
        best = _of_messages(rows, allowed, scores, count) if narrowing.one_per_message else None
        groups = [[place] for place in (top.best_among(allowed, scores, count).tolist() if best is None else best)]
        closeness = eligibility.closeness[[place for (place,) in groups]].tolist()
    places = [group[0] for group in groups]
    cosines = [None] * len(places) if similarity is None else similarity[places].tolist()
    numbers = zip(scores[places].tolist(), cosines, closeness[: len(places)], strict=True)
    sessions = [index.collections.distinct[code] for code in rows.conversation[places].tolist()]
    entries = Entry.parse_all([index.bodies[row] for row in rows.rows[places].tolist()])
    repeats = [tuple(rows.columns.at[group[1:]].tolist()) if len(group) > 1 else () for group in groups]
    return [
        Candidate(session, entry, *figures, times)
        for session, entry, figures, times in zip(sessions, entries, numbers, repeats, strict=True)
    ]


def shortlisting_terms(probe: Probe) -> list[int]:
    advises = probe.for_turn and probe.need is Need.ADVICE
    return query_terms(f"{probe.text} {probe.context} {_RESTRICTIONS if advises else ''}")


def _restrictions(rows: Rows, among: Mask) -> Mask:
    """Where the user says in a few words what they cannot have."""
    has_word = np.bincount(rows.keywords.matches(query_terms(_RESTRICTIONS))[1], minlength=len(among)) > 0
    columns = rows.columns
    found: Mask = among & has_word & columns.from_user & ~columns.asks & (rows.size <= _SHORT_STATEMENT)
    return found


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


def _sampled_cosines(index: Index, probe: Probe) -> Scores:
    """Of the user's own passages, which are in their language, and from all over: a shortlist has only the closest."""
    if probe.vector is None or not (index.sample or index.with_vectors) or is_english(probe.text):
        return np.zeros(0, np.float32)
    own = (MessageEntries.of(index).roles == Role.HUMAN.value).nonzero()[0]
    own = own[:: len(own) // _SAMPLED + 1]
    return index.sample.similarities[own] if index.sample else index.similarities(probe.vector, "cosine", own)


def _within(characters: int, cost: Integers, rows: Rows, allowed: Mask, scores: Scores, count: int) -> list[list[int]]:
    """The passages that give the most for their length, each with its repeats, until `characters` are spent."""
    # A score is the logarithm of the odds that a passage is needed, so this is the odds for each character.
    worth = scores - np.log(np.maximum(cost, _SHORTEST_WORTHWHILE))
    groups: dict[object, list[int]] = {}
    columns = (rows.fingerprint, rows.columns.speaker, rows.columns.role, cost)
    pages = _best_first(allowed.nonzero()[0], worth, rows.columns.at)
    for place, fingerprint, speaker, role, size in chain.from_iterable(
        zip(places.tolist(), *(column[places].tolist() for column in columns), strict=True) for places in pages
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


def _best_first(places: Integers, worth: Scores, at: NDArray[np.float64]) -> Iterator[Integers]:
    """A page at a time, as a budget seldom reaches the second. Of two that are worth the same, the newer is first."""
    while len(places):
        values, size = worth[places], min(_PAGE, len(places))
        later = values < np.partition(values, -size)[-size]
        page, places = places[~later], places[later]
        yield page[np.lexsort((at[page], worth[page]))[::-1]]


def _beside_rivals(budget: Budget, closeness: list[float], costs: list[int]) -> int:
    """How many of the passages the closer memories leave room for. The others need not be read."""
    left, rivals = budget.characters, sorted(budget.rivals)
    for count, (close, cost) in enumerate(zip(closeness, costs, strict=True)):
        while rivals and rivals[-1][0] > close:
            _, taken = rivals.pop()
            if taken < left - budget.characters // 10:  # sizes are estimates, and one that may not fit takes no room
                left -= taken
        if left <= 0:
            return count
        left -= cost
    return len(costs)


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
