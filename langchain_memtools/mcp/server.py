"""Offers the package's own tool classes to MCP clients."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any, TypeAlias

from langchain_core.tools import BaseTool
from langchain_core.utils.function_calling import convert_to_openai_tool
from mcp import types
from mcp.server import Server, ServerRequestContext
from mcp.server.stdio import stdio_server

from langchain_memtools.checks import well_formed
from langchain_memtools.mcp.access import Access
from langchain_memtools.memories.model import DEFAULT_COLLECTION
from langchain_memtools.storage.scope_keys import (
    scope_key,
)
from langchain_memtools.store import MemoryStore
from langchain_memtools.store.internals import runtime_of
from langchain_memtools.tools import ForgetSimilarTool, MemoryToolkit, RecallMessagesTool, SourcesTool, ViewTool
from langchain_memtools.tools.names import tool_name
from langchain_memtools.turns.knowledge import Knowledge

Context: TypeAlias = ServerRequestContext[Any, Any]
Tools: TypeAlias = dict[str, BaseTool]


@dataclass(frozen=True)
class Offer:
    """Which tools each client gets."""

    collections: Sequence[str] = (DEFAULT_COLLECTION,)
    knowledge: Sequence[str] = ()
    """Shared collections, which a client may only read."""
    views: Sequence[str] = ()
    delete_similar: bool = False
    """Whether forget_similar deletes, and does not only preview."""

    def tools(self, store: MemoryStore, access: Access) -> Tools:
        place: dict[str, Any] = {"store": store, "tenant_id": access.tenant_id}
        owner: dict[str, Any] = place | {"user_id": access.user_id, "shared": access.user_id is None}
        tools: list[BaseTool] = []
        for name in self.collections:
            toolkit = MemoryToolkit(
                collection=name, writable=not access.read_only, dry_run=not self.delete_similar, **owner
            )
            tools += [*toolkit.get_tools(), SourcesTool(collection=name, **owner)]
        if access.user_id is not None:
            tools.append(RecallMessagesTool(**owner))
        tools += [ViewTool(view=store.views.get(name).name, **owner) for name in self.views]
        Knowledge(runtime_of(store), self.knowledge).check(scope_key(access.tenant_id))
        for name in self.knowledge:
            for tool in MemoryToolkit(collection=name, shared=True, **place).get_tools():
                # The user may have a collection of the same name.
                tool.name = tool_name("shared", tool.name)
                tools.append(tool)
        return {tool.name: tool for tool in tools}


def _described(tool: BaseTool) -> types.Tool:
    writes = getattr(tool, "writes", False) and not (isinstance(tool, ForgetSimilarTool) and tool.dry_run)
    return types.Tool(
        name=tool.name,
        description=tool.description,
        input_schema=convert_to_openai_tool(tool)["function"]["parameters"],
        annotations=types.ToolAnnotations(read_only_hint=not writes, destructive_hint=writes, open_world_hint=False),
    )


def _result(text: str, failed: bool) -> types.CallToolResult:
    return types.CallToolResult(content=[types.TextContent(type="text", text=well_formed(text))], is_error=failed)


def build_server(tools_of: Callable[[Context], Tools]) -> Server[Any]:
    async def list_tools(context: Context, params: types.PaginatedRequestParams | None) -> types.ListToolsResult:
        return types.ListToolsResult(tools=[_described(tool) for tool in tools_of(context).values()])

    async def call_tool(context: Context, params: types.CallToolRequestParams) -> types.CallToolResult:
        tools = tools_of(context)
        if params.name not in tools:
            return _result(f"There is no tool {params.name!r} for this client. It has: {', '.join(tools)}.", True)
        call = {"type": "tool_call", "id": "mcp", "name": params.name, "args": params.arguments or {}}
        message = await tools[params.name].ainvoke(call)
        return _result(str(message.text), message.status == "error")

    return Server("memtools", version=version("langchain-memtools"), on_list_tools=list_tools, on_call_tool=call_tool)


def user_server(store: MemoryStore, access: Access, offer: Offer | None = None) -> Server[Any]:
    """A server on which every client is that one user."""
    tools = (offer or Offer()).tools(store, access)
    return build_server(lambda context: tools)


def serve_stdio(store: MemoryStore, access: Access, offer: Offer | None = None) -> None:
    """Serves until the client closes standard input."""
    server = user_server(store, access, offer)

    async def serve() -> None:
        async with stdio_server() as (incoming, outgoing):
            await server.run(incoming, outgoing, server.create_initialization_options())

    asyncio.run(serve())
