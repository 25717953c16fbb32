"""What the five tools need from the place where entries are kept, and how a `MemoryStore` supplies it."""

import time
from dataclasses import dataclass
from typing import Any, Protocol

from langchain_memtools.checks import key_of
from langchain_memtools.memories.model import Hit
from langchain_memtools.memories.similar import Likeness, Threshold, update_closest
from langchain_memtools.memories.sources import turn_source
from langchain_memtools.memories.writing import Edit, Outcome, remember_once
from langchain_memtools.search.calibration import Scale
from langchain_memtools.search.similarity import Metric
from langchain_memtools.steps import Steps, done
from langchain_memtools.store import Scope
from langchain_memtools.store.internals import runtime_of, user_key_of
from langchain_memtools.store.memories import running_turn
from langchain_memtools.turns.identity import current_identity

Json = dict[str, Any]
Entry = dict[str, Any]
"""JSON-ready, with at least id, text, collection and metadata. A search result adds score and similarity."""


class Entries(Protocol):
    """One user's entries in one collection. Every threshold is inclusive and compares real similarity."""

    def scale(self) -> Steps[Scale]: ...

    def remember(self, text: str, id: str | None, metadata: Json | None) -> Steps[tuple[Entry, Outcome]]:
        """Without an id, a repeat of an entry is not stored. Without metadata, a replaced entry keeps its own."""

    def update_similar(
        self, concept: str, text: str, metadata: Json | None, threshold: Threshold
    ) -> Steps[tuple[Entry | None, str | None]]:
        """The closest entry and, if it was close enough to be replaced, the text that it had."""

    def recall(self, query: str, k: int, filter: Json | None, min_similarity: float | None) -> Steps[list[Entry]]: ...

    def get(self, id: str) -> Steps[Entry]: ...

    def forget(self, id: str) -> Steps[Entry]: ...

    def forget_similar(self, concept: str, threshold: Threshold, dry_run: bool, limit: int) -> Steps[list[Entry]]:
        """Deletes every match or, when there are more than `limit`, raises `Conflict` and deletes none."""


def _found(hit: Hit) -> Entry:
    return {**hit.memory.to_dict(), "score": hit.score, "similarity": hit.similarity}


@dataclass(frozen=True)
class ScopeEntries:
    scope: Scope
    collection: str
    metric: Metric

    def scale(self) -> Steps[Scale]:
        return runtime_of(self.scope).embedder.scale()

    def remember(self, text: str, id: str | None, metadata: Json | None) -> Steps[tuple[Entry, Outcome]]:
        edit = self._edit({"text": text, "metadata": metadata, "session_id": current_identity().session_id})
        place = key_of(self.collection, "collection"), None if id is None else key_of(id, "id")
        memory, outcome = yield from remember_once(runtime_of(self.scope), user_key_of(self.scope), *place, edit)
        return memory.to_dict(), outcome

    def update_similar(
        self, concept: str, text: str, metadata: Json | None, threshold: Threshold
    ) -> Steps[tuple[Entry | None, str | None]]:
        runtime, edit = runtime_of(self.scope), self._edit({"text": text, "metadata": metadata})
        like = Likeness(concept, self.collection, threshold, self.metric)
        result, replaced = yield from update_closest(runtime, user_key_of(self.scope), like, edit)
        return (_found(result.match) if result.match else None), replaced

    def _edit(self, fields: Json) -> Edit:
        """The running turn becomes a source."""
        runtime, user = runtime_of(self.scope), user_key_of(self.scope)
        turn = running_turn(user)
        return Edit.of(fields)._replace(said_in=turn and turn_source(runtime, user, turn, time.time()))

    def recall(self, query: str, k: int, filter: Json | None, min_similarity: float | None) -> Steps[list[Entry]]:
        hits = yield from self.scope._recall(
            query, k, self.collection, filter, min_similarity=min_similarity, metric=self.metric
        )
        return [_found(hit) for hit in hits]

    def get(self, id: str) -> Steps[Entry]:
        return done(self.scope.get(id, self.collection).to_dict())

    def forget(self, id: str) -> Steps[Entry]:
        return (yield from self.scope._forget(id, self.collection)).to_dict()

    def forget_similar(self, concept: str, threshold: Threshold, dry_run: bool, limit: int) -> Steps[list[Entry]]:
        given = None if threshold.is_default else threshold.value
        hits = yield from self.scope._forget_similar(
            concept, given, dry_run, self.collection, metric=self.metric, limit=limit
        )
        return [_found(hit) for hit in hits]
