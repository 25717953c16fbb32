"""Parses n8n's expressions: text with JavaScript between double braces."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import groupby
from typing import Any, TypeAlias

from langchain_memtools.errors import needs_extra

with needs_extra("n8n"):
    import ruff  # type: ignore[import-untyped]  # noqa: F401  (source.py runs it as a program)
    import tree_sitter
    import tree_sitter_javascript

Tree: TypeAlias = tree_sitter.Node

_JAVASCRIPT = tree_sitter.Language(tree_sitter_javascript.language())
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r", "b": "\b", "f": "\f", "v": "\v", "0": "\0", "\n": "", "\r": ""}
_KEYWORDS = {"true": True, "false": False, "null": None, "undefined": None}
_MOST_CLOSINGS = 8


class Untranslatable(Exception):
    """The expression has no Python form here."""


@dataclass(frozen=True)
class Slot:
    """The JavaScript between one pair of double braces."""

    source: str

    @property
    def expression(self) -> str:
        return self.source.strip().removesuffix(";")

    def parse(self) -> Tree:
        """Parenthesised, so that `{a: 1}` is an object. The tree may have errors."""
        return parse_script(f"({self.expression}\n)")


def parse_script(source: str) -> Tree:
    return tree_sitter.Parser(_JAVASCRIPT).parse(source.encode(errors="replace")).root_node


def pieces(value: str) -> list[str | Slot]:
    """Only a string that starts with "=" is an expression. In any other, braces are text."""
    if not value.startswith("="):
        return [value]
    found: list[str | Slot] = []
    position = 1
    while (start := value.find("{{", position)) >= 0 and (end := value.find("}}", start)) >= 0:
        end = _closing(value, start + 2, end)
        found += [value[position:start], Slot(value[start + 2 : end])]
        position = end + 2
    return [piece for piece in (*found, value[position:]) if piece and (isinstance(piece, str) or piece.source.strip())]


def _closing(value: str, start: int, first: int) -> int:
    """A "}}" may belong to the JavaScript, as in `{{ f({a: {b: 1}}) }}`."""
    end = first
    for _ in range(_MOST_CLOSINGS):
        if not value[start:end].strip() or not Slot(value[start:end]).parse().has_error:
            return end
        if (end := value.find("}}", end + 1)) < 0:
            break
    return first


def strings_in(parameters: Any) -> Iterator[str]:
    if isinstance(parameters, str):
        yield parameters
    elif isinstance(parameters, dict | list):
        for entry in parameters.values() if isinstance(parameters, dict) else parameters:
            yield from strings_in(entry)


def source_of(tree: Tree) -> str:
    return (tree.text or b"").decode()


def children(tree: Tree) -> list[Tree]:
    return [child for child in tree.named_children if child.type != "comment"]


def child(tree: Tree, field: str) -> Tree:
    found = tree.child_by_field_name(field)
    if found is None:
        raise Untranslatable
    return found


def descendants(tree: Tree) -> Iterator[Tree]:
    waiting = [tree]
    while waiting:
        yield (tree := waiting.pop())
        waiting += reversed(tree.named_children)


def string_pieces(tree: Tree) -> list[str | Tree]:
    """The text of a string or template string, and the expressions inside it."""
    found: list[str | Tree] = []
    for is_expression, parts in groupby(children(tree), lambda part: part.type == "template_substitution"):
        if is_expression:
            found += [children(part)[0] for part in parts]
        else:
            halves = "".join(map(_unescaped, parts))  # JavaScript escapes an emoji as two surrogates
            found.append(halves.encode("utf-16", "surrogatepass").decode("utf-16", "replace"))
    return found


def _unescaped(part: Tree) -> str:
    source = source_of(part)
    if part.type != "escape_sequence":
        return source
    if code := re.fullmatch(r"\\[xu]\{?([0-9a-fA-F]+)\}?", source):
        return chr(min(int(code[1], 16), 0x10FFFF))
    return _ESCAPES.get(source[1], source[1:])


def literal(tree: Tree) -> Any:
    """The value of a literal. Anything else is untranslatable."""
    match tree.type:
        case "string" | "template_string" if all(isinstance(part, str) for part in string_pieces(tree)):
            return "".join(map(str, string_pieces(tree)))
        case "number" | "unary_expression" if re.fullmatch(r"-?(0|[1-9]\d{0,20})?(\.\d+)?", source := source_of(tree)):
            return float(source) if "." in source else int(source)
        case "array":
            return [literal(entry) for entry in children(tree)]
        case "object":
            return {key_of(pair): literal(child(pair, "value")) for pair in children(tree)}
        case keyword if keyword in _KEYWORDS:
            return _KEYWORDS[keyword]
    raise Untranslatable


def key_of(pair: Tree) -> str:
    key = child(pair, "key")
    return source_of(key) if key.type == "property_identifier" else str(literal(key))


def fixed_key(tree: Tree) -> str | None:
    """The key of `a.key`, `a["key"]` or `a[0]`."""
    if tree.type == "member_expression":
        return source_of(child(tree, "property"))
    if tree.type == "subscript_expression":
        with suppress(Untranslatable):
            return str(literal(child(tree, "index")))
    return None


def node_name(tree: Tree) -> str | None:
    """The name in `$("name")`."""
    if tree.type != "call_expression" or source_of(child(tree, "function")) != "$":
        return None
    arguments = children(child(tree, "arguments"))
    with suppress(Untranslatable):
        return str(literal(arguments[0])) if len(arguments) == 1 else None
    return None
