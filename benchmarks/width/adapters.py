"""The tools, the middleware, the classic history and the graph nodes."""

import uuid
from collections.abc import Callable, Iterator
from typing import Any

from langchain_core.runnables import Runnable
from langchain_core.tools import BaseTool
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.store.base import PutOp

from benchmarks.turns import InstantModel, config_for
from benchmarks.width.subject import SUMMARY, USER, VIEW, Feature, Subject
from langchain_memtools import (
    ChatMessageHistory,
    ForgetSimilarTool,
    ForgetTool,
    LookupTool,
    MemoryMiddleware,
    RecallMessagesTool,
    RecallTool,
    RememberTool,
    Selective,
    SourcesTool,
    Summary,
    ViewTool,
    Window,
    create_agent_executor,
    create_memory_agent,
)
from langchain_memtools.graph import GraphStore, load_context, recall_memories, save_messages
from testkit.tool_calls import use

CONFIG = config_for(USER)


def tool_calls(subject: Subject) -> list[tuple[str, BaseTool, Callable[[], dict[str, str]]]]:
    """Each feature's name, its tool, and what makes the arguments."""
    store, text, memory = subject.store, subject.text, subject.memory

    def by_id() -> dict[str, str]:
        return {"id": memory().id}

    def by_query() -> dict[str, str]:
        return {"query": subject.query()}

    return [
        ("remember", RememberTool(store=store), lambda: {"content": text()}),
        ("update_similar", RememberTool(store=store), lambda: {"content": text(), "update_similar": memory().text}),
        ("recall", RecallTool(store=store), by_query),
        ("recall_messages", RecallMessagesTool(store=store), by_query),
        ("get", LookupTool(store=store), by_id),
        ("sources", SourcesTool(store=store), by_id),
        ("view", ViewTool(store=store, view=VIEW), dict),
        ("forget", ForgetTool(store=store), by_id),
        ("forget_similar", ForgetSimilarTool(store=store), lambda: {"concept": memory().text}),
    ]


def tools(subject: Subject) -> Iterator[Feature]:
    for name, tool, arguments in tool_calls(subject):
        yield Feature(
            name,
            lambda given, tool=tool: use(tool, USER, **given),
            lambda reply: reply.status == "success" and reply.artifact,
            arguments,
        )


def turn(name: str, subject: Subject, agent: Runnable, awaited: bool = False) -> Feature:
    def ask(question: str) -> str:
        given = {"messages": question}, CONFIG
        if awaited:
            subject.wait_for(agent.ainvoke(*given))
        else:
            agent.invoke(*given)
        return question

    return Feature(name, ask, lambda question: _was_saved(subject, question), subject.script.question)


def _was_saved(subject: Subject, question: str) -> bool:
    return subject.chat.context()[-1].text.endswith(subject.script.answer(question))


def middleware(subject: Subject) -> Iterator[Feature]:
    store, script = subject.store, subject.script
    settings = {
        "a turn": {},
        "a turn, with no recall": {"recall": False},
        "a turn, Summary": {"strategy": Summary(subject.model)},
        "a turn, Selective": {"strategy": Selective()},
        "a turn, tool calls as text": {"tool_format": "text"},
        "a turn, with a view": {"view": VIEW},
    }
    for name, options in settings.items():
        yield turn(name, subject, script.agent(middleware=[MemoryMiddleware(store, **options)]))
    agent = create_memory_agent(InstantModel(script=script), [script.tool()], store=store)
    yield turn("a turn, create_memory_agent", subject, agent)
    yield turn("a turn, create_memory_agent, async", subject, agent, awaited=True)


def history(subject: Subject) -> Iterator[Feature]:
    script = subject.script

    def opened(strategy: Window | None = None) -> ChatMessageHistory:
        return ChatMessageHistory(subject.store, USER, USER, strategy)

    def add(question: str) -> str:
        opened().add_messages(script.messages(question))
        return question

    def ask(question: str) -> str:
        return executor.invoke({"input": question}, CONFIG)["input"]

    def was_saved(question: str) -> bool:
        return _was_saved(subject, question)

    executor = create_agent_executor(InstantModel(script=script), [script.tool()], memory=opened(Window()))
    yield Feature("add_messages", add, was_saved, script.question)
    yield Feature("messages, Window", lambda _: opened(Window()).messages)
    yield Feature("messages, all", lambda _: opened().messages, touches_all=True)
    yield Feature("a turn, create_agent_executor", ask, was_saved, script.question)


def graph(subject: Subject) -> Iterator[Feature]:
    store, script = subject.store, subject.script

    def respond(state: MessagesState) -> dict[str, Any]:
        return {"messages": script.messages(state["messages"][-1].text)[1:]}

    builder = StateGraph(MessagesState).add_sequence(
        [load_context(store), recall_memories(store), respond, save_messages(store)]
    )
    yield turn("a turn, the three nodes", subject, builder.add_edge(START, "load_context").compile())

    items, namespace = GraphStore(store), ("users", USER, "notes")
    items.batch(
        PutOp(namespace, str(n), {"text": item["text"], **item["metadata"]}) for n, item in enumerate(subject.items())
    )

    def put(text: str) -> str:
        items.put(namespace, key := uuid.uuid4().hex, {"text": text})
        return key

    def exists(key: str) -> bool:
        return items.get(namespace, key) is not None

    yield Feature("GraphStore.put", put, exists, subject.text)
    yield Feature("GraphStore.get", lambda _: items.get(namespace, "1"))
    yield Feature("GraphStore.search", lambda text: items.search(namespace, query=text), prepare=subject.query)
    yield Feature("GraphStore.search by a filter", lambda _: items.search(namespace, filter={"year": 2003}))
    yield Feature("GraphStore.list_namespaces", lambda _: items.list_namespaces())
    yield Feature(
        "GraphStore.delete",
        lambda key: items.delete(namespace, key) or key,
        lambda key: not exists(key),
        lambda: put(SUMMARY),
    )
