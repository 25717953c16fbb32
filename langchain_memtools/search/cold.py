"""Searches the messages of a user who has no index in this process, by reading only the entries worth ranking."""

import numpy as np

from langchain_memtools.search import top
from langchain_memtools.search.index import Index, Sample
from langchain_memtools.search.keywords import Integers, rarity_of, saturated
from langchain_memtools.search.shortlist import RANKED_IN_FULL
from langchain_memtools.search.similarity import from_distances
from langchain_memtools.storage import spaces
from langchain_memtools.storage.contract import Survey, Vector, VectorEngine
from langchain_memtools.storage.transaction import Head

_AROUND = np.arange(-2, 3)
_SHORTLIST, _SMALL_SAMPLE = 1500, 600  # entries


def sample_size(head: Head, count: int, has_room: bool) -> int:
    """How many entries to read for the best `count` or, if that is 0, for a turn."""
    if count:
        return max(RANKED_IN_FULL, 20 * count)
    if head.rev > RANKED_IN_FULL:
        return _SHORTLIST  # an index of so many would not rank them all either
    # A user for whom the cache has no room pays for a sample on every turn, and not just on the first two.
    return RANKED_IN_FULL if has_room else _SMALL_SAMPLE


def sampled_index(
    engine: VectorEngine, user: str, head: Head, session: str | None, terms: list[int], vector: Vector, size: int
) -> Index:
    """An index for this one search, of at most `size` entries: the best by meaning and by words, with neighbours."""
    survey = engine.survey(user, spaces.MESSAGE, session, vector, terms)
    order = survey.revs.argsort()
    revs, similarities = survey.revs[order], from_distances(survey.distances[order], "cosine")
    places = np.arange(len(revs)) if len(revs) <= size else _best(similarities, _word_scores(survey)[order], size)
    records = engine.fetch(user, spaces.MESSAGE, revs[places].tolist()) if len(places) else []
    index = Index(user, spaces.MESSAGE, head, with_vectors=False)
    index.add(records)
    places = revs.searchsorted(index.revs)  # an entry may have gone since the survey
    index.sample = Sample(places, similarities[places].astype(np.float32), whole=len(revs) <= size)
    return index


def _word_scores(survey: Survey) -> Vector:
    """BM25, as if no word were repeated."""
    rarity = rarity_of(survey.held.sum(axis=0), len(survey.revs))
    relative_length = survey.term_counts / (survey.term_counts.mean() or 1)
    scores: Vector = (survey.held * rarity).sum(axis=1) * saturated(np.ones(1), relative_length)
    return scores


def _best(similarities: Vector, words: Vector, size: int) -> Integers:
    """Takes from the two rankings in turn, each entry with its neighbours, until there are `size`."""
    rankings = top.best(similarities, size), top.best_among(words > 0, words, size)
    turn = np.concatenate([np.arange(len(ranking)) for ranking in rankings]).argsort(kind="stable")
    wanted = (np.concatenate(rankings)[turn, None] + _AROUND).clip(0, len(similarities) - 1).ravel()
    _, first = np.unique(wanted, return_index=True)
    places: Integers = np.sort(wanted[np.sort(first)[:size]])
    return places
