"""Poolers, restricted roles, schemas, partitions, many threads, passwords, and what an open store leaves behind."""

import asyncio
import contextlib
import logging
import re
import secrets
import stat
import subprocess
import sys
import time
import traceback
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote, urlsplit

import psycopg
import pytest

from integration_tests.contract.support import NO_THREAD, Breakable, echo_model, run_sql, texts
from integration_tests.formats.released import load_format
from langchain_memtools import InvalidInput, JobOptions, MemoryStore, MemtoolsError, NotFound, Unavailable
from langchain_memtools.storage.sql.migrations import postgres_setup_sql
from langchain_memtools.store.internals import runtime_of
from testkit import servers
from testkit.embeddings import WordEmbeddings
from testkit.process import wait_until


def use_everything(url, **options):
    with MemoryStore(url, WordEmbeddings(), echo_model(), extract=True, jobs=NO_THREAD, **options) as store:
        store.setup()
        store.views.create("v", refresh="continuous")
        ann = store.user("ann")
        ann.remember_many(["green tea", "red bicycle"])
        ann.session("s", ttl=1000).add_messages(["my parrot"])
        store.flush()
        store.reembed(WordEmbeddings(32, model="new"))
        store.flush()
        assert texts(ann.recall("parrot", k=1)) == texts(ann.recall_messages("parrot")) == ["my parrot"]
        assert (ann.view("v").status, store.jobs.list("failed")) == ("ready", [])
        assert ann.erase()["memories"] == 3


def with_login(url, login):
    parts = urlsplit(url)
    return parts._replace(netloc=f"{login}@{parts.netloc.rpartition('@')[2]}").geturl()


def test_postgres_16_upgrades_an_old_store_and_does_everything(start_server, monkeypatch):
    monkeypatch.setattr("langchain_memtools.search.cache.LARGE", 100)
    url = start_server(lambda: servers.Postgres(version="16")).url
    assert run_sql(url, "SHOW server_version")[0][0].startswith("16.")
    use_everything(url, schema="fresh")
    load_format(url, 1)
    with MemoryStore(url, WordEmbeddings(8), jobs=NO_THREAD) as store:
        assert store.user("ann").get("tea").text == "Likes black tea"
        store.user("many").session("s").add_messages([f"my note{n}" for n in range(600)])
        for _ in range(4):  # a scan, a scan while words load, a scan that asks for the HNSW index, and that index
            store.flush()
            assert "my note77" in store.user("many").recall_context("What was my note77?").text
            runtime_of(store).indexes.wait()
    assert run_sql(url, "SELECT 1 FROM pg_indexes WHERE indexdef LIKE '%USING hnsw%'")


def test_idle_stores_hold_none_of_a_poolers_server_connections(pgbouncer_url, monkeypatch):
    fetch = psycopg.Pipeline._fetch_gen

    def flush_late(pipeline, *, flush):
        time.sleep(0.05 * flush)  # as when the thread loses the processor, and the pooler has its answer first
        return fetch(pipeline, flush=flush)

    monkeypatch.setattr(psycopg.Pipeline, "_fetch_gen", flush_late)
    with contextlib.ExitStack() as stores:
        for number in range(4):  # the pooler has two
            store = stores.enter_context(MemoryStore(pgbouncer_url, jobs=NO_THREAD, timeout=3))
            store.user("ann").remember(f"note {number}", "one")
        assert len(store.user("ann").versions("one")) == 3


def test_eight_threads_work_through_a_transaction_pooler(pgbouncer_url):
    def work(number):
        user = store.user(number % 4)
        for count in range(50):
            text = f"note{number}x{count}"
            user.remember(text)
            user.session(number).add_messages([text])
            assert text in texts(user.recall(text))
        return len(user.session(number).transcript())

    with MemoryStore(pgbouncer_url, WordEmbeddings()) as store, ThreadPoolExecutor(8) as pool:
        assert list(pool.map(work, range(8))) == [50] * 8


def test_more_threads_than_connections_all_get_their_turn(any_url):
    with MemoryStore(any_url, timeout=60) as store, ThreadPoolExecutor(300) as pool:
        list(pool.map(lambda n: store.user(n % 50).session("s").add_messages(["x" * 50_000]), range(600)))
        assert [len(store.user(n).session("s").transcript()) for n in range(50)] == [12] * 50


@pytest.fixture
def role(postgres_url):
    name = f"memtools_test_{secrets.token_hex(4)}"
    run_sql(postgres_url, f"CREATE ROLE {name} LOGIN PASSWORD 'rows-only'")
    yield name
    run_sql(postgres_url, f"DROP OWNED BY {name}", f"DROP ROLE {name}")


def test_a_role_that_may_only_read_and_write_rows_can_do_everything(postgres_url, role):
    url = with_login(postgres_url, f"{role}:rows-only")
    grants = (
        f"GRANT USAGE ON SCHEMA app_mem TO {role}",
        f"GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA app_mem TO {role}",
    )
    for vectors in (False, True):
        with pytest.raises(Unavailable, match=r"administrator must run .* `memtools setup --sql --schema app_mem`"):
            use_everything(url, schema="app_mem")
        run_sql(postgres_url, postgres_setup_sql("app_mem", vectors), *grants)
    use_everything(url, schema="app_mem")


def test_a_role_that_cannot_upgrade_a_store_leaves_it_to_the_earlier_release(postgres_url, role):
    load_format(postgres_url, 1)
    run_sql(postgres_url, f"GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA public TO {role}")
    with MemoryStore(with_login(postgres_url, f"{role}:rows-only"), WordEmbeddings(8), jobs=NO_THREAD) as store:
        with pytest.raises(Unavailable, match=r"earlier release.*`memtools setup --sql`"):
            store.users()
        assert run_sql(postgres_url, "SELECT * FROM memtools_meta") == [("format", "1")]
        run_sql(postgres_url, postgres_setup_sql())
        assert store.user("ann").get("tea").text == "Likes black tea"


def test_row_level_security_that_hides_the_store_is_named(postgres_url, role):
    grant = f"GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA public TO {role}"
    run_sql(postgres_url, postgres_setup_sql(), grant, "ALTER TABLE memtools_meta ENABLE ROW LEVEL SECURITY")
    with MemoryStore(with_login(postgres_url, f"{role}:rows-only")) as store:
        with pytest.raises(Unavailable, match=r"Row-level security.*CREATE POLICY"):
            store.users()
        run_sql(postgres_url, f"CREATE POLICY app ON memtools_meta TO {role} USING (true)")
        assert store.users() == []


def test_any_schema_name_is_only_a_name(postgres_url):
    names = ["Mixed Case", 'a"; DROP SCHEMA public; --', "it's $1 %s {0} 記憶", "a.b"]
    for name in names:
        use_everything(postgres_url, schema=name)
    found = run_sql(postgres_url, "SELECT schemaname FROM pg_tables WHERE tablename = 'memtools_records'")
    assert sorted(found) == sorted((name,) for name in names)


def test_tables_can_be_partitioned_by_user(postgres_url):
    def partitioned(table):
        part = "CREATE TABLE {0}_{1} PARTITION OF {0} FOR VALUES WITH (MODULUS 4, REMAINDER {1});"
        parts = "".join(part.format(table[1], number) for number in range(4))
        return f'CREATE TABLE "{table[1]}" {table[2]} PARTITION BY HASH (user_id); {parts}'

    run_sql(postgres_url, re.sub(r'CREATE TABLE "(\w+)" ([^;]+?)( WITH [^;]+)?;', partitioned, postgres_setup_sql()))
    use_everything(postgres_url)
    assert run_sql(postgres_url, "SELECT count(*) FROM pg_partitioned_table") == [(5,)]


def test_a_keyword_store_needs_no_extension(postgres_url):
    with MemoryStore(postgres_url.replace("postgresql:", "postgresql+psycopg2:")) as store:
        ann = store.user("ann")
        ann.move(ann.remember("green tea").id, "other")
        ann.session("s").add_messages(["tea time"])
        store.flush()
        assert texts(ann.recall("tea") + ann.recall_messages("tea")) == ["green tea", "tea time"]
        ann.erase()
    assert run_sql(postgres_url, "SELECT 1 FROM pg_extension WHERE extname = 'vector'") == []


def test_a_redis_url_may_carry_the_drivers_options(redis_url):
    use_everything(f"{redis_url}?decode_responses=True&protocol=2")


def test_no_password_shows_in_an_error_log_or_repr(server, caplog):
    caplog.set_level(logging.DEBUG)
    urls = [with_login(server.url, f"nobody:{quote(password, safe='')}") for password in ("hunter2", "p@ss/hunter2")]
    urls += [with_login(server.url, "nobody:hunter2%zz"), f"{server.url}?password=hunter2&nonsense=1"]
    urls += [urls[0].replace("://", "x://"), urls[0].replace("://", ":/")]
    shown = []
    for url in urls:
        with pytest.raises(MemtoolsError) as failure, MemoryStore(url, timeout=2) as store:
            shown += [repr(store), store.url]
            store.user("ann").remember("tea")
        shown += [*traceback.format_exception(failure.value), str(failure.value.to_problem())]
    with MemoryStore(server.url, jobs=JobOptions(poll=0.01)) as store:
        store.setup()
        server.stop()
        wait_until(lambda: "waiting for the database" in caplog.text, "the worker to complain")
    for secret in ("hunter2", getattr(server, "password", "hunter2")):
        assert secret not in "".join(shown) + caplog.text


def test_a_new_sqlite_file_is_private_and_holds_nothing_erased(tmp_path):
    with MemoryStore(tmp_path / "new" / "memtools.db") as store:
        store.user("CARLA").remember("CARLA " * 2000)
        store.user("CARLA").session("s").add_messages(["CARLA"])
        store.user("CARLA").erase()
        files = list((tmp_path / "new").iterdir())
        assert [stat.S_IMODE(file.stat().st_mode) for file in files] == [0o600] * 3
        assert not any(b"CARLA" in file.read_bytes() for file in files)


def test_a_wrong_place_is_an_error_and_is_left_as_it_was(tmp_path):
    other = tmp_path / "notes.txt"
    other.write_text("not a database " * 20)
    for url, options, error in [
        (other, {}, InvalidInput),
        (tmp_path / "missing.db", {"read_only": True}, NotFound),
        (other / "below.db", {}, Unavailable),
    ]:
        with pytest.raises(error), MemoryStore(url, **options) as store:
            store.users()
    assert ([*tmp_path.iterdir()], other.read_text()) == ([other], "not a database " * 20)


@pytest.mark.parametrize("place", ["memory", "sqlite", "postgres", "redis"])
def test_one_object_serves_plain_code_and_any_event_loop(place, request):
    url = ":memory:" if place == "memory" else request.getfixturevalue(f"{place}_url")
    with MemoryStore(url, WordEmbeddings()) as store:
        ann = store.user("ann")

        async def mixed(name):
            ann.remember(f"{name} sync")
            await asyncio.gather(*(ann.aremember(f"{name} {n}") for n in range(20)))
            return len(await ann.arecall("any", k=99))

        ann.remember("plain")
        assert [asyncio.run(mixed("first")), asyncio.run(mixed("second")), len(list(ann.list()))] == [22, 43, 43]


LIFECYCLE = """
import os, sys, threading, psutil
connections = []
sys.addaudithook(lambda event, args: event in ("socket.connect", "socket.getaddrinfo") and connections.append(args))
from integration_tests.formats.released import load_format
from langchain_memtools import MemoryStore
from langchain_core.embeddings import DeterministicFakeEmbedding

embeddings, kept = DeterministicFakeEmbedding(size=8), []
before = threading.active_count(), psutil.Process().num_fds()
for number in range(200):
    with MemoryStore(embeddings=embeddings) as store:
        kept.append(store)
        store.user(number).remember("tea")
        store.user(number).session("s").add_messages(["hello"])
        store.flush()
        assert store.user(number).recall("tea")
print(connections, os.listdir(), (threading.active_count(), psutil.Process().num_fds()) == before)
"""


def test_opening_and_closing_leaves_no_thread_handle_file_or_connection(tmp_path):
    output = subprocess.check_output([sys.executable, "-c", LIFECYCLE], cwd=tmp_path, text=True)
    assert output.strip() == "[] ['memtools.db'] True"


def test_a_failed_embedding_call_loses_no_message_and_half_writes_no_memory(url):
    embeddings = Breakable()
    with MemoryStore(url, embeddings, jobs=NO_THREAD) as store:
        ann = store.user("ann")
        kept = ann.remember("kept", "m")
        embeddings.calls_left = 1  # the first part of a large batch succeeds
        for write in (lambda: ann.remember_many(["new"] * 1500), lambda: ann.update("m", "new")):
            with pytest.raises(Unavailable, match="rate limit"):
                write()
        ann.session("s").add_messages(["my parrot"])
        store.flush()
        assert (list(ann.list()), ann.versions("m"), len(store.jobs.list("failed"))) == ([kept], [], 1)
        embeddings.calls_left = 99
        for vector in ([float("nan")] * 64, [1.0] * 3, []):
            with pytest.raises(MemtoolsError):
                ann.remember_many(["fine", {"text": "odd", "vector": vector}])
        store.jobs.retry()
        store.flush()
        assert (list(ann.list()), texts(ann.recall_messages("parrot"))) == ([kept], ["my parrot"])
