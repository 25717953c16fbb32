"""A million memories over 1,000 users on Postgres: recall for one of them, and the memory of the process."""

import multiprocessing
import random
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor

import psutil

from benchmarks.bench import Bench, settle
from benchmarks.contestants import fill, our_search
from benchmarks.data import LookupEmbeddings, Query, World
from benchmarks.recall import STAGES, check_fused, population
from benchmarks.report import Cell, Comparison, Result, Table, verdict
from benchmarks.timing import Samples, race
from langchain_memtools import MemoryStore
from langchain_memtools.limits import DEFAULT_CACHE_BYTES
from langchain_memtools.store.internals import runtime_of

_SEARCHES_EACH = 10  # enough for a user to be admitted to a full cache
_ABOUT = 1.25  # the allocator and the connections need some room beside the cache
_MEBIBYTE = 2**20


def run(bench: Bench) -> Result:
    world, users = World(), bench.size(1000, 12)
    few = population(bench, world)
    each = len(few[0].texts)
    urls = {"small": bench.url(), "large": bench.url()}
    stores = {name: bench.store(url, embeddings=world.embeddings) for name, url in urls.items()}
    fill(stores["small"], few)
    everyone, spacing = [], users // len(few)
    for n in range(users):
        memories = world.memories(f"other-{n}", each) if n % spacing else few[n // spacing]
        fill(stores["large"], [memories])
        everyone.append(world.query(memories))
    settle(*urls.values())

    times = {(stage, name): Samples() for stage in STAGES for name in urls}
    for _ in range(bench.size(6, 1)):
        with bench.case() as case:
            fresh = {name: case.store(url, embeddings=world.embeddings) for name, url in urls.items()}
            searches = {name: our_search(store) for name, store in fresh.items()}
            race(searches, [world.query(few[0])])  # opens the connections
            for stage, rounds in (("first", 1), ("second", 1), ("later", 4)):
                queries = world.queries(few[1:], rounds * len(few[1:]))
                for name, samples in race(searches, queries).items():
                    check_fused(queries, samples.results)
                    times[stage, name].ms += samples.ms
                for store in fresh.values():
                    runtime_of(store).indexes.wait()
    small = f"itself among {len(few)} users"
    comparisons = [
        Comparison(
            f"Recall among {users * each:,} memories, {STAGES[stage]}",
            times[stage, "large"].p50,
            small,
            times[stage, "small"].p50,
            1.5,
            within=True,
        )
        for stage in ("later", "first")
    ]

    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        rows, at_random = process.submit(_serve, urls["large"], world.embeddings, everyone).result()
    note = (
        f"A new process searches each user {_SEARCHES_EACH} times. The target is growth within {_ABOUT} times the "
        f"cache's limit of {DEFAULT_CACHE_BYTES // _MEBIBYTE} MiB. Searching users at random after that, most of whom "
        f"the cache cannot hold, takes {at_random.p50:.2f} ms (p99 {at_random.percentile(99):.2f} ms)."
    )
    columns = ["Users served", "Resident MiB", "Most growth so far, MiB", ""]
    return Result(comparisons, [Table("Memory of the process", columns, rows, note)])


def _serve(url: str, embeddings: LookupEmbeddings, queries: Sequence[Query]) -> tuple[list[list[Cell]], Samples]:
    def resident() -> float:
        return psutil.Process().memory_info().rss / _MEBIBYTE

    with MemoryStore(url, embeddings=embeddings) as store:
        search, rows, at_random = our_search(store), [], Samples()
        search(queries[0])
        start = most = resident()
        for served, query in enumerate(queries, 1):
            for _ in range(_SEARCHES_EACH):
                search(query)
            runtime_of(store).indexes.wait()
            most = max(most, resident())
            if served % (len(queries) // 4) == 0:
                bounded = most - start <= _ABOUT * DEFAULT_CACHE_BYTES / _MEBIBYTE
                rows.append([served, resident(), most - start, verdict(bounded)])
        shuffled = random.Random(0).sample(queries, len(queries))
        check_fused(shuffled, [at_random.time(search, query) for query in shuffled])
    return rows, at_random
