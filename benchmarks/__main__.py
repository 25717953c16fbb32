"""Runs this package, its peers and a bare driver on real Postgres and Redis, and prints Markdown tables."""

import argparse
import importlib
import os
import platform
import sys
import time
from collections.abc import Iterator, Sequence
from importlib.metadata import version
from pathlib import Path

import psycopg
import redis

from benchmarks import report
from benchmarks.bench import Bench
from testkit.servers import postgres_server, redis_server

GROUPS = {
    "peers": ["recall", "bulk", "history", "agent", "stores", "billing"],
    "scale": ["turn_recall", "many_users", "one_collection", "write_then_search", "concurrency"],
    "production": ["network", "network_others", "network_largest"],
    "interfaces": ["width", "startup", "inspector"],
}
SECTIONS = [section for sections in GROUPS.values() for section in sections]


def _arguments(words: Sequence[str] | None) -> argparse.Namespace:
    listing = "\n".join(f"  {group}: {' '.join(sections)}" for group, sections in GROUPS.items())
    parser = argparse.ArgumentParser(
        "python -m benchmarks",
        description=__doc__,
        epilog=f"groups and their sections:\n{listing}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("sections", nargs="*", metavar="section", help="sections or groups; by default all")
    parser.add_argument("--quick", action="store_true", help="tiny sizes, which only show that it runs")
    parser.add_argument("--conversations", type=Path, metavar="FILE", help="for billing: see docs/context.md")
    parser.add_argument("--json", type=Path, metavar="FILE", help="save here, keeping the file's other sections")
    parser.add_argument("--saved", type=Path, metavar="FILE", help="measure nothing, and show the results in this file")
    parser.add_argument("--chart", type=Path, metavar="FILE", help="draw the comparisons, as .svg or .png")
    arguments = parser.parse_args(words)
    if unknown := set(arguments.sections) - {*GROUPS, *SECTIONS}:
        parser.error(f"there is no section {', '.join(sorted(unknown))}. Choose from:\n{listing}")
    chosen = [section for name in arguments.sections or GROUPS for section in GROUPS.get(name, [name])]
    arguments.sections = list(dict.fromkeys(chosen))
    return arguments


def _conditions(postgres_url: str, redis_url: str, quick: bool) -> str:
    with psycopg.connect(postgres_url) as connection, redis.Redis.from_url(redis_url) as client:
        [(postgres, fsync, pgvector)] = connection.execute(
            "SELECT split_part(current_setting('server_version'), ' ', 1), current_setting('fsync'), default_version "
            "FROM pg_available_extensions WHERE name = 'vector'"
        )
        settings = client.config_get("append*")
        syncing = settings["appendfsync"] if settings["appendonly"] == "yes" else "off"
        servers = f"Postgres {postgres} (fsync {fsync}), pgvector {pgvector}, "
        servers += f"Redis {client.info()['redis_version']} (fsync {syncing})"
    packages = ", ".join(f"{name} {version(name)}" for name in ("langchain", "langgraph", "langchain-postgres"))
    machine = f"{os.cpu_count()} cores ({platform.machine()}), Python {platform.python_version()}"
    return f"Measured on {machine}, {servers}, {packages}." + (
        " Quick sizes: the figures mean little." if quick else ""
    )


def _measure(sections: Sequence[str], quick: bool, chats: Path | None) -> Iterator[tuple[str, report.Result]]:
    with postgres_server(durable=True) as postgres_url, redis_server(durable=True) as redis_url:
        conditions = _conditions(postgres_url, redis_url, quick)
        for section in sections:
            started = time.monotonic()
            with Bench(postgres_url, redis_url, quick, chats) as bench:
                result = importlib.import_module(f"benchmarks.{section}").run(bench)
            print(f"{section}: {time.monotonic() - started:.0f} s", file=sys.stderr)
            result.conditions = conditions
            yield section, result


def main(words: Sequence[str] | None = None) -> None:
    arguments = _arguments(words)
    results: list[report.Result] = []
    try:
        if arguments.saved:
            saved = report.load(arguments.saved)
            results = [saved[section] for section in arguments.sections if section in saved]
        else:
            for section, result in _measure(arguments.sections, arguments.quick, arguments.conversations):
                results.append(result)
                if arguments.json:
                    report.save(arguments.json, section, result)
    finally:
        print(report.markdown(results))  # a section that fails does not hide those before it
    if arguments.chart:
        from benchmarks.chart import draw

        draw(results, arguments.chart)


if __name__ == "__main__":
    main()
