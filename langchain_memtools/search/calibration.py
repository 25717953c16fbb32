"""What a similarity means under an embedding model.

Unrelated texts score about 0.1 under some models and 0.8 under others. So a few fixed texts are embedded once, and
every default threshold is written for one reference model and converted.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from langchain_memtools.search.embedding_model import EmbeddingModel
from langchain_memtools.steps import Steps
from langchain_memtools.storage.contract import Vector

# A query, and a document that says the same. Both sides are needed, as some models embed them differently.
_PAIRS = (
    ("I ride my bicycle to work", "Goes to work by bicycle"),
    ("Has a daughter who plays the violin", "My daughter takes violin lessons"),
    ("The invoice is due in March", "Must pay the invoice by March"),
    ("Cannot eat shellfish", "I get ill if I eat shellfish"),
    ("We are moving to Lisbon next year", "Plans on moving to Lisbon"),
    ("Writes software in Python", "I am a Python software developer"),
)
_LEAST_GAP = 0.02

# The default thresholds of update_similar and forget_similar, under the reference model.
TO_UPDATE, TO_FORGET = 0.7, 0.8


class Scale(NamedTuple):
    """The mean cosine of unrelated texts, and of texts that say the same in other words."""

    unrelated: float
    related: float

    def standard(self, similarity: Any) -> Any:
        """A cosine under this model (or an array of them), as the reference model would score it."""
        return _converted(similarity, self, REFERENCE)

    def threshold(self, standard: float) -> float:
        """The cosine under this model that stands for that one under the reference model."""
        return float(_converted(standard, REFERENCE, self))

    def strict(self, standard: float) -> float:
        """A default threshold for replacing or deleting. Calibration may raise it, and never lowers it."""
        return max(standard, round(self.threshold(standard), 3))


REFERENCE = Scale(0.0566, 0.8072)  # all-MiniLM-L6-v2


def _converted(value: Any, old: Scale, new: Scale) -> Any:
    return new.unrelated + (value - old.unrelated) * ((new.related - new.unrelated) / (old.related - old.unrelated))


def cosines(left: Sequence[Vector], right: Sequence[Vector]) -> Vector:
    """A row for each vector on the left, and a column for each on the right."""
    rows, columns = (v / np.maximum(np.linalg.norm(v, axis=1, keepdims=True), 1e-30) for v in (left, right))
    matrix: Vector = np.vecdot(rows[:, None], columns)
    return matrix


def measure(model: EmbeddingModel) -> Steps[Scale]:
    """A model that cannot tell the pairs apart, such as a fake, is taken at face value."""
    documents = yield from model.documents([document for _, document in _PAIRS])
    queries = []
    for query, _ in _PAIRS:
        queries.append((yield from model.query(query)))
    matrix, same = cosines(queries, documents), np.eye(len(_PAIRS), dtype=bool)
    unrelated, related = matrix[~same], matrix[same]
    if related.mean() - unrelated.mean() < max(_LEAST_GAP, 2 * unrelated.std()):
        return REFERENCE
    return Scale(round(float(unrelated.mean()), 4), round(float(related.mean()), 4))
