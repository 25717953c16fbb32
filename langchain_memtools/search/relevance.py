"""Whether a text bears on a query at all. A rank cannot say: among unrelated texts, one still comes first."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from langchain_memtools.search.languages import is_english
from langchain_memtools.search.message_ranking import Probe
from langchain_memtools.search.terms import query_terms, terms_held

# The similarity that is assumed for a text with no vector, so that half of the query's words make a close match.
UNKNOWN_SIMILARITY = 0.25
CLOSE = 0.5
VERY_CLOSE = 0.75
NEAR = 0.3  # on the same subject
REMOTE = 0.1  # just above what unrelated texts score


def closeness(similarity: Any, share: Any, inflated: float = 0) -> Any:
    """From a similarity on the reference model's scale, and the share of the query's terms that the text has.

    A similarity that is `inflated` is noisy too, by about as much again, and the words then stand in for it.
    """
    if inflated:
        similarity = np.maximum(similarity - 2 * inflated, min(4 * inflated, UNKNOWN_SIMILARITY) * (share > 0))
    return similarity + share / 2


def closeness_of(
    texts: Iterable[str], cosines: Iterable[float | None], probe: Probe, strict: bool = False
) -> Iterator[float]:
    """For texts at hand. A cosine is under the store's model, or None if it is not known.

    If `strict`, and the model can judge, a part of the query's words counts for little: "Works as a nurse" has half
    of those of "How do magnets work?".
    """
    own, wider = query_terms(probe.text), query_terms(f"{probe.text} {probe.context}")
    wanted = own + wider
    for text, cosine in zip(texts, cosines, strict=True):
        held = terms_held(text, wanted)
        share = max(len(held.intersection(terms)) / (len(terms) or 1) for terms in (own, wider)) if held else 0
        similarity = UNKNOWN_SIMILARITY * (share > 0) if cosine is None else probe.scale.standard(cosine)
        if strict and cosine is not None and not probe.inflation:
            share *= share
        yield float(closeness(similarity, share, probe.inflation))


def inflation(probe: Probe, cosines: Any) -> float:
    """How far the language alone raises the query's similarity to the user's texts, of which these are a sample.

    Calibration is done in English. A model that does not know a language finds all texts in it alike: under
    all-MiniLM-L6-v2, two unrelated Russian sentences score about 0.5.
    """
    if not len(cosines) or is_english(probe.text):
        return 0
    unrelated = np.sort(cosines)[(len(cosines) - 1) // 4]
    return max(float(probe.scale.standard(unrelated)) - REMOTE, 0)
