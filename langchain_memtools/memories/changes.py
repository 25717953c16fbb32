"""What each change to a memory entails, inside a transaction: versions, its collection, and views."""

import secrets
from collections.abc import Callable, Sequence
from typing import TypeVar

from langchain_memtools.checks import from_key, to_json
from langchain_memtools.errors import Conflict, NotFound
from langchain_memtools.filters import identity_of
from langchain_memtools.memories.model import Body, Memory, body_of, build_memory
from langchain_memtools.memories.views import upkeep
from langchain_memtools.runtime import Runtime
from langchain_memtools.search.embedder import check_settled
from langchain_memtools.search.terms import terms
from langchain_memtools.storage import spaces
from langchain_memtools.storage.additions import Key
from langchain_memtools.storage.contract import Record, Vector
from langchain_memtools.storage.settings import Values
from langchain_memtools.storage.transaction import Transaction, is_live

T = TypeVar("T")
_CONTENT = ("text", "metadata", "topics", "kind", "session_id")
_ORIGIN = ("sources", "drawn")


def _version_id(id: str, number: int) -> str:
    return f"{id}\x01v{number:09d}"  # no escaped id holds that pair of characters


def version_ids(id: str, body: Body) -> list[str]:
    """The ids of a memory's earlier versions, oldest first."""
    return [_version_id(id, number) for number in range(1, body.get("version", 1))]


def missing(collection: str, id: str) -> NotFound:
    return NotFound(f"There is no memory {from_key(id)!r} in the collection {from_key(collection)!r}.")


class Changes:
    def __init__(self, transaction: Transaction) -> None:
        self.transaction = transaction
        self.changed = False
        self.removed: set[tuple[str, str]] = set()
        self._open: set[str] = set()

    def current(self, collection: str, id: str, vectors: bool = False) -> Record | None:
        """The memory, unless it has expired."""
        record = self.transaction.get(spaces.MEMORY, collection, id, vectors)
        if record and not is_live(record, self.transaction.now):
            # Its id is freed. It waits under another for the sweep, which needs its text to withhold what said it.
            versions = [body_of(other) for other in self.remove(record) if other.space == spaces.VERSION]
            self.put_chain(
                collection, secrets.token_hex(8), [*versions, body_of(record)], record.expires_at, record.vector
            )
            return None
        return record

    def require(self, collection: str, id: str, vectors: bool = False) -> Record:
        record = self.current(collection, id, vectors)
        if record is None:
            raise missing(collection, id)
        return record

    def open_collection(self, collection: str) -> None:
        """Makes the collection on first use, and refuses one that is archived."""
        if collection not in self._open:
            stored = self.transaction.get(spaces.COLLECTION, spaces.ALL, collection)
            if stored is None:
                self.transaction.put(
                    spaces.COLLECTION, spaces.ALL, collection, to_json({"created_at": self.transaction.now})
                )
            elif body_of(stored).get("archived"):
                raise Conflict(
                    f"The collection {from_key(collection)!r} is archived, and takes no new or changed memory."
                )
            self._open.add(collection)

    def save(
        self, collection: str, id: str, body: Body, old: Record | None, expires_at: float | None, vector: Vector | None
    ) -> Memory:
        """Stores `body` in place of `old`, which stays as a version if the content differs."""
        self.open_collection(collection)
        check_settled(self.transaction)
        if old:
            before = body_of(old)
            body["created_at"] = before["created_at"]
            if any(identity_of(body.get(field)) != identity_of(before.get(field)) for field in _CONTENT):
                body["version"], body["updated_at"] = before.get("version", 1) + 1, self.transaction.now
                self.transaction.put(spaces.VERSION, collection, _version_id(id, body["version"] - 1), old.body)
            elif expires_at == old.expires_at and all(body.get(field) == before.get(field) for field in _ORIGIN):
                return build_memory(collection, id, before, expires_at)
            else:
                body |= {field: before[field] for field in ("version", "updated_at") if field in before}  # type: ignore[typeddict-item]
        self.transaction.put(spaces.MEMORY, collection, id, to_json(body), expires_at, terms(body["text"]), vector)
        self.changed = True
        return build_memory(collection, id, body, expires_at)

    def put_chain(
        self, collection: str, id: str, states: Sequence[Body], expires_at: float | None, vector: Vector | None
    ) -> None:
        """Stores a memory with its history, oldest first. Its collection may be archived."""
        transaction = self.transaction
        if not transaction.get(spaces.COLLECTION, spaces.ALL, collection):
            self.open_collection(collection)
        for number, state in enumerate(states, 1):
            body = to_json(state if state.get("version", 1) == number else {**state, "version": number})
            if number < len(states):
                transaction.put(spaces.VERSION, collection, _version_id(id, number), body)
            else:
                transaction.put(spaces.MEMORY, collection, id, body, expires_at, terms(state["text"]), vector)
        self.changed = True

    def remove(self, record: Record) -> list[Record]:
        """Deletes a memory with its versions and its states on other branches, and returns those."""
        transaction, collection = self.transaction, record.collection
        ids = version_ids(record.id, body_of(record)) if record.space == spaces.MEMORY else []
        transaction.load(spaces.VERSION, collection, ids)
        keys = [(spaces.ASIDE, record.id), *((spaces.VERSION, id) for id in ids)]
        others = [other for space, id in keys if (other := transaction.get(space, collection, id))]
        for gone in (record, *others):
            transaction.delete(*gone[:3])
        self.changed = True
        self.removed.add((record.collection, record.id))
        return others

    def move(self, records: Sequence[Record], to: str) -> None:
        """The records must have been read with their vectors."""
        check_settled(self.transaction)
        self.transaction.load(spaces.MEMORY, to, [record.id for record in records])
        for collection in {record.collection for record in records}:
            self.transaction.load(spaces.ASIDE, collection, [record.id for record in records])
        for record in records:
            if self.current(to, record.id):
                raise Conflict(f"The collection {from_key(to)!r} already has a memory {from_key(record.id)!r}.")
            for moved in (record, *self.remove(record)):
                self.transaction.put(moved.space, to, moved.id, *moved[4:])


def change_memories(
    runtime: Runtime, user: str, work: Callable[[Changes], T], settings: Values | None = None, reads: Sequence[Key] = ()
) -> T:
    runtime.check_writable()
    values = runtime.settings() if settings is None else settings

    def whole(transaction: Transaction) -> tuple[T, bool]:
        changes = Changes(transaction)
        result = work(changes)
        scrub = changes.changed and upkeep.memories_changed(runtime, values, transaction, changes.removed)
        return result, scrub

    result, scrub = runtime.transact(user, whole, reads)
    if scrub:
        upkeep.scrub_across_users(runtime, user)
    return result
