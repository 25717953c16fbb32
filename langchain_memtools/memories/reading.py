"""Reading memories without a query: one by id, its versions and sources, or a listing in pages."""

import base64
import binascii
import dataclasses
import functools
import itertools
import json
import time
from collections.abc import AsyncIterator, Callable, Iterator

from langchain_core.messages import BaseMessage

from langchain_memtools.checks import from_key, to_datetime
from langchain_memtools.conversations.codec import decode
from langchain_memtools.conversations.stored import public_id
from langchain_memtools.errors import InvalidInput
from langchain_memtools.memories.changes import missing, version_ids
from langchain_memtools.memories.model import Body, Memory, Source, StoredSource, body_of, memory_of
from langchain_memtools.memories.selection import Selection
from langchain_memtools.memories.sources import Placed, cited_by
from langchain_memtools.runtime import Runtime
from langchain_memtools.storage import spaces
from langchain_memtools.storage.contract import Record
from langchain_memtools.storage.transaction import is_live, read_one, walk
from langchain_memtools.threads import Threads


def require(runtime: Runtime, user: str, collection: str, id: str) -> Record:
    record = read_one(runtime.records, user, spaces.MEMORY, collection, id)
    if record is None or not is_live(record, time.time()):
        raise missing(collection, id)
    return record


def earlier_versions(runtime: Runtime, user: str, record: Record) -> list[Record]:
    ids = version_ids(record.id, body_of(record))
    versions = runtime.records.get(user, spaces.VERSION, record.collection, ids) if ids else []
    return [version._replace(id=record.id) for version in sorted(versions, key=lambda version: version.id)]


def states_of(runtime: Runtime, user: str, record: Record) -> list[Body]:
    """Oldest first, and the current one last."""
    return [*map(body_of, [*earlier_versions(runtime, user, record), record])]


def _as_stored(message: Placed) -> BaseMessage:
    return decode(message.row.body)


def sources_of(
    runtime: Runtime, user: str, record: Record, read: Callable[[Placed], BaseMessage] = _as_stored
) -> list[Source]:
    def source(stored: StoredSource) -> Source:
        captured_at = to_datetime(stored["captured_at"])
        if "document" in stored:
            return Source("document", captured_at, document_id=stored["document"])
        cited = [one for one in cited_by(runtime, user, stored) if one.row.aside is None]
        messages = [*map(read, cited)]
        ids = stored.get("message_ids") or [public_id(one.row, _as_stored(one)) for one in cited]
        said_at = to_datetime(stored["said_at"])
        return Source("session", captured_at, from_key(stored["session"]), None, ids, messages, said_at)

    return [source(stored) for stored in body_of(record).get("sources", ())]


def presented(runtime: Runtime, user: str, record: Record, include_sources: bool) -> Memory:
    memory = memory_of(record)
    return dataclasses.replace(memory, sources=sources_of(runtime, user, record)) if include_sources else memory


def selected(
    runtime: Runtime, user: str, selection: Selection, after: tuple[str, str] | None = None, page: int = 1000
) -> Iterator[Record]:
    """The live memories of a selection, in order of collection and id."""
    now = time.time()
    plain = not (selection.filter or selection.tests)
    collections: list[str | None] = [*sorted(set(selection.collections))] or [None]
    for collection in collections:
        if after and collection is not None and collection < after[0]:
            continue
        start = after if after and collection in (None, after[0]) else None
        for record in walk(runtime.records, user, spaces.MEMORY, collection, after=start, page=page):
            if is_live(record, now) and (plain or selection.matches(record.collection, body_of(record))):
                yield record


@dataclasses.dataclass(frozen=True)
class Page:
    """One page of a listing. Iterating gives every memory from this page on, and fetches later pages as it goes."""

    items: list[Memory]
    cursor: str | None
    """Pass it to `list` for the next page. None on the last."""
    _fetch: Callable[[str], "Page"] = dataclasses.field(repr=False, compare=False)
    _threads: Threads = dataclasses.field(repr=False, compare=False)

    def __bool__(self) -> bool:
        return bool(self.items)

    def __iter__(self) -> Iterator[Memory]:
        page = self
        yield from page.items
        while page.cursor:
            page = page._fetch(page.cursor)
            yield from page.items

    async def __aiter__(self) -> AsyncIterator[Memory]:
        page = self
        while True:
            for memory in page.items:
                yield memory
            if not page.cursor:
                return
            page = await self._threads.run(page._fetch, page.cursor)


def list_page(
    runtime: Runtime, user: str, selection: Selection, limit: int, include_sources: bool, cursor: str | None
) -> Page:
    after = None if cursor is None else _position(cursor)
    records = list(itertools.islice(selected(runtime, user, selection, after, limit + 1), limit + 1))
    next_cursor = None
    if len(records) > limit:
        next_cursor = base64.urlsafe_b64encode(json.dumps(records[limit - 1][1:3]).encode()).decode()
    memories = [presented(runtime, user, record, include_sources) for record in records[:limit]]
    fetch = functools.partial(list_page, runtime, user, selection, limit, include_sources)
    return Page(memories, next_cursor, fetch, runtime.threads)


def _position(cursor: str) -> tuple[str, str]:
    try:
        collection, id = json.loads(base64.urlsafe_b64decode(cursor))
        if collection and b"\0" not in (collection + id).encode():
            return collection, id
    except (ValueError, TypeError, AttributeError, binascii.Error):
        pass
    raise InvalidInput("cursor must be the `cursor` of an earlier page.")
