"""One bit for each dimension of each vector: enough to shortlist neighbours, from a thirty-second of the bytes."""

import numpy as np
from numpy.typing import NDArray

from langchain_memtools.search.growing import Growing
from langchain_memtools.storage.contract import Vector


class Sketch:
    def __init__(self, vectors: Vector) -> None:
        # Embeddings share a common direction, which would otherwise fix most of the bits.
        self._centre = vectors[:: len(vectors) // 2000 + 1].mean(axis=0)
        self._words = [Growing(np.uint64) for _ in range(-(-vectors.shape[1] // 64))]

    def _bits(self, vectors: Vector) -> NDArray[np.uint64]:
        signs = np.zeros((len(vectors), 64 * len(self._words)), bool)
        np.greater(vectors, self._centre, out=signs[:, : vectors.shape[1]])
        return np.packbits(signs, axis=1).view(np.uint64)

    def agreement(self, vectors: Vector, query: Vector) -> NDArray[np.uint16]:
        """For each of the vectors, which only ever grow in number, how many bits it shares with the query."""
        if len(new := vectors[len(self._words[0].values) :]):
            for word, values in zip(self._words, self._bits(new).T, strict=True):
                word.extend(values)
        shared = np.zeros(len(vectors), np.uint16)
        for word, opposite in zip(self._words, ~self._bits(query[None])[0], strict=True):
            shared += np.bitwise_count(word.values ^ opposite)
        return shared
