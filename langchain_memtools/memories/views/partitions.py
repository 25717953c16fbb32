"""The groups of memories that a view covers now."""

import time
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from langchain_memtools.checks import from_key
from langchain_memtools.conversations.writing import digest
from langchain_memtools.memories.model import changed_at
from langchain_memtools.memories.selection import FIELDS, Selection
from langchain_memtools.memories.views.definition import View
from langchain_memtools.runtime import Runtime
from langchain_memtools.search.index import Index
from langchain_memtools.storage import spaces
from langchain_memtools.storage.contract import Record
from langchain_memtools.storage.scope_keys import beside, is_user, scopes_among
from langchain_memtools.storage.transaction import read_head

Group = tuple[str | None, ...]  # a value for each of the view's `group_by` other than the user


class Partition(NamedTuple):
    count: int  # type: ignore[assignment]
    fingerprint: str  # differs once a memory of the group is added, changed or removed
    newest: list[tuple[str, Record]]  # (user, memory), if asked for


EMPTY = Partition(0, "", [])


def owner_of(view: View, user: str) -> str:
    return beside(user, spaces.STORE) if view.across_users else user


def owners_of(runtime: Runtime, view: View, like: str | None = None) -> dict[str, str]:
    """All who may have a result, in the store or in the tenant of `like`, each with a scope that can take its job."""
    return {owner_of(view, scope): scope for scope in scopes_among(runtime.records.users(), like)}


def group_of(view: View, given: Mapping[str, str | None]) -> Group:
    return tuple(given[name] for name in view.group_by if name != "user")


def partitions(runtime: Runtime, view: View, owner: str, with_memories: bool = False) -> dict[Group, Partition]:
    users = filter(is_user, scopes_among(runtime.records.users(), owner)) if view.across_users else [owner]
    found: dict[Group, Partition] = {}
    for user in users:
        if head := read_head(runtime.records, user):
            own = runtime.indexes.use(
                runtime.main, user, spaces.MEMORY, head, lambda index: _of_user(index, view, with_memories)
            )
            for group, part in own.items():
                count, fingerprint, newest = found.get(group, EMPTY)
                found[group] = Partition(
                    count + part.count, digest(fingerprint, part.fingerprint), newest + part.newest
                )
    return found


def _of_user(index: Index, view: View, with_memories: bool) -> dict[Group, Partition]:
    now = time.time()
    mask = Selection.of(view.collection, view.filter, view.topics, view.kind, view.session_id).mask(index, now)
    rows = np.arange(len(index)) if mask is None else mask.nonzero()[0]
    if view.max_age is not None:
        changed = index.column("changed_at", changed_at)
        rows = rows[np.array(changed.distinct, float)[changed.codes[rows]] >= now - view.max_age]
    groups: dict[Group, Any] = {(): rows} if len(rows) else {}
    for name in view.group_by:
        if name != "user":
            field = {"session": "session_id"}.get(name, name)
            column = index.collections if name == "collection" else index.column(field, FIELDS[field])
            values = [from_key(value) for value in column.distinct] if name == "collection" else column.distinct
            groups = {
                (*group, values[code]): some[column.codes[some] == code]
                for group, some in groups.items()
                for code in np.unique(column.codes[some]).tolist()
            }
    return {
        group: Partition(
            len(some),
            digest(index.epoch, len(some), int(index.revs[some].sum()), int(index.revs[some[-1]])),
            [(index.user, index.record(row)) for row in some[-view.max_memories :].tolist()] if with_memories else [],
        )
        for group, some in groups.items()
    }
