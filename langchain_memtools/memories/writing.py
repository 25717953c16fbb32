"""Remembering, updating and moving."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any, Literal, NamedTuple, cast

from langchain_memtools.checks import checked_id, checked_text, from_key, key_of, listed, seconds, timestamp, to_key
from langchain_memtools.errors import InvalidInput
from langchain_memtools.memories.changes import Changes, change_memories
from langchain_memtools.memories.claims import wording
from langchain_memtools.memories.fields import checked_metadata, checked_topics, new_id, new_id_endings
from langchain_memtools.memories.model import (
    DEFAULT_COLLECTION,
    DEFAULT_KIND,
    Body,
    Memory,
    StoredSource,
    body_of,
    memory_of,
)
from langchain_memtools.memories.recall import Search, find
from langchain_memtools.memories.selection import Selection
from langchain_memtools.memories.sources import add_source
from langchain_memtools.runtime import Runtime
from langchain_memtools.steps import Steps
from langchain_memtools.storage import spaces
from langchain_memtools.storage.contract import Record
from langchain_memtools.storage.transaction import Head, read_head

Outcome = Literal["stored", "updated", "known"]

_FIELDS = frozenset(
    ("text", "id", "collection", "metadata", "topics", "kind", "session_id", "ttl", "source", "vector", "created_at")
)
_DEFAULTS = dict.fromkeys(("metadata", "topics", "kind", "session_id"))


class Edit(NamedTuple):
    """Fields to set. An empty value sets a field back to its default."""

    fields: dict[str, Any]
    ttl: float | None = None
    source: str | None = None
    said_in: StoredSource | None = None  # the messages that the text is drawn from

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
        return Edit(_DEFAULTS | sources | self.fields, self.ttl or float("inf"), self.source, self.said_in)

    def applied(self, old: Record | None, now: float, created_at: float | None = None) -> tuple[Body, float | None]:
        """The new body and expiry."""
        merged = (body_of(old) if old else {"created_at": now if created_at is None else created_at}) | self.fields
        body = cast(Body, {field: value for field, value in merged.items() if value or field == "created_at"})
        if self.said_in:
            if old is None or body["text"] != body_of(old)["text"]:
                body["drawn"] = 0
            add_source(body, self.said_in)
        elif self.source or "text" in self.fields:
            body.pop("drawn", None)  # the program has said so itself
        if self.source:
            add_source(body, {"document": self.source, "captured_at": now})
        if self.ttl is None:
            return body, old.expires_at if old else None
        return body, None if self.ttl == float("inf") else now + self.ttl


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
    taken = listed(given, "memories")
    items: list[_Item] = []
    try:
        items.extend(map(_item, taken, new_id_endings(len(taken))))
    except InvalidInput as error:
        raise (error if len(taken) == 1 else InvalidInput(f"Item {len(items)}: {error}")) from None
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

    reads = [(spaces.COLLECTION, spaces.ALL, collection) for collection in ids]
    reads += [(spaces.MEMORY, item.collection, item.id) for item in items]
    return change_memories(runtime, user, work, settings, reads)


def remember_once(
    runtime: Runtime, user: str, collection: str, id: str | None, edit: Edit
) -> Steps[tuple[Memory, Outcome]]:
    """For a model, which repeats itself: without an id, a text that is already stored only gains a source."""
    runtime.check_writable()
    settings, text, tags = runtime.settings(), edit.fields["text"], edit.fields.get("metadata")
    embedded = yield from runtime.embedder.documents(settings, [text])

    def work(head: Head | None, twin: Record | None, changes: Changes) -> tuple[Memory, Outcome] | None:
        if id is None and changes.transaction.head != head:
            return None  # a parallel call may have stored it meanwhile
        embedded.stamp(changes.transaction)
        key = twin.id if twin else id or to_key(new_id(from_key(collection)))
        old = changes.current(collection, key)
        change = Edit({}, said_in=edit.said_in) if twin and old else edit
        body, expires_at = change.applied(old, changes.transaction.now)
        memory = changes.save(collection, key, body, old, expires_at, embedded.vectors[0])
        return memory, "stored" if old is None else "known" if twin else "updated"

    while True:
        head = read_head(runtime.records, user) if id is None else None
        twins = same_wording(runtime, user, head, collection, text) if head else []
        twin = next((one for one in twins if not tags or tags == body_of(one).get("metadata")), None)
        if result := change_memories(runtime, user, partial(work, head, twin), settings):
            return result


def same_wording(runtime: Runtime, user: str, head: Head, collection: str, text: str) -> list[Record]:
    """The memories in the same words. Similarity would not do: "monthly" and "weekly" are very similar."""
    found = find(runtime, user, head, Search(text, Selection((collection,)), 10, mode="keyword"), None)
    return [one.record for one in found if wording(body_of(one.record)["text"]) == wording(text)]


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
