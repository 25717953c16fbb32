"""The store: one URL, and everything kept behind it."""

import os
import re
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Self

from langchain_memtools import limits
from langchain_memtools.checks import Duration, Id, checked_count, key_of, seconds
from langchain_memtools.errors import InvalidInput
from langchain_memtools.jobs.options import JobOptions
from langchain_memtools.memories.extraction.extractor import Extractor
from langchain_memtools.memories.reembedding import reembed
from langchain_memtools.memories.views.registry import Views
from langchain_memtools.runtime import Options, Runtime
from langchain_memtools.search.embedder import recorded_in
from langchain_memtools.search.embedding_model import EmbeddingModel
from langchain_memtools.steps import Steps
from langchain_memtools.storage import open_backend
from langchain_memtools.storage.encryption.keys import EncryptionKey, Keyring
from langchain_memtools.storage.scope_keys import (
    checked_tenant,
    stored_scopes,
    tenant_id_of,
    user_id_of,
)
from langchain_memtools.storage.urls import is_read_only, kind_of, redacted
from langchain_memtools.store.job_handlers import encrypt
from langchain_memtools.store.jobs import Jobs
from langchain_memtools.store.scope import Scope
from langchain_memtools.store.session import Session
from langchain_memtools.store.tenant import Tenant
from langchain_memtools.threads import in_own_thread
from langchain_memtools.twins import MemoryStoreTwins, twinned

if TYPE_CHECKING:
    from langchain_core.callbacks import Callbacks
    from langchain_core.embeddings import Embeddings
    from langchain_core.language_models import BaseChatModel

Url = str | os.PathLike[str]


class MemoryStore(MemoryStoreTwins):
    """Conversations and long-term memory, on the back end that `url` names. It connects on first use.

    Make one for the life of the program. It is safe to share between threads, event loops and forked workers.

    Args:
        url: A file path or `sqlite:///...`, `:memory:`, `postgresql://...`, `redis://...` or `redis+cluster://...`.
        embeddings: An `Embeddings`, `"provider:model"`, `"local"` or `"local:<hub name or folder>"`. With none, a new
            store searches by keyword, and an existing one uses the model that it was given by name.
        model: The chat model for summary views and extraction.
        extract: Draw facts from what users say, in the background: True for `model`, or a function of your own.
        sessions_url: Another back end for conversations.
        session_ttl: A conversation expires, whole, this long after its last write.
        read_only: Refuse every write.
        index_messages: Index saved messages in the background, for `recall_messages`.
        unindexed_tools: The names of tools whose results are never embedded, searched or recalled.
        extraction_instructions: Added to the extractor's prompt.
        encryption_key: Encrypts all that is stored but ids, times and vectors, including what the store already
            holds. It is 32 bytes as URL-safe base64, or a list of such keys, newest first.
        extraction_ttl: An extracted fact expires this long after it was last said.
        callbacks: LangChain callbacks for the model calls of extraction and summary views.
        schema: The Postgres schema of the tables. By default, the search path decides.
        timeout: How long to wait for a thread, a connection or an answer before raising `Unavailable`.
        cache_bytes: The size of this process's search indexes.
        jobs: How background jobs are run.
    """

    def __init__(
        self,
        url: Url = "memtools.db",
        embeddings: "Embeddings | str | None" = None,
        model: "BaseChatModel | str | None" = None,
        extract: bool | Extractor = False,
        sessions_url: Url | None = None,
        session_ttl: Duration | None = None,
        read_only: bool = False,
        *,
        index_messages: bool = True,
        unindexed_tools: str | Iterable[str] = (),
        extraction_instructions: str | None = None,
        encryption_key: EncryptionKey | None = None,
        extraction_ttl: Duration | None = None,
        callbacks: "Callbacks" = None,
        schema: str | None = None,
        timeout: Duration = limits.DEFAULT_TIMEOUT,
        cache_bytes: int = limits.DEFAULT_CACHE_BYTES,
        jobs: JobOptions | None = None,
    ) -> None:
        urls = list(dict.fromkeys([_text(url), _text(url if sessions_url is None else sessions_url)]))
        read_only = read_only or all(map(is_read_only, urls))
        if extract and not callable(extract) and model is None:
            raise InvalidInput("extract=True needs a chat model: give model= as well.")
        if schema is not None:
            if "postgres" not in map(kind_of, urls):
                raise InvalidInput("schema= is for Postgres only.")
            if not re.fullmatch(r"[^\0\ud800-\udfff]+", schema) or len(schema.encode()) > 63:
                raise InvalidInput("schema must be a name of 1 to 63 bytes.")
        options = Options(
            embeddings=embeddings,
            model=model,
            extract=bool(extract),
            extractor=extract if callable(extract) else None,
            extraction_instructions=extraction_instructions,
            index_messages=index_messages,
            unindexed_tools=_tool_names(unindexed_tools),
            session_ttl=None if session_ttl is None else seconds(session_ttl, "session_ttl"),
            read_only=read_only,
            cache_bytes=checked_count(cache_bytes, "cache_bytes", least=0),
            timeout=seconds(timeout, "timeout"),
            jobs=jobs or JobOptions(),
            extraction_ttl=None if extraction_ttl is None else seconds(extraction_ttl, "extraction_ttl"),
            callbacks=callbacks,
        )
        keys = None if encryption_key is None else Keyring(encryption_key)
        backends = [open_backend(one, schema=schema, read_only=read_only, timeout=options.timeout) for one in urls]
        self.url = redacted(urls[0])
        self._runtime = Runtime(backends[0], backends[-1], options, keys)
        self.views = Views(self._runtime)
        """Summary views: standing summaries of memories."""
        self.jobs = Jobs(self._runtime)
        """The queue of background jobs."""
        self.shared = Scope(self._runtime, self.jobs, "")
        """Knowledge that belongs to no user."""
        if options.jobs.thread and not read_only:
            self._runtime.on_use = self.jobs._worker.start

    def __repr__(self) -> str:
        return f"MemoryStore({self.url!r})"

    def __deepcopy__(self, memo: object) -> Self:
        return self  # a handle, as a connection is; frameworks copy the tools and configs that hold one

    def user(self, user_id: Id) -> Scope:
        """All that follows reaches only this user's data. A team can be a user too."""
        return Scope(self._runtime, self.jobs, key_of(user_id, "user_id"))

    def session(self, session_id: Id, *, ttl: Duration | None = None) -> Session:
        """A conversation that belongs to no user: anonymous, or a group's."""
        return self.shared.session(session_id, ttl=ttl)

    @twinned
    def users(self) -> list[str]:
        """Everyone who has a memory or a conversation, and is in no tenant."""
        return sorted(filter(None, map(user_id_of, stored_scopes(self._runtime, ""))))

    def tenant(self, tenant_id: Id) -> Tenant:
        """A part of the store with users, shared knowledge and conversations of its own."""
        return Tenant(self._runtime, self.jobs, checked_tenant(tenant_id))

    @twinned
    def tenants(self) -> list[str]:
        """Every tenant that holds something."""
        return sorted(set(filter(None, map(tenant_id_of, stored_scopes(self._runtime)))))

    @twinned
    def _setup(self) -> Steps[None]:
        """Creates the tables and checks the embedding model now, rather than on first use."""
        runtime = self._runtime
        runtime.check_writable()
        runtime.open()
        settings = runtime.settings()
        if model := runtime.embedder.model_for(recorded_in(settings)):
            runtime.embedder.enable_vectors()
            if model.spec or recorded_in(settings):
                yield from runtime.embedder.documents(settings, ["The store records its model with its first vector."])

    def flush(self, timeout: Duration | None = None) -> None:
        """Runs queued jobs now, and waits for those that others are running. `jobs.list()` shows any that failed."""
        if not self._runtime.options.read_only:
            self.jobs._worker.flush(None if timeout is None else seconds(timeout, "timeout"))

    async def aflush(self, timeout: Duration | None = None) -> None:
        """Runs queued jobs now, on a thread of its own, and waits for those that others are running."""
        await in_own_thread(self.flush, timeout)

    @twinned
    def _reembed(self, embeddings: "Embeddings | str", progress: Callable[[int], None] | None = None) -> Steps[int]:
        """Changes the embedding model in place, and counts the memories done. If cut short, call it again.

        Until it ends, remembering and searching by meaning raise `Conflict`. Messages follow as background jobs.
        `progress` gets the size of each batch.
        """
        return (yield from reembed(self._runtime, EmbeddingModel(embeddings), progress))

    def encrypt(self, progress: Callable[[int], None] | None = None) -> int:
        """Brings all that is stored under the first `encryption_key`, after which the store opens with that one alone.

        Call it once every process has that key first. It counts the values that it rewrote, and `progress` gets the
        size of each batch. The store stays in use meanwhile. If cut short, call it again.
        """
        count = encrypt(self._runtime, progress)
        self._runtime.retire_older_keys()
        return count

    async def aencrypt(self, progress: Callable[[int], None] | None = None) -> int:
        """As `encrypt`, on a thread of its own."""
        return await in_own_thread(self.encrypt, progress)

    def close(self) -> None:
        """Stops the worker thread and closes the connections. Queued jobs stay stored for the next worker."""
        self.jobs._worker.stop()
        self._runtime.close()

    async def aclose(self) -> None:
        """Stops the worker thread and closes the connections, without blocking the event loop."""
        await in_own_thread(self.close)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.aclose()


def _tool_names(given: str | Iterable[str]) -> frozenset[str]:
    names = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    if not all(isinstance(name, str) for name in names):
        raise InvalidInput(f"unindexed_tools takes the names of tools, not {given!r:.80}.")
    return frozenset(names)


def _text(url: Url) -> str:
    if not isinstance(url, str | os.PathLike):
        raise InvalidInput(f"A store's URL is a string or a path, not a {type(url).__name__}.")
    return os.fspath(url)
