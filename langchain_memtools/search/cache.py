"""The indexes that a process keeps, bounded in bytes, and checked against the user's head on every use."""

import itertools
import logging
import threading
from collections import OrderedDict, deque
from collections.abc import Callable
from typing import TypeVar

from langchain_memtools.errors import MemtoolsError
from langchain_memtools.forks import ForkAware
from langchain_memtools.search.index import Index, expected_bytes
from langchain_memtools.storage import spaces
from langchain_memtools.storage.contract import Backend, ReadAhead, Record
from langchain_memtools.storage.transaction import Head, read_head

logger = logging.getLogger("langchain_memtools")

T = TypeVar("T")
_Key = tuple[str, str]

# Past this many rows, a database that can search vectors keeps them, and the process holds only words and metadata.
LARGE = 30_000
_REMEMBERED_USERS = 10_000
# A full cache admits a user who has searched this often since the one who would make way last did. That about repays
# the load, and users who take turns do not push each other out.
_SEARCHES_TO_DISPLACE = 8
_LOADED_IN_PASSING = 500  # changes. To read so few takes no longer than a search in the database.
_RECALLED = spaces.MEMORY, spaces.MESSAGE, spaces.FORGOTTEN
_READ_AHEAD = 64  # changes, which is more than a turn makes
_MOST_LOADS = 64  # under way or waiting


class _Slot:
    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.index: Index | None = None
        self.nbytes = 0
        self.head: Head | None = None  # of the index, which is out of the slot while it catches up
        self.used_at = 0


class IndexCache(ForkAware):
    def __init__(self, limit: int) -> None:
        super().__init__()
        self._limit = limit
        self.after_fork()

    def after_fork(self) -> None:
        self._lock = threading.Lock()
        self._slots: OrderedDict[_Key, _Slot] = OrderedDict()
        self._searches: OrderedDict[_Key, deque[int]] = OrderedDict()  # when, by `_clock`, without an index
        self._clock = itertools.count(1)
        self._loads: dict[_Key, threading.Thread] = {}
        self._one_load = threading.Lock()
        self.nbytes = 0

    def clear(self, user: str | None = None) -> None:
        with self._lock:
            for key in [key for key in self._slots if user in (None, key[0])]:
                self.nbytes -= self._slots.pop(key).nbytes

    def has_room_for(self, space: str, head: Head, width: int) -> bool:
        return self.nbytes + expected_bytes(space, min(head.rev, LARGE), width) <= self._limit

    def search(
        self,
        backend: Backend,
        user: str,
        space: str,
        head: Head,
        width: int,
        in_index: Callable[[Index], T],
        in_database: Callable[[], T],
    ) -> T:
        """Searches the index if that needs no long load, and otherwise the database.

        If the user is searched often enough, their index is then loaded in the background. `in_index` is run on it
        once, which builds what searches keep with an index.
        """
        key = (user, space)
        with self._lock:
            slot = self._slots.get(key)
            has_room = slot is None and self.has_room_for(space, head, width)
            wanted = key not in self._loads and (slot is not None or self._has_earned(key, has_room))
            held = slot.head if slot else None
        known = held.rev if held and (held.epoch, held.model) == (head.epoch, head.model) else 0
        if wanted and head.rev - known <= _LOADED_IN_PASSING:
            return self.use(backend, user, space, head, in_index)

        def load() -> None:
            # The loads ahead of this one may have taken the room.
            if not has_room or self.has_room_for(space, head, width):
                self.use(backend, user, space, head, in_index)

        found = in_database()
        if wanted:  # only now, so that it overlaps the model's call, and does not slow this search
            self._in_background(key, load)
        return found

    def _in_background(self, key: _Key, load: Callable[[], None]) -> None:
        def run() -> None:
            try:
                with self._one_load:
                    load()
            except MemtoolsError as error:
                logger.debug("An index was not loaded, so searches stay in the database: %s", error)
            finally:
                with self._lock:
                    del self._loads[key]

        with self._lock:
            if key not in self._loads and len(self._loads) < _MOST_LOADS:
                self._loads[key] = threading.Thread(target=run, name="memtools-index", daemon=True)
                self._loads[key].start()

    def _has_earned(self, key: _Key, has_room: bool) -> bool:
        """Counts a search that found no index. A process that searches a user once never loads theirs."""
        earlier = self._searches.pop(key, None) or deque(maxlen=_SEARCHES_TO_DISPLACE)
        idlest = next((slot.used_at for (user, _), slot in self._slots.items() if user != key[0]), 0)
        displaces = len(earlier) == _SEARCHES_TO_DISPLACE and earlier[0] > idlest and self._limit > 0
        if displaces or (earlier and has_room):
            return True
        earlier.append(next(self._clock))
        self._searches[key] = earlier
        if len(self._searches) > _REMEMBERED_USERS:
            self._searches.popitem(last=False)
        return False

    def wait(self) -> None:
        """Until the loads that have begun are over."""
        with self._lock:
            loads = list(self._loads.values())
        for load in loads:
            load.join()

    def peek(self, user: str, space: str, head: Head, work: Callable[[Index], T]) -> T | None:
        """Runs `work` if there is an index as of `head` that nobody is using. It never reads the database."""
        slot = self._slots.get((user, space))
        if slot is None or not slot.lock.acquire(blocking=False):
            return None
        try:
            return work(slot.index) if slot.index is not None and slot.index.head == head else None
        finally:
            slot.lock.release()

    def use(self, backend: Backend, user: str, space: str, head: Head, work: Callable[[Index], T]) -> T:
        """Runs `work` on an index that is at least as new as `head`."""
        key = (user, space)
        with self._lock:
            slot = self._slots.get(key) or self._slots.setdefault(key, _Slot())
            self._slots.move_to_end(key)
            slot.used_at = next(self._clock)
        with slot.lock:
            index, slot.index = slot.index, None  # one that fails halfway through catching up is not used again
            if index is None or not self._follow(index, backend, head):
                del index
                index = self._load(backend, user, space, head)
            slot.index, slot.head = index, index.head
            result = work(index)
            self._account(key, slot, index.nbytes)
        return result

    def read_ahead(self, backend: Backend, user: str, keep: Callable[[Head | None], None]) -> ReadAhead:
        """Of the user's head, for `keep`. Their indexes are brought up to it, if little has changed."""
        slots = [slot for space in _RECALLED if (slot := self._slots.get((user, space)))]
        held = [(slot, index, index.since) for slot in slots if (index := slot.index) is not None]

        def read() -> tuple[Head | None, list[list[Record]]]:
            head, changes = read_head(backend.records, user), backend.records.changes
            return head, [
                changes(user, index.space, since, _READ_AHEAD, index.with_vectors) for _, index, since in held
            ]

        def deliver(found: tuple[Head | None, list[list[Record]]]) -> None:
            head, pages = found
            for (slot, index, since), page in zip(held, pages, strict=True):
                if head and len(page) < _READ_AHEAD and slot.lock.acquire(blocking=False):
                    try:
                        if slot.index is index and index.since == since and index.head.rev < head.rev:
                            slot.index = slot.head = None
                            if self._follow(index, backend, head, page):
                                slot.index, slot.head = index, head
                            self._account((user, index.space), slot, index.nbytes if slot.head else 0)
                    finally:
                        slot.lock.release()
            keep(head)

        return ReadAhead(read, deliver)

    @staticmethod
    def _follow(index: Index, backend: Backend, head: Head, changes: list[Record] | None = None) -> bool:
        if index.head.rev > head.rev:
            # Another thread has seen a later head; or else the database was restored to an earlier state.
            head = read_head(backend.records, index.user) or head
        if index.head == head:
            return True
        if (index.epoch, index.head.model) != (head.epoch, head.model):
            return False
        outgrown = backend.vectors is not None and index.with_vectors and len(index) > 1.5 * LARGE
        return not (outgrown or index.mostly_dead) and index.catch_up(backend.records, head, changes)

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
