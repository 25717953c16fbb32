"""Settings that hosted databases have, and limits that they or the machine set."""

import itertools
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

import pytest

from integration_tests.contract.support import NO_THREAD, redis_at, run_sql, texts
from langchain_memtools import InvalidInput, MemoryStore, ReadOnly, Unavailable
from testkit.embeddings import WordEmbeddings


@pytest.mark.parametrize("level", ["repeatable read", "serializable"])
@pytest.mark.parametrize("way", ["postgres_url", "pgbouncer_url"])
def test_parallel_writes_succeed_whatever_the_default_isolation(request, postgres_url, way, level):
    database = urlsplit(postgres_url).path[1:]
    run_sql(postgres_url, f"ALTER DATABASE {database} SET default_transaction_isolation = '{level}'")
    with MemoryStore(request.getfixturevalue(way), jobs=NO_THREAD) as store, ThreadPoolExecutor(8) as pool:
        ann = store.user("ann")
        list(pool.map(lambda n: (ann.session("s").add_messages([str(n)]), ann.remember(str(n))), range(80)))
        assert len(ann.session("s").transcript()) == len(list(ann.list())) == 80


@pytest.mark.parametrize("query", ["pgbouncer=true", "sslmode=disable&supa=base-pooler.x", "supa=x&connect_timeout=9"])
def test_a_url_may_carry_what_a_host_adds_for_other_drivers(postgres_url, query):
    with MemoryStore(f"{postgres_url}?{query}") as store:
        assert store.users() == []


def test_tables_are_closed_to_the_roles_behind_supabases_public_key(own_postgres):
    run_sql(
        own_postgres.url,
        "CREATE ROLE anon; CREATE ROLE authenticated",
        "ALTER DEFAULT PRIVILEGES IN SCHEMA public GRANT ALL ON TABLES TO anon, authenticated",
        "CREATE TABLE their_own (id int)",
    )
    with MemoryStore(own_postgres.url) as store:
        store.user("ann").session("s").add_messages(["private"])
    granted = "SELECT DISTINCT table_name FROM information_schema.table_privileges WHERE grantee ~ '^(anon|authent)'"
    assert run_sql(own_postgres.url, granted) == [("their_own",)]


def test_a_wrong_password_or_database_is_named_without_waiting_for_the_time_out(own_postgres):
    wrong = {"password authentication": (own_postgres.password, "wrong"), "does not exist": ("/postgres", "/absent")}
    for cause, (right, typed) in wrong.items():
        url = typed.join(own_postgres.url.rsplit(right, 1))
        with MemoryStore(url, timeout=3600) as store, pytest.raises(Unavailable, match=cause):
            store.users()


def test_a_batch_needs_no_more_arguments_than_elasticache_takes(own_redis):
    with MemoryStore(own_redis.url, WordEmbeddings(8), jobs=NO_THREAD) as store, redis_at(own_redis.url) as client:
        client.config_set("slowlog-log-slower-than", 0)
        client.config_set("slowlog-max-len", 1_000_000)
        ann = store.user("ann")
        for word in ("old", "new"):
            ann.remember_many([{"text": f"{word} \x00 記憶 {n}", "id": n} for n in range(4100)])
        ann.session("s").add_messages(["hello"] * 4100)
        commands = [entry["command"] for entry in client.slowlog_get(1_000_000)]
        # The log gives 31 arguments, and then the number of the others.
        more = [int(one.rpartition(b"(")[2].split()[0]) for one in commands if one.endswith(b"more arguments)")]
        assert any(one.startswith(b"EVAL") for one in commands)
        assert max(more, default=0) + 31 < 4000
        assert set(texts(ann.list())) == {f"new \x00 記憶 {n}" for n in range(4100)}


def test_an_old_sqlite_is_refused_by_name(sqlite_url, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 34, 1))
    with pytest.raises(Unavailable, match=r"needs SQLite 3\.35"):
        MemoryStore(sqlite_url)


@pytest.mark.parametrize(
    "form", ["sqlite:///{}?mode=ro", "sqlite:///file:{}?mode=ro&uri=true", "sqlite:///{}?immutable=1"]
)
def test_a_sqlite_url_can_make_a_store_read_only(tmp_path, form):
    with MemoryStore(tmp_path / "a.db") as store:
        store.user("ann").remember("tea")
    url = form.format(tmp_path / "a.db")
    with MemoryStore(url) as store, MemoryStore(":memory:", sessions_url=url) as split:
        for write in (store.user("ann").remember, split.user("ann").session("s").add_messages):
            with pytest.raises(ReadOnly):
                write("coffee")
        assert (texts(store.user("ann").recall("tea")), store.user("ann").sessions()) == (["tea"], [])


@pytest.mark.parametrize("operator", ["$like", "$ilike"])
def test_a_pattern_long_enough_to_stall_the_process_is_refused(operator):
    with MemoryStore(":memory:") as store:
        ann = store.user("ann")
        ann.remember("tea", metadata={"tag": "a" * 60_000})
        with pytest.raises(InvalidInput, match="limit of 500 characters"):
            ann.recall("tea", filter={"tag": {operator: "%" + "a" * 20_000 + "b%"}})
        assert texts(ann.recall("tea", filter={"tag": {operator: "%" + "a" * 498 + "%"}})) == ["tea"]


def test_an_endless_batch_is_refused_at_the_limit():
    with MemoryStore(":memory:") as store:
        for write in (store.user("ann").remember_many, store.user("ann").session("s").add_messages):
            with pytest.raises(InvalidInput, match="limit of 100,000"):
                write(itertools.repeat("tea"))
        assert store.users() == []


def test_a_full_redis_takes_nothing_more_of_any_kind_but_lets_things_be_deleted(own_redis):
    with MemoryStore(own_redis.url, jobs=NO_THREAD) as store, redis_at(own_redis.url) as client:
        ann = store.user("ann")
        ann.remember("kept", "m")
        ann.session("old").add_messages(["kept"])
        keys = client.dbsize()
        client.config_set("maxmemory", 1)
        for write in (ann.session("new").add_messages, store.user("bob").remember, lambda text: ann.update("m", text)):
            with pytest.raises(Unavailable, match="maxmemory"):
                write("refused")
        assert client.dbsize() == keys
        ann.forget("m")
        ann.session("old").delete()
        assert (list(ann.list()), ann.sessions()) == ([], [])
