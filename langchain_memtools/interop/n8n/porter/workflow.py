"""Reads an n8n export into nodes and the connections between them."""

import json
import os
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, TypeAlias

from langchain_memtools.errors import InvalidInput
from langchain_memtools.interop.n8n.porter.report import printable
from langchain_memtools.interop.n8n.runtime.values import get, number, number_or

MAX_BYTES = 20_000_000
MAX_NODES = 2_000

Source: TypeAlias = str | os.PathLike[str] | bytes | dict[str, Any] | list[Any]


class NodeLink(NamedTuple):
    """A connection from one of a node's outputs to one of another's inputs."""

    source: str
    connection: str
    output: int
    target: str
    input: int


@dataclass(eq=False)
class N8nNode:
    name: str
    type: str
    version: float
    parameters: dict[str, Any]
    credentials: dict[str, Any]
    disabled: bool
    entry: dict[str, Any] = field(repr=False)
    """As the export has it."""
    _sources: dict[str, list[tuple[float, "N8nNode"]]] = field(default_factory=lambda: defaultdict(list), repr=False)

    @property
    def kind(self) -> str:
        """The type without its package."""
        return self.type.rpartition(".")[2]

    @property
    def is_agent(self) -> bool:
        return self.kind in ("agent", "altAiAgent")

    @property
    def is_trigger(self) -> bool:
        return self.kind.endswith("Trigger") or self.kind == "webhook"

    @property
    def is_mcp_client(self) -> bool:
        """A community node has the same kind, and is an app's tool."""
        return self.kind == "mcpClientTool" and self.type.startswith("@n8n/")

    @property
    def is_app_tool(self) -> bool:
        """Whether it is an ordinary node used as a tool, whose only arguments are those of `$fromAI`."""
        return self.kind.endswith("Tool") and self.kind != "agentTool" and not self.is_mcp_client

    @property
    def streams(self) -> bool:
        """Whether it is a trigger that answers its caller in JSON lines."""
        default = "streaming" if self.get("availableInChat") else ""
        mode = self.choice("options.responseMode") or self.choice("responseMode", default)
        return self.is_trigger and not self.disabled and mode == "streaming"

    @property
    def passes_items_on(self) -> bool:
        return self.disabled or self.kind in ("if", "switch", "filter", "wait", "noOp")

    def get(self, path: str, default: Any = None) -> Any:
        """A parameter. Exports leave out those that are at their default."""
        value = get(self.parameters, path)
        if isinstance(value, dict) and value.get("__rl"):
            value = value.get("value")
        return default if value is None else value

    @property
    def options(self) -> dict[str, Any]:
        return dict(_typed(self.get("options"), dict))

    def choice(self, path: str, default: str = "") -> str:
        """A parameter that is picked from a list, or is a plain name."""
        value = self.get(path)
        return value.removeprefix("=") if isinstance(value, str) and value else default

    def rows(self, path: str) -> list[dict[str, Any]]:
        """A parameter that is a table with a `name` column."""
        rows = self.get(path)
        if not isinstance(rows, list):
            return []
        return [row for row in rows if isinstance(row, dict) and isinstance(row.get("name"), str) and row["name"]]

    def credential(self) -> str:
        """The name of the node's credential, if the export has it."""
        names = (get(entry, "name") for entry in self.credentials.values())
        return next((name for name in names if isinstance(name, str)), "")

    def inputs(self, connection: str) -> list["N8nNode"]:
        """The nodes connected into this one. A disabled node on the main line passes its items on, so it counts."""
        sources = [source for _, source in sorted(self._sources[connection], key=lambda entry: entry[0])]
        return [source for source in dict.fromkeys(sources) if connection == "main" or not source.disabled]

    def input(self, connection: str) -> "N8nNode | None":
        return next(iter(self.inputs(connection)), None)

    def upstream(self) -> list["N8nNode"]:
        """The nodes that run before this one, nearest first."""
        found = [self]
        for node in found:
            found += [source for source in node.inputs("main") if source not in found]
        return found[1:]

    def feeders(self) -> list["N8nNode"]:
        """The nodes whose output arrives here unchanged."""
        found = self.inputs("main")
        for node in found:
            if node.passes_items_on:
                found += [source for source in node.inputs("main") if source not in found]
        return found

    def family(self) -> list["N8nNode"]:
        """This node, its models, memory and tools, and theirs."""
        found = [self]
        for node in found:
            for connection in [each for each in node._sources if each != "main"]:
                found += [source for source in node.inputs(connection) if source not in found]
        return found


@dataclass
class Workflow:
    name: str
    id: str
    timezone: str
    nodes: dict[str, N8nNode]
    links: list[NodeLink]
    export: dict[str, Any]

    @property
    def agents(self) -> list[N8nNode]:
        agents = [node for node in self.nodes.values() if node.is_agent]
        return [agent for agent in agents if not agent.disabled] or agents

    def agents_using(self, node: N8nNode) -> list[N8nNode]:
        """The agents whose item a node sees. A node on the main line sees its own."""
        return [agent for agent, family in self.families.items() if node in family] or [node]

    def is_part_of_an_agent(self, node: N8nNode) -> bool:
        return any(node in family for family in self.families.values())

    @cached_property
    def families(self) -> dict[N8nNode, list[N8nNode]]:
        return {agent: agent.family() for agent in self.agents}


def read_workflows(source: Source) -> list[Workflow]:
    """The workflows of an export that have an agent."""
    label = printable(os.fspath(source)) if isinstance(source, str | os.PathLike) else "The input"
    workflows = [_workflow(export, label) for export in _exports(_parsed(source, label))]
    if not workflows:
        raise InvalidInput(f"{label} is not an n8n workflow: it has no list of nodes.")
    if not any(workflow.agents for workflow in workflows):
        raise InvalidInput(f"{label} is an n8n workflow, but has no AI Agent node to port.")
    return [workflow for workflow in workflows if workflow.agents]


def _parsed(source: Source, label: str) -> Any:
    if isinstance(source, str | os.PathLike):
        try:
            with open(source, "rb") as file:
                source = file.read(MAX_BYTES + 1)
        except OSError as error:
            raise InvalidInput(f"Cannot read {label[:200]}: {error.strerror}.") from error
    if not isinstance(source, bytes):
        return source
    if len(source) > MAX_BYTES:
        raise InvalidInput(f"{label} is larger than the limit of {MAX_BYTES // 1_000_000} MB.")
    try:
        return json.loads(source)
    except (ValueError, RecursionError) as error:
        raise InvalidInput(f"{label} is not an n8n workflow: it is not JSON ({error}).") from error


def _exports(data: Any) -> Iterator[dict[str, Any]]:
    """One workflow, a list of them, a list of nodes, or what n8n's API and template site wrap them in."""
    if isinstance(data, dict):
        data = data if "nodes" in data and "workflow" not in data else data.get("workflow") or data.get("data") or data
    for export in [{"nodes": data}, *data] if isinstance(data, list) else [data]:
        nodes = get(export, "nodes")
        if isinstance(nodes, list) and any(map(_is_node, nodes)):
            yield export


def _is_node(entry: Any) -> bool:
    return isinstance(get(entry, "name"), str) and isinstance(get(entry, "type"), str) and "." in entry["type"]


def _workflow(export: dict[str, Any], label: str) -> Workflow:
    if len(export["nodes"]) > MAX_NODES:
        raise InvalidInput(f"{label} has more than the limit of {MAX_NODES} nodes in one workflow.")
    nodes = {
        entry["name"]: N8nNode(
            name=entry["name"],
            type=entry["type"],
            version=number(entry.get("typeVersion") or 1),
            parameters=_typed(entry.get("parameters"), dict),
            credentials=_typed(entry.get("credentials"), dict),
            disabled=entry.get("disabled") is True,
            entry=entry,
        )
        for entry in filter(_is_node, export["nodes"])
    }
    # Exports keep connections to nodes that were since deleted.
    links = [link for link in _links(export) if link.source in nodes and link.target in nodes]
    for link in links:
        nodes[link.target]._sources[link.connection].append((link.input, nodes[link.source]))
    name, id, timezone = (_typed(get(export, path), str) for path in ("name", "id", "settings.timezone"))
    return Workflow(name, id, "" if timezone == "DEFAULT" else timezone, nodes, links, export)


def _links(export: dict[str, Any]) -> Iterator[NodeLink]:
    for name, outputs in _typed(export.get("connections"), dict).items():
        for connection, branches in _typed(outputs, dict).items():
            for output, branch in enumerate(_typed(branches, list)):
                for link in _typed(branch, list):
                    input = int(number_or(get(link, "index"), 0))
                    yield NodeLink(name, connection, output, _typed(get(link, "node"), str), input)


def _typed(value: Any, expected: type) -> Any:
    return value if isinstance(value, expected) else expected()
