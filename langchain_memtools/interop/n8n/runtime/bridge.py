"""A bridged program's side of the bridge: values that n8n worked out, and tools that still run in n8n."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from langchain_memtools.errors import InvalidInput
from langchain_memtools.interop.n8n.runtime.items import Item, env
from langchain_memtools.interop.n8n.runtime.mcp import McpServer
from langchain_memtools.interop.n8n.runtime.values import VALUES, at, present

URL_VARIABLE = "N8N_URL"
KEY_VARIABLE = "N8N_BRIDGE_KEY"
META_KEY = "run"
"""Where a tool call's `_meta` holds the values of the run. A model writes only the call's arguments."""
_TIMEOUT = 600

# n8n opens each connection with an event of MCP's older transport, and the SDK would warn of it on every call.
logging.getLogger("mcp.client.streamable_http").addFilter(lambda log: log.getMessage() != "Unknown SSE event: endpoint")


def computed(item: Item, name: str) -> Any:
    """The value of an expression that n8n evaluated for this item. If that failed, so does this."""
    return _outcome(item, name).get("value")


def _outcome(item: Item, name: str) -> Mapping[str, Any]:
    outcome = at(item.get(VALUES), name)
    if error := at(outcome, "error"):
        raise InvalidInput(f"n8n could not work out {name}: {error}")
    return outcome if isinstance(outcome, Mapping) else {}


@dataclass(frozen=True)
class ToolsInN8n:
    """The tools on one MCP Server Trigger of the bridged workflow."""

    path: str

    def server(self) -> McpServer:
        url = f"{env(URL_VARIABLE).rstrip('/')}/mcp/{self.path}"
        return McpServer(url, headers={"Authorization": f"Bearer {env(KEY_VARIABLE)}"}, timeout=_TIMEOUT)

    def call(self, name: str, arguments: Mapping[str, Any], item: Item | None = None, reads: Sequence[str] = ()) -> str:
        """`reads` names the values of the run that the tool's node needs. Without one of them, it is not called."""
        meta = {META_KEY: _values(item or {}, reads)} if reads else None
        return self.server().call(name, present(arguments), meta)

    def call_code(self, name: str, query: Any, item: Item, reads: Sequence[str]) -> str:
        """For a Code tool that reads the run. In the bridged workflow, its first line takes the two apart."""
        return self.server().call(name, {"query": query, META_KEY: _values(item, reads)})


def _values(item: Item, names: Sequence[str]) -> dict[str, Any]:
    if missing := [name for name in names if at(item.get(VALUES), name) is None]:
        raise InvalidInput(f"This tool needs {', '.join(missing)}, which only the bridged workflow supplies.")
    return {name: _outcome(item, name) for name in names}
