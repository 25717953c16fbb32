"""n8n's MCP Client Tool, on the official SDK. Each listing or call opens its own connection."""

import asyncio
import re
from collections.abc import Awaitable, Callable, Collection, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal, TypeVar

from langchain_core.tools import BaseTool, ToolException

from langchain_memtools.errors import MemtoolsError, Unavailable, needs_extra
from langchain_memtools.interop.n8n.runtime.tools import ReportingTool, as_tool
from langchain_memtools.interop.n8n.runtime.values import logger, text

if TYPE_CHECKING:
    from mcp import Client, Tool

T = TypeVar("T")
LONGEST_TOOL_NAME = 64


@dataclass(frozen=True)
class McpServer:
    url: str = field(repr=False)
    transport: Literal["http", "sse"] = "http"
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    timeout: float = 60

    def call(self, name: str, arguments: dict[str, Any], meta: Any = None) -> str:
        """The text of a tool's result."""
        result = self.ask(lambda client: client.call_tool(name, arguments, meta=meta))
        blocks = [block.text if block.type == "text" else f"[{block.type}]" for block in result.content]
        answer = "\n".join(blocks) or text(result.structured_content)
        if result.is_error:
            raise ToolException(answer)
        return answer

    def ask(self, question: "Callable[[Client], Awaitable[T]]") -> T:
        # The SDK is async only, and the caller's thread may already be running a loop.
        with ThreadPoolExecutor(1) as thread:
            return thread.submit(asyncio.run, self._ask(question)).result()

    async def _ask(self, question: "Callable[[Client], Awaitable[T]]") -> T:
        with needs_extra("mcp"):
            import httpx2
            from mcp import Client
            from mcp.client.sse import sse_client
            from mcp.client.streamable_http import streamable_http_client
        try:
            async with asyncio.timeout(self.timeout), AsyncExitStack() as stack:
                if self.transport == "sse":
                    transport = sse_client(self.url, headers=dict(self.headers))
                else:
                    http = httpx2.AsyncClient(headers=dict(self.headers), timeout=self.timeout)
                    transport = streamable_http_client(self.url, http_client=await stack.enter_async_context(http))
                return await question(await stack.enter_async_context(Client(transport)))
        except Exception as error:
            raise Unavailable(f"The MCP server could not be used: {_cause(error)}.") from None


def _cause(error: BaseException) -> str:
    """What went wrong, without the URL, which may hold a key."""
    from mcp import MCPError

    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return str(error) if isinstance(error, MCPError) else type(error).__name__


class _McpTool(ReportingTool):
    server: McpServer
    name_on_server: str

    def _use(self, arguments: dict[str, Any]) -> str:
        return self.server.call(self.name_on_server, arguments)


def _prefixed(prefix: str, name: str) -> str:
    """n8n puts the node's name before a tool's, and shortens it to fit."""
    kept = re.sub(r"[^A-Za-z0-9]", "_", prefix)[: max(LONGEST_TOOL_NAME - len(name) - 1, 0)]
    return f"{kept}_{name}" if kept else name


async def _list_tools(client: "Client") -> "list[Tool]":
    page = await client.list_tools()
    tools = list(page.tools)
    while page.next_cursor:
        page = await client.list_tools(cursor=page.next_cursor)
        tools += page.tools
    return tools


def mcp_tools(
    connect: Callable[[], McpServer],
    name: str,
    *,
    prefix: str = "",
    only: Collection[str] | None = None,
    without: Collection[str] = (),
) -> list[BaseTool]:
    """The server's tools. If they cannot be listed the agent still answers, and one tool called `name` says why."""
    try:
        server = connect()
        listed = server.ask(_list_tools)
    except (MemtoolsError, NotImplementedError) as error:
        reason = f"The tools of {name} are unavailable. {error}"
        logger.warning("%s", reason)

        def unavailable() -> str:
            raise ToolException(reason)

        return [as_tool(unavailable, name, f"Says why the tools of {name} are unavailable.")]
    return [
        _McpTool(
            name=_prefixed(prefix, tool.name),
            name_on_server=tool.name,
            description=tool.description or tool.name,
            args_schema={"properties": {}, **tool.input_schema},
            server=server,
        )
        for tool in listed
        if (only is None or tool.name in only) and tool.name not in without
    ]
