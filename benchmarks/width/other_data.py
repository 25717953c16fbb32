"""Other programs' data: n8n's tables, tools on a vector store, and imports from both."""

import uuid
from collections.abc import Iterator
from functools import partial

from langchain_core.messages import AIMessage, HumanMessage

from benchmarks.turns import InstantModel
from benchmarks.width.adapters import turn
from benchmarks.width.subject import USER, Feature, Subject
from langchain_memtools import ForgetTool, RecallTool, RememberTool, create_memory_agent, transfer
from langchain_memtools.n8n import N8nChatHistory, N8nVectorStore
from testkit.tool_calls import use

_HISTORIES, _VECTORS = "n8n_chat_histories", "n8n_vectors"


def histories(subject: Subject) -> Iterator[Feature]:
    if subject.backend == "SQLite":
        return
    url = subject.bench.url(subject.backend)
    history = N8nChatHistory(url, USER)
    history.add_messages(subject.messages())

    def exchange() -> list:
        return [HumanMessage(subject.query()), AIMessage(subject.text())]

    agent = create_memory_agent(
        InstantModel(script=subject.script), [subject.script.tool()], history=partial(N8nChatHistory, url)
    )
    yield Feature("add_messages", lambda messages: history.add_messages(messages) or True, prepare=exchange)
    yield Feature("transcript", lambda _: history.messages, touches_all=True)
    yield turn("a turn", subject, agent)._replace(
        worked=lambda question: history.messages[-1].text == subject.script.answer(question)
    )
    table = {"table": _HISTORIES} if subject.backend == "Postgres" else {}
    yield Feature(
        "import_history",
        lambda name: transfer.import_history(subject.store, url, transfer.Owners(name), **table),
        lambda report: report.added["messages"] >= subject.size // 2,
        lambda: uuid.uuid4().hex,
        touches_all=True,
    )


def vectors(subject: Subject) -> Iterator[Feature]:
    if subject.backend != "Postgres":
        return
    url = subject.bench.url()
    table = N8nVectorStore(url, subject.world.embeddings, table=_VECTORS)
    table.add_texts(subject.world.texts(subject.size, 35), [{"user_id": USER}] * subject.size)

    def stored() -> dict[str, str]:
        return {"id": table.add_texts([subject.text()], [{"user_id": USER}])[0]}

    yield Feature("similarity_search", table.similarity_search, prepare=subject.query, touches_all=True)
    for name, tool, arguments, touches_all in (
        ("remember", RememberTool, lambda: {"content": subject.text()}, False),
        ("recall", RecallTool, lambda: {"query": subject.query()}, True),  # the table has no vector index
        ("forget", ForgetTool, stored, False),
    ):
        call = partial(use, tool(vectorstore=table), USER)
        yield Feature(
            f"{name}, as a tool",
            lambda given, call=call: call(**given),
            lambda reply: reply.status == "success",
            arguments,
            touches_all,
        )
    yield Feature(
        "import_vectors",
        lambda owners: transfer.import_vectors(subject.store, url, owners, table=_VECTORS),
        lambda report: report.added["memories"] >= subject.size,
        lambda: transfer.Owners(tenant_id=uuid.uuid4().hex, metadata_key="user_id"),
        touches_all=True,
    )
