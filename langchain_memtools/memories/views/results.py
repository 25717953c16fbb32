"""Reads the result of a view. It calls no model."""

import json
import time
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal

from langchain_memtools.checks import checked_id, from_key, to_datetime, to_key
from langchain_memtools.conversations.writing import digest
from langchain_memtools.errors import InvalidInput
from langchain_memtools.jobs.queue import NEVER, state_of
from langchain_memtools.memories.views.definition import View
from langchain_memtools.memories.views.partitions import EMPTY, Group, group_of, partitions
from langchain_memtools.memories.views.upkeep import all_exist
from langchain_memtools.runtime import Runtime
from langchain_memtools.storage import spaces
from langchain_memtools.storage.transaction import read_one

Status = Literal["cold", "pending", "refreshing", "ready", "empty", "failed"]


@dataclass(frozen=True, slots=True)
class ViewResult:
    name: str
    status: Status
    """cold: never written. pending, refreshing: on its way. empty: no memory matches. failed: see `error_code`."""
    stale: bool = False
    """Whether the memories or the view have changed since it was written."""
    text: str | None = None
    data: Any = None
    """The parsed result of a view with a schema."""
    memory_count: int = 0
    """How many memories match now."""
    source_ids: list[str] = field(default_factory=list)
    truncated: bool = False
    error_code: Literal["output_validation_failed", "model_failed"] | None = None
    refreshed_at: datetime | None = None

    @property
    def source_count(self) -> int:
        return len(self.source_ids)

    def to_dict(self) -> dict[str, Any]:
        values = {name: getattr(self, name) for name in self.__slots__}
        return values | {"refreshed_at": self.refreshed_at and self.refreshed_at.isoformat()}


def checked_group(view: View, session_id: str | None, collection: str | None, kind: str | None) -> Group:
    """A read gives exactly the keys that the view is grouped by. No session stands for memories that have none."""
    given = {"session": session_id, "collection": collection, "kind": kind}
    for name, value in given.items():
        if (value is not None) != (name in view.group_by) and (name != "session" or value is not None):
            raise InvalidInput(
                f"The view {view.name!r} is grouped by {', '.join(view.group_by) or 'nothing'}; give exactly those."
            )
    return group_of(view, {name: value if value is None else checked_id(value, name) for name, value in given.items()})


def read_result(runtime: Runtime, view: View, owner: str, group: Group) -> ViewResult:
    key = to_key(view.name)
    record = read_one(runtime.records, owner, spaces.VIEW, key, digest(*group))
    partition = partitions(runtime, view, owner).get(group, EMPTY)
    if not partition.count:
        return ViewResult(view.name, "empty")
    stored = json.loads(record.body) if record else {}
    stale = (stored.get("fingerprint"), stored.get("revision")) != (partition.fingerprint, view.revision)
    # Deleting a memory deletes the result too. This catches one that has expired and is not yet swept.
    if stale and not all_exist(runtime, stored.get("sources", ()), time.time()):
        stored = {}
    status: Status = "failed" if stored.get("error_code") else "ready" if stored else _progress(runtime, owner, key)
    return ViewResult(
        view.name,
        status,
        stale,
        stored.get("text"),
        stored.get("data"),
        partition.count,
        [from_key(id) for _, _, id, _ in stored.get("sources", ())],
        stored.get("truncated", False),
        stored.get("error_code"),
        to_datetime(stored["refreshed_at"]) if "refreshed_at" in stored else None,
    )


def _progress(runtime: Runtime, owner: str, key: str) -> Status:
    queue = runtime.main.queue
    job = queue.get(owner, spaces.VIEW_JOB, key) or queue.get(spaces.STORE, spaces.VIEW_JOB, key)
    if job is None or job.due_at >= NEVER:
        return "cold"
    return "refreshing" if state_of(job).leased_until > time.time() else "pending"
