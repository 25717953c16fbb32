"""The first turn in a new process, across a network, for a user with 100,000 messages."""

from benchmarks.bench import Bench
from benchmarks.network import first_turns, table_of
from benchmarks.report import Result


def run(bench: Bench) -> Result:
    return Result(tables=[table_of(first_turns.heavy_user(bench, count=100_000))])
