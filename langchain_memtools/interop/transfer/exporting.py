"""Writes a store, or one user's part of it, as JSON Lines."""

import json
import os
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from langchain_memtools.checks import Id, from_key
from langchain_memtools.conversations.details import details_in
from langchain_memtools.conversations.progress import progress_in
from langchain_memtools.conversations.stored import StoredConversation
from langchain_memtools.conversations.summaries import SummarySlot
from langchain_memtools.conversations.writing import joined_by
from langchain_memtools.interop.transfer.lines import FORMAT, RECORD_SPACES, VERSION, bytes_text, vector_text
from langchain_memtools.interop.transfer.models import settled_model
from langchain_memtools.interop.transfer.owners import Part
from langchain_memtools.interop.transfer.report import Progress, no_progress
from langchain_memtools.memories.reading import earlier_versions
from langchain_memtools.memories.views.upkeep import all_exist
from langchain_memtools.runtime import Runtime
from langchain_memtools.search.entry import Entry
from langchain_memtools.storage import spaces
from langchain_memtools.storage.contract import MessageRow, Record
from langchain_memtools.storage.scope_keys import (
    stored_scopes,
    tenant_id_of,
    user_id_of,
    user_part,
)
from langchain_memtools.storage.settings import VIEWS
from langchain_memtools.storage.transaction import is_live, read_head, read_one, walk
from langchain_memtools.store import MemoryStore
from langchain_memtools.store.internals import runtime_of
from langchain_memtools.store.personal_data import items_elsewhere

Json = dict[str, Any]
_MARKS = ("turn_id", "status", "revised", "aside", "branch", "utc_offset")
_COUNTED = {"memory": "memories", "conversation": "conversations", "message": "messages", "view": "views"}


def export_lines(
    store: MemoryStore, user_id: Id | None = None, *, shared: bool = False, tenant_id: Id | None = None
) -> Iterator[Json]:
    """The lines of an export: of everything, a tenant, a user, or with `shared` of what belongs to no user."""
    runtime = runtime_of(store)
    settings = runtime.settings()
    recorded = settled_model(settings)
    part = Part(tenant_id, user_id, shared)
    embedding = recorded._asdict() if recorded else None
    yield {"type": "header", "format": FORMAT, "version": VERSION, "exported_at": time.time(), "embedding": embedding}
    for view in settings.get(VIEWS, {}).values():
        yield {"type": "view", "view": view}
    for user in part.scopes or stored_scopes(runtime, part.tenant):
        scope = _Exporter(runtime, user, recorded.tag if recorded else "")
        yield from scope.everything()
        if part.scopes:
            yield from scope.elsewhere()
    for owner in sorted(key for key in runtime.records.users() if user_part(key) == spaces.STORE and part.has(key)):
        for result in walk(runtime.records, owner, spaces.VIEW):
            if _may_show(runtime, result):
                yield _record_line("view_result", owner, result) | {"across_users": True}
    yield {"type": "end"}


def export_file(
    store: MemoryStore,
    path: str | os.PathLike[str],
    user_id: Id | None = None,
    *,
    shared: bool = False,
    tenant_id: Id | None = None,
    progress: Progress = no_progress,
) -> dict[str, int]:
    """Writes `export_lines` to a file that only its owner can read, whole or not at all, and counts what is in it."""
    target = Path(path).resolve()
    counts = Counter(dict.fromkeys(_COUNTED, 0))
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=".memtools-") as folder:
        draft = Path(folder, target.name)
        draft.touch(0o600)
        with draft.open("w", encoding="ascii", newline="\n") as file:
            for done, line in enumerate(export_lines(store, user_id, shared=shared, tenant_id=tenant_id), 1):
                file.write(json.dumps(line) + "\n")
                counts[line["type"]] += 1
                progress(done, None)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    return {name: counts[kind] for kind, name in _COUNTED.items()}


def _owned(kind: str, user: str) -> Json:
    tenant = tenant_id_of(user)
    return {"type": kind, "user": user_id_of(user)} | ({"tenant": tenant} if tenant else {})


def _may_show(runtime: Runtime, record: Record) -> bool:
    """Not the result of a view that drew on a memory which has expired."""
    return record.space != spaces.VIEW or all_exist(runtime, json.loads(record.body)["sources"], time.time())


def _record_line(kind: str, user: str, record: Record) -> Json:
    line = _owned(kind, user) | {"key": [record.collection, record.id], "body": json.loads(record.body)}
    if record.expires_at is not None:
        line["expires_at"] = record.expires_at
    return line | {"terms": bytes_text(record.terms)} if record.terms else line


class _Exporter:
    def __init__(self, runtime: Runtime, user: str, model: str) -> None:
        self._runtime, self._user, self._model = runtime, user, model
        head = read_head(runtime.records, user)
        self._vectors = bool(head and head.model)

    def everything(self) -> Iterator[Json]:
        """In an order in which nothing comes before what it depends on."""
        for session in sorted(self._runtime.sessions.all(self._user)):
            yield from self._conversation(self._user, session, whole=True)
        for kind in RECORD_SPACES:
            if kind != "view_result":
                yield from self._records(kind)
        yield from self._memories()
        yield from self._records("view_result")

    def elsewhere(self) -> Iterator[Json]:
        """The user's own messages in group conversations, and nobody else's. Then their graph items in other scopes."""
        for owner, session in joined_by(self._runtime, self._user):
            yield from self._conversation(owner, session, whole=False)
        for owner, item in items_elsewhere(self._runtime, self._user):
            if is_live(item, time.time()):
                yield _record_line("graph_item", owner, item)

    def _records(self, kind: str) -> Iterator[Json]:
        vectors = self._graph_vectors() if kind == "graph_item" else {}
        for record in walk(self._runtime.records, self._user, RECORD_SPACES[kind]):
            if is_live(record, time.time()) and _may_show(self._runtime, record):
                line = _record_line(kind, self._user, record)
                if record.rev in vectors:
                    line["body"] |= {"model": self._model, "vectors": vectors[record.rev]}
                yield line

    def _graph_vectors(self) -> dict[int, list[str | None]]:
        """By the rev of their item."""
        vectors: dict[int, list[str | None]] = {}
        for record in walk(self._runtime.records, self._user, spaces.GRAPH_VECTOR, vectors=self._vectors):
            vectors.setdefault(int(record.body), []).append(vector_text(record.vector))
        return vectors

    def _memories(self) -> Iterator[Json]:
        for record in walk(self._runtime.records, self._user, spaces.MEMORY, vectors=self._vectors):
            if is_live(record, time.time()):
                yield _owned("memory", self._user) | {
                    "collection": from_key(record.collection),
                    "id": from_key(record.id),
                    "memory": json.loads(record.body),
                    "versions": [json.loads(old.body) for old in earlier_versions(self._runtime, self._user, record)],
                    "expires_at": record.expires_at,
                    "vector": vector_text(record.vector),
                }

    def _read_through(self, job: str, session: str, epoch: str, model: str = "") -> int:
        progress = progress_in(read_one(self._runtime.records, self._user, spaces.PROGRESS, job, session))
        return progress.through if progress and (progress.epoch, progress.model) == (epoch, model) else 0

    def _conversation(self, owner: str, session: str, whole: bool) -> Iterator[Json]:
        conversation = StoredConversation(self._runtime, owner, session)
        slot = SummarySlot(self._runtime, owner, session)
        summary = slot.read() if whole else None
        state = slot.state
        rows = sorted(
            row for row in conversation.rows(every_branch=True) if whole or row.author == user_part(self._user)
        )
        if (state := state or conversation.state) is None or not (rows or whole):
            return
        last_seq = max([state.last_seq, *(row.clock for row in rows)])
        place = {"session": from_key(session)}
        line = _owned("conversation", owner) | place | state._asdict() | {"last_seq": last_seq, "messages": len(rows)}
        del line["edits"]
        entries: dict[int, list[Json]] = {}
        if whole:
            indexed = min(self._read_through(spaces.INDEX_JOB, session, state.epoch, self._model), last_seq)
            extracted = min(self._read_through(spaces.EXTRACT_JOB, session, state.epoch), last_seq)
            line |= {"summary": summary, "indexed_through": indexed, "extracted_through": extracted}
            line |= details_in(self._runtime.sessions.note(owner, session, "details"))
            if indexed:
                found = walk(self._runtime.records, owner, spaces.MESSAGE, session, page=16, vectors=self._vectors)
                for entry in found:
                    body, vector = json.loads(entry.body)[1:], vector_text(entry.vector)
                    exported = {"body": body, "terms": bytes_text(entry.terms), "vector": vector}
                    entries.setdefault(Entry.parse(entry.body).seq, []).append(exported)
        yield line
        for row in rows:
            line = _owned("message", owner) | place | {"seq": row.seq, "turn": row.turn, "at": row.at}
            line |= {"author": row.author and from_key(row.author), "message": json.loads(row.body)}
            line |= {
                field: value for field in _MARKS if (value := getattr(row, field)) != MessageRow._field_defaults[field]
            }
            if row.seq in entries:
                line["search"] = entries[row.seq]
            yield line
