"""The connections, caches and options of one open store, as the logic sees them."""

import threading
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, TypeVar

from langchain_memtools.backends.contract import Backend, Records, Sessions
from langchain_memtools.errors import InvalidInput, ReadOnly, needs_extra
from langchain_memtools.forks import ForkAware
from langchain_memtools.jobs.options import JobOptions
from langchain_memtools.records.settings import Settings, Values
from langchain_memtools.records.transaction import Transaction, transact
from langchain_memtools.search.cache import IndexCache
from langchain_memtools.search.embedder import Embedder

if TYPE_CHECKING:
    from langchain_core.embeddings import Embeddings
    from langchain_core.language_models import BaseChatModel

T = TypeVar("T")


@dataclass(frozen=True)
class Options:
    embeddings: "Embeddings | str | None"
    model: "BaseChatModel | str | None"
    extract: bool
    extraction_instructions: str | None
    index_messages: bool
    session_ttl: float | None
    read_only: bool
    cache_bytes: int
    jobs: JobOptions


def chat_model(model: "BaseChatModel | str") -> "BaseChatModel":
    if not isinstance(model, str):
        return model
    from langchain.chat_models import init_chat_model

    if model.startswith("openai:"):
        with needs_extra("openai"):
            import langchain_openai  # noqa: F401
    return init_chat_model(model)


class Runtime(ForkAware):
    def __init__(self, main: Backend, conversations: Backend, options: Options) -> None:
        super().__init__()
        self.options = options
        self.backends = [main] if conversations is main else [main, conversations]
        self.indexes = IndexCache(options.cache_bytes)
        self.embedder = Embedder(self, options.embeddings)
        self.on_use: Callable[[], None] = lambda: None
        self.unconfirmed: dict[int, str] = {}  # the turn id of each batch of messages whose save went unanswered
        self._settings = Settings()
        self._ready: set[int] = set()
        self._closed = False
        self._lock = threading.Lock()

    def after_fork(self) -> None:
        self._lock = threading.Lock()
        self._ready.clear()  # so that the first use starts a worker thread in this process

    def backend(self, number: int) -> Backend:
        """The main back end (0) or that of conversations (-1), made ready on first use."""
        backend = self.backends[number]
        if id(backend) not in self._ready:
            if self._closed:
                raise InvalidInput("This MemoryStore is closed.")
            # No lock here: when the server hangs, each caller waits for its own time-out and not for the others'.
            backend.connection.ready()
            with self._lock:
                if not self._closed:
                    self._ready.add(id(backend))
                    self.on_use()
        return backend

    @property
    def records(self) -> Records:
        return self.backend(0).records

    @property
    def sessions(self) -> Sessions:
        return self.backend(-1).sessions

    @cached_property
    def model(self) -> "BaseChatModel":
        if self.options.model is None:
            raise InvalidInput("This needs a chat model: open the store with MemoryStore(..., model=...).")
        return chat_model(self.options.model)

    def settings(self) -> Values:
        return self._settings.read(self.records)

    def check_writable(self) -> None:
        if self.options.read_only:
            raise ReadOnly("This store was opened with read_only=True.")

    def transact(self, user: str, work: Callable[[Transaction], T]) -> T:
        self.check_writable()
        return transact(self.records, user, work)

    def enqueue(self, user: str, kind: str, key: str) -> None:
        """Queues a job that no write calls for, unless the user has no records or has been erased."""

        def work(transaction: Transaction) -> None:
            if transaction.head:
                transaction.enqueue(kind, key, transaction.now)

        self.transact(user, work)

    def close(self) -> None:
        with self._lock:
            self._closed = True
            self._ready.clear()
        self.indexes.clear()
        for backend in self.backends:
            backend.connection.close()
