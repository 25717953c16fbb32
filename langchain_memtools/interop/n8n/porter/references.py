"""Where an expression's data comes from: the item, or another node."""

from typing import Any

from langchain_memtools.interop.n8n.porter.functions import Code, FunctionWriter
from langchain_memtools.interop.n8n.porter.report import printable
from langchain_memtools.interop.n8n.porter.secrets import is_secret_name
from langchain_memtools.interop.n8n.porter.source import call
from langchain_memtools.interop.n8n.porter.workflow import N8nNode

ITEM = Code("item", path=("item", ()))


def output_of(writer: FunctionWriter, name: str, last: bool = False) -> Code:
    """`$(name).item.json`"""
    if _feeds_the_agent(writer, name) and not last:
        return ITEM
    node = writer.program.workflow.nodes.get(name)
    reader = "n8n.node"
    if node is None or not node.is_trigger:
        reader = {"key": "n8n.given", "tool": "n8n.required_node"}.get(writer.purpose, reader)
    source = call(reader, "item", writer.plain(name), *(["-1"] if last else []))
    return Code(source, path=(source, ()))


def items_of(writer: FunctionWriter, name: str) -> Code:
    """`$(name).all()`"""
    _warn_of(writer, name)
    return Code(call("n8n.node_items", "item", writer.plain(name)), "list")


def field(writer: FunctionWriter, value: Code, key: str) -> Code:
    """`value.key`"""
    if "." in key:
        return Code(call("n8n.at", value.source, writer.plain(key)))
    base, keys = value.path or (value.source, ())
    return Code(call("n8n.get", base, writer.plain(".".join([*keys, key]))), path=(base, (*keys, key)))


def read(writer: FunctionWriter, name: str | None, keys: list[str], last: bool = False) -> Code:
    """A field of the named node's output, or of the item. A constant of a Set node is known without that node."""
    value = ITEM if name is None else output_of(writer, name, last)
    is_item = value is ITEM
    for key in keys:
        value = field(writer, value, key)
    path = ".".join(keys)
    nodes = writer.program.workflow.nodes
    setters = _feeders(writer) if is_item else [nodes[name]] if name in nodes else []
    constant = _set_by(setters[0], path) if len(setters) == 1 and writer.program.bridge is None else None
    if constant is not None and not is_item:
        return _constant(writer, path, constant)
    if is_item or (name in nodes and nodes[name].is_trigger):
        if path and printable(path) not in writer.program.report.item_fields:
            writer.program.report.item_fields.append(printable(path))
    elif name is not None:
        _warn_of(writer, name)
    if constant is None or writer.purpose == "message":
        return value
    if writer.purpose == "key":
        warning = f'gave everybody the same "{path}". It is now read from the item: pass each user\'s own'
        writer.program.hazard(setters[0], warning)
        return value
    return Code(call("n8n.coalesce", value.source, _constant(writer, path, constant).source))


def _constant(writer: FunctionWriter, name: str, value: Any) -> Code:
    if is_secret_name(name):
        return writer.secret(name, str(value))
    return writer.text(value) if isinstance(value, str) else Code(writer.data(value))


def _warn_of(writer: FunctionWriter, name: str) -> None:
    writer.program.hazard(
        writer.node, f'reads the node "{name}", which run() does not call: pass its output in item["$nodes"]'
    )


def _set_by(node: N8nNode, name: str) -> Any:
    for row in node.rows("assignments.assignments") if node.kind == "set" and not node.disabled else []:
        value = row.get("value")
        if row["name"] == name and row.get("type") in ("string", "number", "boolean"):
            if not isinstance(value, str):
                return value
            return None if value.startswith("=") and "{{" in value else value.removeprefix("=")
    return None


def _feeders(writer: FunctionWriter) -> list[N8nNode]:
    agents = writer.program.workflow.agents_using(writer.node)
    return list(dict.fromkeys(feeder for agent in agents for feeder in agent.feeders()))


def _feeds_the_agent(writer: FunctionWriter, name: str) -> bool:
    agents = writer.program.workflow.agents_using(writer.node)
    return all(any(feeder.name == name for feeder in agent.feeders()) for agent in agents)
