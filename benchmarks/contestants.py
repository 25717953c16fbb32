"""Those who search one user's memories: this package, langchain-postgres, and psycopg with NumPy."""

import asyncio
import uuid
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
from langchain_postgres import Column, PGEngine, PGVectorStore

from benchmarks.bench import Bench, copy_rows, with_driver
from benchmarks.data import K, Memories, Query, World
from langchain_memtools import MemoryStore

Search = Callable[[Query], list[str]]
DRIVERS = ("asyncpg", "psycopg")


def fill(store: MemoryStore, people: Iterable[Memories]) -> None:
    for memories in people:
        items = zip(memories.texts, memories.vectors, strict=True)
        store.user(memories.user).remember_many({"text": text, "vector": vector} for text, vector in items)


def our_search(store: MemoryStore, **options: Any) -> Search:
    return lambda query: [hit.memory.text for hit in store.user(query.user).recall(query.text, k=K, **options)]


class PeerTable:
    """`PGVectorStore` at its best: the owner is a column of its own, with an index."""

    def __init__(self, bench: Bench, world: World) -> None:
        self.url = bench.url()
        self.connection = bench.connect_with_vectors(self.url)
        self._world = world
        self._engines = {driver: PGEngine.from_connection_string(with_driver(self.url, driver)) for driver in DRIVERS}
        for engine in self._engines.values():
            bench.callback(lambda engine=engine: asyncio.run(engine.close()))
        engine.init_vectorstore_table("memories", world.dimensions, metadata_columns=[Column("owner", "text")])
        self.connection.execute("CREATE INDEX ON memories (owner)")

    def fill(self, people: Iterable[Memories]) -> None:
        """By COPY, as its own `add_texts` commits row by row and only its searches are timed."""
        columns = {"langchain_id": "uuid", "content": "text", "embedding": "vector", "owner": "text"}
        rows = ((uuid.uuid4(), text, vector, user) for user, text, vector in flattened(people))
        copy_rows(self.connection, "memories", columns, rows)

    def open(self, driver: str, **options: Any) -> PGVectorStore:
        engine, embeddings = self._engines[driver], self._world.embeddings
        return PGVectorStore.create_sync(engine, embeddings, "memories", metadata_columns=["owner"], **options)

    def search(self, driver: str, by_owner: bool = True, **options: Any) -> Search:
        store = self.open(driver, **options)

        def search(query: Query) -> list[str]:
            found = store.similarity_search(query.text, K, {"owner": query.user} if by_owner else None)
            return [document.page_content for document in found]

        return search


class BareVectors:
    """The least that each piece of work can cost: vectors only, with no keywords, metadata or versions."""

    def __init__(self, bench: Bench, world: World) -> None:
        self.url = bench.url()
        self.connection = bench.connect_with_vectors(self.url)
        self._embed = world.embeddings.embed_query
        self._held: dict[str, Memories] = {}
        self.connection.execute(
            f"CREATE TABLE memories (owner text, content text, embedding vector({world.dimensions}));"
            "ALTER TABLE memories ALTER embedding SET STORAGE PLAIN; CREATE INDEX ON memories (owner);"
            "CREATE TABLE changes (owner text PRIMARY KEY, counter bigint DEFAULT 1)"
        )

    def copy(self, memories: Memories) -> None:
        columns = {"owner": "text", "content": "text", "embedding": "vector"}
        copy_rows(self.connection, "memories", columns, flattened([memories]))

    def fill(self, people: Sequence[Memories]) -> None:
        for memories in people:
            self.copy(memories)
            self.connection.execute("INSERT INTO changes VALUES (%s)", [memories.user])
            self._held[memories.user] = memories

    def in_database(self, query: Query) -> list[str]:
        sql = f"SELECT content FROM memories WHERE owner = %s ORDER BY embedding <=> %b LIMIT {K}"
        vector = np.array(self._embed(query.text), np.float32)
        return [text for (text,) in self.connection.execute(sql, [query.user, vector]).fetchall()]

    def in_process(self, query: Query) -> list[str]:
        """One round trip, which any cache needs to learn that it is current, and one matrix product."""
        self.connection.execute("SELECT counter FROM changes WHERE owner = %s", [query.user]).fetchone()
        memories = self._held[query.user]
        scores = memories.vectors @ np.array(self._embed(query.text), np.float32)
        return [memories.texts[row] for row in np.argpartition(scores, -K)[-K:]]


def flattened(people: Iterable[Memories]) -> Iterable[tuple[str, str, Any]]:
    """(user, text, vector) of every memory."""
    return ((one.user, text, vector) for one in people for text, vector in zip(one.texts, one.vectors, strict=True))
