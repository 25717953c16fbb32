"""One user's memories and conversations, or the shared ones."""

import builtins
import math
import sys
import time
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Unpack

from langchain_memtools import limits
from langchain_memtools.checks import (
    Duration,
    Id,
    checked_count,
    checked_text,
    from_key,
    key_of,
    seconds,
    to_datetime,
    to_key,
)
from langchain_memtools.conversations.stored import state_of
from langchain_memtools.conversations.writing import Writer
from langchain_memtools.errors import InvalidInput, NotFound
from langchain_memtools.memories.model import DEFAULT_COLLECTION
from langchain_memtools.memories.selection import Selection
from langchain_memtools.memories.views.definition import view_named
from langchain_memtools.memories.views.results import ViewResult, checked_group, read_result
from langchain_memtools.runtime import Runtime
from langchain_memtools.search.reranking import RERANKED, Reranker, reranked
from langchain_memtools.steps import Steps
from langchain_memtools.storage.scope_keys import is_user, tenant_id_of, user_id_of
from langchain_memtools.store import erasing, exporting
from langchain_memtools.store.events import SessionInfo
from langchain_memtools.store.jobs import Jobs
from langchain_memtools.store.memories import Memories, RecallOptions
from langchain_memtools.store.session import Session
from langchain_memtools.turns.notes import RecallContext
from langchain_memtools.turns.past_messages import MessageHit, recall_messages
from langchain_memtools.turns.recall import Query, Recall, Recaller
from langchain_memtools.twins import ScopeTwins, twinned

if TYPE_CHECKING:
    from langchain_core.retrievers import BaseRetriever
    from langchain_core.vectorstores import VectorStore
    from langgraph.checkpoint.base import BaseCheckpointSaver


class Scope(Memories, ScopeTwins):
    """From `store.user(id)` or `store.shared`. Nothing here reaches another scope's data."""

    def __init__(self, runtime: Runtime, jobs: Jobs, key: str) -> None:
        super().__init__(runtime, key)
        self._jobs = jobs

    def __repr__(self) -> str:
        tenant = f", tenant_id={self.tenant_id!r}" if self.tenant_id else ""
        return f"Scope(user_id={self.user_id!r}{tenant})"

    @property
    def user_id(self) -> str | None:
        """None for the shared scope."""
        return user_id_of(self._key)

    @property
    def tenant_id(self) -> str | None:
        return tenant_id_of(self._key)

    @twinned
    def view(
        self, name: str, *, session_id: str | None = None, collection: str | None = None, kind: str | None = None
    ) -> ViewResult:
        """This scope's stored result of a summary view. It calls no model."""
        view = view_named(self._runtime.settings(), name)
        if view.across_users:
            raise InvalidInput(f"The view {name!r} spans all users, so only store.views.result() gives it.")
        return read_result(self._runtime, view, self._key, checked_group(view, session_id, collection, kind))

    def session(self, session_id: Id, *, ttl: Duration | None = None) -> Session:
        """A conversation. It exists from its first message.

        With `ttl`, a write gives it that lifetime in place of the store's `session_ttl`. It keeps that through every
        later write, until it is given another. `math.inf` keeps it for good.
        """
        lifetime = None if ttl is None else math.inf if ttl == math.inf else seconds(ttl, "ttl")
        return Session(Writer(self._runtime, self._key, key_of(session_id, "session_id"), lifetime))

    @twinned
    def sessions(self, limit: int | None = None, before: Id | SessionInfo | None = None) -> builtins.list[SessionInfo]:
        """The most recently written first. For the next page, give the last of this one, or its id, as `before`."""
        cursor = sys.float_info.max, ""
        if isinstance(before, SessionInfo):
            # The exact time is stored, and serves unless the conversation has been written to or deleted since.
            key, listed = to_key(before.id), before.updated_at
            state = state_of(self._runtime, self._key, key)
            cursor = state.updated_at if state and to_datetime(state.updated_at) == listed else listed.timestamp(), key
        elif before is not None:
            key = key_of(before, "before")
            if (state := state_of(self._runtime, self._key, key)) is None:
                raise NotFound(f"There is no conversation {from_key(key)!r}.")
            cursor = state.updated_at, key
        count = sys.maxsize if limit is None else checked_count(limit, "limit")
        return [
            SessionInfo.of(self._key, one)
            for one in self._runtime.sessions.recent(self._key, cursor, count, time.time())
        ]

    @twinned
    def _recall_messages(
        self,
        query: str,
        k: int = 5,
        *,
        session_id: Id | None = None,
        collection: str | Sequence[str] | None = None,
        rerank: Reranker | None = None,
    ) -> Steps[builtins.list[MessageHit]]:
        """Searches past conversations. Messages are indexed a moment after they are saved, or by `store.flush()`.

        `collection` narrows it to what agents with that collection have saved.
        `rerank(query, passages)` gives a score for each of the best 30 or more, which then decides their order.
        """
        session = None if session_id is None else key_of(session_id, "session_id")
        count = max(checked_count(k, "k", limits.K), RERANKED if rerank else 0)
        hits = yield from recall_messages(
            self._runtime, self._key, checked_text(query, "query"), count, session, Selection.of(collection)
        )
        if rerank:
            hits = yield from reranked(rerank, query, hits, [hit.passage for hit in hits])
        return hits[:k]

    @twinned
    def _recall_context(
        self,
        query: str,
        tokens: int = 1500,
        *,
        knowledge: str | Sequence[str] = (),
        timezone: str | None = None,
        collection: str | None = None,
    ) -> Steps[RecallContext]:
        """What an agent would be sent from memory for that message: the `text`, and the `items` that it holds.

        `knowledge` names shared collections to search too. `timezone`, such as "America/Denver", is the user's.
        `collection` is the agent's, if it has one.
        """
        options = Recall(tokens=tokens, collection=collection)
        recaller = Recaller(self._runtime, options, knowledge, None)
        return recaller.recall(Query(self._key, checked_text(query, "query"), timezone=timezone))

    @twinned
    def export(self) -> dict[str, Any]:
        """All of this scope's data, ready for JSON, with `"counts"` of each part."""
        return exporting.export(self._runtime, self._key)

    @twinned
    def _erase(
        self, checkpointer: "BaseCheckpointSaver[Any] | None" = None, *, conversations: bool = False
    ) -> Steps[dict[str, int]]:
        """Deletes all of a user's data, in group conversations and a LangGraph checkpointer too, and counts it.

        On the shared scope it deletes the knowledge, and only with `conversations=True` the anonymous and group ones.
        """
        everything = conversations or is_user(self._key)
        return erasing.erase(self._runtime, self._jobs, self._key, checkpointer, everything)

    def as_vectorstore(self, collection: str = DEFAULT_COLLECTION) -> "VectorStore":
        """One collection as a LangChain vector store."""
        from langchain_memtools.store.vectorstore import ScopeVectorStore

        return ScopeVectorStore(self, collection)

    def as_retriever(self, **options: Unpack[RecallOptions]) -> "BaseRetriever":
        """These memories as a LangChain retriever. The options are those of `recall`."""
        from langchain_memtools.store.retriever import ScopeRetriever

        return ScopeRetriever(scope=self, **options)
