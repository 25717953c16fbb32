"""What a new process pays: importing the package, and running a command."""

import subprocess
import sys
from functools import partial
from pathlib import Path

from benchmarks.bench import Bench
from benchmarks.report import Cell, Result, Table, verdict
from benchmarks.timing import check, race
from langchain_memtools import MemoryStore

_HELP_MS = 300
_HEAVY = ("psycopg", "redis", "sqlalchemy", "fastembed", "onnxruntime", "openai", "mcp", "langchain_classic")
_IMPORTS = (
    "import langchain_memtools",
    "from langchain_memtools import MemoryStore",
    "from langchain_memtools import create_memory_agent",
    "from langchain.agents import create_agent",
)


def _output(command: list[str], _: object = None) -> str:
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def run(bench: Bench) -> Result:
    url, memtools = bench.url("SQLite"), str(Path(sys.executable).with_name("memtools"))
    with MemoryStore(url) as store:
        store.user("ann").remember("Ann likes tea.")
    report = f"import sys; print(*sorted(set({_HEAVY}) & set(sys.modules)))"
    commands = {code: [sys.executable, "-c", f"{code}; {report}"] for code in ("pass", *_IMPORTS)}
    commands["memtools --help"] = [memtools, "--help"]
    commands["memtools recall"] = [memtools, "recall", "tea", "--url", url, "--user", "ann"]
    times = race({name: partial(_output, command) for name, command in commands.items()}, range(bench.size(7, 1)), 1)
    check("recall" in times["memtools --help"].results[0], "the help lists the commands")
    check("likes tea" in times["memtools recall"].results[0], "the command finds the memory")

    rows: list[list[Cell]] = []
    for name, samples in times.items():
        outcome: list[Cell] = [None, None, None]
        if name == "memtools --help":
            outcome = [None, f"{_HELP_MS} ms", verdict(samples.p50 <= _HELP_MS)]
        elif "langchain_memtools" in name:
            loaded = samples.results[0].split()
            outcome = [", ".join(loaded) or "none", "none", verdict(not loaded)]
        rows.append([f"`{name}`", samples.p50, *outcome])
    columns = ["A new process runs", "p50 ms", "Heavy modules loaded", "Target", ""]
    note = f"`pass` and `create_agent` are for comparison. The heavy modules are {', '.join(_HEAVY)}."
    return Result(tables=[Table("Start-up", columns, rows, note)])
