"""The sync and async methods that our LangChain vector stores have in common."""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from langchain_core.documents import Document
from langchain_core.vectorstores import VectorStore

from langchain_memtools.runtime import Runtime
from langchain_memtools.steps import Steps, arun, run

Filter = Mapping[str, Any] | None
Metadatas = list[dict[str, Any]] | None
Scored = list[tuple[Document, float]]


class BaseVectorStore(VectorStore):
    """A score is a similarity, so higher is closer."""

    _runtime: Runtime | None = None  # whose threads an async call uses

    @abstractmethod
    def _add_texts(self, texts: Iterable[str], metadatas: Metadatas, ids: list[str] | None) -> Steps[list[str]]: ...

    @abstractmethod
    def _search(self, query: str, k: int, filter: Filter, options: dict[str, Any]) -> Steps[Scored]: ...

    def add_texts(
        self, texts: Iterable[str], metadatas: Metadatas = None, *, ids: list[str] | None = None, **kwargs: Any
    ) -> list[str]:
        """Adds the texts. One whose id is already in this collection replaces what has that id."""
        return run(self._add_texts(texts, metadatas, ids))

    async def aadd_texts(
        self, texts: Iterable[str], metadatas: Metadatas = None, *, ids: list[str] | None = None, **kwargs: Any
    ) -> list[str]:
        return await arun(self._add_texts(texts, metadatas, ids), self._runtime)

    def similarity_search_with_score(self, query: str, k: int = 4, filter: Filter = None, **options: Any) -> Scored:
        return run(self._search(query, k, filter, options))

    async def asimilarity_search_with_score(
        self, query: str, k: int = 4, filter: Filter = None, **options: Any
    ) -> Scored:
        return await arun(self._search(query, k, filter, options), self._runtime)

    def similarity_search(self, query: str, k: int = 4, filter: Filter = None, **options: Any) -> list[Document]:
        return [document for document, _ in self.similarity_search_with_score(query, k, filter, **options)]

    async def asimilarity_search(self, query: str, k: int = 4, filter: Filter = None, **options: Any) -> list[Document]:
        return [document for document, _ in await self.asimilarity_search_with_score(query, k, filter, **options)]

    def _select_relevance_score_fn(self) -> Callable[[float], float]:
        return lambda similarity: min(max(similarity, 0.0), 1.0)
