"""What a change to memories means for views: a refresh is queued, and a result that drew on a deleted one goes."""

import json
import time
from collections.abc import Collection, Sequence

from langchain_memtools.memories.model import body_of, changed_at
from langchain_memtools.memories.views.definition import views_in
from langchain_memtools.runtime import Runtime
from langchain_memtools.steps import Steps, done
from langchain_memtools.storage import spaces
from langchain_memtools.storage.contract import Record
from langchain_memtools.storage.scope_keys import beside
from langchain_memtools.storage.settings import Values
from langchain_memtools.storage.transaction import Transaction, is_live, walk

# User, collection, id, and the time of the state that was drawn on.
Cited = tuple[str, str, str, float]


def cited(user: str, memory: Record) -> Cited:
    return user, memory.collection, memory.id, _lifetime(memory)[1]


def has_had(memory: Record | None, source: Cited) -> bool:
    """Not for a memory that took the id of a forgotten one, or that went back to an earlier state with its branch."""
    if memory is None:
        return False
    first, last = _lifetime(memory)
    return first <= source[3] <= last


def _lifetime(memory: Record) -> tuple[float, float]:
    body = body_of(memory)
    return body["created_at"], max(body["created_at"], changed_at(body))


def memories_changed(
    runtime: Runtime, settings: Values, transaction: Transaction, removed: Collection[tuple[str, str]]
) -> bool:
    """Says whether results across users must be scrubbed too, which cannot be part of one user's transaction."""
    views = views_in(settings)
    for key, view in views.items():
        if view.enabled and view.refresh == "continuous":
            transaction.enqueue(spaces.VIEW_JOB, key, transaction.now + runtime.options.jobs.view_delay)
    if not removed:
        return False
    for result in list(transaction.walk(spaces.VIEW)):
        if any((collection, id) in removed for _, collection, id, _ in json.loads(result.body)["sources"]):
            transaction.delete(*result[:3])
    across = any(view.across_users for view in views.values())
    if across:
        transaction.enqueue(spaces.SCRUB_JOB, "", transaction.now)  # in case this process dies before it does so
    return across


def all_exist(runtime: Runtime, sources: Sequence[Cited], now: float) -> bool:
    """Whether every one is still a live memory."""
    wanted: dict[tuple[str, str], list[str]] = {}
    for user, collection, id, _ in sources:
        wanted.setdefault((user, collection), []).append(id)
    live = {
        (user, collection, record.id): record
        for (user, collection), ids in wanted.items()
        for record in runtime.records.get(user, spaces.MEMORY, collection, ids)
        if is_live(record, now)
    }
    return all(has_had(live.get((source[0], source[1], source[2])), source) for source in sources)


def move_head(runtime: Runtime, owner: str) -> None:
    runtime.transact(owner, lambda tx: tx.put(spaces.PROGRESS, spaces.SCRUB_JOB, spaces.ALL, "null"))


def scrub_across_users(runtime: Runtime, user: str) -> None:
    """Deletes each result across users that drew on a memory of this user which is gone."""
    owner = beside(user, spaces.STORE)
    if any(view.across_users for view in views_in(runtime.settings()).values()):
        move_head(runtime, owner)  # stops a result that was checked before the deletion from being stored now
    for result in list(walk(runtime.records, owner, spaces.VIEW)):
        sources = [source for source in json.loads(result.body)["sources"] if source[0] == user]
        if sources and not all_exist(runtime, sources, time.time()):

            def work(transaction: Transaction, key: tuple[str, str, str] = result[:3]) -> None:
                transaction.delete(*key)

            runtime.transact(owner, work)


def scrub(runtime: Runtime, user: str, key: str) -> Steps[None]:
    scrub_across_users(runtime, user)
    return done(None)
