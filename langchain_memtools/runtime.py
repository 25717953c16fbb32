"""One open store as the logic sees it: its storage, caches, models and options."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeVar

from langchain_memtools.chat_models import chat_model, under_config
from langchain_memtools.errors import InvalidInput
from langchain_memtools.jobs.options import JobOptions
from langchain_memtools.search.cache import IndexCache
from langchain_memtools.search.embedder import Embedder
from langchain_memtools.steps import Steps
from langchain_memtools.storage.contract import Backend
from langchain_memtools.storage.encryption.keys import Keyring
from langchain_memtools.storage.handle import Storage
from langchain_memtools.storage.scope_keys import (
    tenant_id_of,
    user_id_of,
)
from langchain_memtools.threads import Threads

if TYPE_CHECKING:
    from langchain_core.callbacks import Callbacks
    from langchain_core.embeddings import Embeddings
    from langchain_core.language_models import BaseChatModel

T = TypeVar("T")

# Fewer than a Postgres pool's connections, so that a call which has waited for a thread need not wait for one too.
_THREADS = 8


@dataclass(frozen=True)
class Options:
    embeddings: "Embeddings | str | None"
    model: "BaseChatModel | str | None"
    extract: bool
    extractor: Callable[..., Any] | None  # in place of the chat model
    extraction_instructions: str | None
    index_messages: bool
    unindexed_tools: frozenset[str]
    session_ttl: float | None
    read_only: bool
    cache_bytes: int
    timeout: float
    jobs: JobOptions
    extraction_ttl: float | None = None
    callbacks: "Callbacks" = None


class Runtime(Storage):
    def __init__(self, main: Backend, conversations: Backend, options: Options, keys: Keyring | None) -> None:
        super().__init__(main, conversations, options.read_only, keys)
        self.options = options
        self.threads = Threads(_THREADS, options.timeout)
        self.indexes = IndexCache(options.cache_bytes)
        self.embedder = Embedder(self, options.embeddings)
        self.unconfirmed: dict[int, str] = {}  # the turn id of each batch of messages whose save went unanswered

    @cached_property
    def model(self) -> "BaseChatModel":
        if self.options.model is None:
            raise InvalidInput("This needs a chat model: open the store with MemoryStore(..., model=...).")
        return chat_model(self.options.model)

    def traced(self, kind: str, user: str, steps: Steps[T], **subject: str) -> Steps[T]:
        """Model calls in the steps go to the store's callbacks, and say what they are for."""
        about = {"memtools_job": kind, "tenant_id": tenant_id_of(user), "user_id": user_id_of(user), **subject}
        metadata = {name: value for name, value in about.items() if value is not None}
        return under_config({"callbacks": self.options.callbacks, "metadata": metadata}, steps)

    def close(self) -> None:
        super().close()
        self.threads.close()
        self.indexes.clear()
