"""What the first network cases cost on Redis, through the proxy, and on SQLite. Neither can compare vectors itself."""

from benchmarks.bench import Bench
from benchmarks.network import first_turns, many_turns
from benchmarks.report import Cell, Result, Table

_BACKENDS = ("Redis", "SQLite")


def run(bench: Bench) -> Result:
    rows: list[list[Cell]] = []
    for measure in (first_turns.heavy_user, first_turns.many_memories, many_turns.taking_turns):
        columns = []
        for backend in _BACKENDS:
            with bench.case() as case:
                columns.append(list(measure(case, backend)))
        rows += [[*same[0][:2], *(one.ours for one in same)] for same in zip(*columns, strict=True)]
    return Result(tables=[Table("The same on Redis and SQLite", ["Work", "Measure", *_BACKENDS], rows)])
