"""Calls a tool as an agent does, and gives its ToolMessage."""

from typing import Any

from langchain_core.messages import ToolMessage
from langchain_core.tools import BaseTool

from langchain_memtools.tools import MemoryToolkit


def _request(tool: BaseTool, user: str | None, args: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    return {"type": "tool_call", "id": "c1", "name": tool.name, "args": args}, {"configurable": {"user_id": user}}


def use(tool: BaseTool, user: str | None = "ann", /, **args: Any) -> ToolMessage:
    return tool.invoke(*_request(tool, user, args))


async def ause(tool: BaseTool, user: str | None = "ann", /, **args: Any) -> ToolMessage:
    return await tool.ainvoke(*_request(tool, user, args))


def ids(message: ToolMessage) -> list[str]:
    assert message.status == "success", message.content
    return [entry["id"] for entry in message.artifact]


class Kit:
    """The five tools of a `MemoryToolkit`, by operation."""

    def __init__(self, **settings: Any) -> None:
        self.remember, self.recall, self.forget, self.forget_similar, self.lookup = MemoryToolkit(
            **settings
        ).get_tools()
