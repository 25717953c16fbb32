"""Tool calls written as text inside a reply, for memories and models that cannot take native calls."""

import json
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from langchain_core.messages import AIMessage, BaseMessage, ToolMessage
from pydantic_core import to_jsonable_python

from langchain_memtools.checks import checked_count
from langchain_memtools.errors import InvalidInput


class ToolUse(NamedTuple):
    name: str
    arguments: Any
    result: Any


def as_text(value: Any) -> str:
    if isinstance(value, str):
        return value
    return json.dumps(
        value, ensure_ascii=False, separators=(",", ":"), default=lambda odd: to_jsonable_python(odd, fallback=str)
    )


@dataclass(frozen=True)
class ToolText:
    """One entry for each call, as `tool call: name(arguments) => result`."""

    max_result_length: int | None = 4000
    """In UTF-16 units, as n8n counts."""
    include_tools: Collection[str] | None = None
    exclude_tools: Collection[str] = ()
    position: Literal["prepend", "append", "replace"] = "prepend"
    joiner: str = "\n\n"
    """Between the entries and the answer."""

    def __post_init__(self) -> None:
        if self.max_result_length is not None:
            checked_count(self.max_result_length, "max_result_length", least=0)
        if self.position not in ("prepend", "append", "replace"):
            raise InvalidInput(f"position must be prepend, append or replace, not {self.position!r}.")
        if isinstance(self.include_tools, str) or isinstance(self.exclude_tools, str):
            raise InvalidInput("include_tools and exclude_tools take a list of tool names.")

    def keeps(self, tool: str) -> bool:
        return (self.include_tools is None or tool in self.include_tools) and tool not in self.exclude_tools

    def capped(self, result: str) -> str:
        most = self.max_result_length
        if most is None or len(units := result[: most + 1].encode("utf-16-le", "surrogatepass")) <= 2 * most:
            return result
        return units[: 2 * most].decode("utf-16-le", "ignore") + " …[truncated]"

    def fold(self, uses: Iterable[ToolUse], answer: str) -> str:
        entries = "\n\n".join(
            f"tool call: {name}({as_text({} if arguments is None else arguments)}) => {self.capped(as_text(result))}"
            for name, arguments, result in uses
            if self.keeps(name)
        )
        if not entries or not answer or self.position == "replace":
            return entries or answer
        return self.joiner.join((entries, answer) if self.position == "prepend" else (answer, entries))

    def fold_turn(self, messages: Sequence[BaseMessage]) -> list[BaseMessage]:
        """A valid turn, with each run of calls and results folded into the reply that follows it."""
        folded: list[BaseMessage] = []
        uses: list[ToolUse] = []
        calls: dict[str | None, Any] = {}
        for message in messages:
            if isinstance(message, AIMessage) and (message.tool_calls or message.invalid_tool_calls):
                calls = {call["id"]: call for call in (*message.tool_calls, *message.invalid_tool_calls)}
            elif isinstance(message, ToolMessage):
                call = calls[message.tool_call_id]
                uses.append(ToolUse(call["name"], call["args"], str(message.text) or message.content))
            elif uses and isinstance(message, AIMessage):
                folded.append(AIMessage(self.fold(uses, message.text), id=message.id, name=message.name))
                uses = []
            else:
                folded.append(message)
        if unanswered := self.fold(uses, ""):
            folded.append(AIMessage(unanswered))
        return folded
