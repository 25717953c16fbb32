"""An embedding model as the developer gave it: loading it, naming it, calling it and checking its answers."""

import struct
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from langchain_memtools import limits
from langchain_memtools.checks import well_formed
from langchain_memtools.errors import InvalidInput, MemtoolsError, Unavailable, needs_extra
from langchain_memtools.redaction import masked
from langchain_memtools.steps import Steps, call
from langchain_memtools.storage.contract import Vector

if TYPE_CHECKING:
    from langchain_core.embeddings import Embeddings

_BATCH = 1024


def _load(spec: str) -> "Embeddings":
    provider, _, name = spec.partition(":")
    if provider == "local":
        from langchain_memtools.search.local_model import LocalEmbeddings

        return LocalEmbeddings(name) if name else LocalEmbeddings()
    from langchain.embeddings import init_embeddings

    if provider == "openai":
        with needs_extra("openai"):
            import langchain_openai  # noqa: F401
    try:
        return init_embeddings(spec)
    except Exception as error:
        raise InvalidInput(f"The embedding model {spec!r} could not be set up: {error}") from error


class EmbeddingModel:
    def __init__(self, given: "Embeddings | str") -> None:
        if not (isinstance(given, str) and given) and not hasattr(given, "embed_documents"):
            raise InvalidInput('embeddings must be an Embeddings object, "local", or a "provider:model" string.')
        self._given = given
        self.spec = given if isinstance(given, str) else None

    @cached_property
    def client(self) -> "Embeddings":
        return _load(self._given) if isinstance(self._given, str) else self._given

    @cached_property
    def name(self) -> str | None:
        """The name that the model declares, if any."""
        provider, _, name = (self.spec or "").partition(":")
        if name and provider != "local":
            return name
        # Azure's client names a default model, whichever one the deployment serves.
        is_named = "model" in getattr(self.client, "model_fields_set", ("model",))
        return (not is_named and self._declared("deployment")) or self._declared("model", "model_name", "model_id")

    def fits(self, recorded_name: str | None) -> bool:
        """Format 1 recorded an Azure deployment under the name of that default model."""
        return not (recorded_name and self.name) or recorded_name in (self.name, self._declared("model"))

    def _declared(self, *fields: str) -> str | None:
        names = (getattr(self.client, field, None) for field in fields)
        return next((name for name in names if isinstance(name, str) and name), None)

    def query(self, text: str) -> Steps[Vector]:
        client = self.client
        answer = yield from _asking(call(client.embed_query, client.aembed_query, _sendable(text)))
        vector: Vector = as_matrix([answer], 1)[0]
        return vector

    def documents(self, texts: Sequence[str]) -> Steps[list[Vector]]:
        client = self.client
        vectors: list[Vector] = []
        for start in range(0, len(texts), _BATCH):
            batch = [_sendable(text) for text in texts[start : start + _BATCH]]
            answer = yield from _asking(call(client.embed_documents, client.aembed_documents, batch))
            vectors += list(as_matrix(answer, len(batch)))
        return vectors


def _sendable(text: str) -> str:
    return well_formed(masked(text))


def _asking(steps: Steps[Any]) -> Steps[Any]:
    try:
        return (yield from steps)
    except MemtoolsError:
        raise
    except Exception as error:
        raise Unavailable(f"The embedding model failed: {type(error).__name__}: {error}") from error


def as_matrix(vectors: Any, count: int) -> Vector:
    matrix: Vector
    try:
        if isinstance(vectors[0], list):
            pack = struct.Struct(f"{len(vectors[0])}f").pack  # about three times faster than NumPy on lists
            matrix = np.frombuffer(b"".join([pack(*row) for row in vectors]), np.float32).reshape(len(vectors), -1)
        else:
            matrix = np.array(vectors, np.float32)
    except (struct.error, ValueError, TypeError, IndexError, OverflowError):
        matrix = np.zeros(0, np.float32)
    if matrix.ndim != 2 or len(matrix) != count or not np.isfinite(matrix).all():
        raise InvalidInput(f"Expected {count} embedding vector(s) of equal length, made of finite numbers.")
    if not 0 < matrix.shape[1] <= limits.DIMENSIONS:
        raise InvalidInput(f"A vector has {matrix.shape[1]} dimensions; the limit is {limits.DIMENSIONS:,}.")
    return matrix
