"""200 conversations at once on one event loop: throughput, the slowest turns, and how late the loop runs."""

import asyncio
import gc
import random
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from langchain_core.runnables import Runnable

from benchmarks.bench import BACKENDS, Bench
from benchmarks.contestants import fill
from benchmarks.data import World
from benchmarks.report import Cell, Result, Table
from benchmarks.timing import Samples, check
from benchmarks.turns import Script, config_for
from langchain_memtools import MemoryMiddleware

_BEAT = 0.005
_TURNS = 3


def run(bench: Bench) -> Result:
    world = World()
    script = Script(world)
    people = [world.memories(f"user-{n}", bench.size(100, 10)) for n in range(bench.size(200, 5))]
    users, pause = [one.user for one in people], bench.size(5.0, 0.02)
    loads = {"flat out": 0, f"pauses of about {pause:g} s": pause}

    def measure(name: str, agent: Runnable) -> list[list[Cell]]:
        asyncio.run(_converse(agent, script, users[:2], 0))  # opens connections, and loads any model
        rows: list[list[Cell]] = []
        for load, mean in loads.items():
            with _collections() as pauses:
                figures = asyncio.run(_converse(agent, script, users, mean))
            rows.append([name, load, *figures, max(pauses, default=0.0)])
        return rows

    rows = measure("no memory", script.agent())
    stores = {backend: (backend, world.embeddings) for backend in BACKENDS}
    if not bench.quick:  # the model may have to be downloaded
        stores["Postgres, local model"] = ("Postgres", "local")
    for name, (backend, embeddings) in stores.items():
        with bench.case() as case:
            store = case.store(case.url(backend), embeddings=embeddings)
            fill(store, people)
            rows += measure(name, script.agent(middleware=[MemoryMiddleware(store)]))
            saved = {len(store.user(user).session(user).transcript()) for user in users[2:]}
            check(saved == {4 * _TURNS * len(loads)}, "every conversation was saved whole")
    columns = [
        "Memory",
        "Load",
        "Turns a second",
        "Turn p50 ms",
        "Turn p99 ms",
        "Lag p50 ms",
        "Lag p99 ms",
        "Worst lag ms",
        "Longest garbage collection ms",
    ]
    note = (
        f"Each turn calls one tool, and the model answers at once. Lag is how late a {_BEAT * 1000:g} ms timer fires. "
        "Flat out, the loop is always behind with the agents' own steps, as the row with no memory shows; with pauses, "
        "lag is what blocks it."
    )
    return Result(tables=[Table(f"{len(users)} concurrent conversations", columns, rows, note)])


@contextmanager
def _collections() -> Iterator[list[float]]:
    """The milliseconds of each garbage collection, which stops the loop whatever the memory does."""
    pauses: list[float] = []
    started = 0.0

    def note(phase: str, _: object) -> None:
        nonlocal started
        if phase == "start":
            started = time.perf_counter()
        else:
            pauses.append((time.perf_counter() - started) * 1000)

    gc.collect()
    gc.callbacks.append(note)
    try:
        yield pauses
    finally:
        gc.callbacks.remove(note)


async def _converse(agent: Runnable, script: Script, users: Sequence[str], mean_pause: float) -> list[Cell]:
    turns, lags, chance = Samples(), Samples(), random.Random(0)

    async def beat() -> None:
        while True:
            due = time.perf_counter() + _BEAT
            await asyncio.sleep(_BEAT)
            lags.ms.append((time.perf_counter() - due) * 1000)

    async def talk(user: str) -> None:
        for _ in range(_TURNS):
            await asyncio.sleep(chance.uniform(0.5, 1.5) * mean_pause)
            question, start = script.question(), time.perf_counter()
            state = await agent.ainvoke({"messages": question}, config_for(user))
            turns.ms.append((time.perf_counter() - start) * 1000)
            check(state["messages"][-1].text == script.answer(question), "each conversation gets its own answer")

    heart, began = asyncio.create_task(beat()), time.perf_counter()
    await asyncio.gather(*map(talk, users))
    rate = len(turns.ms) / (time.perf_counter() - began)
    await asyncio.sleep(2 * _BEAT)  # so that a beat which is overdue is counted
    heart.cancel()
    return [rate, turns.p50, turns.percentile(99), lags.p50, lags.percentile(99), max(lags.ms)]
