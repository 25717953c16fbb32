"""The typed API: MemoryStore, Scope and Session, sync and async."""

from langchain_memtools.store.events import Event, SessionInfo
from langchain_memtools.store.memory_store import MemoryStore
from langchain_memtools.store.scope import Scope
from langchain_memtools.store.session import Session
from langchain_memtools.store.tenant import Tenant

__all__ = ["Event", "MemoryStore", "Scope", "Session", "SessionInfo", "Tenant"]
