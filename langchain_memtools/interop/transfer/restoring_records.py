"""Restores memories, views and the records that go with them."""

import json
import time
from collections.abc import Sequence
from typing import cast

from langchain_memtools.checks import from_key, to_json, to_key
from langchain_memtools.errors import Conflict
from langchain_memtools.interop.transfer.lines import RECORD_SPACES, MemoryLine, RecordLine, ViewLine
from langchain_memtools.interop.transfer.models import Reuse
from langchain_memtools.interop.transfer.report import Note, Report
from langchain_memtools.interop.transfer.target import FORGOTTEN_SINCE, Target
from langchain_memtools.memories.changes import Changes
from langchain_memtools.memories.model import Body, aside_states, body_of, changed_at
from langchain_memtools.memories.tombstones import name_by_birth
from langchain_memtools.memories.views.upkeep import all_exist
from langchain_memtools.search.embedder import Embedded
from langchain_memtools.steps import run
from langchain_memtools.storage import spaces
from langchain_memtools.storage.contract import Record
from langchain_memtools.storage.scope_keys import beside
from langchain_memtools.storage.settings import VIEWS
from langchain_memtools.storage.transaction import read_head


def restore_view(target: Target, line: ViewLine) -> None:
    key, body = to_key(line.view.name), to_json(vars(line.view))

    def work(changes: Changes, report: Report) -> None:
        stored = changes.transaction.get(spaces.SETTING, VIEWS, key)
        if stored is None:
            changes.transaction.put(spaces.SETTING, VIEWS, key, body)
            report.added["views"] += 1
        elif stored.body == body:
            report.unchanged["views"] += 1
        else:
            report.kept.append(Note(line.where, f"the store defines the view {line.view.name!r} differently"))

    target.change(spaces.STORE, work)


def restore_records(target: Target, lines: Sequence[RecordLine], name: str = "other records") -> None:
    """The lines are of one type and user. Of the records that the store has, only an older graph item is replaced."""
    space = RECORD_SPACES[lines[0].type]
    if space == spaces.VIEW and not target.dry_run:
        # A result may quote a memory that the store has forgotten.
        lines = [line for line in lines if all_exist(target.runtime, line.body["sources"], time.time())]

    if space == spaces.ASIDE:
        lines = [line for line in lines if not _was_forgotten(target, line.user, line.key[1], line.body[-1])]

    def work(changes: Changes, report: Report) -> None:
        transaction = changes.transaction
        for line in lines:
            old = transaction.get(space, *line.key)
            ahead = 0
            if old and space == spaces.GRAPH_ITEM:
                ahead = line.body["updated_at"] - json.loads(old.body)["updated_at"]
            if old is None or ahead > 0:
                transaction.put(space, *line.key, to_json(line.body), line.expires_at, line.terms)
                (report.updated if old else report.added)[name] += 1
            elif ahead < 0:
                report.kept.append(Note(f"{line.where}, item {line.body['key']!r}", "the store has a newer one"))
            else:
                report.unchanged[name] += 1
        if space == spaces.MEMBERSHIP:
            del report.added[name], report.unchanged[name]  # restoring a conversation has made most of them already

    if lines:
        target.change(beside(lines[0].user, spaces.STORE) if lines[0].across_users else lines[0].user, work)


def restore_memories(target: Target, lines: Sequence[MemoryLine], reuse: Reuse | None, overwrite: bool) -> None:
    """The lines are of one user and collection."""
    user, collection = lines[0].user, lines[0].collection
    expired = [line for line in lines if line.expires_at is not None and line.expires_at <= time.time()]
    target.report.kept += [Note(line.where, f"the memory {from_key(line.id)!r} has expired") for line in expired]
    lines = [line for line in lines if line.expires_at is None or line.expires_at > time.time()]
    embedded = _vectors(target, lines, reuse)

    def work(changes: Changes, report: Report) -> None:
        for space in (spaces.MEMORY, spaces.ASIDE):
            changes.transaction.load(space, collection, [line.id for line in lines])
        if not target.dry_run:
            embedded.stamp(changes.transaction)
        for line, vector in zip(lines, embedded.vectors, strict=True):
            old = changes.current(collection, line.id)
            reason = None
            if old and _is_same(old, line):
                report.unchanged["memories"] += 1
            elif old is None and not overwrite and _was_forgotten(target, user, line.id, line.memory):
                reason = FORGOTTEN_SINCE
            elif not overwrite and _is_aside(changes, line):
                reason = "the store has set aside the messages that it was drawn from"
            elif old is None or _leads_to(old, line):
                changes.put_chain(collection, line.id, [*line.versions, line.memory], line.expires_at, vector)
                (report.updated if old else report.added)["memories"] += 1
            elif not overwrite:
                reason = "the store has a newer or different one"
            else:
                try:
                    changes.save(collection, line.id, cast(Body, dict(line.memory)), old, line.expires_at, vector)
                    report.updated["memories"] += 1
                except Conflict as refusal:
                    reason = str(refusal)
            if reason:
                report.kept.append(Note(f"{line.where}, memory {from_key(line.id)!r}", reason))

    if lines:
        target.change(user, work)


def _vectors(target: Target, lines: Sequence[MemoryLine], reuse: Reuse | None) -> Embedded:
    if target.dry_run or not lines:
        return Embedded("", [None] * len(lines))
    ready = [line.vector if reuse and reuse.tag else None for line in lines]
    if reuse and (not reuse.tag or all(vector is not None for vector in ready)):
        return Embedded(reuse.tag, ready)
    runtime, user, collection = target.runtime, lines[0].user, lines[0].collection
    # Where the store has the same text, a second run costs no call to the model.
    if (head := read_head(runtime.records, user)) and head.model:
        found = runtime.records.get(user, spaces.MEMORY, collection, [line.id for line in lines], vectors=True)
        known = {body_of(record)["text"]: record.vector for record in found}
        ready = [known.get(line.memory["text"]) if v is None else v for line, v in zip(lines, ready, strict=True)]
    return run(runtime.embedder.documents(runtime.settings(), [line.memory["text"] for line in lines], ready))


def _is_same(old: Record, line: MemoryLine) -> bool:
    return (body_of(old), old.expires_at) == (line.memory, line.expires_at)


def _leads_to(old: Record, line: MemoryLine) -> bool:
    """Whether the stored memory is an earlier state of the exported one."""
    body = body_of(old)
    sources = body.get("sources", [])
    for state in [*line.versions, *([line.memory] if old.expires_at == line.expires_at else [])]:
        if {**state, "sources": state.get("sources", [])[: len(sources)]} == {**body, "sources": sources}:
            return True
    return False


def _was_forgotten(target: Target, user: str, id: str, body: Body) -> bool:
    return target.forgot(user, name_by_birth(id, body["created_at"]), body["text"], changed_at(body))


def _is_aside(changes: Changes, line: MemoryLine) -> bool:
    aside = changes.transaction.get(spaces.ASIDE, line.collection, line.id)
    return aside is not None and line.memory in aside_states(aside)
