"""Where an expression's data comes from: the item, or another node."""

from typing import Any

from langchain_memtools.interop.n8n.porter.report import printable
from langchain_memtools.interop.n8n.porter.scope import Code, Scope
from langchain_memtools.interop.n8n.porter.secrets import is_secret_name
from langchain_memtools.interop.n8n.porter.source import call
from langchain_memtools.interop.n8n.porter.workflow import Node

ITEM = Code("item", path=("item", ()))


def output_of(scope: Scope, name: str, last: bool = False) -> Code:
    """`$(name).item.json`"""
    if _feeds_the_agent(scope, name) and not last:
        return ITEM
    node = scope.program.workflow.nodes.get(name)
    reader = "n8n.node"
    if node is None or not node.is_trigger:
        reader = {"key": "n8n.given", "tool": "n8n.required_node"}.get(scope.purpose, reader)
    source = call(reader, "item", scope.plain(name), *(["-1"] if last else []))
    return Code(source, path=(source, ()))


def items_of(scope: Scope, name: str) -> Code:
    """`$(name).all()`"""
    _warn_of(scope, name)
    return Code(call("n8n.node_items", "item", scope.plain(name)), "list")


def field(scope: Scope, value: Code, key: str) -> Code:
    """`value.key`"""
    if "." in key:
        return Code(call("n8n.at", value.source, scope.plain(key)))
    base, keys = value.path or (value.source, ())
    return Code(call("n8n.get", base, scope.plain(".".join([*keys, key]))), path=(base, (*keys, key)))


def read(scope: Scope, name: str | None, keys: list[str], last: bool = False) -> Code:
    """A field of the named node's output, or of the item. A constant of a Set node is known without that node."""
    value = ITEM if name is None else output_of(scope, name, last)
    is_item = value is ITEM
    for key in keys:
        value = field(scope, value, key)
    path = ".".join(keys)
    nodes = scope.program.workflow.nodes
    setters = _feeders(scope) if is_item else [nodes[name]] if name in nodes else []
    constant = _set_by(setters[0], path) if len(setters) == 1 else None
    if constant is not None and not is_item:
        return _constant(scope, path, constant)
    if is_item or (name in nodes and nodes[name].is_trigger):
        if path and printable(path) not in scope.program.report.item_fields:
            scope.program.report.item_fields.append(printable(path))
    elif name is not None:
        _warn_of(scope, name)
    if constant is None or scope.purpose == "message":
        return value
    if scope.purpose == "key":
        warning = f'gave everybody the same "{path}". It is now read from the item: pass each user\'s own'
        scope.program.hazard(setters[0], warning)
        return value
    return Code(call("n8n.coalesce", value.source, _constant(scope, path, constant).source))


def _constant(scope: Scope, name: str, value: Any) -> Code:
    if is_secret_name(name):
        return scope.secret(name, str(value))
    return scope.text(value) if isinstance(value, str) else Code(scope.data(value))


def _warn_of(scope: Scope, name: str) -> None:
    scope.program.hazard(
        scope.node, f'reads the node "{name}", which run() does not call: pass its output in item["$nodes"]'
    )


def _set_by(node: Node, name: str) -> Any:
    for row in node.rows("assignments.assignments") if node.kind == "set" and not node.disabled else []:
        value = row.get("value")
        if row["name"] == name and row.get("type") in ("string", "number", "boolean"):
            if not isinstance(value, str):
                return value
            return None if value.startswith("=") and "{{" in value else value.removeprefix("=")
    return None


def _feeders(scope: Scope) -> list[Node]:
    agents = scope.program.workflow.agents_using(scope.node)
    return list(dict.fromkeys(feeder for agent in agents for feeder in agent.feeders()))


def _feeds_the_agent(scope: Scope, name: str) -> bool:
    agents = scope.program.workflow.agents_using(scope.node)
    return all(any(feeder.name == name for feeder in agent.feeders()) for agent in agents)
