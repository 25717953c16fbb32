"""The indexes that a process keeps, bounded in bytes, and checked against the user's head on every use."""

import threading
from collections import OrderedDict
from collections.abc import Callable
from typing import TypeVar

from langchain_memtools.forks import ForkAware
from langchain_memtools.search.index import Index
from langchain_memtools.storage.contract import Backend
from langchain_memtools.storage.transaction import Head, read_head

T = TypeVar("T")
_Key = tuple[str, str]

# Past this many rows, a database that can search vectors keeps them, and the process holds only words and metadata.
LARGE = 30_000
_REMEMBERED_USERS = 10_000
# A full cache admits a user only after about as many searches as it takes to repay the load.
_SEARCHES_TO_DISPLACE = 8


class _Slot:
    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.index: Index | None = None
        self.nbytes = 0


class IndexCache(ForkAware):
    def __init__(self, limit: int) -> None:
        super().__init__()
        self._limit = limit
        self.after_fork()

    def after_fork(self) -> None:
        self._lock = threading.Lock()
        self._slots: OrderedDict[_Key, _Slot] = OrderedDict()
        self._searches: OrderedDict[_Key, int] = OrderedDict()
        self.nbytes = 0

    def clear(self, user: str | None = None) -> None:
        with self._lock:
            for key in [key for key in self._slots if user in (None, key[0])]:
                self.nbytes -= self._slots.pop(key).nbytes

    def worth_loading(self, user: str, space: str) -> bool:
        """For a search that the database could answer alone: whether this user is searched often enough."""
        key = (user, space)
        if key in self._slots:
            return True
        with self._lock:
            earlier = self._searches.pop(key, 0)
            if earlier >= (1 if self.nbytes < 0.9 * self._limit else _SEARCHES_TO_DISPLACE) and self._limit:
                return True
            self._searches[key] = earlier + 1
            if len(self._searches) > _REMEMBERED_USERS:
                self._searches.popitem(last=False)
        return False

    def use(self, backend: Backend, user: str, space: str, head: Head, work: Callable[[Index], T]) -> T:
        """Runs `work` on an index that is at least as new as `head`."""
        key = (user, space)
        with self._lock:
            slot = self._slots.get(key) or self._slots.setdefault(key, _Slot())
            self._slots.move_to_end(key)
        with slot.lock:
            index, slot.index = slot.index, None  # one that fails halfway through catching up is not used again
            if index is None or not self._follow(index, backend, head):
                del index
                index = self._load(backend, user, space, head)
            slot.index = index
            result = work(index)
            self._account(key, slot, index.nbytes)
        return result

    @staticmethod
    def _follow(index: Index, backend: Backend, head: Head) -> bool:
        if index.head.rev > head.rev:
            # Another thread has seen a later head; or else the database was restored to an earlier state.
            head = read_head(backend.records, index.user) or head
        if index.head == head:
            return True
        if (index.epoch, index.head.model) != (head.epoch, head.model):
            return False
        outgrown = backend.vectors is not None and index.with_vectors and len(index) > 1.5 * LARGE
        return not (outgrown or index.mostly_dead) and index.catch_up(backend.records, head)

    @staticmethod
    def _load(backend: Backend, user: str, space: str, head: Head) -> Index:
        maybe_large = backend.vectors is not None and head.rev > LARGE
        index = Index(user, space, head, with_vectors=bool(head.model) and not maybe_large)
        index.catch_up(backend.records, head)
        if head.model and maybe_large and len(index) <= LARGE:
            index = Index(user, space, head, with_vectors=True)
            index.catch_up(backend.records, head)
        return index

    def _account(self, key: _Key, slot: _Slot, nbytes: int) -> None:
        if nbytes == slot.nbytes:
            return
        with self._lock:
            if self._slots.get(key) is slot:
                self.nbytes += nbytes - slot.nbytes
                slot.nbytes = nbytes
            # The user being served stays, even if too large: loading them for every search would help nobody.
            while self.nbytes > self._limit and (old := next((k for k in self._slots if k[0] != key[0]), None)):
                self.nbytes -= self._slots.pop(old).nbytes
