"""Finding the memory to change by what it says, when its id is not known."""

import dataclasses
from collections.abc import Callable
from typing import NamedTuple

import regex

from langchain_memtools.checks import checked_number, checked_text, key_of
from langchain_memtools.memories.claims import match
from langchain_memtools.memories.model import SimilarUpdate, body_of
from langchain_memtools.memories.recall import Found, Search, recall
from langchain_memtools.memories.selection import Selection
from langchain_memtools.memories.words import statement
from langchain_memtools.memories.writing import Edit, update
from langchain_memtools.runtime import Runtime
from langchain_memtools.search.calibration import Scale
from langchain_memtools.search.similarity import Metric, checked_metric, reaches
from langchain_memtools.steps import Steps

_NOT_LATIN = regex.compile(r"[\p{L}--\p{Latin}]", regex.V1)


class Threshold(NamedTuple):
    """How close a memory must be to a concept, to be replaced or deleted for it."""

    value: float
    is_default: bool  # then it is a cosine, whatever the metric, since the length of a vector cannot sway that

    def admits(self, concept: str, text: str, similarity: float | None) -> bool:
        """A model that cannot read a script gives any two texts in it a high score, so they must share a word too."""
        if self.is_default and _NOT_LATIN.search(concept) and _NOT_LATIN.search(text):
            found = match(statement(concept), statement(text))
            if not found.held or (found.contrasts and found.share <= 0.5):
                return False
        return bool(reaches(similarity, self.value))


def threshold_of(given: float | None, default: float, scale: Callable[[], Steps[Scale]]) -> Steps[Threshold]:
    if given is not None:
        return Threshold(checked_number(given, "threshold"), False)
    return Threshold((yield from scale()).strict(default), True)


class Likeness(NamedTuple):
    """Which memories are meant: those of the collection that are close enough to the concept."""

    concept: str
    collection: str
    threshold: Threshold
    metric: Metric

    def search(self, k: int | None, least: float | None) -> Search:
        text, selection = checked_text(self.concept, "concept"), Selection((key_of(self.collection, "collection"),))
        metric = checked_metric(self.metric)
        return Search(text, selection, k, least, "cosine" if self.threshold.is_default else metric, "vector")

    def admits(self, found: Found) -> bool:
        return self.threshold.admits(self.concept, body_of(found.record)["text"], found.similarity)


def find_similar(runtime: Runtime, user: str, like: Likeness) -> Steps[list[Found]]:
    return [*filter(like.admits, (yield from recall(runtime, user, like.search(None, like.threshold.value))))]


def update_closest(runtime: Runtime, user: str, like: Likeness, edit: Edit) -> Steps[tuple[SimilarUpdate, str | None]]:
    """Also gives the text that was replaced, if any was."""
    runtime.check_writable()
    found = yield from recall(runtime, user, like.search(1, None))
    if not (found and like.admits(found[0])):
        return SimilarUpdate(False, found[0].hit() if found else None), None
    hit = found[0].hit()
    updated = yield from update(runtime, user, found[0].record.collection, found[0].record.id, edit)
    return SimilarUpdate(True, dataclasses.replace(hit, memory=updated)), hit.memory.text
