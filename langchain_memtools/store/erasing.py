"""Erases all that is stored about a user or a tenant."""

import time
from collections import Counter
from functools import partial
from typing import TYPE_CHECKING, Any

from langchain_memtools.checks import from_key
from langchain_memtools.conversations.stored import is_open
from langchain_memtools.conversations.tree import Tree
from langchain_memtools.conversations.writing import GUESTS, ITEMS, NOBODY, THREADS, Writer
from langchain_memtools.memories.views.upkeep import scrub_across_users
from langchain_memtools.runtime import Runtime
from langchain_memtools.steps import Steps, call
from langchain_memtools.storage import spaces
from langchain_memtools.storage.graph_items import delete_item
from langchain_memtools.storage.scope_keys import (
    beside,
    is_user,
    stored_scopes,
    tenant_id_of,
    user_id_of,
    user_part,
)
from langchain_memtools.storage.transaction import Transaction, walk
from langchain_memtools.store.jobs import Jobs
from langchain_memtools.store.personal_data import SESSIONS_AT_ONCE, in_groups, items_elsewhere, spoken_elsewhere
from langchain_memtools.turns.identity import TURN_KEY

if TYPE_CHECKING:
    from langgraph.checkpoint.base import BaseCheckpointSaver


def erase_tenant(
    runtime: Runtime, jobs: Jobs, shared: str, checkpointer: "BaseCheckpointSaver[Any] | None"
) -> Steps[dict[str, int]]:
    users = [key for key in stored_scopes(runtime, shared) if is_user(key)]
    counts = Counter(users=len(users))
    across_users = beside(shared, spaces.STORE)  # first for its views, and last as erasing a user writes to it
    for key in (across_users, *users, shared, across_users):
        counts.update((yield from erase(runtime, jobs, key, checkpointer)))
    return dict(counts)


def erase(
    runtime: Runtime, jobs: Jobs, user: str, checkpointer: "BaseCheckpointSaver[Any] | None", conversations: bool = True
) -> Steps[dict[str, int]]:
    """Whatever tells where the rest is goes last, so an erasure that was cut short can be run again."""
    runtime.check_writable()
    sessions = runtime.sessions.all(user) if conversations else {}
    counted = {
        "memories": spaces.MEMORY,
        "versions": spaces.VERSION,
        "collections": spaces.COLLECTION,
        "views": spaces.VIEW,
        "graph_items": spaces.GRAPH_ITEM,
    }
    counts = {name: sum(1 for _ in walk(runtime.records, user, space)) for name, space in counted.items()}
    counts |= {"sessions": sum(map(is_open, sessions.values())), "messages": 0, "group_messages": 0, "threads": 0}
    if checkpointer is not None and conversations:
        counts["threads"] = yield from _erase_threads(runtime, user, set(sessions), checkpointer)
    for owner, session, rows in spoken_elsewhere(runtime, user):
        if rows:
            Writer(runtime, owner, session).change(partial(Tree.deleting, seqs=[row.seq for row in rows]))
        else:
            Writer(runtime, owner, session).delete(expired_by=time.time())
        counts["group_messages"] += len(rows)
    for owner, item in items_elsewhere(runtime, user):
        runtime.transact(owner, partial(delete_item, place=(item.collection, item.id)))
        counts["graph_items"] += 1
    for some in in_groups(list(sessions), SESSIONS_AT_ONCE):
        deleted = runtime.sessions.erase(user, some)
        counts["messages"] += sum(count for session, count in deleted.items() if is_open(sessions[session]))
    _unlink(runtime, user)
    spared = () if conversations else (spaces.EXPIRE_SESSION_JOB,)
    counts["jobs"] = jobs._discard_all(user, spared)
    runtime.records.erase(user)
    jobs._discard_all(user, spared)  # any that a job in flight queued meanwhile
    if is_user(user):
        scrub_across_users(runtime, user)
    runtime.indexes.clear(user)
    runtime.purge()
    return counts


def _unlink(runtime: Runtime, user: str) -> None:
    """Takes the user's id out of the records of those who have shared a conversation with them."""

    def work(transaction: Transaction) -> None:
        for membership in list(transaction.walk(spaces.MEMBERSHIP, user_part(user))):
            transaction.delete(*membership[:3])
        transaction.delete(spaces.MEMBERSHIP, GUESTS, user_part(user))

    links = walk(runtime.records, user, spaces.MEMBERSHIP) if is_user(user) else ()
    others = {link.id if link.collection == GUESTS else link.collection for link in links}
    for other in others - {NOBODY, THREADS, ITEMS}:
        runtime.transact(beside(user, other), work)


def _erase_threads(runtime: Runtime, user: str, sessions: set[str], saver: "BaseCheckpointSaver[Any]") -> Steps[int]:
    """The threads that the middleware saw the user on, and those named like their conversations, unless another's."""
    seen = {record.id for record in walk(runtime.records, user, spaces.MEMBERSHIP, THREADS)}
    count = 0
    for key in sorted(seen | sessions):
        thread = from_key(key)
        latest = yield from call(saver.get_tuple, saver.aget_tuple, {"configurable": {"thread_id": thread}})
        if latest is None:
            continue
        turn = latest.checkpoint["channel_values"].get(TURN_KEY) or {}
        owner = turn.get("user") or latest.metadata.get("user_id")
        tenant = turn.get("tenant") if turn else latest.metadata.get("tenant_id")
        if (tenant and str(tenant)) != tenant_id_of(user):
            theirs = not turn and tenant is None and key in seen and (owner is None or str(owner) == user_id_of(user))
        elif owner is None:  # a turn without a user shows that the thread is anonymous
            theirs = key in seen or not (turn and is_user(user))
        else:
            theirs = str(owner) == user_id_of(user) or (key in seen and bool(turn.get("group")))
        if theirs:
            yield from call(saver.delete_thread, saver.adelete_thread, thread)
            count += 1
    return count
