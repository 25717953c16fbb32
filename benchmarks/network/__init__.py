"""Production's conditions: Postgres across a network, heavy users, new processes and many conversations at once."""

from collections.abc import Iterable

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
    upkeep.idle_store,
)


def table_of(figures: Iterable[Figure]) -> Table:
    columns = ["Work", "Measure", "Ours", "Peer", "Target", ""]
    return Table(f"Across a network, {LATENCY * 1000:g} ms a round trip", columns, [one.cells() for one in figures])


def run(bench: Bench) -> Result:
    figures: list[Figure] = []
    for measure in CASES:
        with bench.case() as case:
            figures += measure(case)
    return Result(tables=[table_of(figures)])
