"""Seeded texts and vectors with the statistics of real ones, and an embedding model that only looks them up."""

import itertools
import zlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from langchain_core.embeddings import Embeddings
from numpy.typing import NDArray

K = 10
Matrix = NDArray[np.float32]

_COMMONEST = "the of and to a in is that for it with was on my she at we they from have"
_SYLLABLES = [consonant + vowel for consonant in "bdfgklmnprtvz" for vowel in "aiou"]
_VOCABULARY = 30_000
_TOPICS = 200
_LATENT = 32  # text embeddings vary along far fewer directions than they have dimensions
_SPARE_VECTORS = 2000


class LookupEmbeddings(Embeddings):
    """Returns ready-made lists, as a provider's client does. A text it was not taught gets one of the spare vectors."""

    def __init__(self, spare: Matrix) -> None:
        self._spare_matrix = spare
        self._spare: list[list[float]] = spare.tolist()
        self._known: dict[str, list[float]] = {}
        self.batches = 0
        """Calls of `embed_documents`."""

    def matrix(self, texts: Sequence[str]) -> Matrix:
        """The vectors of many texts, without making a list of each."""
        vectors = self._spare_matrix[[self._spare_for(text) for text in texts]]
        for row, text in enumerate(texts):
            if text in self._known:
                vectors[row] = self._known[text]
        return vectors

    def _spare_for(self, text: str) -> int:
        return zlib.crc32(text.encode()) % len(self._spare)

    def teach(self, texts: Sequence[str], vectors: Matrix) -> None:
        self._known.update(zip(texts, vectors.tolist(), strict=True))

    def clear(self) -> None:
        self._known.clear()

    def embed_query(self, text: str) -> list[float]:
        return self._known.get(text) or self._spare[self._spare_for(text)]

    def embed_documents(self, texts: list[str]) -> list[list[float]]:
        self.batches += 1
        return [self.embed_query(text) for text in texts]

    async def aembed_query(self, text: str) -> list[float]:
        return self.embed_query(text)

    async def aembed_documents(self, texts: list[str]) -> list[list[float]]:
        return self.embed_documents(texts)


@dataclass(frozen=True)
class Memories:
    user: str
    texts: list[str]
    vectors: Matrix


class Query(NamedTuple):
    user: str
    text: str
    about: str
    """The memory that it paraphrases."""
    nearest: frozenset[str]
    """The true top 10 by cosine."""


class World:
    """Words follow Zipf's law. Vectors share a common direction, and cluster by topic."""

    def __init__(self, dimensions: int = 384, seed: int = 0) -> None:
        self.dimensions = dimensions
        self._random = np.random.default_rng(seed)
        invented = ["".join(parts) for parts in itertools.product(_SYLLABLES, repeat=3)]
        self._words = np.array([*_COMMONEST.split(), *self._random.choice(invented, _VOCABULARY, replace=False)])
        self._ranks = {word: rank for rank, word in enumerate(self._words.tolist())}
        weights = 1 / np.arange(1, len(self._words) + 1)
        self._cumulative = np.cumsum(weights) / weights.sum()
        self._centres = 0.35 * self._directions(1) + 0.55 * self._directions(_TOPICS)
        self._axes = self._directions(_LATENT)
        self.embeddings = LookupEmbeddings(self.vectors(_SPARE_VECTORS))

    def _directions(self, count: int) -> Matrix:
        return _unit(self._random.standard_normal((count, self.dimensions), np.float32))

    def texts(self, count: int, words: int = 20) -> list[str]:
        ranks = np.searchsorted(self._cumulative[:-1], self._random.random((count, words)))
        return [" ".join(row) for row in self._words[ranks].tolist()]

    def vectors(self, count: int) -> Matrix:
        centres = self._centres[self._random.integers(_TOPICS, size=count)]
        detail = _unit(self._random.standard_normal((count, _LATENT), np.float32) @ self._axes)
        return _unit(centres + 0.7 * detail + 0.3 * self._directions(count))

    def memories(self, user: str, count: int) -> Memories:
        return Memories(user, self.texts(count), self.vectors(count))

    def query(self, memories: Memories) -> Query:
        """Four of one memory's rarer words and four others, with a vector near that memory's."""
        row = self._random.integers(len(memories.texts))
        telling = sorted(memories.texts[row].split(), key=self._ranks.__getitem__)[-8:]
        borrowed = self._random.choice(telling, 4, replace=False).tolist()
        text = " ".join([*borrowed, *self.texts(1, 4)])
        vector = _unit(memories.vectors[row] + 0.6 * self.vectors(1))
        self.embeddings.teach([text], vector)
        nearest = np.argsort(memories.vectors @ vector[0])[-K:]
        return Query(memories.user, text, memories.texts[row], frozenset(memories.texts[place] for place in nearest))

    def queries(self, people: Sequence[Memories], count: int) -> list[Query]:
        """For each user in turn."""
        return [self.query(memories) for memories in itertools.islice(itertools.cycle(people), count)]


def _unit(vectors: Matrix) -> Matrix:
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def share_of_nearest(queries: Sequence[Query], answers: Sequence[Iterable[str]]) -> float:
    pairs = zip(queries, answers, strict=True)
    return float(np.mean([len(query.nearest & set(texts)) / len(query.nearest) for query, texts in pairs]))


def share_answered(queries: Sequence[Query], answers: Sequence[Iterable[str]]) -> float:
    """How often the memory that a query paraphrases came back."""
    return float(np.mean([query.about in texts for query, texts in zip(queries, answers, strict=True)]))
