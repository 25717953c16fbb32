"""What a ported program reads from outside: the item, other nodes' output and the environment."""

import os
from collections.abc import Mapping
from typing import Any, TypeAlias

from langchain_memtools.errors import InvalidInput
from langchain_memtools.interop.n8n.runtime.values import NODES, concat, logger

Item: TypeAlias = Mapping[str, Any]


class MissingVariable(InvalidInput):
    """A mistake of whoever runs the program, and not of its caller."""


def env(name: str) -> str:
    """An environment variable that must be set."""
    if value := os.environ.get(name):
        return value
    raise MissingVariable(f"Set the environment variable {name}.")


def given(item: Item, name: str, index: int = 0) -> Any:
    """Another node's output, from `item["$nodes"][name]`, or None. Of a list of items, one."""
    output = item.get(NODES, {}).get(name)
    return (output or [None])[index] if isinstance(output, list) else output


def node(item: Item, name: str, index: int = 0) -> Any:
    """`$(name).item.json`. Unless that node's output is given, the item itself stands in for it."""
    output = given(item, name, index)
    return item if output is None else output


def required_node(item: Item, name: str, index: int = 0) -> Any:
    """`node` for tools, where a field of the same name from the wrong node could change the wrong record."""
    output = given(item, name, index)
    if output is None:
        raise InvalidInput(f'This needs the output of the node {name!r}. Pass it as item["$nodes"][{name!r}].')
    return output


def node_items(item: Item, name: str) -> list[dict[str, Any]]:
    """`$(name).all()`"""
    output = item.get(NODES, {}).get(name)
    if output is None:
        logger.warning('item["$nodes"] has no %r, so that node counts as having no items.', name)
        return []
    return [{"json": entry} for entry in (output if isinstance(output, list) else [output])]


def whole(*parts: Any) -> str | None:
    """The parts joined, or None if one is missing: "user_" alone would be the same key for everybody."""
    if any(part is None or part == "" for part in parts):
        return None
    if any(isinstance(part, Mapping | list) for part in parts):
        raise InvalidInput("A session key is made of text and numbers, but the item has an object or a list there.")
    return concat(*parts)


def session_key(item: Item, *parts: Any) -> str:
    """The key made of `parts`. If the item lacks one of them, its `sessionId` is the key."""
    if key := whole(*parts):
        return key
    if (key := whole(item.get("sessionId"))) is None:
        lacks = "neither the fields of the workflow's session key nor a" if parts else "no"
        raise InvalidInput(f"The item has {lacks} 'sessionId'.")
    if parts:
        logger.warning("The item lacks a field of the workflow's session key, so its sessionId is the key.")
    return key


def owner(item: Item, *parts: Any) -> str:
    """The user made of `parts`. If the item lacks one of them, the session counts as a user of its own."""
    if user := whole(*parts):
        return user
    logger.warning("The item does not say who the user is, so long-term memories last for this session only.")
    return f"session:{session_key(item)}"


def message(item: Item, value: Any) -> Any:
    """The user's message: `value`, or the item's `chatInput` if that is missing."""
    return item.get("chatInput", value) if value is None or value == "" else value
