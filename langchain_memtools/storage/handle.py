"""The open back ends of one store."""

import threading
from collections.abc import Callable, Sequence
from typing import TypeVar

from langchain_memtools.errors import InvalidInput, ReadOnly
from langchain_memtools.forks import ForkAware
from langchain_memtools.storage.additions import Key
from langchain_memtools.storage.contract import Backend, Queue, Records, Sessions
from langchain_memtools.storage.encryption.backend import encrypting
from langchain_memtools.storage.encryption.in_place import encrypt_in_place
from langchain_memtools.storage.encryption.key_ids import admit, retire
from langchain_memtools.storage.encryption.keys import Keyring
from langchain_memtools.storage.settings import SettingsCache, Values
from langchain_memtools.storage.transaction import Transaction, transact

T = TypeVar("T")


class Storage(ForkAware):
    """Each back end connects and checks its format and keys on first use."""

    def __init__(self, main: Backend, conversations: Backend, read_only: bool, keys: Keyring | None = None) -> None:
        super().__init__()
        self.read_only = read_only
        self.on_use: Callable[[], None] = lambda: None
        self.on_write: Callable[[str | None], None] = lambda user: None
        self.may_encrypt = True  # whether a key may be given to a store that has data and no key yet
        self._keys = keys
        self._as_stored = [main] if conversations is main else [main, conversations]
        self._backends = [encrypting(backend, keys) if keys else backend for backend in self._as_stored]
        self._main, self._conversations = self._backends[0], self._backends[-1]
        self._settings = SettingsCache()
        self._ready: set[int] = set()
        self._closed = False
        self._lock = threading.Lock()

    def after_fork(self) -> None:
        self._lock = threading.Lock()
        self._ready.clear()  # so that the first use starts a worker thread in this process

    def _opened(self, backend: Backend) -> Backend:
        if id(backend) not in self._ready:
            if self._closed:
                raise InvalidInput("This MemoryStore is closed.")
            # No lock here: when the server hangs, each caller waits for its own time-out and not for the others'.
            backend.connection.ready()
            admit(self._as_stored[self._backends.index(backend)], self._keys, self.read_only, self.may_encrypt)
            with self._lock:
                if not self._closed:
                    self._ready.add(id(backend))
                    self.on_use()
        return backend

    def open(self) -> None:
        for backend in self._backends:
            self._opened(backend)

    @property
    def main(self) -> Backend:
        """The back end that holds everything but, perhaps, conversations."""
        return self._opened(self._main)

    @property
    def records(self) -> Records:
        return self.main.records

    @property
    def sessions(self) -> Sessions:
        return self._opened(self._conversations).sessions

    @property
    def has_one_backend(self) -> bool:
        return self._main is self._conversations

    @property
    def queues(self) -> list[Queue]:
        return [self._opened(backend).queue for backend in self._backends]

    def settings(self) -> Values:
        return self._settings.read(self.records)

    def check_writable(self, user: str | None = None) -> None:
        """Comes before every write, and so also tells the worker to expect jobs, of that user if one is named."""
        if self.read_only:
            raise ReadOnly("This store was opened with read_only=True.")
        self.on_write(user)

    def transact(self, user: str, work: Callable[[Transaction], T], reads: Sequence[Key] = ()) -> T:
        self.check_writable(user)
        return transact(self.records, user, work, reads)

    def enqueue(self, user: str, kind: str, key: str) -> None:
        """Queues a job that no write calls for, unless the user has no records or has been erased."""

        def work(transaction: Transaction) -> None:
            if transaction.head:
                transaction.enqueue(kind, key, transaction.now)

        self.transact(user, work)

    def purge(self) -> None:
        for backend in self._backends:
            backend.connection.purge()

    def encrypt(self, job_kinds: Sequence[str], progress: Callable[[int], None] | None = None) -> int:
        """Brings everything under the first key, and counts the values that were not yet."""
        if self._keys is None:
            raise InvalidInput("This needs a key: open the store with MemoryStore(..., encryption_key=...).")
        self.check_writable()
        self.open()
        count = sum(encrypt_in_place(backend, self._keys, job_kinds, progress) for backend in self._as_stored)
        self.purge()
        return count

    def retire_older_keys(self) -> None:
        for backend in self._as_stored:
            assert self._keys is not None
            retire(backend, self._keys.ids[1:])

    def close(self) -> None:
        with self._lock:
            self._closed = True
            self._ready.clear()
        for backend in self._backends:
            backend.connection.close()
