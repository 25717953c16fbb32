"""Finding the memory to change by what it says, when its id is not known."""

import dataclasses

from langchain_memtools.checks import checked_number, checked_text, key_of
from langchain_memtools.memories.model import SimilarUpdate
from langchain_memtools.memories.recall import Search, recall
from langchain_memtools.memories.selection import Selection
from langchain_memtools.memories.writing import Edit, update
from langchain_memtools.runtime import Runtime
from langchain_memtools.search.similarity import Metric, checked_metric, reaches
from langchain_memtools.steps import Steps


def closest(
    runtime: Runtime, concept: str, collection: str, threshold: float | None, default: float, metric: Metric
) -> Steps[Search]:
    """A search for all that reach the threshold. A default is a cosine, which the length of a vector cannot sway."""
    text, selection = checked_text(concept, "concept"), Selection((key_of(collection, "collection"),))
    metric = checked_metric(metric)
    if threshold is None:
        threshold, metric = (yield from runtime.embedder.scale()).strict(default), "cosine"
    return Search(text, selection, None, checked_number(threshold, "threshold"), metric, "vector")


def update_closest(runtime: Runtime, user: str, search: Search, edit: Edit) -> Steps[tuple[SimilarUpdate, str | None]]:
    """Also gives the text that was replaced, if any was."""
    runtime.check_writable()
    found = yield from recall(runtime, user, search._replace(k=1, min_similarity=None))
    match = found[0].hit() if found else None
    if match is None or not reaches(match.similarity, search.min_similarity or 0):
        return SimilarUpdate(False, match), None
    updated = yield from update(runtime, user, found[0].record.collection, found[0].record.id, edit)
    return SimilarUpdate(True, dataclasses.replace(match, memory=updated)), match.memory.text
