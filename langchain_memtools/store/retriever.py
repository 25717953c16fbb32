"""A scope's memories as a LangChain retriever."""

from collections.abc import Sequence
from typing import Any

from langchain_core.callbacks import AsyncCallbackManagerForRetrieverRun, CallbackManagerForRetrieverRun
from langchain_core.documents import Document
from langchain_core.retrievers import BaseRetriever
from pydantic import ConfigDict

from langchain_memtools.memories.model import Hit
from langchain_memtools.memories.recall import Mode
from langchain_memtools.search.reranking import Reranker
from langchain_memtools.search.similarity import Metric
from langchain_memtools.store.memories import Memories
from langchain_memtools.store.vectorstore import document_of


class ScopeRetriever(BaseRetriever):
    """The fields are the options of `Scope.recall`. One call can set others, as in `invoke(query, k=2)`."""

    model_config = ConfigDict(extra="forbid")  # a misspelt filter must not be ignored

    scope: Memories
    k: int = 5
    collection: str | Sequence[str] | None = None
    filter: dict[str, Any] | None = None
    topics: str | Sequence[str] | None = None
    kind: str | None = None
    session_id: str | None = None
    min_similarity: float | None = None
    metric: Metric = "cosine"
    mode: Mode = "hybrid"
    rerank: Reranker | None = None

    def _options(self, given: dict[str, Any]) -> dict[str, Any]:
        own = {name: value for name, value in self if name not in BaseRetriever.model_fields and name != "scope"}
        return own | {name: value for name, value in given.items() if name != "verbose"}

    def _get_relevant_documents(
        self, query: str, *, run_manager: CallbackManagerForRetrieverRun, **options: Any
    ) -> list[Document]:
        return _documents(self.scope.recall(query, **self._options(options)))

    async def _aget_relevant_documents(
        self, query: str, *, run_manager: AsyncCallbackManagerForRetrieverRun, **options: Any
    ) -> list[Document]:
        return _documents(await self.scope.arecall(query, **self._options(options)))


def _documents(hits: list[Hit]) -> list[Document]:
    return [document_of(hit.memory) for hit in hits]
