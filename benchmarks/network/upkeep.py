"""Work beside the turns: indexing, export and erasure, writers that contend, and a store left idle."""

import time
import tracemalloc
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import redis
from langchain_core.messages import AIMessage, HumanMessage

from benchmarks.bench import Bench
from benchmarks.data import World
from benchmarks.network import setting
from benchmarks.network.setting import NO_THREAD, WORDS, Figure
from benchmarks.timing import Samples, check, seconds_for

_WRITERS = 32


def short_conversations(bench: Bench) -> Iterator[Figure]:
    world, url, count = World(), bench.url(), bench.size(1000, 20)
    near = bench.store(url, embeddings=world.embeddings, jobs=NO_THREAD)
    for number in range(count):
        said, reply = world.texts(2, WORDS)
        near.user("ann").session(number).add_messages([HumanMessage(said), AIMessage(reply)])
    proxy = setting.proxy_to(bench, url)
    store = bench.store(proxy.url, embeddings=world.embeddings, jobs=NO_THREAD)
    ann = store.user("ann")
    store.setup()

    with proxy.counting() as indexing:
        seconds = seconds_for(lambda: store.flush(timeout=3600))
    calls = world.embeddings.batches
    check(not store.jobs.list() and ann.recall_messages(said, k=1), "every conversation is indexed")
    yield Figure(f"Indexing {count:,} short conversations", "round trips each", indexing.trips / count, at_most=5)
    yield Figure("", "embedding calls in all", calls)
    yield Figure("", "seconds", seconds)

    with proxy.counting() as exporting:
        check(ann.export()["counts"]["messages"] == 2 * count, "the export is whole")
    yield Figure("`export` of those", "round trips", exporting.trips, at_most=100)
    tracemalloc.start()
    with proxy.counting() as erasing:
        check(ann.erase()["messages"] == 2 * count and not store.users(), "everything is erased")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    yield Figure("`erase` of those", "round trips", erasing.trips, at_most=100)
    yield Figure("", "MB of memory", peak / 1e6)


def shared_writers(bench: Bench) -> Iterator[Figure]:
    world, each = World(), bench.size(20, 2)
    store = bench.store(setting.proxy_to(bench, bench.url()).url, embeddings=world.embeddings)
    texts, times = world.texts(_WRITERS * (each + 1), WORDS), Samples()
    with ThreadPoolExecutor(_WRITERS) as threads:
        list(threads.map(store.shared.remember, texts[:_WRITERS]))  # opens the connections
        seconds = seconds_for(
            lambda: list(threads.map(lambda text: times.time(store.shared.remember, text), texts[_WRITERS:]))
        )
    check(sum(1 for _ in store.shared.list()) == len(texts), "every write is stored")
    yield Figure(f"{_WRITERS} writers to the shared scope", "writes a second", len(times.ms) / seconds, at_least=230)
    yield Figure("", "longest wait, ms", max(times.ms), at_most=1000)


def idle_store(bench: Bench) -> Iterator[Figure]:
    url, (rest, watched) = bench.url("Redis"), bench.size((30, 20), (0.1, 0.1))
    observer = bench.enter_context(redis.Redis.from_url(url))
    bench.store(url).user("ann").remember("Likes tea.")
    time.sleep(rest)
    before = observer.info("stats")["total_commands_processed"]
    time.sleep(watched)
    commands = observer.info("stats")["total_commands_processed"] - before - 1
    yield Figure(f"A store on Redis, idle for {rest:g} s", f"commands in the next {watched:g} s", commands, at_most=300)
