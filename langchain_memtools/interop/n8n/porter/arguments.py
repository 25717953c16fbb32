"""The arguments that a model gives a tool: `$fromAI` calls, placeholders and input schemas."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from langchain_memtools.interop.n8n.porter.syntax import (
    Tree,
    Untranslatable,
    child,
    children,
    descendants,
    literal,
    slots,
    source_of,
)
from langchain_memtools.interop.n8n.runtime.values import get, text

REQUIRED: Any = object()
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
    """Every `$fromAI` of a node, even inside JavaScript that cannot be translated."""
    for slot in slots(parameters):
        yield from filter(None, map(from_ai, descendants(slot.parse())))


def of_schema(schema: Any) -> Iterator[Argument]:
    properties, required = get(schema, "properties"), get(schema, "required")
    for key, field in properties.items() if isinstance(properties, dict) else ():
        default = REQUIRED if isinstance(required, list) and key in required else None
        yield Argument(key, text(get(field, "description")), text(get(field, "type")), default)
