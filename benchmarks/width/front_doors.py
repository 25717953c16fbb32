"""The command line and the MCP server. The start-up section has what a new process costs."""

import json
import secrets
from collections.abc import AsyncIterator, Iterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from functools import partial
from typing import Any
from unittest.mock import patch

import httpx2
from anyio.from_thread import start_blocking_portal
from mcp import Client
from mcp.client.streamable_http import streamable_http_client
from typer.testing import CliRunner

from benchmarks.timing import check
from benchmarks.width.adapters import tool_calls
from benchmarks.width.subject import USER, VIEW, Feature, Subject
from langchain_memtools import JobOptions
from langchain_memtools.cli import app
from langchain_memtools.mcp import Access, Offer, http_app, user_server
from testkit import workflows
from testkit.models import ScriptedModel
from testkit.web import serving


def command_line(subject: Subject) -> Iterator[Feature]:
    bench = subject.bench
    url, exported = bench.url(subject.backend), str(bench.folder() / "export.jsonl")
    store = bench.store(url, jobs=JobOptions(thread=False))
    user = subject.filled(store.user(USER), store)

    def memtools(*words: str, url: str = url) -> str:
        result = CliRunner().invoke(app, ["--url", url, "--embeddings", "none", *words], catch_exceptions=False)
        check(result.exit_code == 0, f"memtools {words[0]} succeeds (it said {result.output[-200:]!r})")
        return result.output

    def hers(*words: str) -> str:
        return memtools(*words, "--user", USER)

    def found(*words: str) -> Any:
        return json.loads(hers(*words, "--json"))

    def has_all(listed: list[Any]) -> bool:
        return len(listed) >= subject.size

    def newcomer() -> str:
        return subject.filled(store.user("newcomer"), store).user_id

    def restore(target: str) -> str:
        memtools("import", exported, url=target)
        return target

    def restored(target: str) -> bool:
        return has_all(list(bench.store(target, read_only=True).user(USER).list()))

    def chat(text: str) -> str:
        with patch("langchain.chat_models.init_chat_model", return_value=ScriptedModel(["Noted."])):
            return hers("chat", text, "--session", USER)

    def reembed(_: None) -> bool:
        with patch("langchain.embeddings.init_embeddings", return_value=subject.world.embeddings):
            return json.loads(memtools("reembed", "table:look-up", "--json"))["memories"] >= subject.size

    def unindexed() -> None:
        user.session(USER).add_messages(subject.turn())

    known = next(iter(user.list())).text
    yield Feature("remember", partial(hers, "remember"), prepare=subject.text)
    yield Feature("recall", lambda _: found("recall", known))
    yield Feature(
        "recall_messages", partial(found, "recall", "--messages"), prepare=lambda: user.session(USER).context()[0].text
    )
    yield Feature("list a page", lambda _: found("list", "--limit", "5"))
    yield Feature("list all", lambda _: found("list"), has_all, touches_all=True)
    yield Feature("forget", partial(hers, "forget"), prepare=lambda: user.remember(subject.text()).id)
    yield Feature("users", lambda _: USER in memtools("users"))
    yield Feature("sessions", lambda _: found("sessions"))
    yield Feature("context, Window", lambda _: hers("show", USER, "--turns", "10"))
    yield Feature("transcript", lambda _: hers("show", USER), touches_all=True)
    yield Feature("a turn, chat", chat, lambda output: "Noted." in output, subject.query)
    yield Feature("jobs", lambda _: found("jobs"), prepare=unindexed)
    yield Feature("worker --once", lambda _: memtools("worker", "--once"), lambda _: not store.jobs.list(), unindexed)
    yield Feature("setup", lambda _: "is ready" in memtools("setup"))
    yield Feature("port", partial(memtools, "port"), lambda code: "def run(" in code, lambda: _workflow(subject), True)
    yield Feature("export", lambda _: hers("export", exported, "--force"), touches_all=True)
    yield Feature("import", restore, restored, lambda: bench.url(subject.backend), touches_all=True)
    yield Feature("erase", partial(memtools, "erase", "--yes"), lambda _: store.users() == [USER], newcomer, True)
    yield Feature("reembed", reembed, touches_all=True)


def _workflow(subject: Subject) -> str:
    """An n8n export with a tool for every 100 memories."""
    tools = [
        workflows.node(
            "toolHttpRequest", f"Look up {n}", toolDescription=subject.text(), url="https://example.com/{id}"
        )
        for n in range(1 + subject.size // 100)
    ]
    path = subject.bench.folder() / "workflow.json"
    path.write_text(
        json.dumps(workflows.export(workflows.agent(workflows.node("memoryBufferWindow", "Memory"), *tools)))
    )
    return str(path)


def mcp(subject: Subject) -> Iterator[Feature]:
    return _mcp_features(subject, Client(user_server(subject.store, Access(USER), Offer(views=[VIEW]))))


def mcp_over_http(subject: Subject) -> Iterator[Feature]:
    key = secrets.token_hex(16)
    url = subject.bench.enter_context(serving(http_app(subject.store, {key: Access(USER)}, Offer(views=[VIEW]))))

    @asynccontextmanager
    async def connected() -> AsyncIterator[Client]:
        async with (
            httpx2.AsyncClient(headers={"Authorization": f"Bearer {key}"}, trust_env=False, timeout=60) as http,
            Client(streamable_http_client(f"{url}/mcp", http_client=http)) as client,
        ):
            yield client

    return _mcp_features(subject, connected())


def _mcp_features(subject: Subject, connection: AbstractAsyncContextManager[Client]) -> Iterator[Feature]:
    portal = subject.bench.enter_context(start_blocking_portal())
    client = subject.bench.enter_context(portal.wrap_async_context_manager(connection))
    yield Feature("list the tools", lambda _: portal.call(client.list_tools).tools)
    for name, tool, arguments in tool_calls(subject):
        yield Feature(
            name, partial(portal.call, client.call_tool, tool.name), lambda result: not result.is_error, arguments
        )
