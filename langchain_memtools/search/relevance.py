"""Whether a text bears on a query at all. A rank cannot say: among unrelated texts, one still comes first."""

from typing import Any

from langchain_memtools.search.message_ranking import Probe
from langchain_memtools.search.terms import query_terms, terms_held

# The similarity that is assumed for a text with no vector, so that half of the query's words make a close match.
UNKNOWN_SIMILARITY = 0.25
CLOSE = 0.5
VERY_CLOSE = 0.75
NEAR = 0.3  # on the same subject
REMOTE = 0.1  # just above what unrelated texts score


def closeness(similarity: Any, share: Any) -> Any:
    """From a similarity on the reference model's scale, and the share of the query's terms that the text has."""
    return similarity + share / 2


def closeness_of(text: str, cosine: float | None, probe: Probe) -> float:
    """For a text at hand. `cosine` is under the store's model, or None if it is not known."""
    queries = [query_terms(probe.text), query_terms(f"{probe.text} {probe.context}")]
    held = terms_held(text, queries[1])
    share = max(len(held.intersection(terms)) / (len(terms) or 1) for terms in queries)
    return float(closeness(UNKNOWN_SIMILARITY * (share > 0) if cosine is None else probe.scale.standard(cosine), share))
