"""The vectors of an index, one for each row."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from langchain_memtools.search.growing import Growing
from langchain_memtools.search.similarity import from_dots
from langchain_memtools.search.sketch import Sketch
from langchain_memtools.storage.contract import Metric, Vector

_BLOCK = 100_000  # numbers to widen to floats at a time, so that they stay in the processor's cache
_SAMPLE = 2000


class Vectors:
    """With `compact`, only a vector's direction is kept, in a byte for each dimension: a cosine is off by 0.001."""

    def __init__(self, width: int, compact: bool) -> None:
        self.width = width
        self._compact = compact
        self._rows = Growing(np.int8 if compact else np.float32, width)
        self._norms = Growing(np.float32)
        self._sketch: Sketch | None = None

    def __len__(self) -> int:
        return len(self._norms.values)

    @property
    def nbytes(self) -> int:
        return self._rows.nbytes + self._norms.nbytes + (len(self._sketch) * self.width // 8 if self._sketch else 0)

    def extend(self, vectors: Sequence[Vector | None]) -> None:
        # Another width belongs to a change of model under way, after which the index is made again.
        zero = np.zeros(self.width, np.float32)
        listed = [vector if vector is not None and len(vector) == self.width else zero for vector in vectors]
        block = np.array(listed, np.float32).reshape(-1, self.width)
        if self._compact:
            block *= 127 / np.maximum(np.abs(block).max(axis=1, keepdims=True), 1e-30)
            np.rint(block, out=block)
        self._rows.extend(block)
        self._norms.extend(np.sqrt(np.vecdot(block, block)))

    def _blocks(self, start: int, end: int) -> Iterator[slice]:
        step = max(_BLOCK // self.width, 1)
        return (slice(first, first + step) for first in range(start, end, step))

    def _dots(self, vectors: NDArray[Any], query: Vector) -> Vector:
        # Not `vectors @ query`: BLAS would start threads, which stall for milliseconds when the cores are busy.
        dots = np.empty(len(vectors), np.float32)
        for block in self._blocks(0, len(vectors)) if self._compact else [slice(None)]:
            np.vecdot(vectors[block].astype(np.float32, copy=False), query, out=dots[block])
        return dots

    def similarities(self, query: Vector, metric: Metric, rows: NDArray[np.int64] | None = None) -> NDArray[Any]:
        vectors, norms = self._rows.values, self._norms.values
        if rows is None:
            dots = self._dots(vectors, query)
        else:
            # Copying rows out costs several times what multiplying them does.
            few = len(rows) < len(self) // (2 if self._compact else 8)
            dots = self._dots(vectors.take(rows, axis=0), query) if few else self._dots(vectors, query).take(rows)
            norms = norms.take(rows)
        return from_dots(dots, norms, math.sqrt(query @ query), metric)

    def _directions(self, rows: slice) -> Vector:
        directions: Vector = self._rows.values[rows] / np.maximum(self._norms.values[rows, None], 1e-30)
        return directions

    def agreement(self, query: Vector) -> NDArray[np.uint16]:
        """A rough and quick stand-in for each row's cosine; higher is closer."""
        if self._sketch is None:
            self._sketch = Sketch(self._directions(slice(None, None, len(self) // _SAMPLE + 1)))
        self._sketch.extend(map(self._directions, self._blocks(len(self._sketch), len(self))))
        return self._sketch.agreement(query / (np.linalg.norm(query) or 1))
