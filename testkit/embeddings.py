"""Embedding models that need no download and give the same vectors in every process."""

import hashlib
import math
import re
from collections.abc import Mapping, Sequence

from langchain_core.embeddings import Embeddings


class CountedEmbeddings(Embeddings):
    """Records its use: `batches` holds the texts of each call, `calls` counts them and `texts` joins them."""

    def __init__(self, model: str) -> None:
        self.model = model
        self.batches: list[list[str]] = []

    @property
    def calls(self) -> int:
        return len(self.batches)

    @property
    def texts(self) -> list[str]:
        return [text for batch in self.batches for text in batch]

    def embed_documents(self, texts: list[str]) -> list[list[float]]:
        self.batches.append(list(texts))
        return [self.vector(text) for text in texts]

    def embed_query(self, text: str) -> list[float]:
        self.batches.append([text])
        return self.vector(text)

    def vector(self, text: str) -> list[float]:
        """The text's vector, without counting a call."""
        raise NotImplementedError


class WordEmbeddings(CountedEmbeddings):
    """Unit vectors of hashed word counts: texts are as similar as the words they share.

    Two words share a dimension with a chance of 1 in `size`; use `FixedEmbeddings` where a similarity must be exact.
    """

    def __init__(self, size: int = 64, model: str = "words") -> None:
        super().__init__(model)
        self.size = size

    def vector(self, text: str) -> list[float]:
        counts = [0] * self.size
        for word in re.findall(r"\w+", text.casefold()) or [""]:
            digest = hashlib.blake2b(f"{self.model} {word}".encode(), digest_size=8).digest()
            counts[int.from_bytes(digest) % self.size] += 1
        length = math.hypot(*counts)
        return [count / length for count in counts]


class CrowdedEmbeddings(WordEmbeddings):
    """As under e5 or ada-002, even unrelated texts have a cosine of about 0.83."""

    def vector(self, text: str) -> list[float]:
        return [2.2, *super().vector(text)]


class FixedEmbeddings(CountedEmbeddings):
    """The given vector for each text, unscaled. Any other text gets `default`, or a KeyError if there is none."""

    def __init__(
        self, mapping: Mapping[str, Sequence[float]], default: Sequence[float] | None = None, model: str = "fixed"
    ) -> None:
        super().__init__(model)
        self.mapping = mapping
        self.default = default

    def vector(self, text: str) -> list[float]:
        values = self.mapping[text] if self.default is None else self.mapping.get(text, self.default)
        return [float(value) for value in values]
