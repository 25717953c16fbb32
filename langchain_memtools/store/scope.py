"""One user's memories and conversations, or the shared ones."""

import builtins
import dataclasses
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import datetime
from typing import TYPE_CHECKING, Any, get_args

from langchain_memtools import limits
from langchain_memtools.checks import (
    Duration,
    Id,
    checked_count,
    checked_number,
    checked_text,
    from_key,
    key_of,
    seconds,
)
from langchain_memtools.conversations.message_search import MessageHit, Narrowing, recall_messages
from langchain_memtools.conversations.stored import is_open
from langchain_memtools.conversations.writing import Writer
from langchain_memtools.errors import InvalidInput, NotFound
from langchain_memtools.memories import reading, writing
from langchain_memtools.memories.collections import Collections
from langchain_memtools.memories.model import DEFAULT_COLLECTION, Hit, Memory, SimilarUpdate, Source, memory_of
from langchain_memtools.memories.reading import Page
from langchain_memtools.memories.recall import Mode, Search, recall
from langchain_memtools.memories.selection import Selection
from langchain_memtools.memories.views.results import ViewResult, checked_group, read_result
from langchain_memtools.memories.writing import Edit
from langchain_memtools.search.similarity import Metric, checked_metric, reaches
from langchain_memtools.steps import Steps, awaitable, blocking, threaded
from langchain_memtools.store import personal_data
from langchain_memtools.store.session import Session, SessionInfo

if TYPE_CHECKING:
    from langchain_core.retrievers import BaseRetriever
    from langchain_core.vectorstores import VectorStore
    from langgraph.checkpoint.base import BaseCheckpointSaver

    from langchain_memtools.store.memory_store import MemoryStore

Topics = Iterable[str] | str
Metadata = Mapping[str, Any]
_RERANKED = 30


class Scope:
    """From `store.user(id)` or `store.shared`. Nothing here reaches another scope's data."""

    def __init__(self, store: "MemoryStore", key: str) -> None:
        self.store = store
        self._key = key
        self._runtime = store._runtime

    def __repr__(self) -> str:
        return f"Scope(user_id={self.user_id!r})"

    @property
    def user_id(self) -> str | None:
        return from_key(self._key) or None

    @property
    def collections(self) -> Collections:
        return Collections(self._runtime, self._key)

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

    def _remember_many(
        self, items: Iterable[str | Mapping[str, Any]], *, merge: bool = False
    ) -> Steps[builtins.list[Memory]]:
        """Stores all or none. An item is a text, or a dict of `remember`'s arguments, which may bring its `vector`."""
        return writing.remember_many(self._runtime, self._key, items, merge)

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
    ) -> Steps[builtins.list[Hit]]:
        """The best `k` memories by meaning and keywords together, or by one of them. No collection means all."""
        if mode not in get_args(Mode):
            raise InvalidInput(f"mode must be one of {', '.join(get_args(Mode))}, not {mode!r}.")
        search = Search(
            checked_text(query, "query"),
            Selection.of(collection, filter, topics, kind, session_id),
            checked_count(k, "k", limits.K),
            None if min_similarity is None else checked_number(min_similarity, "min_similarity"),
            checked_metric(metric),
            mode,
        )
        found = yield from recall(self._runtime, self._key, search)
        return [
            Hit(reading.presented(self._runtime, self._key, one.record, include_sources), *one[1:]) for one in found
        ]

    def get(self, id: Id, collection: str = DEFAULT_COLLECTION, *, include_sources: bool = False) -> Memory:
        record = reading.require(self._runtime, self._key, *_place(collection, id))
        return reading.presented(self._runtime, self._key, record, include_sources)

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

    def move(self, id: Id, to: str, collection: str = DEFAULT_COLLECTION) -> Memory:
        """Moves a memory to another collection, with its versions and sources."""
        return writing.move(self._runtime, self._key, *_place(collection, id), key_of(to, "to"))

    def forget(self, id: Id, collection: str = DEFAULT_COLLECTION) -> Memory:
        """Deletes a memory, its versions and any view result that drew on it. It does not edit any conversation."""
        return writing.forget(self._runtime, self._key, *_place(collection, id))

    def versions(self, id: Id, collection: str = DEFAULT_COLLECTION) -> builtins.list[Memory]:
        """The earlier states of a memory, oldest first."""
        record = reading.require(self._runtime, self._key, *_place(collection, id))
        return [memory_of(version) for version in reading.earlier_versions(self._runtime, self._key, record)]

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

    def sources(self, id: Id, collection: str = DEFAULT_COLLECTION) -> builtins.list[Source]:
        """The messages or documents that a memory came from."""
        return self.get(id, collection, include_sources=True).sources or []

    def _update_similar(
        self,
        concept: str,
        text: str,
        threshold: float = 0.7,
        collection: str = DEFAULT_COLLECTION,
        *,
        metadata: Metadata | None = None,
        metric: Metric = "cosine",
    ) -> Steps[SimilarUpdate]:
        """Gives new text to the memory closest to `concept`, if its similarity reaches the threshold."""
        self._runtime.check_writable()
        least, _ = checked_number(threshold, "threshold"), checked_text(text, "text")
        found = yield from recall(self._runtime, self._key, _closest(concept, collection, 1, None, metric))
        match = found[0].hit() if found else None
        if match is None or not reaches(match.similarity, least):
            return SimilarUpdate(False, match)
        updated = yield from self._update(match.memory.id, text, metadata, collection=collection)
        return SimilarUpdate(True, dataclasses.replace(match, memory=updated))

    def _forget_similar(
        self,
        concept: str,
        threshold: float = 0.8,
        dry_run: bool = True,
        collection: str = DEFAULT_COLLECTION,
        *,
        metric: Metric = "cosine",
        limit: int | None = None,
    ) -> Steps[builtins.list[Hit]]:
        """Every memory whose similarity to `concept` reaches the threshold. With `dry_run=False` they are forgotten.

        If more than `limit` match, that is a `Conflict` and none is.
        """
        if not dry_run:
            self._runtime.check_writable()
        most = None if limit is None else checked_count(limit, "limit")
        search = _closest(concept, collection, None, checked_number(threshold, "threshold"), metric)
        found = yield from recall(self._runtime, self._key, search)
        if not dry_run:
            found = writing.forget_found(self._runtime, self._key, key_of(collection, "collection"), found, most)
        return [one.hit() for one in found]

    def view(
        self, name: str, *, session_id: str | None = None, collection: str | None = None, kind: str | None = None
    ) -> ViewResult:
        """This scope's stored result of a summary view. It calls no model."""
        view = self.store.views.get(name)
        if view.across_users:
            raise InvalidInput(f"The view {name!r} spans all users, so only store.views.result() gives it.")
        return read_result(self._runtime, view, self._key, checked_group(view, session_id, collection, kind))

    def session(self, session_id: Id, *, ttl: Duration | None = None) -> Session:
        """A conversation. It exists from its first message. `ttl` stands in for the store's `session_ttl`."""
        lifetime = self._runtime.options.session_ttl if ttl is None else seconds(ttl, "ttl")
        return Session(Writer(self._runtime, self._key, key_of(session_id, "session_id"), lifetime))

    def sessions(self) -> builtins.list[SessionInfo]:
        """The most recently written first."""
        states = self._runtime.sessions.all(self._key).items()
        infos = [SessionInfo.of(self._key, session, state) for session, state in states if is_open(state)]
        return sorted(infos, key=lambda info: (info.updated_at, info.id), reverse=True)

    def _recall_messages(
        self,
        query: str,
        k: int = 5,
        *,
        session_id: Id | None = None,
        rerank: Callable[[str, builtins.list[str]], Iterable[float]] | None = None,
    ) -> Steps[builtins.list[MessageHit]]:
        """Searches past conversations. Messages are indexed a moment after they are saved, or by `store.flush()`.

        `rerank(query, texts)` gives a score for each of the best 30 or more, which then decides their order.
        """
        narrowing = Narrowing(None if session_id is None else key_of(session_id, "session_id"))
        count = max(checked_count(k, "k", limits.K), _RERANKED if rerank else 0)
        hits = yield from recall_messages(self._runtime, self._key, checked_text(query, "query"), count, narrowing)
        if rerank and hits:
            scores = rerank(query, [str(hit.message.text) for hit in hits])
            hits = [dataclasses.replace(hit, score=float(score)) for hit, score in zip(hits, scores, strict=True)]
            hits.sort(key=lambda hit: -hit.score)
        return hits[:k]

    def export(self) -> dict[str, Any]:
        """All of this scope's data, ready for JSON, with `"counts"` of each part."""
        return personal_data.export(self._runtime, self._key)

    def _erase(self, checkpointer: "BaseCheckpointSaver[Any] | None" = None) -> Steps[dict[str, int]]:
        """Deletes all of this scope's data, in group conversations and a LangGraph checkpointer too, and counts it."""
        return personal_data.erase(self._runtime, self.store.jobs, self._key, checkpointer)

    def as_vectorstore(self, collection: str = DEFAULT_COLLECTION) -> "VectorStore":
        from langchain_memtools.store.vectorstore import ScopeVectorStore

        return ScopeVectorStore(self, collection)

    def as_retriever(self, **options: Any) -> "BaseRetriever":
        """The options are those of `recall`."""
        from langchain_memtools.store.retriever import ScopeRetriever

        return ScopeRetriever(scope=self, **options)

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

    remember = blocking(_remember)
    aremember = awaitable(_remember)
    remember_many = blocking(_remember_many)
    aremember_many = awaitable(_remember_many)
    recall = blocking(_recall)
    arecall = awaitable(_recall)
    update = blocking(_update)
    aupdate = awaitable(_update)
    restore = blocking(_restore)
    arestore = awaitable(_restore)
    update_similar = blocking(_update_similar)
    aupdate_similar = awaitable(_update_similar)
    forget_similar = blocking(_forget_similar)
    aforget_similar = awaitable(_forget_similar)
    recall_messages = blocking(_recall_messages)
    arecall_messages = awaitable(_recall_messages)
    erase = blocking(_erase)
    aerase = awaitable(_erase)
    aget = threaded(get)
    amove = threaded(move)
    aforget = threaded(forget)
    aversions = threaded(versions)
    asources = threaded(sources)
    aview = threaded(view)
    asessions = threaded(sessions)
    aexport = threaded(export)
    alist = threaded(list)


def _place(collection: str, id: Id) -> tuple[str, str]:
    return key_of(collection, "collection"), key_of(id, "id")


def _closest(concept: str, collection: str, k: int | None, least: float | None, metric: Metric) -> Search:
    selection = Selection((key_of(collection, "collection"),))
    return Search(checked_text(concept, "concept"), selection, k, least, checked_metric(metric), "vector")
