"""The operations of Redis Agent Memory that name a memory by its id alone, whatever its collection."""

from contextlib import suppress
from typing import Any

from langchain_core.messages import convert_to_messages

from langchain_memtools.errors import NotFound
from langchain_memtools.memories.model import Memory
from langchain_memtools.store.scope import Scope
from langchain_memtools.store.session import Session


def find_memory(user: Scope, id: str) -> Memory:
    for collection in user.collections.list():
        with suppress(NotFound):
            return user.get(id, collection.name)
    raise NotFound(f"No memory has the id {id!r}.")


def forget_memory(user: Scope, id: str) -> dict[str, bool]:
    user.forget(id, find_memory(user, id).collection)
    return {"deleted": True}


def change_memory(user: Scope, id: str, *, collection: str | None = None, **changes: Any) -> dict[str, Any]:
    """Updates a memory, moves it to `collection`, or both."""
    memory = find_memory(user, id)
    if changes:
        memory = user.update(id, collection=memory.collection, **changes)
    if collection not in (None, memory.collection):
        memory = user.move(id, str(collection), memory.collection)
    return memory.to_dict()


def memory_sources(user: Scope, id: str) -> list[dict[str, Any]]:
    return [source.to_dict() for source in user.sources(id, find_memory(user, id).collection)]


def add_event(session: Session, role: str, text: str) -> dict[str, bool]:
    session.add_messages(convert_to_messages([(role.lower(), text)]))
    return {"added": True}
