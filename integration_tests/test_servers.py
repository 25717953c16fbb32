import os
import subprocess
import sys
from contextlib import closing
from pathlib import Path
from urllib.parse import urlsplit

import psycopg
import pytest
import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from testkit import servers
from testkit.binaries import ServerMissing
from testkit.process import HOST


def query(url, sql):
    with psycopg.connect(url, autocommit=True, connect_timeout=2) as connection:
        cursor = connection.execute(sql)
        return cursor.fetchall() if cursor.description else None


def impatient_redis(url):
    return redis.Redis.from_url(url, socket_timeout=1, retry=Retry(NoBackoff(), 0))


def test_a_postgres_database_offers_pgvector_without_having_it(postgres_url):
    assert query(postgres_url, "SELECT 1 FROM pg_extension WHERE extname = 'vector'") == []
    query(postgres_url, "CREATE EXTENSION vector")
    assert query(postgres_url, "SELECT '[0,0]'::vector <-> '[3,4]'") == [(5.0,)]


def test_postgres_databases_are_separate_and_dropped_even_while_in_use(postgres_server_url, postgres_url):
    query(postgres_url, "CREATE TABLE notes (text text)")
    with servers.fresh_postgres_database(postgres_server_url) as other:
        left_open = psycopg.connect(other)
        assert left_open.execute("SELECT to_regclass('notes')").fetchone() == (None,)
    left_open.close()
    with pytest.raises(psycopg.OperationalError, match="does not exist"):
        query(other, "SELECT 1")


def test_postgres_syncs_to_disk_only_when_durable(own_postgres):
    assert query(own_postgres.url, "SHOW fsync") == [("off",)]
    with servers.Postgres(durable=True) as durable:
        assert query(durable.url, "SHOW fsync") == [("on",)]
    assert not durable.directory.exists()


@pytest.mark.parametrize("end", ["stop", "kill"])
def test_postgres_comes_back_with_its_data(own_postgres, end):
    query(own_postgres.url, "CREATE TABLE notes AS SELECT 'kept' AS text")
    getattr(own_postgres, end)()
    with pytest.raises(psycopg.OperationalError):
        query(own_postgres.url, "SELECT 1")
    own_postgres.start()
    assert query(own_postgres.url, "SELECT text FROM notes") == [("kept",)]


def test_paused_postgres_answers_neither_new_nor_open_connections(own_postgres):
    with closing(psycopg.connect(own_postgres.url)) as connection:
        own_postgres.pause()
        connection.pgconn.send_query(b"SELECT 1")
        with pytest.raises(psycopg.errors.ConnectionTimeout):
            query(own_postgres.url, "SELECT 1")
        connection.pgconn.consume_input()
        assert connection.pgconn.is_busy()
        own_postgres.resume()
        assert connection.pgconn.get_result().get_value(0, 0) == b"1"


def test_pgbouncer_shares_two_connections_among_its_clients(pgbouncer_url):
    clients = [psycopg.connect(pgbouncer_url, autocommit=True, prepare_threshold=None) for _ in range(5)]
    with clients[0].transaction(), clients[1].transaction():
        backends = {client.execute("SELECT pg_backend_pid()").fetchone() for client in clients[:2]}
    assert len(backends) == 2
    assert {client.execute("SELECT pg_backend_pid()").fetchone() for client in clients} == backends
    for client in clients:
        client.close()


def test_pgbouncer_breaks_prepared_statements(pgbouncer_url):
    with psycopg.connect(pgbouncer_url, autocommit=True) as first, psycopg.connect(pgbouncer_url) as second:
        first.execute("SELECT 1", prepare=True)
        with pytest.raises(psycopg.errors.DuplicatePreparedStatement):
            second.execute("SELECT 2", prepare=True)


@pytest.mark.parametrize("end", ["stop", "kill"])
def test_redis_comes_back_with_its_data(own_redis, end):
    client = impatient_redis(own_redis.url)
    client.set("note", "kept")
    getattr(own_redis, end)()
    with pytest.raises(redis.ConnectionError):
        client.ping()
    own_redis.start()
    assert client.get("note") == b"kept"


def test_paused_redis_answers_nothing(own_redis):
    client = impatient_redis(own_redis.url)
    own_redis.pause()
    with pytest.raises(redis.TimeoutError):
        client.ping()
    own_redis.resume()
    assert client.ping()


def test_a_server_that_cannot_start_shows_its_log(own_redis):
    with pytest.raises(RuntimeError, match="already in use"), servers.Redis(port=own_redis.port):
        pass


def test_only_an_empty_redis_database_is_lent_and_wiped(own_redis):
    databases = [redis.Redis(HOST, own_redis.port, db) for db in range(16)]
    for database in databases[:15]:
        database.set("theirs", "precious")
    with servers.empty_redis_database(own_redis.url) as url:
        assert url.endswith("/15")
        with pytest.raises(ServerMissing, match="no empty database"), servers.empty_redis_database(own_redis.url):
            pass
        databases[15].set("ours", "scratch")
    assert [database.keys() for database in databases] == [[b"theirs"]] * 15 + [[]]


def test_the_cluster_spreads_keys_over_three_nodes(redis_cluster, redis_cluster_url):
    address = urlsplit(redis_cluster_url)
    assert address.scheme == "redis+cluster"
    with redis.RedisCluster(address.hostname, address.port) as cluster:
        for number in range(30):
            cluster.set(f"key{number}", number)
    nodes = [redis.Redis.from_url(node.url) for node in redis_cluster.nodes]
    assert [node.dbsize() > 0 for node in nodes] == [True] * 3
    redis_cluster.flush()
    assert [node.dbsize() for node in nodes] == [0] * 3


def test_servers_named_in_the_environment_are_used(monkeypatch, postgres_url, redis_url):
    monkeypatch.setenv("MEMTOOLS_TEST_POSTGRES_URL", postgres_url)
    monkeypatch.setenv("MEMTOOLS_TEST_REDIS_URL", redis_url)
    with servers.postgres_server() as postgres, servers.redis_server() as redis_server:
        assert (postgres, redis_server) == (postgres_url, redis_url)


@pytest.mark.parametrize(("ci", "outcome", "status"), [("", "1 skipped", 0), ("true", "1 error", 1)])
def test_without_servers_tests_skip_and_say_why_but_fail_in_ci(tmp_path, ci, outcome, status):
    test = f"{Path(__file__)}::{test_a_postgres_database_offers_pgvector_without_having_it.__name__}"
    bare_machine = dict.fromkeys(["PATH", "HOME", "TMPDIR"], str(tmp_path))
    environment = {**os.environ, **bare_machine, "MEMTOOLS_TEST_POSTGRES_URL": "", "CI": ci}
    result = subprocess.run([sys.executable, "-m", "pytest", test], env=environment, capture_output=True, text=True)
    assert outcome in result.stdout
    assert "install micromamba" in result.stdout
    assert result.returncode == status
