"""Finds where a tool's node reads the run, and has it read the tool call instead.

On an MCP Server Trigger a tool runs in an execution of its own, which has neither the agent's item nor the other
nodes. So the agent's execution evaluates those expressions, and their values come back with each call.
"""

import json
import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from langchain_memtools.interop.n8n.porter.arguments import from_ai
from langchain_memtools.interop.n8n.porter.syntax import (
    Slot,
    Tree,
    Untranslatable,
    child,
    children,
    descendants,
    fixed_key,
    literal,
    parse_script,
    pieces,
    source_of,
)
from langchain_memtools.interop.n8n.porter.workflow import N8nNode
from langchain_memtools.interop.n8n.runtime.bridge import META_KEY

_RUN_NAMES = {
    *("$", "$json", "$input", "$node", "$item", "$items", "$data", "$binary"),
    *("$execution", "$prevNode", "$runIndex", "$itemIndex", "$evaluateExpression"),
}
_PICKERS = ("first", "last", "all", "itemMatching")
# These stand for live objects with methods, and cannot be sent as JSON.
_NOT_DATA = re.compile(
    r"\$(input|node|items?|execution(\.customData)?|evaluateExpression.*|(item)?\([^()]*\)|node\[[^\]]*\])?", re.DOTALL
)
_PYTHON_READS = re.compile(r"(?<![\w.])(_\(|_(json|input|node|items?|execution)\b)")
_SQL_NODES = re.compile(r"(?i).*(postgres|sql|snowflake|oracle|crateDb|questDb|timescaleDb|bigQuery).*")


def with_values_from_the_call(node: N8nNode, name_of: Callable[[str], str]) -> dict[str, Any]:
    """The node's parameters, rewritten. `name_of` gives the name under which an expression's value is sent.

    Raises `Untranslatable` if what the node reads is known only when it runs, as in `$(name)`.
    """

    def in_slot(source: str) -> str:
        # n8n also evaluates some parameters when a client connects, before there is a call.
        return f"($json.body.params?._meta?.{META_KEY}?.{name_of(source)} ?? {{ value: '' }}).value"

    def in_script(source: str) -> str:
        return f"valuesOfTheRun.{name_of(source)}.value"

    def slot(piece: Slot) -> str:
        tree = piece.parse()
        # The older HTTP tool looks for its {placeholders} in the text, so that text must stay.
        is_whole = not any(map(from_ai, descendants(tree))) and node.kind != "toolHttpRequest"
        if is_whole and _run_names(tree) and not tree.has_error:
            return f"{{{{ {in_slot(piece.expression)} }}}}"
        return "{{" + (f" {_replaced(tree, in_slot)[1:-2]} " if _run_names(tree) else piece.source) + "}}"

    def rewrite(value: Any, key: str = "") -> Any:
        if isinstance(value, dict):
            return {name: rewrite(entry, name) for name, entry in value.items()}
        if isinstance(value, list):
            return [rewrite(entry, key) for entry in value]
        if not isinstance(value, str):
            return value
        if value.startswith("=") or (key in ("query", "sqlQuery") and _SQL_NODES.fullmatch(node.kind)):
            # The SQL nodes evaluate {{ }} even without the leading "=".
            found = pieces("=" + value.removeprefix("="))
            return "=" * value.startswith("=") + "".join(p if isinstance(p, str) else slot(p) for p in found)
        if key == "pythonCode" and _PYTHON_READS.search(value):
            raise Untranslatable
        return _replaced(parse_script(value), in_script) if (node.kind, key) == ("toolCode", "jsCode") else value

    parameters = dict(rewrite(node.parameters))
    if node.kind == "toolCode" and parameters.get("jsCode") != node.parameters.get("jsCode"):
        # Code runs in another process, which sees nothing of the request but the arguments.
        unwrap = f"const valuesOfTheRun = query.{META_KEY}; query = query.query;"
        schema = json.dumps({"type": "object", "properties": {"query": {}, META_KEY: {}}})
        parameters["jsCode"] = f"{unwrap} {{\n{parameters['jsCode']}\n}}"
        parameters |= {"specifyInputSchema": True, "schemaType": "manual", "inputSchema": schema}
    return parameters


def reads_the_run(tree: Tree) -> set[str]:
    """The names, such as "$json", through which an expression does."""
    return set(map(source_of, _run_names(tree)))


def _run_names(tree: Tree) -> list[Tree]:
    kinds = ("identifier", "shorthand_property_identifier")
    return [part for part in descendants(tree) if part.type in kinds and source_of(part) in _RUN_NAMES]


def _replaced(tree: Tree, replacement: Callable[[str], str]) -> str:
    source, written, position = tree.text or b"", "", 0
    for reference in map(_reference, _run_names(tree)):
        written += source[position : reference.start_byte - tree.start_byte].decode()
        written += replacement(source_of(reference))
        position = reference.end_byte - tree.start_byte
    return written + source[position:].decode()


def _reference(name: Tree) -> Tree:
    """The longest fixed path from a name, as `$('A').item.json.tags` is in `$('A').item.json.tags.join()`."""
    tree, is_in_data = name, source_of(name) in ("$json", "$data", "$binary")
    while (parent := tree.parent) is not None:
        key = fixed_key(parent) if parent.child_by_field_name("object") == tree else None
        if key is not None and not _is_called(parent):
            tree, is_in_data = parent, is_in_data or key == "json"
        elif key in _PICKERS and not is_in_data and parent.parent and _has_fixed_arguments(parent.parent):
            tree = parent.parent
        elif tree == name and _is_called(tree) and _has_fixed_arguments(parent):
            tree = parent
        else:
            break
    if name.type != "identifier" or _NOT_DATA.fullmatch(source_of(tree)):
        raise Untranslatable
    return tree


def _is_called(tree: Tree) -> bool:
    return tree.parent is not None and tree.parent.child_by_field_name("function") == tree


def _has_fixed_arguments(call: Tree) -> bool:
    with suppress(Untranslatable):
        for argument in children(child(call, "arguments")):
            literal(argument)
        return True
    return False
