"""What the five tools need from the place where entries are kept, and how a `MemoryStore` supplies it."""

from dataclasses import dataclass
from typing import Any, Protocol

from langchain_memtools.memories.model import Hit
from langchain_memtools.search.similarity import Metric
from langchain_memtools.steps import Steps, call
from langchain_memtools.store import Scope
from langchain_memtools.turns.identity import current_identity

Json = dict[str, Any]
Entry = dict[str, Any]
"""JSON-ready, with at least id, text, collection and metadata. A search result adds score and similarity."""


class Entries(Protocol):
    """One user's entries in one collection. Every threshold is inclusive and compares real similarity."""

    def remember(self, text: str, id: str, metadata: Json | None) -> Steps[tuple[Entry, bool]]:
        """The stored entry, and whether it replaced one. Without metadata, a replaced entry keeps its own."""

    def update_similar(
        self, concept: str, text: str, metadata: Json | None, threshold: float
    ) -> Steps[tuple[Entry | None, bool]]:
        """The closest entry, and whether it was close enough to be replaced."""

    def recall(self, query: str, k: int, filter: Json | None, min_similarity: float | None) -> Steps[list[Entry]]: ...

    def get(self, id: str) -> Steps[Entry]: ...

    def forget(self, id: str) -> Steps[Entry]: ...

    def forget_similar(self, concept: str, threshold: float, dry_run: bool, limit: int) -> Steps[list[Entry]]:
        """Deletes every match or, when there are more than `limit`, raises `Conflict` and deletes none."""


def _found(hit: Hit) -> Entry:
    return {**hit.memory.to_dict(), "score": hit.score, "similarity": hit.similarity}


@dataclass(frozen=True)
class ScopeEntries:
    scope: Scope
    collection: str
    metric: Metric

    def remember(self, text: str, id: str, metadata: Json | None) -> Steps[tuple[Entry, bool]]:
        memory = yield from call(
            self.scope.remember,
            self.scope.aremember,
            text,
            id=id,
            collection=self.collection,
            metadata=metadata,
            session_id=current_identity().session_id,
            merge=True,
        )
        return memory.to_dict(), memory.version > 1

    def update_similar(
        self, concept: str, text: str, metadata: Json | None, threshold: float
    ) -> Steps[tuple[Entry | None, bool]]:
        result = yield from call(
            self.scope.update_similar,
            self.scope.aupdate_similar,
            concept,
            text,
            threshold=threshold,
            collection=self.collection,
            metadata=metadata,
            metric=self.metric,
        )
        return (_found(result.match) if result.match else None), result.updated

    def recall(self, query: str, k: int, filter: Json | None, min_similarity: float | None) -> Steps[list[Entry]]:
        hits = yield from call(
            self.scope.recall,
            self.scope.arecall,
            query,
            k=k,
            collection=self.collection,
            filter=filter,
            min_similarity=min_similarity,
            metric=self.metric,
        )
        return [_found(hit) for hit in hits]

    def get(self, id: str) -> Steps[Entry]:
        return (yield from call(self.scope.get, self.scope.aget, id, collection=self.collection)).to_dict()

    def forget(self, id: str) -> Steps[Entry]:
        return (yield from call(self.scope.forget, self.scope.aforget, id, collection=self.collection)).to_dict()

    def forget_similar(self, concept: str, threshold: float, dry_run: bool, limit: int) -> Steps[list[Entry]]:
        hits = yield from call(
            self.scope.forget_similar,
            self.scope.aforget_similar,
            concept,
            threshold=threshold,
            dry_run=dry_run,
            collection=self.collection,
            metric=self.metric,
            limit=limit,
        )
        return [_found(hit) for hit in hits]
