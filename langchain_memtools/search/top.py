"""Picks the highest of many scores."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Places = NDArray[np.int64]


def best(scores: NDArray[Any], count: int) -> Places:
    """The places of the highest scores, best first. Among equal scores the later place wins."""
    if len(scores) > 4 * count:
        places: Places = (scores >= np.partition(scores, -count)[-count]).nonzero()[0]
        return places.take(scores[places].argsort(kind="stable")[: -count - 1 : -1])
    return scores.argsort(kind="stable")[: -count - 1 : -1]


def best_among(eligible: NDArray[np.bool_], scores: NDArray[Any], count: int) -> Places:
    places: Places = eligible.nonzero()[0]
    return places.take(best(scores[places], count))
