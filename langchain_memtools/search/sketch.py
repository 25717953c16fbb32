"""One bit for each dimension of each vector: enough to shortlist neighbours, from a thirty-second of the bytes."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from langchain_memtools.search.growing import Growing
from langchain_memtools.storage.contract import Vector


class Sketch:
    """All vectors are of unit length."""

    def __init__(self, sample: Vector) -> None:
        # Embeddings share a common direction, which would otherwise fix most of the bits.
        self._centre = sample.mean(axis=0)
        self._words = [Growing(np.uint64) for _ in range(-(-sample.shape[1] // 64))]

    def __len__(self) -> int:
        return len(self._words[0].values)

    def _bits(self, vectors: Vector) -> NDArray[np.uint64]:
        signs = np.zeros((len(vectors), 64 * len(self._words)), bool)
        np.greater(vectors, self._centre, out=signs[:, : vectors.shape[1]])
        return np.packbits(signs, axis=1).view(np.uint64)

    def extend(self, blocks: Iterable[Vector]) -> None:
        if bits := [self._bits(vectors) for vectors in blocks]:
            for word, values in zip(self._words, np.concatenate(bits).T, strict=True):
                word.extend(values)

    def agreement(self, query: Vector) -> NDArray[np.uint16]:
        """How many bits each vector shares with the query."""
        shared = np.zeros(len(self), np.uint16)
        for word, opposite in zip(self._words, ~self._bits(query[None])[0], strict=True):
            shared += np.bitwise_count(word.values ^ opposite)
        return shared
