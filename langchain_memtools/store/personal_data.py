"""What exporting and erasing share: finding the data of a user that is kept in other scopes."""

import json
from collections.abc import Iterator
from typing import TypeVar

from langchain_memtools.conversations.stored import StoredConversation
from langchain_memtools.conversations.writing import ITEMS, joined_by
from langchain_memtools.runtime import Runtime
from langchain_memtools.storage import spaces
from langchain_memtools.storage.contract import MessageRow, Record
from langchain_memtools.storage.scope_keys import (
    beside,
    user_part,
)
from langchain_memtools.storage.transaction import read_one, walk

T = TypeVar("T")
SESSIONS_AT_ONCE = 250


def spoken_elsewhere(runtime: Runtime, user: str) -> Iterator[tuple[str, str, list[MessageRow]]]:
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


def in_groups(items: list[T], size: int) -> Iterator[list[T]]:
    return (items[start : start + size] for start in range(0, len(items), size))
