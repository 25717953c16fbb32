"""Similarity under each metric. Higher is always closer, and for unit vectors all three agree.

cosine: the cosine. inner_product: the dot product. l2: 1 - distance² / 2.
"""

from typing import Any, cast, get_args

import numpy as np
from numpy.typing import NDArray

from langchain_memtools.errors import InvalidInput
from langchain_memtools.storage.contract import Metric, Vector

__all__ = ["Metric", "checked_metric", "from_distances", "from_dots", "reaches"]

# Vectors are float32, so an exact match can come out a hair under 1.
_ROUNDING = 1e-6


def checked_metric(metric: object) -> Metric:
    if metric not in get_args(Metric):
        raise InvalidInput(f"metric must be one of {', '.join(get_args(Metric))}, not {metric!r}.")
    return cast(Metric, metric)


def from_dots(dots: Vector, norms: Vector, query_norm: float, metric: Metric) -> NDArray[Any]:
    if metric == "cosine":
        cosines: NDArray[Any] = dots / np.maximum(norms * query_norm, 1e-30)
        return cosines
    return dots if metric == "inner_product" else 1 - (norms * norms + query_norm * query_norm) / 2 + dots


def from_distances(distances: NDArray[Any], metric: Metric) -> NDArray[Any]:
    """From pgvector's distances. A missing or zero vector is like nothing."""
    values: NDArray[Any]
    if metric == "cosine":
        values = 1 - distances
    else:
        values = -distances if metric == "inner_product" else 1 - distances * distances / 2
    values[np.isnan(values)] = 0
    return values


def reaches(similarity: Any, threshold: float) -> Any:
    return similarity >= threshold - _ROUNDING
