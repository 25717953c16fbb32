"""What the package's own adapters need from behind the public classes. None of it is for users."""

from langchain_memtools.checks import Id
from langchain_memtools.conversations.stored import StoredConversation
from langchain_memtools.conversations.writing import Writer
from langchain_memtools.runtime import Runtime
from langchain_memtools.store.memory_store import MemoryStore
from langchain_memtools.store.scope import Scope
from langchain_memtools.store.session import Session
from langchain_memtools.store.tenant import Tenant


def runtime_of(handle: MemoryStore | Tenant | Scope | Session) -> Runtime:
    return handle._runtime


def within(store: MemoryStore, tenant_id: Id | None) -> MemoryStore | Tenant:
    """Where the users and the shared scope of that tenant are, or those of no tenant."""
    return store if tenant_id is None else store.tenant(tenant_id)


def scope_of(store: MemoryStore, tenant_id: Id | None, user_id: Id | None) -> Scope:
    place = within(store, tenant_id)
    return place.shared if user_id is None else place.user(user_id)


def user_key_of(scope: Scope) -> str:
    """The scope's user, as storage names them."""
    return scope._key


def writer_of(session: Session) -> Writer:
    return session._writer


def conversation_of(session: Session) -> StoredConversation:
    return session._conversation()
