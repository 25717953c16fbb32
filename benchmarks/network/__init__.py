"""Production's conditions: Postgres across a network, heavy users, new processes and many conversations at once."""

import sys
import time
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor

from benchmarks.bench import Bench
from benchmarks.network import first_turns, many_turns, upkeep
from benchmarks.network.setting import LATENCY, Figure
from benchmarks.report import Result, Table

CASES = (
    first_turns.heavy_user,
    first_turns.many_memories,
    many_turns.taking_turns,
    many_turns.all_at_once,
    many_turns.warm_trips,
    upkeep.short_conversations,
    upkeep.shared_writers,
)


def table_of(figures: Iterable[Figure]) -> Table:
    columns = ["Work", "Measure", "Ours", "Peer", "Target", ""]
    return Table(f"Across a network, {LATENCY * 1000:g} ms a round trip", columns, [one.cells() for one in figures])


def run(bench: Bench) -> Result:
    figures: list[Figure] = []
    with ThreadPoolExecutor(1) as thread, bench.case() as idle_case:
        idle = thread.submit(list, upkeep.idle_store(idle_case))  # it only waits, and nothing else here uses Redis
        for measure in CASES:
            started = time.monotonic()
            with bench.case() as case:
                for figure in measure(case):
                    figures.append(figure)
                    print(*figure[:4], sep=" | ", file=sys.stderr)  # a later case may fail
            print(f"  {measure.__name__}: {time.monotonic() - started:.0f} s", file=sys.stderr)
        figures += idle.result()
    return Result(tables=[table_of(figures)])
