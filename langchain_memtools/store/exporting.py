"""Hands over all that is stored about a user or a tenant, ready for JSON."""

import json
import time
from collections import Counter
from collections.abc import Iterator
from typing import Any

from langchain_memtools.checks import from_key, to_datetime
from langchain_memtools.conversations.details import details_in
from langchain_memtools.conversations.stored import LARGEST_PAGE, StoredConversation, is_open, position
from langchain_memtools.conversations.summaries import StoredSummary
from langchain_memtools.memories import reading
from langchain_memtools.memories.collections import Collections
from langchain_memtools.memories.model import aside_states, build_memory, memory_of
from langchain_memtools.memories.selection import Selection
from langchain_memtools.memories.views.upkeep import all_exist
from langchain_memtools.runtime import Runtime
from langchain_memtools.storage import spaces
from langchain_memtools.storage.contract import MessageRow
from langchain_memtools.storage.scope_keys import (
    is_user,
    stored_scopes,
    tenant_id_of,
    user_id_of,
)
from langchain_memtools.storage.transaction import is_live, walk
from langchain_memtools.store.events import Event
from langchain_memtools.store.personal_data import SESSIONS_AT_ONCE, in_groups, items_elsewhere, spoken_elsewhere

_SHORT = 200  # messages


def _exported(row: MessageRow) -> dict[str, Any]:
    event = Event.of(row)
    fields = {name: value for name, value in json.loads(row.body).items() if not name.startswith("$")}
    marks = {"current": event.current, "unanswered": event.unanswered}
    return {"id": event.id, "at": event.at.isoformat(), "author": event.author, "message": fields} | marks


def _exported_sessions(runtime: Runtime, user: str) -> Iterator[dict[str, Any]]:
    states = {session: state for session, state in runtime.sessions.all(user).items() if is_open(state)}
    for some in in_groups(sorted(states), SESSIONS_AT_ONCE):
        summaries, details = (runtime.sessions.notes(user, some, name) for name in ("summary", "details"))
        # Short conversations are read together, and a long one page by page.
        short = {session: list[MessageRow]() for session in some if states[session].last_seq <= _SHORT}
        wanted = [(session, seq + 1) for session in short for seq in range(states[session].last_seq)]
        for page in in_groups(wanted, LARGEST_PAGE):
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
            for _, session, rows in spoken_elsewhere(runtime, user)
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
