"""Turns in a process that has been running: many users in turn, many at once, and one alone."""

import asyncio
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractAsyncContextManager, nullcontext

from langchain_core.messages import HumanMessage

from benchmarks.bench import Bench
from benchmarks.data import Memories, World
from benchmarks.network import setting
from benchmarks.network.setting import DIMENSIONS, NO_THREAD, Figure, Turn
from benchmarks.timing import Samples, check, shuffled
from benchmarks.turns import IdleMiddleware, Script, config_for
from langchain_memtools import MemoryMiddleware, MemoryStore
from langchain_memtools.store.internals import runtime_of
from testkit.proxy import LatencyProxy, Traffic

_SMALL_CACHE = 4_000_000


def _question(script: Script, world: World, person: Memories) -> str:
    """A new one each time, about the person's first message."""
    text, vector = setting.question_about(person)
    question = script.question(f"{text} And {world.texts(1, 4)[0]}?")
    world.embeddings.teach([question], vector)
    return question


def taking_turns(bench: Bench, backend: str = "Postgres") -> Iterator[Figure]:
    world = World(DIMENSIONS)
    script = Script(world)
    people = [setting.said_by(world, f"user-{n}", bench.size(2000, 600)) for n in range(bench.size(30, 2))]
    url = setting.store_with_messages(bench, world, people, backend)
    proxy = None if backend == "SQLite" else setting.proxy_to(bench, url)

    async def play(turn: Turn, through: LatencyProxy | None, store: MemoryStore | None) -> list[float | None]:
        """The p50 ms, and the kB read and trips for each turn, of a third round of turns."""
        for _ in range(3):
            times = Samples()
            if store:
                runtime_of(store).indexes.wait()
            with through.counting() if through else nullcontext(Traffic()) as traffic:
                for person in people:
                    question, start = _question(script, world, person), time.perf_counter()
                    recalled = await turn(person.user, question)
                    times.ms.append((time.perf_counter() - start) * 1000)
                    check(person.texts[0] in recalled, "each turn recalls what its question is about")
                if store:
                    store.flush()  # indexing the turns is part of their cost
        counts = [traffic.received / 1000 / len(people), traffic.trips / len(people)]
        return [times.p50, *(counts if through else [None, None])]

    async def play_peer(through: LatencyProxy) -> list[float | None]:
        async with setting.peer(script, through.url, world.embeddings) as turn:
            return await play(turn, through, None)

    theirs: list[float | None] = [None] * 3
    if backend == "Postgres":
        theirs = asyncio.run(play_peer(setting.proxy_to(bench, setting.peer_with(bench, world, people))))
    cases = (
        (f"{len(people)} users with {len(people[0].texts):,} messages each take turns", {}, 100),
        ("The same with a 4 MB cache", {"cache_bytes": _SMALL_CACHE}, 300),
    )
    for work, options, most in cases:
        with MemoryStore(proxy.url if proxy else url, embeddings=world.embeddings, jobs=NO_THREAD, **options) as store:
            ms, read, trips = asyncio.run(play(setting.turns_of(script, store), proxy, store))
        yield Figure(work, "ms a turn", ms, theirs[0])
        yield Figure("", "kB read a turn, with its indexing", read, theirs[1], at_most=most)
        yield Figure("", "round trips a turn, with its indexing", trips, theirs[2])


def all_at_once(bench: Bench) -> Iterator[Figure]:
    world = World()
    script = Script(world)
    people = [setting.said_by(world, f"user-{n}", bench.size(50, 6)) for n in range(bench.size(200, 4))]
    ours = setting.proxy_to(bench, setting.store_with_messages(bench, world, people))
    theirs = setting.proxy_to(bench, setting.peer_with(bench, world, people))
    turns = bench.size(2, 1)

    async def rate(contestant: AbstractAsyncContextManager[Turn]) -> float:
        async def talk(turn: Turn, person: Memories, count: int) -> None:
            for _ in range(count):
                await turn(person.user, _question(script, world, person))

        async with contestant as turn:
            await asyncio.gather(*(talk(turn, person, 1) for person in people))  # opens the connections
            start = time.perf_counter()
            await asyncio.gather(*(talk(turn, person, turns) for person in people))
            return turns * len(people) / (time.perf_counter() - start)

    contestants = {
        "ours": setting.ours(script, ours.url, world.embeddings),
        "peer": setting.peer(script, theirs.url, world.embeddings),
        "none": nullcontext(setting.turns_with(script)),
        "idle": nullcontext(setting.turns_with(script, IdleMiddleware())),
    }
    rates = {name: asyncio.run(rate(contestants[name])) for name in shuffled(list(contestants))}
    yield Figure(f"{len(people)} async conversations", "turns a second", rates["ours"], rates["peer"])
    yield Figure("", "times the peer's speed", rates["ours"] / rates["peer"], at_least=2.5)
    yield Figure("", "turns a second with no memory", rates["none"])
    yield Figure("", "turns a second with a middleware that does nothing", rates["idle"])


def warm_trips(bench: Bench) -> Iterator[Figure]:
    world = World()
    script, person = Script(world), setting.said_by(world, "ann", 200)
    proxy = setting.proxy_to(bench, setting.store_with_messages(bench, world, [person]))
    store = bench.store(proxy.url, embeddings=world.embeddings, jobs=NO_THREAD)
    agent, user = script.agent(middleware=[MemoryMiddleware(store)]), store.user(person.user)

    def trips_of_turn(given: Callable[[str], object]) -> int:
        store.flush()  # as between a person's turns, the last one has been indexed
        with proxy.counting() as traffic:
            state = agent.invoke({"messages": given(_question(script, world, person))}, config_for(person.user))
        check(person.texts[0] in [item["passage"] for item in state["recalled"]], "the turn recalls")
        return traffic.trips

    def trips_of_remember() -> int:
        with proxy.counting() as traffic:
            user.remember(world.texts(1, setting.WORDS)[0])
        return traffic.trips

    remembering = [trips_of_remember() for _ in range(3)][-1]
    for given, form in ((HumanMessage, "a `HumanMessage`"), (str, "a string")):
        trips = [trips_of_turn(given) for _ in range(4)][-1]
        yield Figure(f"A warm turn with one tool call, given {form}", "round trips", trips, at_most=5)
    yield Figure("`remember`", "round trips", remembering, at_most=3)
