"""What a bridged program leaves to n8n: expressions that it evaluates, and tools that stay in it."""

import re
import uuid
from dataclasses import dataclass, field
from typing import Any

from langchain_memtools.interop.n8n.porter.source import snake_case, unused_name
from langchain_memtools.interop.n8n.porter.syntax import Slot, descendants, node_name, source_of
from langchain_memtools.interop.n8n.porter.workflow import N8nNode, Workflow

_FILLER = {"json", "item", "first", "last", "all", "node", "input", "JSON", "stringify"}


@dataclass(frozen=True)
class BridgedTool:
    name: str
    """As n8n lists it."""
    path: str
    """Of its MCP Server Trigger."""
    parameters: dict[str, Any]
    reads: tuple[str, ...]


@dataclass
class Bridge:
    workflow: Workflow
    names: dict[str, str] = field(default_factory=dict)
    """For each expression, the name of its value."""
    needs: list[tuple[N8nNode, str]] = field(default_factory=list)
    """Each node with an expression whose value it needs."""
    tools: dict[N8nNode, BridgedTool] = field(default_factory=dict)
    routes: dict[N8nNode, str] = field(default_factory=dict)
    """For each agent, the end of the URL at which it is served."""

    def value_name(self, node: N8nNode, expression: str) -> str:
        if expression not in self.names:
            self.names[expression] = unused_name(_words(expression), self.names.values())
        self.needs.append((node, expression))
        return self.names[expression]

    def values_for(self, agent: N8nNode) -> dict[str, str]:
        """The expressions that an agent's request carries, by name."""
        family = self.workflow.families[agent]
        return {self.names[expression]: expression for node, expression in self.needs if node in family}

    def path_for(self, node: N8nNode, name: str) -> str:
        """Tools share one trigger, unless their names clash.

        An MCP client gets its own, since n8n connects it to its server again for every request to the trigger.
        """
        is_apart = node.is_mcp_client or any(tool.name == name for tool in self.tools.values())
        identity = [self.workflow.id, self.workflow.name, *self.workflow.nodes, node.name if is_apart else ""]
        return f"memtools-{uuid.uuid5(uuid.NAMESPACE_URL, ascii(identity))}"


def _words(expression: str) -> str:
    """A name from the first node and the last field that an expression reads. Its strings may be secrets."""
    parts = list(descendants(Slot(expression).parse()))
    node = next(filter(None, map(node_name, parts)), "")
    words = [source_of(part) for part in parts if part.type in ("identifier", "property_identifier")]
    called = re.findall(r"([\w$]+)\(", expression)
    fields = [word for word in words if word not in called and word.strip("$") not in {"", *_FILLER}]
    return "_".join(filter(None, [snake_case(node)[:20].rstrip("_"), snake_case("".join(fields[-1:]))])) or "value"
