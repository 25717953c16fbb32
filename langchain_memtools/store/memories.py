"""The long-term memories of one scope."""

import builtins
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from typing import Any, TypedDict, get_args

from langchain_memtools import limits
from langchain_memtools.checks import (
    Duration,
    Id,
    checked_count,
    checked_number,
    checked_text,
    key_of,
    to_key,
)
from langchain_memtools.errors import InvalidInput, NotFound
from langchain_memtools.memories import forgetting, reading, writing
from langchain_memtools.memories.collections import Collections
from langchain_memtools.memories.model import DEFAULT_COLLECTION, Hit, Memory, SimilarUpdate, Source, memory_of
from langchain_memtools.memories.reading import Page
from langchain_memtools.memories.recall import Mode, Search, recall
from langchain_memtools.memories.selection import Selection
from langchain_memtools.memories.similar import Likeness, find_similar, threshold_of, update_closest
from langchain_memtools.memories.sources import TurnKey
from langchain_memtools.memories.writing import Edit
from langchain_memtools.runtime import Runtime
from langchain_memtools.search.calibration import TO_FORGET, TO_UPDATE
from langchain_memtools.search.reranking import RERANKED, Reranker, reranked
from langchain_memtools.search.similarity import Metric, checked_metric
from langchain_memtools.steps import Steps
from langchain_memtools.turns.identity import current_turn
from langchain_memtools.twins import MemoriesTwins, twinned

Topics = Iterable[str] | str
Metadata = Mapping[str, Any]


class RecallOptions(TypedDict, total=False):
    """The arguments of `recall` that a retriever keeps."""

    k: int
    collection: str | Sequence[str] | None
    filter: dict[str, Any] | None
    topics: str | Sequence[str] | None
    kind: str | None
    session_id: str | None
    min_similarity: float | None
    metric: Metric
    mode: Mode
    rerank: Reranker | None


class Memories(MemoriesTwins):
    """The part of a `Scope` that keeps long-term memories. Its retriever and vector store need no more than this."""

    def __init__(self, runtime: Runtime, key: str) -> None:
        self._runtime = runtime
        self._key = key

    @property
    def collections(self) -> Collections:
        """The namespaces of these memories."""
        return Collections(self._runtime, self._key)

    @twinned
    def _remember(
        self,
        text: str,
        id: Id | None = None,
        collection: str = DEFAULT_COLLECTION,
        metadata: Metadata | None = None,
        topics: Topics | None = None,
        kind: str | None = None,
        session_id: Id | None = None,
        ttl: Duration | None = None,
        *,
        source: str | None = None,
        created_at: datetime | None = None,
        merge: bool = False,
    ) -> Steps[Memory]:
        """Stores a memory, of the kind "semantic" by default. `source` names the document that it comes from.

        The same id replaces the memory, whose old state stays as a version. With `merge`, fields that are not given
        keep their values.
        """
        item = {"text": text, "id": id, "collection": collection, "metadata": metadata, "topics": topics, "kind": kind}
        more = {"session_id": session_id, "ttl": ttl, "source": source, "created_at": created_at}
        return (yield from writing.remember_many(self._runtime, self._key, [item | more], merge))[0]

    @twinned
    def _remember_many(
        self, items: Iterable[str | Mapping[str, Any]], *, merge: bool = False
    ) -> Steps[builtins.list[Memory]]:
        """Stores all or none. An item is a text, or a dict of `remember`'s arguments, which may bring its `vector`."""
        return writing.remember_many(self._runtime, self._key, items, merge)

    @twinned
    def _recall(
        self,
        query: str,
        k: int = 5,
        collection: str | Sequence[str] | None = None,
        filter: Metadata | None = None,
        topics: Topics | None = None,
        kind: str | None = None,
        session_id: str | None = None,
        min_similarity: float | None = None,
        metric: Metric = "cosine",
        *,
        mode: Mode = "hybrid",
        include_sources: bool = False,
        rerank: Reranker | None = None,
    ) -> Steps[builtins.list[Hit]]:
        """The best `k` memories by meaning and keywords together, or by one of them. No collection means all.

        `rerank(query, texts)` gives a score for each of the best 30 or more, which then decides their order.
        """
        if mode not in get_args(Mode):
            raise InvalidInput(f"mode must be one of {', '.join(get_args(Mode))}, not {mode!r}.")
        search = Search(
            checked_text(query, "query"),
            Selection.of(collection, filter, topics, kind, session_id),
            max(checked_count(k, "k", limits.K), RERANKED if rerank else 0),
            None if min_similarity is None else checked_number(min_similarity, "min_similarity"),
            checked_metric(metric),
            mode,
        )
        found = yield from recall(self._runtime, self._key, search)
        hits = [
            Hit(reading.presented(self._runtime, self._key, one.record, include_sources), *one[1:]) for one in found
        ]
        if rerank:
            hits = yield from reranked(rerank, query, hits, [hit.memory.text for hit in hits])
        return hits[:k]

    @twinned
    def get(self, id: Id, collection: str = DEFAULT_COLLECTION, *, include_sources: bool = False) -> Memory:
        """The memory with this id. Raises `NotFound` if there is none."""
        record = reading.require(self._runtime, self._key, *_place(collection, id))
        return reading.presented(self._runtime, self._key, record, include_sources)

    @twinned
    def _update(
        self,
        id: Id,
        text: str | None = None,
        metadata: Metadata | None = None,
        *,
        collection: str = DEFAULT_COLLECTION,
        topics: Topics | None = None,
        kind: str | None = None,
        session_id: Id | None = None,
        ttl: Duration | None = None,
        source: str | None = None,
    ) -> Steps[Memory]:
        """Replaces each field that is given, and keeps the old state as a version. `ttl=math.inf` lifts an expiry."""
        given = {"text": text, "metadata": metadata, "topics": topics, "kind": kind, "session_id": session_id}
        edit = Edit.of(given | {"ttl": ttl, "source": source})
        return (yield from writing.update(self._runtime, self._key, *_place(collection, id), edit))

    @twinned
    def move(self, id: Id, to: str, collection: str = DEFAULT_COLLECTION) -> Memory:
        """Moves a memory to another collection, with its versions and sources."""
        return writing.move(self._runtime, self._key, *_place(collection, id), key_of(to, "to"))

    @twinned
    def _forget(self, id: Id, collection: str = DEFAULT_COLLECTION, *, messages: bool = False) -> Steps[Memory]:
        """Deletes a memory, its versions and any view result that drew on it.

        The sentences that said it stay in the transcript, but are no longer recalled or extracted from.
        `messages=True` also deletes the messages that hold them.
        """
        place = _place(collection, id)
        return (yield from forgetting.forget(self._runtime, self._key, *place, running_turn(self._key), messages))

    @twinned
    def versions(self, id: Id, collection: str = DEFAULT_COLLECTION) -> builtins.list[Memory]:
        """The earlier states of a memory, oldest first."""
        record = reading.require(self._runtime, self._key, *_place(collection, id))
        return [memory_of(version) for version in reading.earlier_versions(self._runtime, self._key, record)]

    @twinned
    def _restore(self, id: Id, version: int | None = None, collection: str = DEFAULT_COLLECTION) -> Steps[Memory]:
        """Makes an earlier version current again, by default the last. What it replaces becomes a version in turn."""
        matching = [old for old in self.versions(id, collection) if version in (None, old.version)]
        if not matching:
            raise NotFound(
                f"The memory {id!r} has no {'earlier version' if version is None else f'version {version}'}."
            )
        fields = Edit.of(matching[-1].to_dict()).fields
        edit = Edit({"session_id": None} | fields)
        return (yield from writing.update(self._runtime, self._key, *_place(collection, id), edit))

    @twinned
    def sources(self, id: Id, collection: str = DEFAULT_COLLECTION) -> builtins.list[Source]:
        """The messages or documents that a memory came from."""
        return self.get(id, collection, include_sources=True).sources or []

    @twinned
    def _update_similar(
        self,
        concept: str,
        text: str,
        threshold: float | None = None,
        collection: str = DEFAULT_COLLECTION,
        *,
        metadata: Metadata | None = None,
        metric: Metric = "cosine",
    ) -> Steps[SimilarUpdate]:
        """Gives new text to the memory closest to `concept`, if its similarity reaches the threshold.

        The default is a cosine of 0.7, raised for an embedding model under which unrelated texts score high.
        """
        self._runtime.check_writable()
        edit = Edit.of({"text": checked_text(text, "text"), "metadata": metadata})
        least = yield from threshold_of(threshold, TO_UPDATE, self._runtime.embedder.scale)
        like = Likeness(concept, collection, least, metric)
        return (yield from update_closest(self._runtime, self._key, like, edit))[0]

    @twinned
    def _forget_similar(
        self,
        concept: str,
        threshold: float | None = None,
        dry_run: bool = True,
        collection: str = DEFAULT_COLLECTION,
        *,
        metric: Metric = "cosine",
        limit: int | None = None,
    ) -> Steps[builtins.list[Hit]]:
        """Every memory whose similarity to `concept` reaches the threshold. With `dry_run=False` they are forgotten.

        If more than `limit` match, that is a `Conflict` and none is. The default threshold is a cosine of 0.8,
        raised for an embedding model under which unrelated texts score high.
        """
        if not dry_run:
            self._runtime.check_writable()
        most = None if limit is None else checked_count(limit, "limit")
        least = yield from threshold_of(threshold, TO_FORGET, self._runtime.embedder.scale)
        found = yield from find_similar(self._runtime, self._key, Likeness(concept, collection, least, metric))
        if not dry_run:
            found = yield from forgetting.forget_found(self._runtime, self._key, found, most, running_turn(self._key))
        return [one.hit() for one in found]

    @twinned
    def list(
        self,
        collection: str | Sequence[str] | None = None,
        filter: Metadata | None = None,
        topics: Topics | None = None,
        kind: str | None = None,
        session_id: str | None = None,
        *,
        limit: int = 100,
        cursor: str | None = None,
        include_sources: bool = False,
    ) -> Page:
        """A page of `limit` memories, by collection and id. Iterating over it gives those of later pages too."""
        selection = Selection.of(collection, filter, topics, kind, session_id)
        size = checked_count(limit, "limit", limits.BATCH)
        return reading.list_page(self._runtime, self._key, selection, size, include_sources, cursor)


def _place(collection: str, id: Id) -> tuple[str, str]:
    return key_of(collection, "collection"), key_of(id, "id")


def running_turn(user: str) -> TurnKey | None:
    """The turn whose tool is running, if it is in a conversation of that user."""
    turn = current_turn()
    return TurnKey(to_key(turn.session_id), turn.turn_id) if turn and turn.user == user else None
