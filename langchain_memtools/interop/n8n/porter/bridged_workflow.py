"""The copy of a workflow in which each agent is a request to the served program."""

import copy
import re
import uuid
from typing import Any

from langchain_memtools.interop.n8n.porter.bridge import Bridge
from langchain_memtools.interop.n8n.porter.report import printable
from langchain_memtools.interop.n8n.porter.workflow import N8nNode, NodeLink
from langchain_memtools.interop.n8n.runtime.values import get, number_or, text

CREDENTIAL = "memtools bridge"
_LONGEST_NAME = 128
_TIMEOUT_MS = 3_600_000  # n8n sends all its items at once, and they are answered one by one
_NODE_SETTINGS = (
    *("id", "name", "position", "disabled", "notes", "notesInFlow", "executeOnce", "alwaysOutputData"),
    *("onError", "continueOnFail", "retryOnFail", "maxTries", "waitBetweenTries"),
)
_FILE_NODES = ("readWriteFile", "readBinaryFile", "readBinaryFiles", "convertToFile", "editImage", "moveBinaryData")
_GIVES_FILES = re.compile(
    r'"(allowFileUploads|download\w*|binaryData)":true|"operation":"download"|"(resource|responseFormat|fieldType)":"file"'
)
# An expression can read a file's properties but not its bytes, so a Code node copies the bytes into a property.
_READ_FILES = """\
const items = $input.all();
for (const [index, item] of items.entries()) {
  for (const [key, file] of Object.entries(item.binary ?? {})) {
    if (/^(audio|video)/.test(file.mimeType)) continue;
    file.base64 = (await this.helpers.getBinaryDataBuffer(index, key)).toString('base64');
  }
  item.pairedItem = index;
}
return items;
"""
_FILES = (
    "={{ Object.values($binary ?? { }).filter(file => file.base64)"
    ".map(file => ({ fileName: file.fileName, mimeType: file.mimeType, data: file.base64 })) }}"
)


def bridged_workflow(bridge: Bridge, agent_url: str) -> dict[str, Any]:
    workflow = bridge.workflow
    canvas = _Canvas(bridge)
    for agent, route in bridge.routes.items():
        canvas.replace_agent(agent, f"{agent_url.rstrip('/')}/bridge/{route}")
    canvas.add_triggers()
    canvas.remove_unused()
    settings = get(workflow.export, "settings")
    return {
        "name": f"{printable(workflow.name)[: _LONGEST_NAME - 10] or 'Workflow'} (bridged)",
        "nodes": [_calling_the_copy(entry, workflow.id) for entry in canvas.nodes.values()],
        "connections": canvas.connections(),
        # Nodes copied from the editor come without settings, and would otherwise run in n8n's oldest order.
        "settings": copy.deepcopy(settings) if isinstance(settings, dict) else {"executionOrder": "v1"},
    }


class _Canvas:
    def __init__(self, bridge: Bridge) -> None:
        self._bridge = bridge
        self._workflow = bridge.workflow
        self._links = list(self._workflow.links)
        self.nodes = {
            name: {**copy.deepcopy(node.entry), "typeVersion": number_or(node.version, 1), "position": _position(node)}
            | {"parameters": copy.deepcopy(node.parameters)}
            for name, node in self._workflow.nodes.items()
        }

    def replace_agent(self, agent: N8nNode, url: str) -> None:
        """The request takes the agent's name and place, so that connections and expressions still find it."""
        fields = {"item": "={{ $json }}", "execution": "={{ $execution.id }}"}
        fields |= {f"values.{name}": _outcome(source) for name, source in self._bridge.values_for(agent).items()}
        upstream = agent.upstream()
        reads_files = agent.get("options.passthroughBinaryImages", True) and any(map(_gives_files, upstream))
        fields |= {"files": _FILES} if reads_files else {}
        parameters = {
            "method": "POST",
            "url": url,
            "authentication": "genericCredentialType",
            "genericAuthType": "httpBearerAuth",
            "sendBody": True,
            "bodyParameters": {"parameters": [{"name": name, "value": value} for name, value in fields.items()]},
            "options": {"timeout": _TIMEOUT_MS},
        }
        kept = {key: value for key, value in self.nodes[agent.name].items() if key in _NODE_SETTINGS}
        request = {"type": "n8n-nodes-base.httpRequest", "typeVersion": 4.2, "parameters": parameters}
        self.nodes[agent.name] = {**kept, **request, "credentials": _credentials()}
        self._links = [link for link in self._links if link.target != agent.name or link.connection == "main"]
        if reads_files:
            reader = self._add(f"Files for {agent.name}", "n8n-nodes-base.code", 2, agent, -160, jsCode=_READ_FILES)
            self._links = [link._replace(target=reader) if link.target == agent.name else link for link in self._links]
            self._links.append(NodeLink(reader, "main", 0, agent.name, 0))
        if agent.get("options.enableStreaming", True) and any(node.streams for node in upstream):
            # The caller expects JSON lines, and this node writes the whole answer as one.
            reply = {"respondWith": "text", "responseBody": "={{ $json.output }}"}
            name = self._add(f"Stream {agent.name}", "n8n-nodes-base.respondToWebhook", 1.5, agent, -320, **reply)
            self._links.append(NodeLink(agent.name, "main", 0, name, 0))

    def add_triggers(self) -> None:
        tools = self._bridge.tools
        for path in dict.fromkeys(tool.path for tool in tools.values()):
            own = [node for node, tool in tools.items() if tool.path == path]
            # From version 2.1, tools see the request in queue mode too. Older releases of n8n have only version 2.
            version = 2.1 if any(tools[node].reads for node in own) else 2
            kind = "@n8n/n8n-nodes-langchain.mcpTrigger"
            trigger = self._add("Tools for Python", kind, version, own[0], 200, path=path, authentication="bearerAuth")
            self.nodes[trigger] |= {"webhookId": path.removeprefix("memtools-"), "credentials": _credentials()}
            for node in own:
                self.nodes[node.name]["parameters"] = copy.deepcopy(tools[node].parameters)
                self._links.append(NodeLink(node.name, "ai_tool", 0, trigger, 0))

    def remove_unused(self) -> None:
        """Removes the models, memories and tools that served only the agents."""
        workflow = self._workflow
        parts = {node.name for family in workflow.families.values() for node in family if not node.is_agent}
        while unused := parts - {link.source for link in self._links}:
            parts -= unused
            self._links = [link for link in self._links if link.target not in unused]
            self.nodes = {name: entry for name, entry in self.nodes.items() if name not in unused}

    def connections(self) -> dict[str, Any]:
        connections: dict[str, Any] = {}
        for link in self._links:
            outputs = connections.setdefault(link.source, {}).setdefault(link.connection, [])
            outputs += [[] for _ in range(link.output + 1 - len(outputs))]
            outputs[link.output].append({"node": link.target, "type": link.connection, "index": link.input})
        return connections

    def _add(self, wanted: str, type: str, version: float, beside: N8nNode, below: int, /, **parameters: Any) -> str:
        name = wanted
        while name in self.nodes:
            name = f"{name} 2"
        x, y = _position(beside)
        self.nodes[name] = {
            "id": str(uuid.uuid5(uuid.NAMESPACE_URL, ascii(name))),
            "name": name,
            "type": type,
            "typeVersion": version,
            "position": [x, y + below],
            "parameters": parameters,
        }
        return name


def _outcome(expression: str) -> str:
    """An expression that cannot fail the request: the agent may never need it, as with a tool that it does not call.

    n8n itself takes a TypeError, such as that of a missing field, for an empty value.
    """
    attempt = f"try {{ return {{ value: ({expression}\n) }} }}"
    failure = "catch (error) { return error.name === 'TypeError' ? { } : { error: error.message } }"
    return f"={{{{ (() => {{ {attempt} {failure} }})() }}}}"


def _credentials() -> dict[str, Any]:
    """With no id, n8n looks the credential up by its name."""
    return {"httpBearerAuth": {"id": None, "name": CREDENTIAL}}


def _position(node: N8nNode) -> list[float]:
    return [number_or(get(node.entry, f"position.{axis}"), 0) for axis in (0, 1)]


def _gives_files(node: N8nNode) -> bool:
    return node.kind in _FILE_NODES or bool(_GIVES_FILES.search(text(node.parameters)))


def _calling_the_copy(entry: dict[str, Any], original_id: str) -> dict[str, Any]:
    """A workflow that calls itself must call the copy, since the original will be unpublished."""
    called = entry["parameters"].get("workflowId")
    if original_id and called == original_id:
        entry["parameters"]["workflowId"] = "={{ $workflow.id }}"
    elif original_id and get(called, "value") == original_id:
        entry["parameters"]["workflowId"] = {"__rl": True, "mode": "id", "value": "={{ $workflow.id }}"}
    return entry
