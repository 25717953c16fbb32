"""One collection of a scope as a LangChain vector store."""

import contextlib
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Self

import numpy as np
from langchain_core.documents import Document
from langchain_core.embeddings import Embeddings
from langchain_core.vectorstores.utils import maximal_marginal_relevance

from langchain_memtools import limits
from langchain_memtools.checks import checked_count, checked_id, key_of, to_key
from langchain_memtools.errors import InvalidInput, NotFound
from langchain_memtools.memories.model import DEFAULT_COLLECTION, Memory
from langchain_memtools.memories.recall import Search, find
from langchain_memtools.memories.selection import Selection
from langchain_memtools.runtime import Runtime
from langchain_memtools.search.embedder import recorded_in
from langchain_memtools.search.embedding_model import as_matrix
from langchain_memtools.steps import Steps, arun, call, run
from langchain_memtools.storage import spaces
from langchain_memtools.storage.transaction import read_head
from langchain_memtools.store.base_vectorstore import BaseVectorStore, Filter, Metadatas, Scored
from langchain_memtools.store.memories import Memories


def document_of(memory: Memory) -> Document:
    return Document(memory.text, id=memory.id, metadata=memory.metadata)


class ScopeVectorStore(BaseVectorStore):
    """A document is a memory. Scores are cosine similarities, or keyword scores in a store without embeddings.

    The text searches take `recall`'s options too, such as `mode="hybrid"`. `add_texts` stores all or none, and a
    memory that it replaces stays as a version.
    """

    _runtime: Runtime

    def __init__(self, scope: Memories, collection: str = DEFAULT_COLLECTION) -> None:
        self.scope = scope
        self.collection = checked_id(collection, "collection")
        self._runtime = scope._runtime

    @property
    def embeddings(self) -> Embeddings | None:
        model = self._runtime.embedder.model_for(recorded_in(self._runtime.settings()))
        return model.client if model else None

    def _add_texts(self, texts: Iterable[str], metadatas: Metadatas, ids: list[str] | None) -> Steps[list[str]]:
        items: list[dict[str, Any]] = [{"text": text, "collection": self.collection, "metadata": {}} for text in texts]
        for field, values in (("metadata", metadatas), ("id", ids)):
            if values and len(values) != len(items):
                raise InvalidInput(f"Got {len(values)} {field} values for {len(items)} texts. Give one each, or none.")
            for item, value in zip(items, values or (), strict=False):
                item[field] = value
        return [memory.id for memory in (yield from self.scope._remember_many(items))]

    def _search(self, query: str, k: int, filter: Filter, options: dict[str, Any]) -> Steps[Scored]:
        options.setdefault("mode", "vector" if self._runtime.embedder.active() else "keyword")
        hits = yield from self.scope._recall(query, k, self.collection, filter, **options)
        return [(document_of(hit.memory), hit.score if hit.similarity is None else hit.similarity) for hit in hits]

    def similarity_search_by_vector(  # type: ignore[override]
        self, embedding: list[float], k: int = 4, filter: Filter = None
    ) -> list[Document]:
        search = Search("", Selection.of(self.collection, filter), checked_count(k, "k", limits.K), mode="vector")
        head, recorded = read_head(self._runtime.records, self.scope._key), recorded_in(self._runtime.settings())
        if head is None or recorded is None:
            return []
        vector = as_matrix([embedding], 1)[0]
        if len(vector) != recorded.dimensions:
            raise InvalidInput(f"The vector has {len(vector)} dimensions, and this store's have {recorded.dimensions}.")
        return [document_of(found.hit().memory) for found in find(self._runtime, self.scope._key, head, search, vector)]

    def max_marginal_relevance_search(
        self, query: str, k: int = 4, fetch_k: int = 20, lambda_mult: float = 0.5, **options: Any
    ) -> list[Document]:
        return run(self._diverse(query, k, fetch_k, lambda_mult, **options))

    async def amax_marginal_relevance_search(
        self, query: str, k: int = 4, fetch_k: int = 20, lambda_mult: float = 0.5, **options: Any
    ) -> list[Document]:
        return await arun(self._diverse(query, k, fetch_k, lambda_mult, **options), self._runtime)

    def _diverse(self, query: str, *settings: Any, **options: Any) -> Steps[list[Document]]:
        if (model := self.embeddings) is None:
            raise InvalidInput('This search needs an embedding model, as in MemoryStore(url, embeddings="local").')
        vector = yield from call(model.embed_query, model.aembed_query, query)
        return self.max_marginal_relevance_search_by_vector(vector, *settings, **options)

    async def amax_marginal_relevance_search_by_vector(
        self, embedding: list[float], k: int = 4, fetch_k: int = 20, lambda_mult: float = 0.5, **options: Any
    ) -> list[Document]:
        search = self.max_marginal_relevance_search_by_vector
        return await self._runtime.threads.run(search, embedding, k, fetch_k, lambda_mult, **options)

    def max_marginal_relevance_search_by_vector(
        self, embedding: list[float], k: int = 4, fetch_k: int = 20, lambda_mult: float = 0.5, **options: Any
    ) -> list[Document]:
        nearest = self.similarity_search_by_vector(embedding, max(k, fetch_k), **options)
        if not nearest:
            return []
        documents = {key_of(document.id, "id"): document for document in nearest}
        records = self._runtime.records.get(self.scope._key, spaces.MEMORY, to_key(self.collection), [*documents], True)
        vectors: list[Any] = [record.vector for record in records]
        chosen = maximal_marginal_relevance(np.array(embedding, np.float32), vectors, lambda_mult, k)
        return [documents[records[place].id] for place in chosen]

    def get_by_ids(self, ids: Sequence[str], /) -> list[Document]:
        return [document_of(memory) for memory in self._each(self.scope.get, ids)]

    def delete(self, ids: list[str] | None = None, **kwargs: Any) -> bool:
        """Forgets those memories. Without ids it deletes nothing."""
        self._each(self.scope.forget, ids or ())
        return bool(ids)

    async def aget_by_ids(self, ids: Sequence[str], /) -> list[Document]:
        return await self._runtime.threads.run(self.get_by_ids, ids)

    async def adelete(self, ids: list[str] | None = None, **kwargs: Any) -> bool:
        return await self._runtime.threads.run(self.delete, ids)

    async def asimilarity_search_by_vector(self, embedding: list[float], k: int = 4, **options: Any) -> list[Document]:
        return await self._runtime.threads.run(self.similarity_search_by_vector, embedding, k, **options)

    def _each(self, action: Callable[[str, str], Memory], ids: Sequence[str]) -> list[Memory]:
        if isinstance(ids, str):
            raise InvalidInput(f"ids must be a list, not the string {ids!r:.60}.")
        memories = []
        for id in dict.fromkeys(checked_id(id, "id") for id in ids):
            with contextlib.suppress(NotFound):
                memories.append(action(id, self.collection))
        return memories

    @classmethod
    def from_texts(cls, *args: Any, **kwargs: Any) -> Self:
        raise InvalidInput("A MemoryStore has its own embedding model. Use scope.as_vectorstore().add_texts(texts).")
