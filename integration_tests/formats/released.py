"""Loads the dumps of released formats into empty databases."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

from integration_tests.contract.support import redis_at, run_sql

FOLDER = Path(__file__).parent / "v1"


def backend_of(url):
    return url.partition(":")[0].removesuffix("ql").removesuffix("+cluster")


def load_format_1(url):
    backend = backend_of(url)
    dump = (FOLDER / f"{backend}.{'jsonl' if backend == 'redis' else 'sql'}").read_text(encoding="utf-8")
    if backend == "sqlite":
        with closing(sqlite3.connect(url.removeprefix("sqlite:///"))) as db:
            db.executescript(dump)
    elif backend == "postgres":
        run_sql(url, dump)
    else:
        with redis_at(url) as client:
            for command, *arguments in map(json.loads, dump.splitlines()):
                client.execute_command(command, *(str(argument).encode("latin-1") for argument in arguments))
