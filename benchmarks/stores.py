"""LangGraph's `PostgresStore` and mem0: how fast each answers, and how much of the true top 10 it returns.

Their tables are filled by COPY and indexed afterwards, as only their searches are timed.
"""

import hashlib
import logging
import os
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime

from langchain_core.language_models import FakeListChatModel
from langgraph.store.postgres import PostgresStore

from benchmarks.bench import Bench, Connection, copy_rows, settle
from benchmarks.contestants import Search, fill, flattened, our_search
from benchmarks.data import K, Memories, Query, World, share_answered, share_of_nearest
from benchmarks.recall import TARGETS, population
from benchmarks.report import BY_VECTOR, OURS, Cell, Result, Table, percent
from benchmarks.timing import check, race
from langchain_memtools.store.internals import runtime_of


def run(bench: Bench) -> Result:
    rows = []
    for dimensions in TARGETS:
        with bench.case() as case:
            rows += _compare(case, World(dimensions))
    columns = ["Store", "Dimensions", "p50 ms", f"Share of the true top {K}", "Finds the paraphrased memory"]
    note = (
        f"The true top {K} is by cosine. Our default ranking and mem0's also weigh keywords, so they leave it on "
        "purpose. mem0 runs on pgvector, without its optional spaCy models."
    )
    return Result(tables=[Table("Other stores", columns, rows, note)])


def _compare(bench: Bench, world: World) -> list[list[Cell]]:
    people, url = population(bench, world), bench.url()
    store = bench.store(url, embeddings=world.embeddings)
    fill(store, people)
    settle(url)
    contestants = {
        OURS: our_search(store),
        BY_VECTOR: our_search(store, mode="vector"),
        "PostgresStore, as shipped (HNSW)": _langgraph(bench, world, people, "hnsw"),
        "PostgresStore, flat index": _langgraph(bench, world, people, "flat"),
        "mem0, as shipped (HNSW)": _mem0(bench, world, people, hnsw=True),
        "mem0, no HNSW, an index on the user added": _mem0(bench, world, people, hnsw=False),
    }
    race(contestants, world.queries(people, 2 * len(people)))
    runtime_of(store).indexes.wait()
    queries = world.queries(people, bench.size(100, 8))
    rows: list[list[Cell]] = []
    for name, samples in race(contestants, queries, block=1).items():
        check(any(samples.results), f"{name} finds something")
        shares = (percent(share(queries, samples.results)) for share in (share_of_nearest, share_answered))
        rows.append([name, world.dimensions, samples.p50, *shares])
    return rows


@contextmanager
def _indexed_afterwards(connection: Connection) -> Iterator[None]:
    indexes = connection.execute("SELECT indexname, indexdef FROM pg_indexes WHERE indexdef LIKE '%hnsw%'").fetchall()
    for name, _ in indexes:
        connection.execute(f"DROP INDEX {name}")
    yield
    connection.execute("SET maintenance_work_mem = '512MB'")
    for _, definition in indexes:
        connection.execute(definition)


def _langgraph(bench: Bench, world: World, people: Sequence[Memories], kind: str) -> Search:
    url = bench.url()
    index = {
        "dims": world.dimensions,
        "embed": world.embeddings,
        "fields": ["text"],
        "ann_index_config": {"kind": kind},
    }
    store = bench.enter_context(PostgresStore.from_conn_string(url, index=index))
    store.setup()
    connection = bench.connect_with_vectors(url)
    rows = [(user, str(key), text, vector) for key, (user, text, vector) in enumerate(flattened(people))]
    keys = {"prefix": "text", "key": "text"}
    with _indexed_afterwards(connection):
        copy_rows(connection, "store", keys | {"value": "jsonb"}, ((*row[:2], {"text": row[2]}) for row in rows))
        columns = keys | {"field_name": "text", "embedding": "vector"}
        copy_rows(connection, "store_vectors", columns, ((*row[:2], "text", row[3]) for row in rows))
    settle(url)
    return lambda query: [item.value["text"] for item in store.search((query.user,), query=query.text, limit=K)]


def _mem0(bench: Bench, world: World, people: Sequence[Memories], hnsw: bool) -> Search:
    os.environ.update(MEM0_TELEMETRY="false", MEM0_DIR=str(bench.folder()))  # it reads both when imported
    logging.getLogger("mem0").setLevel(logging.ERROR)
    from mem0 import Memory

    url = bench.url()
    table = {"connection_string": url, "embedding_model_dims": world.dimensions, "hnsw": hnsw}
    memory = Memory.from_config(
        {
            "vector_store": {"provider": "pgvector", "config": table},
            "embedder": {"provider": "langchain", "config": {"model": world.embeddings}},
            "llm": {"provider": "langchain", "config": {"model": FakeListChatModel(responses=[])}},
            "history_db_path": ":memory:",
        }
    )
    bench.callback(memory.vector_store.connection_pool.close)
    memory.add("The first write creates the table.", user_id="nobody", infer=False)
    connection = bench.connect_with_vectors(url)
    now = datetime.now(UTC).isoformat()

    def payload(user: str, text: str) -> dict[str, str]:
        """As `add(infer=False)` writes it."""
        fields = {"data": text, "text_lemmatized": text, "hash": hashlib.md5(text.encode()).hexdigest()}
        return fields | {"user_id": user, "role": "user", "created_at": now, "updated_at": now}

    with _indexed_afterwards(connection):
        rows = ((uuid.uuid4(), vector, payload(user, text)) for user, text, vector in flattened(people))
        copy_rows(connection, "mem0", {"id": "uuid", "vector": "vector", "payload": "jsonb"}, rows)
    if not hnsw:
        connection.execute("CREATE INDEX ON mem0 ((payload->>'user_id'))")
    settle(url)

    def search(query: Query) -> list[str]:
        return [one["memory"] for one in memory.search(query.text, top_k=K, filters={"user_id": query.user})["results"]]

    return search
