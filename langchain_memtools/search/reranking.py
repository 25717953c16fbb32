"""Lets a developer's function, sync or async, put the best results of a search in a better order."""

import dataclasses
import math
from collections.abc import Awaitable, Callable, Iterable
from typing import TYPE_CHECKING, TypeAlias, TypeVar

from langchain_memtools.errors import InvalidInput
from langchain_memtools.steps import Steps, call_given

if TYPE_CHECKING:
    from _typeshed import DataclassInstance

Reranker: TypeAlias = Callable[[str, list[str]], Iterable[float] | Awaitable[Iterable[float]]]
"""Takes a query and texts, and gives a score for each text. Higher is better."""

RERANKED = 30  # the fewest results that a reranker chooses among
H = TypeVar("H", bound="DataclassInstance")


def reranked(rerank: Reranker, query: str, hits: list[H], texts: list[str]) -> Steps[list[H]]:
    """The hits with the reranker's scores, best first."""
    if not hits:
        return []
    answer: Iterable[float] = yield from call_given(rerank, query, texts)
    scores = [float(score) for score in answer]
    if len(scores) != len(hits) or any(map(math.isnan, scores)):
        raise InvalidInput(f"rerank must give one number for each of the {len(hits)} texts, not {scores!r:.80}.")
    ordered = sorted(zip(scores, hits, strict=True), key=lambda pair: -pair[0])
    return [dataclasses.replace(hit, score=score) for score, hit in ordered]
