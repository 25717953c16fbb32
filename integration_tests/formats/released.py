"""Loads the dumps of released formats into empty databases."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

from integration_tests.contract.support import redis_at, run_sql


def folder_of(version):
    return Path(__file__).parent / f"v{version}"


def dump_path(backend, version, encrypted):
    name = f"{backend}.encrypted" if encrypted else backend
    return folder_of(version) / f"{name}.{'jsonl' if backend == 'redis' else 'sql'}"


def exported_path(backend, version, encrypted):
    """What the users' and tenants' `export()` gave when the dump was made."""
    return dump_path(backend, version, encrypted).with_suffix(".exported.json")


def backend_of(url):
    return url.partition(":")[0].removesuffix("ql").removesuffix("+cluster")


def load_format(url, version, encrypted=False):
    backend = backend_of(url)
    dump = dump_path(backend, version, encrypted).read_text(encoding="utf-8")
    if backend == "sqlite":
        with closing(sqlite3.connect(url.removeprefix("sqlite:///"))) as db:
            db.executescript(dump)
    elif backend == "postgres":
        run_sql(url, dump)
    else:
        with redis_at(url) as client:
            for command, *arguments in map(json.loads, dump.splitlines()):
                client.execute_command(command, *(str(argument).encode("latin-1") for argument in arguments))
