"""Timing contestants in turns, so that the machine's noise falls on all alike."""

import random
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

_order = random.Random(0)


class WrongResult(Exception):
    """A contestant's answer was wrong, so its time means nothing."""


def check(condition: object, expected: str) -> None:
    if not condition:
        raise WrongResult(f"Expected that {expected}.")


@dataclass
class Samples:
    """The time and the result of each call."""

    ms: list[float] = field(default_factory=list)
    results: list[Any] = field(default_factory=list)

    def time(self, call: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        start = time.perf_counter()
        result = call(*args, **kwargs)
        self.ms.append((time.perf_counter() - start) * 1000)
        self.results.append(result)
        return result

    def percentile(self, rank: float) -> float:
        return float(np.percentile(self.ms, rank))

    @property
    def p50(self) -> float:
        return self.percentile(50)


def seconds_for(call: Callable[[], object]) -> float:
    samples = Samples()
    samples.time(call)
    return samples.p50 / 1000


def shuffled(names: Sequence[str]) -> list[str]:
    """A new order each time, as a contestant pays for what the one before it left in the caches."""
    return _order.sample(names, len(names))


def race(contestants: Mapping[str, Callable[[Any], Any]], inputs: Sequence[Any], block: int = 10) -> dict[str, Samples]:
    """Gives every input to every contestant, `block` inputs at a time."""
    samples = {name: Samples() for name in contestants}
    for start in range(0, len(inputs), block):
        for name in shuffled(list(contestants)):
            for item in inputs[start : start + block]:
                samples[name].time(contestants[name], item)
    return samples
