"""Upgrading a store: at once from many processes, when cut short, by an administrator, and when it may not be."""

import subprocess
import sys

import pytest

from integration_tests.contract.support import NO_THREAD, everything_in, redis_at, run_sql
from integration_tests.formats.released import backend_of, load_format
from langchain_memtools import Conflict, MemoryStore
from langchain_memtools.storage import open_backend, spaces
from langchain_memtools.storage.contract import FORMAT_VERSION
from langchain_memtools.storage.redis import migrations as on_redis
from langchain_memtools.storage.sql.migrations import postgres_setup_sql
from langchain_memtools.storage.sql.schema import MIGRATIONS
from testkit import servers
from testkit.embeddings import WordEmbeddings

sql_only = pytest.mark.parametrize("url", ["sqlite", "postgres"], indirect=True)
POSTGRES_SCHEMA = """
SELECT concat_ws(' ', table_name, column_name, udt_name, collation_name, is_nullable, column_default)
FROM information_schema.columns WHERE table_schema = 'public'
UNION ALL SELECT indexdef FROM pg_indexes WHERE schemaname = 'public'
UNION ALL SELECT concat_ws(' ', relname, reloptions, relrowsecurity) FROM pg_class WHERE relname LIKE 'memtools%'
"""
SQLITE_SCHEMA = """
SELECT name || ' ' || replace(replace(sql, char(10), ''), ' ', '') FROM sqlite_master WHERE sql IS NOT NULL
"""


def schema_of(url):
    query = SQLITE_SCHEMA if backend_of(url) == "sqlite" else POSTGRES_SCHEMA
    return sorted(run_sql(url, query)), sorted(run_sql(url, "SELECT * FROM memtools_meta"))


def stored_format(url):
    if backend_of(url) != "redis":
        return int(run_sql(url, "SELECT value FROM memtools_meta WHERE name = 'format'")[0][0])
    with redis_at(url) as client:
        return int(client.get("memtools:format"))


def migrate(url):
    """Runs the migrations and no job, and returns the upgrade job that they queued."""
    backend = open_backend(url, schema=None, read_only=False, timeout=30)
    try:
        backend.connection.ready()
        if backend.vectors:
            backend.vectors.enable()
        return backend.queue.get(spaces.STORE, spaces.UPGRADE_JOB, "")
    finally:
        backend.connection.close()


@pytest.fixture
def second_url(url, request, tmp_path):
    if backend_of(url) == "sqlite":
        yield f"sqlite:///{tmp_path / 'second.db'}"
    else:
        with servers.fresh_postgres_database(request.getfixturevalue("postgres_server_url")) as second:
            yield second


@sql_only
@pytest.mark.parametrize("version", [1, 2])
def test_a_released_store_is_migrated_to_the_schema_of_a_new_one(url, second_url, version):
    load_format(url, version)
    migrate(url)
    migrate(second_url)
    assert schema_of(url) == schema_of(second_url)


@pytest.mark.parametrize("old", [False, True], ids=["new", "format 1"])
def test_only_a_store_with_data_gets_an_upgrade_job_and_either_shuts_out_the_last_release(any_url, old):
    if old:
        load_format(any_url, 1)
    job = migrate(any_url)
    assert (job is not None, stored_format(any_url)) == (old, FORMAT_VERSION)
    before = everything_in(any_url)
    assert (migrate(any_url), everything_in(any_url)) == (job, before)


@pytest.mark.parametrize("url", ["postgres"], indirect=True)
@pytest.mark.parametrize("old", [False, True], ids=["new", "format 1"])
def test_the_printed_sql_does_what_the_store_would_and_can_be_run_twice(url, second_url, old):
    if old:
        load_format(url, 1)
        load_format(second_url, 1)
    run_sql(url, postgres_setup_sql(), postgres_setup_sql())
    migrate(second_url)
    assert schema_of(url) == schema_of(second_url)
    assert sorted(everything_in(url).splitlines()) == sorted(everything_in(second_url).splitlines())


START = """
import sys
from langchain_memtools.storage import open_backend
backend = open_backend(sys.argv[1], schema=None, read_only=False, timeout=60)
print(flush=True)
sys.stdin.read()
backend.connection.ready()
"""


@pytest.mark.parametrize("old", [False, True], ids=["new", "format 1"])
def test_eight_processes_that_start_at_once_run_each_migration_once(url, old):
    if old:
        load_format(url, 1)
    command = [sys.executable, "-c", START, url]
    processes = [subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) for _ in range(8)]
    for process in processes:
        with process.stdout:
            process.stdout.readline()
    for process in processes:
        process.stdin.close()
    assert [process.wait() for process in processes] == [0] * 8
    job = migrate(url)
    assert (job and job.version) == (1 if old else None)  # a second run would have raised the version


KILLED = """
import os, sys
from langchain_memtools.storage import open_backend
from langchain_memtools.storage.sql.schema import MIGRATIONS, SqlMigration

def half_done(dialect):
    yield "ALTER TABLE memtools_jobs ADD COLUMN half text"

class Fatal(str):
    def __getattribute__(self, name):  # the first use of the statement, by any driver
        os._exit(9)

MIGRATIONS.append(SqlMigration(2, lambda dialect: [*half_done(dialect), Fatal("SELECT 1")]))
open_backend(sys.argv[1], schema=None, read_only=False, timeout=60).connection.ready()
"""


@sql_only
def test_a_process_killed_in_a_migration_keeps_those_before_it_and_nothing_of_that_one(url, second_url):
    load_format(url, 1)
    assert subprocess.run([sys.executable, "-c", KILLED, url], check=False).returncode == 9
    assert stored_format(url) == FORMAT_VERSION
    migrate(url)
    migrate(second_url)
    assert schema_of(url) == schema_of(second_url)


def test_redis_goes_on_from_the_migration_that_failed(redis_url, monkeypatch):
    load_format(redis_url, 1)
    released = list(on_redis.MIGRATIONS)
    monkeypatch.setattr(on_redis, "MIGRATIONS", [*released, "error('cut short')"])
    with pytest.raises(Exception, match="cut short"):
        migrate(redis_url)
    monkeypatch.setattr(on_redis, "MIGRATIONS", [*released, "redis.call('INCR', KEYS[1] .. ':runs')"])
    assert migrate(redis_url).version == migrate(redis_url).version == 1
    with redis_at(redis_url) as client:
        assert [client.get(key) for key in client.scan_iter("*:runs")] == [b"1"]


def test_a_read_only_store_leaves_an_earlier_format_as_it_is(url):
    load_format(url, 1)
    before = everything_in(url)
    with MemoryStore(url, WordEmbeddings(8), read_only=True) as store:
        if backend_of(url) == "redis":
            assert store.user("ann").get("tea").text == "Likes black tea"
        else:
            with pytest.raises(Conflict, match=r"earlier release.*memtools setup"):
                store.users()
    assert everything_in(url) == before


@pytest.mark.parametrize("mark", ["0", "-1", "one"])
def test_a_format_that_never_was_takes_no_writes(url, mark):
    load_format(url, 1)
    if backend_of(url) == "redis":
        with redis_at(url) as client:
            client.set("memtools:format", mark)
    else:
        run_sql(url, f"UPDATE memtools_meta SET value = '{mark}' WHERE name = 'format'")
    before = everything_in(url)
    with MemoryStore(url, jobs=NO_THREAD) as store, pytest.raises(Conflict, match=f"format version '{mark}'"):
        store.user("ann").remember("tea")
    assert everything_in(url) == before


def test_the_last_migration_reaches_the_current_format():
    formats = [migration.format for migration in MIGRATIONS]
    assert (formats, formats[-1]) == (sorted(formats), FORMAT_VERSION)
