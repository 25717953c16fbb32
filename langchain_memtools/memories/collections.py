"""A user's collections: the namespaces of their memories."""

import json
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from langchain_memtools.checks import from_key, key_of, to_datetime, to_json
from langchain_memtools.errors import Conflict, InvalidInput, NotFound
from langchain_memtools.memories.changes import Changes, change_memories
from langchain_memtools.runtime import Runtime
from langchain_memtools.storage import spaces
from langchain_memtools.storage.contract import Record
from langchain_memtools.storage.scope_keys import user_id_of
from langchain_memtools.storage.transaction import Transaction, is_live, read_one, walk
from langchain_memtools.twins import CollectionsTwins, twinned


@dataclass(frozen=True, slots=True)
class Collection:
    name: str
    parent: str | None
    archived: bool
    user_id: str | None
    """None for a shared collection."""
    created_at: datetime


def _found(record: Record | None, key: str) -> dict[str, Any]:
    if record is None:
        raise NotFound(f"There is no collection {from_key(key)!r}.")
    body: dict[str, Any] = json.loads(record.body)
    return body


def _stored(transaction: Transaction, key: str) -> dict[str, Any]:
    return _found(transaction.get(spaces.COLLECTION, spaces.ALL, key), key)


def _check_free(transaction: Transaction, key: str) -> None:
    if transaction.get(spaces.COLLECTION, spaces.ALL, key):
        raise Conflict(f"There is already a collection {from_key(key)!r}.")


def _children(transaction: Transaction, key: str) -> dict[str, dict[str, Any]]:
    bodies = {record.id: json.loads(record.body) for record in transaction.walk(spaces.COLLECTION)}
    return {child: body for child, body in bodies.items() if body.get("parent") == key}


class Collections(CollectionsTwins):
    """A collection is also made by the first memory saved to it. A parent only groups: a search does not descend."""

    def __init__(self, runtime: Runtime, user: str) -> None:
        self._runtime = runtime
        self._user = user

    def _public(self, key: str, body: dict[str, Any]) -> Collection:
        parent, owner = from_key(body.get("parent") or "") or None, user_id_of(self._user)
        return Collection(from_key(key), parent, body.get("archived", False), owner, to_datetime(body["created_at"]))

    @twinned
    def create(self, name: str, parent: str | None = None) -> Collection:
        """Makes an empty collection. A name that is taken is a `Conflict`."""
        key, parent_key = key_of(name, "name"), None if parent is None else key_of(parent, "parent")

        def work(transaction: Transaction) -> Collection:
            _check_free(transaction, key)
            if parent_key and _stored(transaction, parent_key).get("archived"):
                raise Conflict(f"The collection {parent!r} is archived, and takes no new child.")
            body = {"created_at": transaction.now, "parent": parent_key}
            transaction.put(spaces.COLLECTION, spaces.ALL, key, to_json(body))
            return self._public(key, body)

        return self._runtime.transact(self._user, work)

    @twinned
    def get(self, name: str) -> Collection:
        """The collection of this name. Raises `NotFound` if there is none."""
        key = key_of(name, "name")
        return self._public(
            key, _found(read_one(self._runtime.records, self._user, spaces.COLLECTION, spaces.ALL, key), key)
        )

    @twinned
    def update(self, name: str, /, *, rename: str | None = None, archive: bool | None = None) -> Collection:
        """Renames a collection, memories and all, or archives it. Archiving cannot be undone."""
        key = key_of(name, "name")
        new_key = key if rename is None else key_of(rename, "rename")
        if rename is None and archive is None:
            raise InvalidInput("There is nothing to update: give rename= or archive=True.")

        def work(changes: Changes) -> Collection:
            transaction = changes.transaction
            body = _stored(transaction, key)
            if archive is False and body.get("archived"):
                raise Conflict(f"The collection {name!r} is archived, which cannot be undone.")
            if new_key != key:
                _check_free(transaction, new_key)
                for child, details in _children(transaction, key).items():
                    transaction.put(spaces.COLLECTION, spaces.ALL, child, to_json(details | {"parent": new_key}))
                changes.move(list(transaction.walk(spaces.MEMORY, key, vectors=bool(transaction.model))), new_key)
                for aside in list(transaction.walk(spaces.ASIDE, key)):
                    transaction.delete(*aside[:3])
                    transaction.put(spaces.ASIDE, new_key, aside.id, *aside[4:])
                transaction.delete(spaces.COLLECTION, spaces.ALL, key)
            body |= {"archived": True} if archive else {}
            transaction.put(spaces.COLLECTION, spaces.ALL, new_key, to_json(body))
            return self._public(new_key, body)

        return change_memories(self._runtime, self._user, work)

    @twinned
    def delete(self, name: str) -> None:
        """Deletes an empty collection. One with memories or children is a Conflict."""
        key = key_of(name, "name")

        def work(transaction: Transaction) -> None:
            _stored(transaction, key)
            if _children(transaction, key):
                raise Conflict(f"The collection {name!r} has child collections. Delete them first.")
            if any(is_live(record, transaction.now) for record in transaction.walk(spaces.MEMORY, key, page=8)):
                raise Conflict(f"The collection {name!r} has memories. Move or forget them first.")
            transaction.delete(spaces.COLLECTION, spaces.ALL, key)

        self._runtime.transact(self._user, work)

    @twinned
    def list(self) -> list[Collection]:
        """Every collection, archived or not."""
        records = walk(self._runtime.records, self._user, spaces.COLLECTION)
        return [self._public(record.id, json.loads(record.body)) for record in records]
