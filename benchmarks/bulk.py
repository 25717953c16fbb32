"""Bulk load on Postgres against `PGVector`, one user's memories in each call."""

import sqlalchemy
from langchain_postgres import PGVector

from benchmarks.bench import Bench, with_driver
from benchmarks.contestants import BareVectors
from benchmarks.data import Memories, World
from benchmarks.report import FLOOR, OURS, Comparison, Result
from benchmarks.timing import check, race

PEER = "PGVector"


def run(bench: Bench) -> Result:
    comparisons = []
    for dimensions in (384, 1536):
        with bench.case() as case:
            comparisons.append(_compare(case, World(dimensions)))
    return Result(comparisons)


def _compare(bench: Bench, world: World) -> Comparison:
    each = bench.size(1000, 50)
    people = [world.memories(f"user-{n}", each) for n in range(bench.size(10, 3))]
    for memories in people:
        world.embeddings.teach(memories.texts, memories.vectors)
    store, bare, peer_url = (
        bench.store(bench.url(), embeddings=world.embeddings),
        BareVectors(bench, world),
        bench.url(),
    )
    engine = sqlalchemy.create_engine(with_driver(peer_url, "psycopg"))
    bench.callback(engine.dispose)
    # No embedding_length: the class keeps the first one that it is given for the life of the process.
    peer = PGVector(world.embeddings, connection=engine)

    def add_to_peer(memories: Memories) -> None:
        peer.add_texts(memories.texts, [{"owner": memories.user}] * each)

    contestants = {OURS: lambda one: store.user(one.user).remember_many(one.texts), PEER: add_to_peer, FLOOR: bare.copy}
    race(contestants, people[:1])  # creates the tables
    rates = {name: 1000 * each / samples.p50 for name, samples in race(contestants, people[1:], block=1).items()}

    for memories in people:
        stored = [memory.text for memory in store.user(memories.user).list(limit=each)]
        check(sorted(stored) == sorted(memories.texts), "every memory was stored")
    for connection, table in ((bench.connect(peer_url), "langchain_pg_embedding"), (bare.connection, "memories")):
        count = connection.execute(f"SELECT count(embedding) FROM {table}").fetchone()
        check(count == (each * len(people),), f"{table} holds every vector")
    return Comparison(
        f"Bulk load, {world.dimensions:,} dimensions", rates[OURS], PEER, rates[PEER], 5, rates[FLOOR], "/s"
    )
