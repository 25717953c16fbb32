"""Recall on Postgres against `PGVectorStore`: a user's first search, their second, and later ones."""

from collections import defaultdict
from collections.abc import Sequence

from benchmarks.bench import Bench, settle
from benchmarks.contestants import DRIVERS, BareVectors, PeerTable, Search, fill, our_search
from benchmarks.data import K, Memories, Query, World, share_answered, share_of_nearest
from benchmarks.report import FLOOR, OURS, Comparison, Result
from benchmarks.timing import Samples, check, race
from langchain_memtools import MemoryStore
from langchain_memtools.store.internals import runtime_of

TARGETS = {384: {"later": 3, "first": 1}, 1536: {"later": 10, "first": 2}}
STAGES = {
    "later": "a user searched before",
    "first": "a user's first search",
    "new": "a first search on a new connection",
    "second": "a user's second search, while indexes load",
}


def population(bench: Bench, world: World) -> list[Memories]:
    return [world.memories(f"user-{n}", bench.size(1000, 50)) for n in range(bench.size(20, 4))]


def run(bench: Bench) -> Result:
    comparisons = []
    for dimensions in TARGETS:
        with bench.case() as case:
            comparisons += _compare(case, World(dimensions))
    return Result(comparisons)


def _compare(bench: Bench, world: World) -> list[Comparison]:
    people, url = population(bench, world), bench.url()
    store, table, bare = (
        bench.store(url, embeddings=world.embeddings),
        PeerTable(bench, world),
        BareVectors(bench, world),
    )
    fill(store, people)
    table.fill(people)
    bare.fill(people)
    settle(url, table.url, bare.url)
    peers = {f"PGVectorStore ({driver})": table.search(driver) for driver in DRIVERS}
    warm = {OURS: our_search(store), FLOOR: bare.in_process, **peers}
    race(warm, world.queries(people, 3 * len(people)))
    runtime_of(store).indexes.wait()

    times: dict[str, dict[str, Samples]] = {stage: defaultdict(Samples) for stage in STAGES}

    def measure(stage: str, contestants: dict[str, Search], queries: Sequence[Query]) -> None:
        for name, samples in race(contestants, queries, block=1).items():
            _check(name, queries, samples.results)
            times[stage][name].ms += samples.ms

    measure("later", warm, world.queries(people, bench.size(400, 12)))
    queries = world.queries(people, bench.size(100, 4))
    nearest = [*map(our_search(store, mode="vector"), queries)]
    check(share_of_nearest(queries, nearest) >= 0.99, f"a cached search by vector finds 99% of the true top {K}")
    others = {FLOOR: bare.in_database, **peers}
    for _ in range(bench.size(10, 1)):
        with MemoryStore(url, embeddings=world.embeddings) as fresh:
            fresh.setup()
            measure("new", {OURS: our_search(fresh), **others}, world.queries(people, len(people)))
        with MemoryStore(url, embeddings=world.embeddings) as fresh:
            # A new Postgres process takes a page fault on its first touch of each shared buffer. Listing the users ages
            # ours like the others', and their untimed round then puts their pages back in the buffers.
            for memories in people:
                check(sum(1 for _ in fresh.user(memories.user).list()) == len(memories.texts), "all are stored")
            race(others, world.queries(people, len(people)), block=len(people))
            for stage in ("first", "second"):
                measure(stage, {OURS: our_search(fresh), **others}, world.queries(people, len(people)))
            runtime_of(fresh).indexes.wait()

    comparisons = []
    for stage, p50 in ((stage, {name: one.p50 for name, one in times[stage].items()}) for stage in STAGES):
        peer, target = min(peers, key=p50.__getitem__), TARGETS[world.dimensions].get(stage)
        work = f"Recall, {STAGES[stage]}, {world.dimensions:,} dimensions"
        comparisons.append(Comparison(work, p50[OURS], peer, p50[peer], target, p50[FLOOR]))
    return comparisons


def _check(name: str, queries: Sequence[Query], answers: Sequence[list[str]]) -> None:
    if name == OURS:
        check_fused(queries, answers)
    else:
        check(share_of_nearest(queries, answers) >= 0.98, f"{name} finds the true top {K}")


def check_fused(queries: Sequence[Query], answers: Sequence[list[str]]) -> None:
    """Fused ranking has no true top 10, but must find what the query paraphrases."""
    check(all(len(set(texts)) == K for texts in answers), f"recall returns {K} memories")
    check(share_answered(queries, answers) >= 0.9, "recall finds the memory that the query paraphrases")
