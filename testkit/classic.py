"""Shared by the tests of the classic adapters."""

import asyncio
from typing import Any

from langchain_classic.memory.chat_memory import BaseChatMemory
from langchain_core.agents import AgentAction
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, SystemMessage, ToolMessage
from langchain_core.runnables import Runnable

from testkit.models import ScriptedModel

WAYS = ["invoke", "ainvoke", "stream", "astream"]
QUIET = "ignore::langchain_core._api.LangChainDeprecationWarning"


def drive(way: str, runnable: Runnable[Any, Any], given: Any, config: Any = None) -> Any:
    """The result, or the last chunk of a stream."""

    async def last_chunk() -> Any:
        return [chunk async for chunk in runnable.astream(given, config)][-1]

    if way == "invoke":
        return runnable.invoke(given, config)
    if way == "stream":
        return list(runnable.stream(given, config))[-1]
    return asyncio.run(runnable.ainvoke(given, config) if way == "ainvoke" else last_chunk())


def save(memory: BaseChatMemory, number: int, *, steps: Any = (), sync: bool = True) -> None:
    """Saves the turn `q<number>`, `a<number>`."""
    turn = {"input": f"q{number}"}, {"output": f"a{number}", **({"intermediate_steps": steps} if steps else {})}
    memory.save_context(*turn) if sync else asyncio.run(memory.asave_context(*turn))


def load(memory: BaseChatMemory, *, sync: bool = True) -> Any:
    loaded = memory.load_memory_variables({}) if sync else asyncio.run(memory.aload_memory_variables({}))
    return loaded[memory.memory_variables[0]]


def said(first: int, last: int) -> list[str]:
    return [f"{speaker}{number}" for number in range(first, last + 1) for speaker in "qa"]


def step(tool: str, arguments: Any, result: Any) -> tuple[AgentAction, Any]:
    return AgentAction(tool, arguments, ""), result


def calling(*ids: str) -> AIMessage:
    return AIMessage("", tool_calls=[{"name": "poll", "args": {}, "id": id} for id in ids])


def result(id: str) -> ToolMessage:
    return ToolMessage(f"result {id}", tool_call_id=id)


def tool_turns() -> list[list[BaseMessage]]:
    """Four turns: the second has two parallel calls, and the third has three in a row."""
    in_a_row = [message for id in "cde" for message in (calling(id), result(id))]
    return [
        [HumanMessage("q1"), AIMessage("a1")],
        [HumanMessage("q2"), calling("a", "b"), result("a"), result("b"), AIMessage("a2")],
        [HumanMessage("q3"), *in_a_row, AIMessage("a3")],
        [HumanMessage("q4"), AIMessage("a4")],
    ]


def crashed_turn() -> list[BaseMessage]:
    return [HumanMessage("check both"), calling("a", "b"), result("a")]


class CountingModel(ScriptedModel):
    """Counts one token for each message, so that no tokeniser is downloaded."""

    def get_num_tokens_from_messages(self, messages: list[BaseMessage], tools: Any = None) -> int:
        return len(messages)


class RewritingMemory(BaseChatMemory):
    """A program's own memory: it keeps two turns and a note of how many messages it dropped, in the way `how` says."""

    how: str
    dropped: int = 0
    return_messages: bool = True

    @property
    def memory_variables(self) -> list[str]:
        return ["history"]

    def load_memory_variables(self, inputs: dict[str, Any]) -> dict[str, Any]:
        return {"history": self.chat_memory.messages}

    def save_context(self, inputs: dict[str, Any], outputs: dict[str, str]) -> None:
        super().save_context(inputs, outputs)
        spoken = [message for message in self.chat_memory.messages if message.type != "system"]
        self.dropped += len(spoken[:-4])
        kept = [SystemMessage(f"dropped {self.dropped}"), *spoken[-4:]]
        if self.how == "assign":
            self.chat_memory.messages = kept
        elif self.how == "slice":
            self.chat_memory.messages[:] = kept
        else:
            self.chat_memory.clear()
            for message in kept:
                self.chat_memory.add_message(message)
