"""All that is stored about one user: handing it over, and erasing it."""

import json
import time
from collections import Counter
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

from langchain_memtools.checks import from_key, to_datetime
from langchain_memtools.conversations.details import details_in
from langchain_memtools.conversations.stored import LARGEST_PAGE, StoredConversation, is_open, position
from langchain_memtools.conversations.summaries import StoredSummary
from langchain_memtools.conversations.tree import Tree
from langchain_memtools.conversations.writing import GUESTS, ITEMS, NOBODY, THREADS, Writer, joined_by
from langchain_memtools.memories import reading
from langchain_memtools.memories.collections import Collections
from langchain_memtools.memories.model import aside_states, build_memory, memory_of
from langchain_memtools.memories.selection import Selection
from langchain_memtools.memories.views.upkeep import all_exist, scrub_across_users
from langchain_memtools.runtime import Runtime
from langchain_memtools.steps import Steps, call
from langchain_memtools.storage import spaces
from langchain_memtools.storage.contract import MessageRow, Record
from langchain_memtools.storage.graph_items import delete_item
from langchain_memtools.storage.scope_keys import (
    beside,
    is_user,
    stored_scopes,
    tenant_id_of,
    user_id_of,
    user_part,
)
from langchain_memtools.storage.transaction import Transaction, is_live, read_one, walk
from langchain_memtools.store.events import Event
from langchain_memtools.store.jobs import Jobs
from langchain_memtools.turns.identity import TURN_KEY

if TYPE_CHECKING:
    from langgraph.checkpoint.base import BaseCheckpointSaver

T = TypeVar("T")
_SESSIONS_AT_ONCE = 250
_SHORT = 200  # messages


def _spoken_elsewhere(runtime: Runtime, user: str) -> Iterator[tuple[str, str, list[MessageRow]]]:
    """The user's messages in conversations that are not theirs, as (owner, session, rows)."""
    for owner, session in joined_by(runtime, user):
        rows = StoredConversation(runtime, owner, session).rows(every_branch=True)
        yield owner, session, [row for row in rows if row.author == user_part(user)][::-1]


def items_elsewhere(runtime: Runtime, user: str) -> Iterator[tuple[str, Record]]:
    """The graph items that the user's runs wrote under their id but in another scope, each with that scope."""
    for link in list(walk(runtime.records, user, spaces.MEMBERSHIP, ITEMS)):
        owner, collection, id = json.loads(link.body)["item"]
        if item := read_one(runtime.records, beside(user, owner), spaces.GRAPH_ITEM, collection, id):
            yield beside(user, owner), item


def _exported(row: MessageRow) -> dict[str, Any]:
    event = Event.of(row)
    fields = {name: value for name, value in json.loads(row.body).items() if not name.startswith("$")}
    marks = {"current": event.current, "unanswered": event.unanswered}
    return {"id": event.id, "at": event.at.isoformat(), "author": event.author, "message": fields} | marks


def _in_groups(items: list[T], size: int) -> Iterator[list[T]]:
    return (items[start : start + size] for start in range(0, len(items), size))


def _exported_sessions(runtime: Runtime, user: str) -> Iterator[dict[str, Any]]:
    states = {session: state for session, state in runtime.sessions.all(user).items() if is_open(state)}
    for some in _in_groups(sorted(states), _SESSIONS_AT_ONCE):
        summaries, details = (runtime.sessions.notes(user, some, name) for name in ("summary", "details"))
        # Short conversations are read together, and a long one page by page.
        short = {session: list[MessageRow]() for session in some if states[session].last_seq <= _SHORT}
        wanted = [(session, seq + 1) for session in short for seq in range(states[session].last_seq)]
        for page in _in_groups(wanted, LARGEST_PAGE):
            for session, state, row in runtime.sessions.pick(user, page):
                if state.epoch == states[session].epoch:
                    short[session].append(row)
        for session in some:
            rows = short.get(session) or StoredConversation(runtime, user, session).rows(every_branch=True)
            yield {
                "id": from_key(session),
                "created_at": to_datetime(states[session].created_at).isoformat(),
                **details_in(details.get(session)),
                "summary": StoredSummary.parse(summaries[session]).text if session in summaries else None,
                "messages": [_exported(row) for row in sorted(rows, key=position)],
            }


def export(runtime: Runtime, user: str) -> dict[str, Any]:
    memories = [
        reading.presented(runtime, user, record, include_sources=True).to_dict()
        | {"versions": [memory_of(version).to_dict() for version in reading.earlier_versions(runtime, user, record)]}
        for record in reading.selected(runtime, user, Selection())
    ]
    sessions = list(_exported_sessions(runtime, user))
    parts: dict[str, list[dict[str, Any]]] = {
        "memories": memories,
        "memories_set_aside": [
            build_memory(record.collection, record.id, state, record.expires_at).to_dict()
            for record in walk(runtime.records, user, spaces.ASIDE)
            if is_live(record, time.time())
            for state in aside_states(record)
        ],
        "collections": [
            {"name": one.name, "parent": one.parent, "archived": one.archived}
            for one in Collections(runtime, user).list()
        ],
        "sessions": sessions,
        "group_messages": [
            {"session_id": from_key(session), **_exported(row)}
            for _, session, rows in _spoken_elsewhere(runtime, user)
            for row in rows
        ],
        "graph_items": [
            {field: value for field, value in json.loads(item.body).items() if field in ("namespace", "key", "value")}
            for item in (
                *walk(runtime.records, user, spaces.GRAPH_ITEM),
                *(i for _, i in items_elsewhere(runtime, user)),
            )
            if is_live(item, time.time())
        ],
        "views": [
            {"name": from_key(result.collection), "text": stored.get("text")}
            for result in walk(runtime.records, user, spaces.VIEW)
            if all_exist(runtime, (stored := json.loads(result.body))["sources"], time.time())
        ],
        # Of conversations whose messages another library holds.
        "summaries": [
            {"session_id": one["id"], "text": one["summary"]}
            for one in sessions
            if one["summary"] and not one["messages"]
        ],
    }
    counts = {name: len(part) for name, part in parts.items()}
    counts["versions"] = sum(len(memory["versions"]) for memory in memories)
    counts["messages"] = sum(len(session["messages"]) for session in sessions)
    return {"user_id": user_id_of(user), "counts": counts, **parts}


def export_tenant(runtime: Runtime, shared: str) -> dict[str, Any]:
    users = [export(runtime, key) for key in stored_scopes(runtime, shared) if is_user(key)]
    common, counts = export(runtime, shared), Counter(users=len(users))
    for part in (common, *users):
        counts.update(part["counts"])
    return {"tenant_id": tenant_id_of(shared), "counts": dict(counts), "shared": common, "users": users}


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
    for owner, session, rows in _spoken_elsewhere(runtime, user):
        if rows:
            Writer(runtime, owner, session).change(partial(Tree.deleting, seqs=[row.seq for row in rows]))
        else:
            Writer(runtime, owner, session).delete(expired_by=time.time())
        counts["group_messages"] += len(rows)
    for owner, item in items_elsewhere(runtime, user):
        runtime.transact(owner, partial(delete_item, place=(item.collection, item.id)))
        counts["graph_items"] += 1
    for some in _in_groups(list(sessions), _SESSIONS_AT_ONCE):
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
