"""Which shared collections a turn recalls from."""

import logging
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass
from typing import Any, TypeAlias

from langchain_core.runnables import RunnableConfig, ensure_config

from langchain_memtools import upstream
from langchain_memtools.checks import from_key
from langchain_memtools.errors import NotFound
from langchain_memtools.memories.selection import Selection
from langchain_memtools.runtime import Runtime
from langchain_memtools.steps import Steps, call_given
from langchain_memtools.storage import spaces
from langchain_memtools.storage.scope_keys import is_user, scopes_among, tenant_id_of, user_id_of
from langchain_memtools.storage.transaction import walk

logger = logging.getLogger("langchain_memtools")


@dataclass(frozen=True, slots=True)
class RunInfo:
    """What a function given as `knowledge=` is told."""

    tenant_id: str | None
    user_id: str | None
    session_id: str | None
    context: Any
    """What the run was given as `context=`."""
    config: RunnableConfig


Names: TypeAlias = str | Iterable[str]
KnowledgeSetting: TypeAlias = Names | Callable[[RunInfo], Names | Awaitable[Names | None] | None]


class UnknownCollection(NotFound):
    """A setting is wrong, so unlike an outage this fails the turn."""


def _selection(names: Names | None) -> Selection | None:
    listed = [names] if isinstance(names, str) else list(names or ())
    return Selection.of(listed) if listed else None


class Knowledge:
    def __init__(self, runtime: Runtime, setting: KnowledgeSetting) -> None:
        self._runtime = runtime
        self._function = setting if callable(setting) else None
        self._fixed = None if callable(setting) else _selection(setting)
        # A function's collections are not checked: a new team or project has none yet.
        self._unseen = frozenset(self._fixed.collections if self._fixed else ())
        self.was_checked = not self._unseen

    def chosen(self, user: str, session_id: str | None) -> Steps[Selection | None]:
        if self._function is None:
            return self._fixed
        config = ensure_config()
        run = RunInfo(tenant_id_of(user), user_id_of(user), session_id, upstream.run_context(config), config)
        return _selection((yield from call_given(self._function, run)))

    def check(self, shared: str) -> None:
        """Refuses a name that neither this shared scope nor any tenant has, once the scope has some collection."""
        if not self._unseen:
            return
        records = self._runtime.records
        here = {record.id for record in walk(records, shared, spaces.COLLECTION)}
        unseen = self._unseen - here
        for other in scopes_among(records.users()) if unseen and here else ():
            if unseen and not is_user(other):
                unseen -= {record.id for record in records.get(other, spaces.COLLECTION, spaces.ALL, list(unseen))}
        first, self.was_checked, self._unseen = not self.was_checked, True, unseen
        if unseen and here:
            raise UnknownCollection(
                f"knowledge= names {_listed(unseen)}, but the shared collections are {_listed(here):.300}. "
                "Correct the name, or make the collection with shared.collections.create(name)."
            )
        if unseen and first:
            logger.warning("knowledge= names %s, but there is no shared collection yet.", _listed(unseen))


def _listed(keys: Iterable[str]) -> str:
    return ", ".join(repr(from_key(key)) for key in sorted(keys))
