"""Written by `python -m testkit.stubs` from the methods and functions named here. Edit those, not this."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import datetime
from typing import Any, TypeVar, Unpack

from langchain_core.embeddings import Embeddings
from langchain_core.messages import BaseMessage
from langgraph.checkpoint.base import BaseCheckpointSaver

from langchain_memtools.checks import Duration, Id
from langchain_memtools.conversations.strategies import Strategy
from langchain_memtools.memories.collections import Collection
from langchain_memtools.memories.model import DEFAULT_COLLECTION, Hit, Memory, SimilarUpdate, Source
from langchain_memtools.memories.reading import Page
from langchain_memtools.memories.recall import Mode
from langchain_memtools.memories.views.definition import View, ViewChanges, ViewOptions
from langchain_memtools.memories.views.results import ViewResult
from langchain_memtools.search.reranking import Reranker
from langchain_memtools.search.similarity import Metric
from langchain_memtools.store.events import Event, SessionInfo
from langchain_memtools.store.jobs import Job, JobStatus
from langchain_memtools.store.memories import Metadata, Topics
from langchain_memtools.store.preview import Preview
from langchain_memtools.store.session import Usage
from langchain_memtools.turns.notes import RecallContext
from langchain_memtools.turns.past_messages import MessageHit

F = TypeVar("F", bound=Callable[..., Any])

def twinned(method: F) -> F: ...

class CollectionsTwins:
    async def acreate(self, name: str, parent: str | None = None) -> Collection:
        """Makes an empty collection. A name that is taken is a `Conflict`."""

    async def aget(self, name: str) -> Collection:
        """The collection of this name. Raises `NotFound` if there is none."""

    async def aupdate(self, name: str, /, *, rename: str | None = None, archive: bool | None = None) -> Collection:
        """Renames a collection, memories and all, or archives it. Archiving cannot be undone."""

    async def adelete(self, name: str) -> None:
        """Deletes an empty collection. One with memories or children is a Conflict."""

    async def alist(self) -> list[Collection]:
        """Every collection, archived or not."""

class ViewsTwins:
    async def acreate(self, name: str, instructions: str | None = None, **options: Unpack[ViewOptions]) -> View:
        """Defines a view. The options are the fields of `View`. `schema` may be a Pydantic model."""

    async def aget(self, name: str) -> View:
        """The view of this name. Raises `NotFound` if there is none."""

    async def aupdate(self, name: str, /, **options: Unpack[ViewChanges]) -> View:
        """Changes the options given. None sets one back to its default."""

    async def adelete(self, name: str) -> None:
        """Deletes a view and every result of it."""

    def refresh(
        self,
        name: str,
        user_id: Id | None = None,
        *,
        tenant_id: Id | None = None,
        wait: bool = True,
        session_id: str | None = None,
        collection: str | None = None,
        kind: str | None = None,
    ) -> None:
        """Writes the stale results of one user, one tenant or everyone. A failure shows in the result, unraised.

        The keys of one group narrow it to that group. With `wait=False` it only queues a refresh of every group.
        """

    async def arefresh(
        self,
        name: str,
        user_id: Id | None = None,
        *,
        tenant_id: Id | None = None,
        wait: bool = True,
        session_id: str | None = None,
        collection: str | None = None,
        kind: str | None = None,
    ) -> None:
        """Writes the stale results of one user, one tenant or everyone. A failure shows in the result, unraised.

        The keys of one group narrow it to that group. With `wait=False` it only queues a refresh of every group.
        """

    async def aresult(
        self,
        name: str,
        user_id: Id | None = None,
        *,
        tenant_id: Id | None = None,
        session_id: str | None = None,
        collection: str | None = None,
        kind: str | None = None,
    ) -> ViewResult:
        """The stored result for one group. Give exactly the keys that the view is grouped by."""

    async def alist(self) -> list[View]:
        """Every view that is defined."""

class JobsTwins:
    async def aretry(self, user_id: Id | None = None, *, tenant_id: Id | None = None) -> int:
        """Queues failed jobs again, and counts them."""

    async def alist(
        self, status: JobStatus | None = None, user_id: Id | None = None, *, tenant_id: Id | None = None
    ) -> list[Job]:
        """The jobs that are not done. Timers for expiry are left out until they are due or have failed."""

class MemoriesTwins:
    def remember(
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
    ) -> Memory:
        """Stores a memory, of the kind "semantic" by default. `source` names the document that it comes from.

        The same id replaces the memory, whose old state stays as a version. With `merge`, fields that are not given
        keep their values.
        """

    async def aremember(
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
    ) -> Memory:
        """Stores a memory, of the kind "semantic" by default. `source` names the document that it comes from.

        The same id replaces the memory, whose old state stays as a version. With `merge`, fields that are not given
        keep their values.
        """

    def remember_many(self, items: Iterable[str | Mapping[str, Any]], *, merge: bool = False) -> list[Memory]:
        """Stores all or none. An item is a text, or a dict of `remember`'s arguments, which may bring its `vector`."""

    async def aremember_many(self, items: Iterable[str | Mapping[str, Any]], *, merge: bool = False) -> list[Memory]:
        """Stores all or none. An item is a text, or a dict of `remember`'s arguments, which may bring its `vector`."""

    def recall(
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
    ) -> list[Hit]:
        """The best `k` memories by meaning and keywords together, or by one of them. No collection means all.

        `rerank(query, texts)` gives a score for each of the best 30 or more, which then decides their order.
        """

    async def arecall(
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
    ) -> list[Hit]:
        """The best `k` memories by meaning and keywords together, or by one of them. No collection means all.

        `rerank(query, texts)` gives a score for each of the best 30 or more, which then decides their order.
        """

    async def aget(self, id: Id, collection: str = DEFAULT_COLLECTION, *, include_sources: bool = False) -> Memory:
        """The memory with this id. Raises `NotFound` if there is none."""

    def update(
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
    ) -> Memory:
        """Replaces each field that is given, and keeps the old state as a version. `ttl=math.inf` lifts an expiry."""

    async def aupdate(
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
    ) -> Memory:
        """Replaces each field that is given, and keeps the old state as a version. `ttl=math.inf` lifts an expiry."""

    async def amove(self, id: Id, to: str, collection: str = DEFAULT_COLLECTION) -> Memory:
        """Moves a memory to another collection, with its versions and sources."""

    def forget(self, id: Id, collection: str = DEFAULT_COLLECTION, *, messages: bool = False) -> Memory:
        """Deletes a memory, its versions and any view result that drew on it.

        The sentences that said it stay in the transcript, but are no longer recalled or extracted from.
        `messages=True` also deletes the messages that hold them.
        """

    async def aforget(self, id: Id, collection: str = DEFAULT_COLLECTION, *, messages: bool = False) -> Memory:
        """Deletes a memory, its versions and any view result that drew on it.

        The sentences that said it stay in the transcript, but are no longer recalled or extracted from.
        `messages=True` also deletes the messages that hold them.
        """

    async def aversions(self, id: Id, collection: str = DEFAULT_COLLECTION) -> list[Memory]:
        """The earlier states of a memory, oldest first."""

    def restore(self, id: Id, version: int | None = None, collection: str = DEFAULT_COLLECTION) -> Memory:
        """Makes an earlier version current again, by default the last. What it replaces becomes a version in turn."""

    async def arestore(self, id: Id, version: int | None = None, collection: str = DEFAULT_COLLECTION) -> Memory:
        """Makes an earlier version current again, by default the last. What it replaces becomes a version in turn."""

    async def asources(self, id: Id, collection: str = DEFAULT_COLLECTION) -> list[Source]:
        """The messages or documents that a memory came from."""

    def update_similar(
        self,
        concept: str,
        text: str,
        threshold: float | None = None,
        collection: str = DEFAULT_COLLECTION,
        *,
        metadata: Metadata | None = None,
        metric: Metric = "cosine",
    ) -> SimilarUpdate:
        """Gives new text to the memory closest to `concept`, if its similarity reaches the threshold.

        The default is a cosine of 0.7, raised for an embedding model under which unrelated texts score high.
        """

    async def aupdate_similar(
        self,
        concept: str,
        text: str,
        threshold: float | None = None,
        collection: str = DEFAULT_COLLECTION,
        *,
        metadata: Metadata | None = None,
        metric: Metric = "cosine",
    ) -> SimilarUpdate:
        """Gives new text to the memory closest to `concept`, if its similarity reaches the threshold.

        The default is a cosine of 0.7, raised for an embedding model under which unrelated texts score high.
        """

    def forget_similar(
        self,
        concept: str,
        threshold: float | None = None,
        dry_run: bool = True,
        collection: str = DEFAULT_COLLECTION,
        *,
        metric: Metric = "cosine",
        limit: int | None = None,
    ) -> list[Hit]:
        """Every memory whose similarity to `concept` reaches the threshold. With `dry_run=False` they are forgotten.

        If more than `limit` match, that is a `Conflict` and none is. The default threshold is a cosine of 0.8,
        raised for an embedding model under which unrelated texts score high.
        """

    async def aforget_similar(
        self,
        concept: str,
        threshold: float | None = None,
        dry_run: bool = True,
        collection: str = DEFAULT_COLLECTION,
        *,
        metric: Metric = "cosine",
        limit: int | None = None,
    ) -> list[Hit]:
        """Every memory whose similarity to `concept` reaches the threshold. With `dry_run=False` they are forgotten.

        If more than `limit` match, that is a `Conflict` and none is. The default threshold is a cosine of 0.8,
        raised for an embedding model under which unrelated texts score high.
        """

    async def alist(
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

class MemoryStoreTwins:
    async def ausers(self) -> list[str]:
        """Everyone who has a memory or a conversation, and is in no tenant."""

    async def atenants(self) -> list[str]:
        """Every tenant that holds something."""

    def setup(self) -> None:
        """Creates the tables and checks the embedding model now, rather than on first use."""

    async def asetup(self) -> None:
        """Creates the tables and checks the embedding model now, rather than on first use."""

    def reembed(self, embeddings: Embeddings | str, progress: Callable[[int], None] | None = None) -> int:
        """Changes the embedding model in place, and counts the memories done. If cut short, call it again.

        Until it ends, remembering and searching by meaning raise `Conflict`. Messages follow as background jobs.
        `progress` gets the size of each batch.
        """

    async def areembed(self, embeddings: Embeddings | str, progress: Callable[[int], None] | None = None) -> int:
        """Changes the embedding model in place, and counts the memories done. If cut short, call it again.

        Until it ends, remembering and searching by meaning raise `Conflict`. Messages follow as background jobs.
        `progress` gets the size of each batch.
        """

class ScopeTwins:
    async def aview(
        self, name: str, *, session_id: str | None = None, collection: str | None = None, kind: str | None = None
    ) -> ViewResult:
        """This scope's stored result of a summary view. It calls no model."""

    async def asessions(self, limit: int | None = None, before: Id | SessionInfo | None = None) -> list[SessionInfo]:
        """The most recently written first. For the next page, give the last of this one, or its id, as `before`."""

    def recall_messages(
        self,
        query: str,
        k: int = 5,
        *,
        session_id: Id | None = None,
        collection: str | Sequence[str] | None = None,
        rerank: Reranker | None = None,
    ) -> list[MessageHit]:
        """Searches past conversations. Messages are indexed a moment after they are saved, or by `store.flush()`.

        `collection` narrows it to what agents with that collection have saved.
        `rerank(query, passages)` gives a score for each of the best 30 or more, which then decides their order.
        """

    async def arecall_messages(
        self,
        query: str,
        k: int = 5,
        *,
        session_id: Id | None = None,
        collection: str | Sequence[str] | None = None,
        rerank: Reranker | None = None,
    ) -> list[MessageHit]:
        """Searches past conversations. Messages are indexed a moment after they are saved, or by `store.flush()`.

        `collection` narrows it to what agents with that collection have saved.
        `rerank(query, passages)` gives a score for each of the best 30 or more, which then decides their order.
        """

    def recall_context(
        self,
        query: str,
        tokens: int = 1500,
        *,
        knowledge: str | Sequence[str] = (),
        timezone: str | None = None,
        collection: str | None = None,
    ) -> RecallContext:
        """What an agent would be sent from memory for that message: the `text`, and the `items` that it holds.

        `knowledge` names shared collections to search too. `timezone`, such as "America/Denver", is the user's.
        `collection` is the agent's, if it has one.
        """

    async def arecall_context(
        self,
        query: str,
        tokens: int = 1500,
        *,
        knowledge: str | Sequence[str] = (),
        timezone: str | None = None,
        collection: str | None = None,
    ) -> RecallContext:
        """What an agent would be sent from memory for that message: the `text`, and the `items` that it holds.

        `knowledge` names shared collections to search too. `timezone`, such as "America/Denver", is the user's.
        `collection` is the agent's, if it has one.
        """

    async def aexport(self) -> dict[str, Any]:
        """All of this scope's data, ready for JSON, with `"counts"` of each part."""

    def erase(
        self, checkpointer: BaseCheckpointSaver[Any] | None = None, *, conversations: bool = False
    ) -> dict[str, int]:
        """Deletes all of a user's data, in group conversations and a LangGraph checkpointer too, and counts it.

        On the shared scope it deletes the knowledge, and only with `conversations=True` the anonymous and group ones.
        """

    async def aerase(
        self, checkpointer: BaseCheckpointSaver[Any] | None = None, *, conversations: bool = False
    ) -> dict[str, int]:
        """Deletes all of a user's data, in group conversations and a LangGraph checkpointer too, and counts it.

        On the shared scope it deletes the knowledge, and only with `conversations=True` the anonymous and group ones.
        """

class SessionTwins:
    def add_messages(
        self,
        messages: Sequence[Any] | BaseMessage,
        at: datetime | float | str | None = None,
        author: Id | None = None,
        *,
        extract: bool | None = None,
        key: str | None = None,
        collection: str | None = None,
    ) -> None:
        """Appends the messages, all or none, and next to each other.

        `at` is when they were said, and `extract=False` keeps facts from being drawn from them. A call that is made
        again saves nothing twice if it has the same `key`, if each message has an id that was given to it, or if the
        first call raised `Unavailable`. `collection` gives them to the agents that are kept to it.
        """

    async def aadd_messages(
        self,
        messages: Sequence[Any] | BaseMessage,
        at: datetime | float | str | None = None,
        author: Id | None = None,
        *,
        extract: bool | None = None,
        key: str | None = None,
        collection: str | None = None,
    ) -> None:
        """Appends the messages, all or none, and next to each other.

        `at` is when they were said, and `extract=False` keeps facts from being drawn from them. A call that is made
        again saves nothing twice if it has the same `key`, if each message has an id that was given to it, or if the
        first call raised `Unavailable`. `collection` gives them to the agents that are kept to it.
        """

    def add_new(self, messages: Sequence[Any], author: Id | None = None, *, extract: bool | None = None) -> int:
        """Of a running list such as a graph's state, appends the messages not yet stored, and counts them."""

    async def aadd_new(self, messages: Sequence[Any], author: Id | None = None, *, extract: bool | None = None) -> int:
        """Of a running list such as a graph's state, appends the messages not yet stored, and counts them."""

    async def atranscript(self, limit: int | None = None, before: str | Event | None = None) -> list[BaseMessage]:
        """The messages of the current branch, in order and exactly as saved.

        With `limit`, only the newest that many. With `before`, the id of a message, only those that come before it.
        """

    async def aevents(self, limit: int | None = None, before: str | Event | None = None) -> list[Event]:
        """The transcript, with each message's id, author and time."""

    async def aaround(self, message_id: str, before: int = 2, after: int = 2) -> tuple[list[Event], Event, list[Event]]:
        """Up to that many messages before one, the message itself, and those after it. It may be on any branch."""

    async def aforks(self) -> dict[str | None, list[Event]]:
        """The first message of each branch that is set aside, by the `place` of the message before it, or None."""

    def rewind(self, message_id: str) -> None:
        """Goes on from just before a user's message. That message and what followed are kept as another branch."""

    async def arewind(self, message_id: str) -> None:
        """Goes on from just before a user's message. That message and what followed are kept as another branch."""

    async def abranches(self, message_id: str) -> list[Event]:
        """The user messages that are alternatives at the place of this one, itself included, oldest first."""

    def switch(self, message_id: str) -> None:
        """Makes the branch that holds a message the current one."""

    async def aswitch(self, message_id: str) -> None:
        """Makes the branch that holds a message the current one."""

    async def aupdate(self, title: str | None = None, metadata: Mapping[str, Any] | None = None) -> SessionInfo:
        """Replaces the title or the metadata, and makes the conversation if there is none. "" removes a title."""

    async def ainfo(self) -> SessionInfo:
        """The conversation's times, title, metadata and last message."""

    def context(self, strategy: Strategy | None = None) -> list[BaseMessage]:
        """What a model is sent: always a valid list of messages. The default is `Window()`."""

    async def acontext(self, strategy: Strategy | None = None) -> list[BaseMessage]:
        """What a model is sent: always a valid list of messages. The default is `Window()`."""

    def usage(self, *strategies: Strategy) -> list[Usage]:
        """How much each strategy would send now, by estimated tokens. By default: everything, a window, selective."""

    async def ausage(self, *strategies: Strategy) -> list[Usage]:
        """How much each strategy would send now, by estimated tokens. By default: everything, a window, selective."""

    def preview(self, strategy: Strategy | None = None, limit: int | None = None) -> Preview:
        """Which turns a strategy would send, and their tokens. The default is that of an agent, `CachingWindow()`.

        With `limit`, at most that many turns are read, so that the cost is bounded whatever the strategy.
        """

    async def apreview(self, strategy: Strategy | None = None, limit: int | None = None) -> Preview:
        """Which turns a strategy would send, and their tokens. The default is that of an agent, `CachingWindow()`.

        With `limit`, at most that many turns are read, so that the cost is bounded whatever the strategy.
        """

    async def asummary(self) -> str | None:
        """The stored summary of older turns."""

    def summarize(self, strategy: Strategy) -> str | None:
        """Brings the summary up to date if it is due, and returns it. The adapters do this after each turn."""

    async def asummarize(self, strategy: Strategy) -> str | None:
        """Brings the summary up to date if it is due, and returns it. The adapters do this after each turn."""

    async def adelete_message(self, message_id: str) -> None:
        """Deletes a message and its search entry. The summary goes too, and is written again when next due."""

    async def adelete(self) -> None:
        """Deletes the conversation, its summary and its search entries. Memories drawn from it stay."""

class TenantTwins:
    async def ausers(self) -> list[str]:
        """Everyone in the tenant who has a memory or a conversation."""

    async def aexport(self) -> dict[str, Any]:
        """All its data, ready for JSON: the exports of `"shared"` and of `"users"`, and their `"counts"`."""

    def erase(self, checkpointer: BaseCheckpointSaver[Any] | None = None) -> dict[str, int]:
        """Deletes all of the tenant's data, in a LangGraph checkpointer too, and counts it."""

    async def aerase(self, checkpointer: BaseCheckpointSaver[Any] | None = None) -> dict[str, int]:
        """Deletes all of the tenant's data, in a LangGraph checkpointer too, and counts it."""
