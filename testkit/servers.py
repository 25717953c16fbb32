"""Real Postgres, PgBouncer, Redis and Redis Cluster on loopback, and empty databases to lend to one test.

with postgres_server(durable=True) as server_url, fresh_postgres_database(server_url) as url:
    ...
"""

import itertools
import os
import re
import secrets
import signal
import subprocess
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Self
from urllib.parse import urlsplit

import psycopg
import redis
from psycopg.conninfo import conninfo_to_dict

from testkit import binaries
from testkit.binaries import ServerMissing
from testkit.process import HOST, Server, free_port, wait_until

CLUSTER_SLOTS = 16_384
_redis_turns = itertools.count()


class Postgres(Server):
    """With pgvector available. `durable=True` keeps Postgres's own fsync settings, as benchmarks must."""

    ready_line = "database system is ready to accept connections"
    stop_signal = signal.SIGINT  # SIGTERM would wait for clients to leave
    refuses_root = True

    def __init__(self, *, durable: bool = False, version: str = binaries.VERSION, **settings: object) -> None:
        super().__init__()
        self._programs = binaries.postgres_directory(version)
        self._settings = {
            "listen_addresses": HOST,
            "port": self.port,
            "unix_socket_directories": "",
            "max_connections": 300,
            **({} if durable else {"fsync": "off", "full_page_writes": "off"}),
            **settings,
        }
        self.password = secrets.token_hex(12)
        self.url = f"postgresql://postgres:{self.password}@{HOST}:{self.port}/postgres"

    def _prepare(self) -> None:
        password_file = self.directory / "password"
        password_file.write_text(self.password)
        password_file.chmod(0o644)  # inside a private folder
        login = ["--username=postgres", "--auth=scram-sha-256", f"--pwfile={password_file}"]
        # A linguistic collation, as in production: under "C", a query that relies on byte order would pass by luck.
        text = ["--encoding=UTF8", "--locale=C"]
        if b"--without-icu" not in subprocess.check_output([self._programs / "pg_config", "--configure"]):
            text += ["--locale-provider=icu", "--icu-locale=en-US"]
        initdb = self._spawn([self._programs / "initdb", "--no-sync", *login, *text, "data"], stdout=subprocess.PIPE)
        output, _ = initdb.communicate()
        if initdb.returncode:
            raise RuntimeError(f"initdb failed:\n{output.decode()}")

    def _command(self) -> list[str | Path]:
        settings = (f"--{name}={value}" for name, value in self._settings.items())
        return [self._programs / "postgres", "-D", "data", *settings]


class PostgresReplica(Postgres):
    """A standby that streams from `primary` until `promote` is called."""

    ready_line = "database system is ready to accept"

    def __init__(self, primary: Postgres) -> None:
        super().__init__()
        self._primary = primary
        self.url = primary.url.replace(f":{primary.port}/", f":{self.port}/")

    def _prepare(self) -> None:
        options = ["--write-recovery-conf", "--checkpoint=fast", "--no-sync", "--pgdata=data", "-d", self._primary.url]
        backup = self._spawn([self._programs / "pg_basebackup", *options], stdout=subprocess.PIPE)
        output, _ = backup.communicate()
        if backup.returncode:
            raise RuntimeError(f"pg_basebackup failed:\n{output.decode()}")

    def promote(self) -> None:
        with psycopg.connect(self.url, autocommit=True) as connection:
            connection.execute("SELECT pg_promote()")


class PgBouncer(Server):
    """Transaction pooling at its least forgiving: two server connections and no prepared statements."""

    ready_line = "process up"
    stop_signal = signal.SIGKILL  # it keeps no data, and a shell's background job inherits an ignored SIGQUIT
    refuses_root = True

    def __init__(self, postgres_url: str) -> None:
        super().__init__()
        self._program = binaries.pgbouncer()
        self._postgres_url = postgres_url
        self.url = self.url_for(postgres_url)

    def url_for(self, postgres_url: str) -> str:
        """The way through this pooler to a database of its Postgres."""
        parts = urlsplit(postgres_url)
        login, at, _ = parts.netloc.rpartition("@")
        return f"postgresql://{login}{at}{HOST}:{self.port}{parts.path}"

    def _prepare(self) -> None:
        target = conninfo_to_dict(self._postgres_url)
        settings = {
            "listen_addr": HOST,
            "listen_port": self.port,
            "unix_socket_dir": "",
            "auth_type": "scram-sha-256" if "password" in target else "trust",
            "auth_file": "users.txt",
            "pool_mode": "transaction",
            "default_pool_size": 2,
            "max_client_conn": 500,
            "server_round_robin": 1,  # so that state left on a connection is missed by the next transaction
        }
        if self._version() >= (1, 21):  # earlier versions have no such setting, and behave as with 0
            settings["max_prepared_statements"] = 0
        lines = ["[databases]", f"* = host={target['host']} port={target.get('port', 5432)}", "[pgbouncer]"]
        lines += [f"{name} = {value}" for name, value in settings.items()]
        files = {"pgbouncer.ini": "\n".join(lines), "users.txt": f'"{target["user"]}" "{target.get("password", "")}"'}
        for name, text in files.items():
            (self.directory / name).write_text(text + "\n")
            (self.directory / name).chmod(0o644)

    def _command(self) -> list[str | Path]:
        return [self._program, "pgbouncer.ini"]

    def _version(self) -> tuple[int, ...]:
        banner = subprocess.check_output([self._program, "--version"], text=True)
        return tuple(int(number) for number in re.findall(r"\d+", banner)[:2])


class Redis(Server):
    """In memory only, unless `durable=True`, which syncs every write to an append-only file."""

    ready_line = "Ready to accept connections"

    def __init__(self, *, durable: bool = False, **settings: object) -> None:
        super().__init__()
        self._program = binaries.redis_server()
        self._settings = {
            "bind": HOST,
            "port": self.port,
            "save": "",
            **({"appendonly": "yes", "appendfsync": "always"} if durable else {}),
            **{name.replace("_", "-"): value for name, value in settings.items()},
        }
        self.url = f"redis://{HOST}:{self.port}/0"

    def _command(self) -> list[str | Path]:
        return [self._program, *(word for name, value in self._settings.items() for word in (f"--{name}", str(value)))]


class RedisCluster:
    """Three primaries that share the slots evenly. Each of `nodes` can be stopped or paused."""

    def __init__(self, *, durable: bool = False) -> None:
        self._bus_ports = [free_port() for _ in range(3)]
        self.nodes = [Redis(durable=durable, cluster_enabled="yes", cluster_port=port) for port in self._bus_ports]
        self.url = f"redis+cluster://{HOST}:{self.nodes[0].port}"

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            self._clients = [
                stack.enter_context(redis.Redis(HOST, stack.enter_context(node).port)) for node in self.nodes
            ]
            self._join()
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def flush(self) -> None:
        for client in self._clients:
            client.flushall()

    def _join(self) -> None:
        edges = [CLUSTER_SLOTS * index // len(self.nodes) for index in range(len(self.nodes) + 1)]
        for index, client in enumerate(self._clients):
            client.execute_command("CLUSTER", "ADDSLOTSRANGE", edges[index], edges[index + 1] - 1)
            client.execute_command("CLUSTER", "SET-CONFIG-EPOCH", index + 1)
        for client in self._clients[1:]:
            client.execute_command("CLUSTER", "MEET", HOST, self.nodes[0].port, self._bus_ports[0])
        wait_until(
            lambda: all(client.cluster("INFO")["cluster_state"] == "ok" for client in self._clients),
            "the cluster to form",
        )


@contextmanager
def postgres_server(*, durable: bool = False) -> Iterator[str]:
    """The URL in MEMTOOLS_TEST_POSTGRES_URL, else that of a server started for this block."""
    if url := os.environ.get("MEMTOOLS_TEST_POSTGRES_URL"):
        yield url
    else:
        with Postgres(durable=durable) as server:
            yield server.url


@contextmanager
def redis_server(*, durable: bool = False) -> Iterator[str]:
    """The URL in MEMTOOLS_TEST_REDIS_URL, else that of a server started for this block."""
    if url := os.environ.get("MEMTOOLS_TEST_REDIS_URL"):
        yield url
    else:
        with Redis(durable=durable, databases=1024) as server:
            yield server.url


@contextmanager
def fresh_postgres_database(server_url: str) -> Iterator[str]:
    """A new database with no extension created, dropped afterwards."""
    name = f"memtools_test_{secrets.token_hex(8)}"
    with psycopg.connect(server_url, autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name} TEMPLATE template0")
    try:
        yield _with_database(server_url, name)
    finally:
        with psycopg.connect(server_url, autocommit=True) as connection:
            connection.execute(f"DROP DATABASE IF EXISTS {name} WITH (FORCE)")


@contextmanager
def empty_redis_database(server_url: str) -> Iterator[str]:
    """A numbered database that was found empty, emptied again afterwards. One that holds keys is never touched.

    Parallel test processes keep apart through expiring claims in database 0, which is never lent.
    """
    with redis.Redis.from_url(_with_database(server_url, 0)) as claims:
        lendable = int(claims.config_get("databases")["databases"]) - 1
        for _ in range(lendable):
            number = 1 + next(_redis_turns) % lendable  # in rotation, as a test may leave a thread that still writes
            url, claim = _with_database(server_url, number), f"memtools-test:claim:{number}"
            if not claims.set(claim, 1, nx=True, ex=3600):
                continue
            with ExitStack() as stack:
                stack.callback(claims.delete, claim)
                database = stack.enter_context(redis.Redis.from_url(url))
                if database.dbsize() == 0:
                    stack.callback(database.flushdb)
                    yield url
                    return
    raise ServerMissing("The Redis server has no empty database besides number 0, and the tests wipe nobody's data.")


def _with_database(url: str, database: str | int) -> str:
    return urlsplit(url)._replace(path=f"/{database}").geturl()
