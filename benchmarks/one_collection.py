"""One collection of 200,000 against `PGVectorStore` with HNSW, and writes while our index is being built."""

import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from langchain_postgres.v2.indexes import HNSWQueryOptions

from benchmarks.bench import Bench, settle
from benchmarks.contestants import PeerTable, Search
from benchmarks.data import K, Memories, Query, World, share_of_nearest
from benchmarks.recall import check_fused
from benchmarks.report import BY_VECTOR, OURS, Cell, Comparison, Result, Table, percent, verdict
from benchmarks.timing import Samples, check, race, seconds_for
from langchain_memtools import MemoryStore, Scope
from langchain_memtools.store.internals import runtime_of

_TAGS = 100
_WANTED_SHARE = 0.95
_EFFORTS = (40, 100, 200)  # hnsw.ef_search, from pgvector's default up
_BLOCKED_MS = 1000
_WRITE_PAUSE = 0.1


def run(bench: Bench) -> Result:
    world, url = World(bench.size(384, 32)), bench.url()
    whole = world.memories("all", bench.size(200_000, 31_000))
    tagged = [Memories(f"tag-{n}", whole.texts[n::_TAGS], whole.vectors[n::_TAGS]) for n in range(_TAGS)]
    store, table = bench.store(url, embeddings=world.embeddings), PeerTable(bench, world)
    scope = store.user("library")
    for part in tagged:
        pairs = zip(part.texts, part.vectors, strict=True)
        scope.remember_many({"text": text, "vector": vector, "metadata": {"tag": part.user}} for text, vector in pairs)
    table.fill(tagged)
    settle(url, table.url)

    building = _build(store, scope, world)
    built = bench.connect(url).execute("SELECT 1 FROM pg_indexes WHERE indexdef LIKE '%USING hnsw%'").fetchall()
    check(built and not store.jobs.list(), "an HNSW index was built without being asked for")
    table.connection.execute("SET maintenance_work_mem = '1GB'")
    create = "CREATE INDEX ON memories USING hnsw (embedding vector_cosine_ops)"
    building.note += (
        f" The peer's index took {seconds_for(lambda: table.connection.execute(create)):.0f} s, with no writes."
    )
    settle(url, table.url)

    comparisons, rows = [], []
    for label, people in (("no filter", [whole]), (f"a filter that 1 in {_TAGS} pass", tagged)):
        filtered = people is tagged
        peers = {
            f"PGVectorStore, ef_search {effort}": table.search(
                "asyncpg", filtered, index_query_options=HNSWQueryOptions(effort)
            )
            for effort in _EFFORTS
        }
        contestants = {OURS: _search(scope, filtered), BY_VECTOR: _search(scope, filtered, mode="vector"), **peers}
        race(contestants, world.queries(people, bench.size(50, 2)))
        queries = world.queries(people, bench.size(150, 10))
        # Long blocks, or a query's pages would still be in Postgres's buffers when the next contestant asks it.
        times = race(contestants, queries, block=50)
        check_fused(queries, times[OURS].results)
        shares = {name: share_of_nearest(queries, one.results) for name, one in times.items()}
        # The fastest setting that is accurate enough, or else the most accurate.
        peer = max(peers, key=lambda name: (min(shares[name], _WANTED_SHARE), -times[name].p50))
        comparisons.append(
            Comparison(f"Recall among {len(whole.texts):,}, {label}", times[OURS].p50, peer, times[peer].p50, 1)
        )
        for name, one in times.items():
            met = verdict(shares[name] >= _WANTED_SHARE) if name == BY_VECTOR else None
            rows.append([label, name, one.p50, one.percentile(99), percent(shares[name]), met])
    columns = ["Search", "Store", "p50 ms", "p99 ms", f"Share of the true top {K}", f"At least {_WANTED_SHARE:.0%}"]
    note = "The peer's filter is on a column with an index of its own; ours is on metadata."
    return Result(comparisons, [Table(f"One collection of {len(whole.texts):,}", columns, rows, note), building])


def _search(scope: Scope, filtered: bool, **options: str) -> Search:
    def search(query: Query) -> list[str]:
        hits = scope.recall(query.text, K, filter={"tag": query.user} if filtered else None, **options)
        return [hit.memory.text for hit in hits]

    return search


def _build(store: MemoryStore, scope: Scope, world: World) -> Table:
    def write_until(done: Callable[[Samples], bool]) -> Samples:
        writes = Samples()
        while not done(writes):
            # Opposite to every other vector, so that the true top 10 stay as they are.
            writes.time(scope.remember_many, [{"text": world.texts(1)[0], "vector": -world.vectors(1)[0]}])
            time.sleep(_WRITE_PAUSE)
        return writes

    before = write_until(lambda writes: len(writes.ms) == 10)
    first_search = seconds_for(lambda: scope.recall(world.texts(1)[0]))
    scope.recall(world.texts(1)[0])
    loading = seconds_for(runtime_of(store).indexes.wait)
    with ThreadPoolExecutor(1) as thread:
        flushing = thread.submit(seconds_for, store.flush)
        during = write_until(lambda writes: bool(writes.ms) and flushing.done())
    rows: list[list[Cell]] = [
        [
            when,
            len(writes.ms),
            writes.p50,
            max(writes.ms),
            verdict(max(writes.ms) < _BLOCKED_MS) if writes is during else None,
        ]
        for when, writes in (("before", before), ("during the build", during))
    ]
    note = (
        f"The first search took {first_search:.1f} s, as an exact scan. After the second, the words and metadata "
        f"loaded in {loading:.1f} s, which queues the index. The build took {flushing.result():.0f} s."
    )
    columns = ["When", "Writes", "p50 ms", "Slowest ms", f"None takes {_BLOCKED_MS:,} ms"]
    return Table("Writes while the index is built", columns, rows, note)
