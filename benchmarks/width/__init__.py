"""Every feature through every interface, on each back end, with some data and with ten times as much."""

import sys
import time
from collections import defaultdict

from benchmarks.bench import BACKENDS, Bench
from benchmarks.report import Cell, Result, Table, number
from benchmarks.timing import Samples, check
from benchmarks.width import adapters, api, front_doors, other_data
from benchmarks.width.subject import Feature, Subject

INTERFACES = {
    "store": api.blocking,
    "async": api.awaited,
    "tool": adapters.tools,
    "middleware": adapters.middleware,
    "history": adapters.history,
    "graph": adapters.graph,
    "command line": front_doors.command_line,
    "MCP": front_doors.mcp,
    "MCP over HTTP": front_doors.mcp_over_http,
    "tenant": api.in_tenant,
    "encrypted": api.encrypted,
    "n8n's history": other_data.histories,
    "n8n's vectors": other_data.vectors,
}
_GROWTH = 10
_UNCOUNTED = 2
_PATIENCE = 1  # seconds, with preparation, after which a feature is not repeated further


def run(bench: Bench) -> Result:
    small = bench.size(500, 6)
    times: dict[tuple[str, str, bool], dict[str, list[float]]] = defaultdict(dict)
    for backend in BACKENDS:
        print(f"  {backend}", file=sys.stderr)
        with bench.case() as case:
            subjects = [Subject(case, backend, size) for size in (small, _GROWTH * small)]
            for interface, features_of in INTERFACES.items():
                for pair in zip(*map(features_of, subjects), strict=True):
                    for subject in subjects:
                        subject.store.flush()
                    repeats = bench.size(3 if pair[0].touches_all else 9, 1)
                    times[pair[0].name, interface, pair[0].touches_all][backend] = _p50s(pair, interface, repeats)

    rows: list[list[Cell]] = []
    for (name, interface, touches_all), by_backend in times.items():
        growth = max(large / little for little, large in by_backend.values())
        figures = [" → ".join(map(number, pair)) if (pair := by_backend.get(one)) else None for one in BACKENDS]
        rows.append([name, interface, *figures, growth, f"{_GROWTH}x" if touches_all else ""])
    rows.sort(key=lambda row: row[-2], reverse=True)
    note = (
        f"One user has {small:,} memories and a conversation of {small:,} messages, and then {_GROWTH} times as many. "
        "The last column marks work that must read or write all of them. Chat models answer at once. Commands run in "
        "this process, on a keyword-only store that each opens anew, and the MCP client is in this process too. "
        "`port` is given a workflow with a tool for every 100 memories. A slow call is repeated less."
    )
    columns = ["Feature", "Interface", *BACKENDS, "Worst growth", "Expected"]
    return Result(tables=[Table("Every feature, small → large (p50 ms)", columns, rows, note)])


def _p50s(pair: tuple[Feature, ...], interface: str, repeats: int) -> list[float]:
    """The first calls of each, which load what it keeps, are not counted."""
    times, started = [Samples() for _ in pair], time.monotonic()
    for done in range(_UNCOUNTED + repeats):
        if done >= 2 and time.monotonic() - started > _PATIENCE:
            break
        for feature, samples in zip(pair, times, strict=True):
            result = samples.time(feature.call, feature.prepare())
            check(feature.worked(result), f"{feature.name} works through the {interface} (got {result!r:.200})")
    return [Samples(samples.ms[_UNCOUNTED:] or samples.ms[-1:]).p50 for samples in times]
