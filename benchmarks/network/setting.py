"""What the network cases share: the proxy, the two contestants, and the form of a figure."""

from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager
from typing import NamedTuple

import numpy as np
from langchain.agents.middleware import AgentMiddleware
from langchain_core.embeddings import Embeddings
from langchain_core.messages import AIMessage, HumanMessage
from langchain_postgres import PGEngine, PGVectorStore
from langgraph.checkpoint.postgres import PostgresSaver
from langgraph.checkpoint.postgres.aio import AsyncPostgresSaver
from psycopg.rows import dict_row
from psycopg_pool import AsyncConnectionPool
from sqlalchemy.ext.asyncio import create_async_engine

from benchmarks.bench import Bench, settle, with_driver
from benchmarks.contestants import PeerTable
from benchmarks.data import K, Memories, World
from benchmarks.report import Cell, verdict
from benchmarks.timing import check
from benchmarks.turns import Script, config_for
from langchain_memtools import JobOptions, MemoryMiddleware, MemoryStore
from testkit.proxy import LatencyProxy

LATENCY = 0.004
WORDS = 30
DIMENSIONS = 1536
NO_THREAD = JobOptions(thread=False)
_CONVERSATION = 100  # messages
_PATIENCE = 600  # seconds that a turn may queue, so that a slow machine gives a low rate and not an error
_CONNECTIONS = 10  # in each of the peer's pools, as in ours

Turn = Callable[[str, str], Awaitable[list[str]]]
"""Plays a user's question, with one tool call, and gives the texts that were recalled for it."""


class Figure(NamedTuple):
    work: str
    measure: str
    ours: float | None
    peer: float | None = None
    at_most: float | None = None
    at_least: float | None = None

    def cells(self) -> list[Cell]:
        target: list[Cell] = [None, None]
        if self.ours is not None and self.at_most is not None:
            target = [f"at most {self.at_most:,g}", verdict(self.ours <= self.at_most)]
        elif self.ours is not None and self.at_least is not None:
            target = [f"at least {self.at_least:,g}", verdict(self.ours >= self.at_least)]
        return [*self[:4], *target]


def proxy_to(bench: Bench, url: str) -> LatencyProxy:
    return bench.enter_context(LatencyProxy(url, LATENCY))


def said_by(world: World, user: str, count: int) -> Memories:
    """Messages and their vectors. The first has a vector that no other has, so that a search can be checked."""
    texts = world.texts(count, WORDS)
    world.embeddings.teach(texts[:1], world.vectors(1))
    return Memories(user, texts, world.embeddings.matrix(texts))


def question_about(person: Memories) -> tuple[str, np.ndarray]:
    """One that the first message answers, and its vector."""
    return f"What did I tell you about {' '.join(person.texts[0].split()[-6:])}?", person.vectors[:1]


def store_with_messages(bench: Bench, world: World, people: Sequence[Memories], backend: str = "Postgres") -> str:
    """The URL of a store in which they have said those things, in earlier conversations."""
    url = bench.url(backend)
    with MemoryStore(url, embeddings=world.embeddings, jobs=NO_THREAD) as store:
        for person in people:
            messages = [(AIMessage if n % 2 else HumanMessage)(text) for n, text in enumerate(person.texts)]
            for start in range(0, len(messages), _CONVERSATION):
                store.user(person.user).session(f"chat-{start}").add_messages(messages[start : start + _CONVERSATION])
        store.flush(timeout=3600)
        store.user(people[0].user).recall_messages("anything")  # a store's first search ever measures its model
    if backend == "Postgres":
        settle(url)
    return url


def peer_with(bench: Bench, world: World, people: Sequence[Memories]) -> str:
    table = PeerTable(bench, world)
    table.fill(people)
    with PostgresSaver.from_conn_string(table.url) as saver:
        saver.setup()
    settle(table.url)
    return table.url


def turns_of(script: Script, store: MemoryStore) -> Turn:
    return turns_with(script, MemoryMiddleware(store))


def turns_with(script: Script, *middleware: AgentMiddleware) -> Turn:
    agent = script.agent(middleware=middleware)

    async def turn(user: str, question: str) -> list[str]:
        state = await agent.ainvoke({"messages": question}, config_for(user))
        check(state["messages"][-1].text == script.answer(question), "each conversation gets its own answer")
        return [item["passage"] for item in state.get("recalled", ())]

    return turn


@asynccontextmanager
async def ours(script: Script, url: str, embeddings: Embeddings) -> AsyncIterator[Turn]:
    with MemoryStore(url, embeddings=embeddings, timeout=_PATIENCE) as store:
        yield turns_of(script, store)


@asynccontextmanager
async def peer(script: Script, url: str, embeddings: Embeddings) -> AsyncIterator[Turn]:
    """`AsyncPostgresSaver` on a pool, and one `PGVectorStore` search on asyncpg, both on the caller's loop."""
    engine = PGEngine.from_engine(
        create_async_engine(with_driver(url, "asyncpg"), pool_size=_CONNECTIONS, pool_timeout=_PATIENCE)
    )
    settings = {"autocommit": True, "prepare_threshold": 0, "row_factory": dict_row}
    async with AsyncConnectionPool(
        url, min_size=1, max_size=_CONNECTIONS, kwargs=settings, timeout=_PATIENCE, open=False
    ) as pool:
        vectors = await PGVectorStore.create(engine, embeddings, "memories", metadata_columns=["owner"])
        # A saver's lock lets one statement run at a time, even on a pool, so each conversation gets a saver of its own.
        agent = script.agent()
        agents = defaultdict(lambda: agent.copy({"checkpointer": AsyncPostgresSaver(pool)}))

        async def turn(user: str, question: str) -> list[str]:
            found = await vectors.asimilarity_search(question, K, {"owner": user})
            state = await agents[user].ainvoke({"messages": question}, config_for(user))
            check(state["messages"][-1].text == script.answer(question), "each conversation gets its own answer")
            return [document.page_content for document in found]

        try:
            yield turn
        finally:
            await engine.close()
