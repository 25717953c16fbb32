"""Remembering, updating, moving and forgetting."""

import time
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple, cast

from langchain_memtools import limits
from langchain_memtools.checks import checked_id, checked_text, key_of, seconds, timestamp, to_key
from langchain_memtools.errors import Conflict, InvalidInput
from langchain_memtools.memories.changes import Changes, change_memories
from langchain_memtools.memories.fields import checked_metadata, checked_topics, new_id, new_id_endings
from langchain_memtools.memories.forgotten import note_forgotten
from langchain_memtools.memories.model import DEFAULT_COLLECTION, DEFAULT_KIND, Body, Memory, body_of, memory_of
from langchain_memtools.memories.recall import Found
from langchain_memtools.runtime import Runtime
from langchain_memtools.steps import Steps, done
from langchain_memtools.storage import spaces
from langchain_memtools.storage.contract import Record
from langchain_memtools.storage.transaction import is_live

_FIELDS = frozenset(
    ("text", "id", "collection", "metadata", "topics", "kind", "session_id", "ttl", "source", "vector", "created_at")
)
_DEFAULTS = dict.fromkeys(("metadata", "topics", "kind", "session_id"))
_SWEEP_BATCH = 500
_MOST_SOURCES = 50


class Edit(NamedTuple):
    """Fields to set. An empty value sets a field back to its default."""

    fields: dict[str, Any]
    ttl: float | None = None
    source: str | None = None

    @classmethod
    def of(cls, given: Mapping[str, Any]) -> "Edit":
        fields: dict[str, Any] = {}
        if (value := given.get("text")) is not None:
            fields["text"] = checked_text(value, "text")
        if (value := given.get("metadata")) is not None:
            fields["metadata"] = checked_metadata(value)
        if (value := given.get("topics")) is not None:
            fields["topics"] = checked_topics(value)
        if (value := given.get("kind")) is not None:
            fields["kind"] = None if value == DEFAULT_KIND else checked_id(value, "kind")
        if (value := given.get("session_id")) is not None:
            fields["session_id"] = checked_id(value, "session_id")
        ttl, source = given.get("ttl"), given.get("source")
        return cls(
            fields,
            None if ttl is None else ttl if ttl == float("inf") else seconds(ttl, "ttl"),
            None if source is None else checked_id(source, "source"),
        )

    def replacing(self, old: Record) -> "Edit":
        """The edit that also sets every field which was not given back to its default. Sources go with their text."""
        sources = {} if self.fields["text"] == body_of(old)["text"] else {"sources": None}
        return Edit(_DEFAULTS | sources | self.fields, self.ttl or float("inf"), self.source)

    def applied(self, old: Record | None, now: float, created_at: float | None = None) -> tuple[Body, float | None]:
        """The new body and expiry."""
        merged = (body_of(old) if old else {"created_at": now if created_at is None else created_at}) | self.fields
        body = cast(Body, {field: value for field, value in merged.items() if value or field == "created_at"})
        if self.source and all(source.get("document") != self.source for source in body.get("sources", ())):
            add_source(body, {"document": self.source, "captured_at": now})
        if self.ttl is None:
            return body, old.expires_at if old else None
        return body, None if self.ttl == float("inf") else now + self.ttl


def add_source(body: Body, source: Any) -> None:
    """The first source stays, and the latest ones."""
    sources = [*body.get("sources", ()), source]
    body["sources"] = sources[:1] + sources[1:][1 - _MOST_SOURCES :]


class _Item(NamedTuple):
    collection: str
    id: str
    edit: Edit
    vector: Any
    created_at: float | None


def _item(given: str | Mapping[str, Any], id_ending: str) -> _Item:
    if isinstance(given, str):
        edit = Edit({"text": checked_text(given, "text")})
        return _Item(DEFAULT_COLLECTION, new_id(DEFAULT_COLLECTION, id_ending), edit, None, None)
    if not isinstance(given, Mapping):
        raise InvalidInput(f"A memory is a string or a dict of remember's arguments, not {given!r:.60}.")
    if not given.keys() <= _FIELDS:
        unknown = sorted(map(str, given.keys() - _FIELDS))
        raise InvalidInput(f"Unknown field {unknown[0]!r}. A memory has: {', '.join(sorted(_FIELDS))}.")
    checked_text(given.get("text"), "text")
    collection = checked_id(given.get("collection", DEFAULT_COLLECTION), "collection")
    id, created_at = given.get("id"), given.get("created_at")
    return _Item(
        to_key(collection),
        to_key(new_id(collection, id_ending)) if id is None else key_of(id, "id"),
        Edit.of(given),
        given.get("vector"),
        None if created_at is None else timestamp(created_at, "created_at"),
    )


def _items(given: Iterable[str | Mapping[str, Any]]) -> list[_Item]:
    if isinstance(given, str | Mapping) or not isinstance(given, Iterable):
        raise InvalidInput("remember_many takes a list of strings or dicts. For one memory, use remember.")
    listed = list(given)
    if len(listed) > limits.BATCH:
        raise InvalidInput(f"{len(listed):,} memories in one call is over the limit of {limits.BATCH:,}.")
    items: list[_Item] = []
    try:
        items.extend(map(_item, listed, new_id_endings(len(listed))))
    except InvalidInput as error:
        raise (error if len(listed) == 1 else InvalidInput(f"Item {len(items)}: {error}")) from None
    return items


def remember_many(
    runtime: Runtime, user: str, given: Iterable[str | Mapping[str, Any]], merge: bool
) -> Steps[list[Memory]]:
    runtime.check_writable()
    items = _items(given)
    if not items:
        return []
    settings = runtime.settings()
    texts, ready = [item.edit.fields["text"] for item in items], [item.vector for item in items]
    embedded = yield from runtime.embedder.documents(settings, texts, ready)
    ids = defaultdict(list)
    for item in items:
        ids[item.collection].append(item.id)

    def work(changes: Changes) -> list[Memory]:
        transaction = changes.transaction
        embedded.stamp(transaction)
        for collection, some in ids.items():
            transaction.load(spaces.MEMORY, collection, some)
        saved = []
        for (collection, id, edit, _, created_at), vector in zip(items, embedded.vectors, strict=True):
            old = changes.current(collection, id)
            change = edit.replacing(old) if old and not merge else edit
            body, expires_at = change.applied(old, transaction.now, created_at)
            saved.append(changes.save(collection, id, body, old, expires_at, vector))
        return saved

    return change_memories(runtime, user, work, settings)


def update(runtime: Runtime, user: str, collection: str, id: str, edit: Edit) -> Steps[Memory]:
    runtime.check_writable()
    if not (edit.fields or edit.ttl or edit.source):
        raise InvalidInput("There is nothing to update: give text, metadata, topics, kind, session_id or ttl.")
    settings = runtime.settings()
    embedded = None
    if "text" in edit.fields:
        embedded = yield from runtime.embedder.documents(settings, [edit.fields["text"]])

    def work(changes: Changes) -> Memory:
        old = changes.require(collection, id, vectors=not embedded and bool(changes.transaction.model))
        if embedded:
            embedded.stamp(changes.transaction)
        body, expires_at = edit.applied(old, changes.transaction.now)
        return changes.save(collection, id, body, old, expires_at, embedded.vectors[0] if embedded else old.vector)

    return change_memories(runtime, user, work, settings)


def move(runtime: Runtime, user: str, collection: str, id: str, to: str) -> Memory:
    def work(changes: Changes) -> Memory:
        record = changes.require(collection, id, vectors=bool(changes.transaction.model))
        if to != collection:
            changes.open_collection(to)
            changes.move([record], to)
        return memory_of(record._replace(collection=to))

    return change_memories(runtime, user, work)


def _forget(changes: Changes, records: Sequence[Record]) -> None:
    texts = {body_of(gone)["text"] for record in records for gone in (record, *changes.remove(record))}
    if changes.transaction.user:
        note_forgotten(changes.transaction, list(texts))


def forget(runtime: Runtime, user: str, collection: str, id: str) -> Memory:
    def work(changes: Changes) -> Memory:
        record = changes.require(collection, id)
        _forget(changes, [record])
        return memory_of(record)

    return change_memories(runtime, user, work)


def forget_found(runtime: Runtime, user: str, collection: str, found: list[Found], limit: int | None) -> list[Found]:
    """Forgets those that are still as they were found, all at once."""
    if limit is not None and len(found) > limit:
        raise Conflict(
            f"{len(found)} memories match, and one call may delete at most {limit}. Nothing was deleted. "
            "Use a narrower concept, or forget them by id."
        )

    def work(changes: Changes) -> list[Found]:
        changes.transaction.load(spaces.MEMORY, collection, [one.record.id for one in found])
        same = [
            one for one in found if (now := changes.current(collection, one.record.id)) and now.rev == one.record.rev
        ]
        _forget(changes, [one.record for one in same])
        return same

    return change_memories(runtime, user, work) if found else []


def sweep_expired(runtime: Runtime, user: str, key: str) -> Steps[float | None]:
    """Deletes expired records, which no read has returned since they expired. Says when the next one is due."""

    def work(changes: Changes) -> float | None:
        first = changes.transaction.expiring(_SWEEP_BATCH)
        for record in first:
            if is_live(record, changes.transaction.now):
                return record.expires_at
            if record.space == spaces.MEMORY:
                changes.remove(record)
            else:
                changes.transaction.delete(*record[:3])
        return time.time() if len(first) == _SWEEP_BATCH else None

    return done(change_memories(runtime, user, work))
