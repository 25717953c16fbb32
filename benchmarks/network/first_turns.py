"""A heavy user's first turns in a new process."""

import asyncio
import gc
import multiprocessing
import re
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import nullcontext
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.bench import Bench, settle
from benchmarks.contestants import fill
from benchmarks.data import LookupEmbeddings, Memories, World
from benchmarks.network import setting
from benchmarks.network.setting import DIMENSIONS, NO_THREAD, Figure
from benchmarks.timing import check, shuffled
from benchmarks.turns import Script
from langchain_memtools import MemoryStore
from testkit.proxy import Traffic

_MEGABYTE = 1e6
_DRIVERS = ["asyncpg", "sqlalchemy.dialects.postgresql.asyncpg", "langchain_memtools.storage.sql.postgres", "redis"]


class _Visit(NamedTuple):
    """What a new process measured."""

    ms: list[float]  # of each turn; the first includes opening the store
    grown: float  # MB at the peak


def _resident(field: str) -> float:
    return int(re.search(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())[1]) * 1024 / _MEGABYTE


async def _visit(who: str, url: str, user: str, turns: int, question: str, vector: np.ndarray, answer: str) -> _Visit:
    script, embeddings = Script(World(8)), LookupEmbeddings(vector)
    script.question(question)
    await setting.turns_with(script)(user, question)  # LangGraph's own first run is slow
    gc.collect()  # or the full collection that the imports have made due would fall on one contestant, by chance
    before, ms, start = _resident("VmRSS"), [], time.perf_counter()
    async with getattr(setting, who)(script, url, embeddings) as turn:
        for number in range(turns):
            recalled = await turn(user, question)
            ms.append((time.perf_counter() - start) * 1000)
            check(number or answer in recalled, f"{who} recalls what the question is about")
            start = time.perf_counter()
        return _Visit(ms, _resident("VmHWM") - before)


def _run_visit(*arguments: object) -> _Visit:
    return asyncio.run(_visit(*arguments))


def _visits(bench: Bench, urls: dict[str, str], person: Memories, turns: int) -> dict[str, list[float | None]]:
    """Medians for each contestant: the ms of each turn, MB of growth, MB read, and round trips."""
    processes = multiprocessing.get_context("forkserver")
    processes.set_forkserver_preload([__name__, *_DRIVERS])  # imports are not timed
    proxies = {who: setting.proxy_to(bench, url) for who, url in urls.items() if "://" in url}
    asked = *setting.question_about(person), person.texts[0]
    samples: dict[str, list[list[float]]] = {who: [] for who in urls}
    for _ in range(bench.size(5, 1)):
        for who in shuffled(list(urls)):
            proxy = proxies.get(who)
            with ProcessPoolExecutor(1, processes) as pool, proxy.counting() if proxy else nullcontext(Traffic()) as t:
                visit = pool.submit(_run_visit, who, proxy.url if proxy else urls[who], person.user, turns, *asked)
                samples[who].append([*visit.result().ms, visit.result().grown])
            samples[who][-1] += [t.received / _MEGABYTE, t.trips]
    medians = {who: np.median(rows, axis=0).tolist() for who, rows in samples.items()}
    return {who: row if who in proxies else [*row[:-2], None, None] for who, row in medians.items()}


def heavy_user(bench: Bench, backend: str = "Postgres", count: int = 20_000) -> Iterator[Figure]:
    world = World(DIMENSIONS)
    person = setting.said_by(world, "ann", bench.size(count, 600))
    urls = {"ours": setting.store_with_messages(bench, world, [person], backend)}
    if backend == "Postgres":
        urls["peer"] = setting.peer_with(bench, world, [person])
    visits = _visits(bench, urls, person, 1)
    (ms, grown, read, trips), theirs = visits["ours"], visits.get("peer", [None] * 4)
    work = f"First turn in a new process, {len(person.texts):,} messages"
    usual = count <= 20_000
    yield Figure(work, "ms", ms, theirs[0])
    if theirs[0]:
        yield Figure("", "times the peer's speed", theirs[0] / ms, at_least=2 if usual else 1)
    yield Figure("", "round trips", trips, theirs[3])
    yield Figure("", "MB read", read, theirs[2], at_most=5 if usual else None)
    yield Figure("", "MB of memory", grown, theirs[1], at_most=50 if usual else None)


def many_memories(bench: Bench, backend: str = "Postgres") -> Iterator[Figure]:
    world = World(DIMENSIONS)
    person, url = setting.said_by(world, "ann", bench.size(25_000, 600)), bench.url(backend)
    with MemoryStore(url, embeddings=world.embeddings, jobs=NO_THREAD) as store:
        fill(store, [person])
        store.user(person.user).recall_context(person.texts[0])  # a store's first search ever measures its model
    urls = {"ours": url}
    if backend == "Postgres":
        settle(url)
        urls["peer"] = setting.peer_with(bench, world, [person])
    visits = _visits(bench, urls, person, 3)
    work = f"A new process, {len(person.texts):,} memories"
    for place, turn in enumerate(("first", "second", "third")):
        theirs = visits["peer"][place] if "peer" in visits else None
        yield Figure("" if place else work, f"ms of the {turn} turn", visits["ours"][place], theirs)
