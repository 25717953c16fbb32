"""One customer's part of a store."""

from typing import TYPE_CHECKING, Any

from langchain_memtools.checks import Duration, Id, checked_id
from langchain_memtools.runtime import Runtime
from langchain_memtools.steps import Steps
from langchain_memtools.storage.scope_keys import scope_key, stored_scopes, user_id_of
from langchain_memtools.store import erasing, exporting
from langchain_memtools.store.jobs import Jobs
from langchain_memtools.store.scope import Scope
from langchain_memtools.store.session import Session
from langchain_memtools.twins import TenantTwins, twinned

if TYPE_CHECKING:
    from langgraph.checkpoint.base import BaseCheckpointSaver


class Tenant(TenantTwins):
    """From `store.tenant(id)`. Its users, shared knowledge and conversations are apart from all others."""

    def __init__(self, runtime: Runtime, jobs: Jobs, id: str) -> None:
        self._runtime = runtime
        self._jobs = jobs
        self._key = scope_key(id)
        self.id = id
        self.shared = Scope(runtime, jobs, self._key)
        """Knowledge that belongs to the tenant, and to none of its users."""

    def __repr__(self) -> str:
        return f"Tenant({self.id!r})"

    def user(self, user_id: Id) -> Scope:
        """A user of this tenant. The same id in another tenant, or in none, is someone else."""
        return Scope(self._runtime, self._jobs, scope_key(self.id, checked_id(user_id, "user_id")))

    def session(self, session_id: Id, *, ttl: Duration | None = None) -> Session:
        """A conversation of the tenant that belongs to no user: anonymous, or a group's."""
        return self.shared.session(session_id, ttl=ttl)

    @twinned
    def users(self) -> list[str]:
        """Everyone in the tenant who has a memory or a conversation."""
        return sorted(filter(None, map(user_id_of, stored_scopes(self._runtime, self._key))))

    @twinned
    def export(self) -> dict[str, Any]:
        """All its data, ready for JSON: the exports of `"shared"` and of `"users"`, and their `"counts"`."""
        return exporting.export_tenant(self._runtime, self._key)

    @twinned
    def _erase(self, checkpointer: "BaseCheckpointSaver[Any] | None" = None) -> Steps[dict[str, int]]:
        """Deletes all of the tenant's data, in a LangGraph checkpointer too, and counts it."""
        return erasing.erase_tenant(self._runtime, self._jobs, self._key, checkpointer)
