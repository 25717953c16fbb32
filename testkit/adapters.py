"""Each way of giving a program memory, behind one interface, so that a scenario can run through them all."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from langchain.agents import create_agent
from langchain_core.runnables.history import RunnableWithMessageHistory
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph

from langchain_memtools import ChatMessageHistory, MemoryMiddleware, create_agent_executor, create_memory_agent
from testkit.graphs import memory_graph

AGENTS = ["agent", "middleware", "agent as a node"]
GRAPHS = [*AGENTS, "graph"]  # these take a list of messages, and a checkpointer
ADAPTERS = [*GRAPHS, "agent on a history", "executor", "chain"]


@dataclass
class Program:
    runnable: Any
    as_input: Callable[[Any], Any]
    sync: bool = True

    def config(self, user="ann", session="s1"):
        return {"configurable": {"user_id": user, "session_id": session, "thread_id": f"{user}-{session}"}}

    def run(self, given, config):
        return self.runnable.invoke(given, config) if self.sync else asyncio.run(self.runnable.ainvoke(given, config))

    def say(self, messages, user="ann", session="s1"):
        return self.run(self.as_input(messages), self.config(user, session))


def program(kind, store, model, tools=(), *, strategy=None, middleware=(), threads=False, recall=False, sync=True):
    """With `threads` it has a checkpointer. `middleware` is for the agents."""
    saver = InMemorySaver() if threads else None
    options = {"strategy": strategy, "recall": recall, "memory_tools": False, "system_prompt": ""}

    def history(user_id, session_id):
        return ChatMessageHistory(store, session_id, user_id, strategy)

    def as_state(messages):
        return {"messages": messages}

    match kind:
        case "agent":
            agent = create_memory_agent(model, tools, store, middleware=middleware, checkpointer=saver, **options)
        case "middleware":
            memory = MemoryMiddleware(store, strategy, recall)
            agent = create_agent(model, tools, middleware=[memory, *middleware], checkpointer=saver)
        case "agent as a node":
            node = create_memory_agent(model, tools, store, middleware=middleware, **options)
            agent = StateGraph(MessagesState).add_node("a", node).add_edge(START, "a").compile(checkpointer=saver)
        case "graph":
            before = ("load", "recall") if recall else ("load",)
            agent = memory_graph(
                store, model, tools, before=before, each_step=True, strategy=strategy, checkpointer=saver
            )
        case "agent on a history":
            theirs = lambda session_id: ChatMessageHistory(store, session_id, "ann")  # noqa: E731
            agent = create_memory_agent(
                model, tools, history=theirs, middleware=middleware, checkpointer=saver, **options
            )
        case "executor":
            executor = create_agent_executor(model, tools, history, system_prompt=None, tool_format="messages")
            return Program(executor, lambda text: {"input": text}, sync)
        case "chain":
            chain = RunnableWithMessageHistory(model, lambda session_id: history("ann", session_id))
            return Program(chain, lambda text: text, sync)
    return Program(agent, as_state, sync)
