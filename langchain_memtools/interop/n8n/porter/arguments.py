"""The arguments that a model gives a tool: `$fromAI` calls, placeholders and input schemas."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from typing import Any

from langchain_memtools.interop.n8n.porter.syntax import (
    Slot,
    Tree,
    Untranslatable,
    child,
    children,
    descendants,
    literal,
    source_of,
    strings_in,
)
from langchain_memtools.interop.n8n.runtime.values import get, text

REQUIRED: Any = object()
_LONGEST_CALL = 10_000
_TYPES = {
    "number": "float",
    "integer": "int",
    "boolean": "bool",
    "json": "n8n.Json",
    "object": "dict[str, Any]",
    "array": "list[Any]",
}


@dataclass(frozen=True)
class Argument:
    key: str
    description: str = ""
    type: str = "string"
    default: Any = REQUIRED

    @property
    def annotation(self) -> str:
        return _TYPES.get(self.type, "str") + (" | None" if self.default is None else "")


def from_ai(tree: Tree) -> Argument | None:
    """The argument that `$fromAI(key, description, type, default)` declares, if `tree` is such a call."""
    if tree.type != "call_expression" or source_of(child(tree, "function")).lower() != "$fromai":
        return None
    given: list[Any] = [None, None, None, REQUIRED]
    for position, part in enumerate(children(child(tree, "arguments"))[:4]):
        with suppress(Untranslatable):
            given[position] = literal(part)
    key, description, type, default = given
    return Argument(key, text(description), text(type).lower(), default) if key and isinstance(key, str) else None


def declared_in(parameters: Any) -> Iterator[Argument]:
    """Every `$fromAI` of a node. Like n8n, it finds them in any text, be it a valid expression or not."""
    for written in strings_in(parameters):
        for start in re.finditer(r"\$fromai\s*\(", written, re.IGNORECASE):
            rest = written[start.start() : start.start() + _LONGEST_CALL]
            trees = (Slot(rest[: end.end()]).parse() for end in re.finditer(r"\)", rest))
            if tree := next((tree for tree in trees if not tree.has_error), None):
                yield from islice(filter(None, map(from_ai, descendants(tree))), 1)


def of_schema(schema: Any) -> Iterator[Argument]:
    properties, required = get(schema, "properties"), get(schema, "required")
    for key, field in properties.items() if isinstance(properties, dict) else ():
        default = REQUIRED if isinstance(required, list) and key in required else None
        yield Argument(key, text(get(field, "description")), text(get(field, "type")), default)
