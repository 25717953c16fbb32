"""What every section is given: the servers, and the sizes to use."""

import tempfile
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, TypeVar

import psycopg
from pgvector.psycopg import register_vector

from langchain_memtools import MemoryStore
from testkit import servers

T = TypeVar("T")
Connection = psycopg.Connection[Any]
BACKENDS = ("SQLite", "Postgres", "Redis")


class Bench(ExitStack):
    """Whatever it hands out is closed or dropped when its block ends."""

    def __init__(self, postgres_server: str, redis_server: str, quick: bool, conversations: Path | None = None) -> None:
        super().__init__()
        self._postgres_server = postgres_server
        self._redis_server = redis_server
        self.quick = quick
        self.conversations = conversations

    def case(self) -> "Bench":
        """For an inner block, so that one case's data is gone before the next begins."""
        return Bench(self._postgres_server, self._redis_server, self.quick, self.conversations)

    def size(self, full: T, quick: T) -> T:
        return quick if self.quick else full

    def folder(self) -> Path:
        return Path(self.enter_context(tempfile.TemporaryDirectory()))

    def url(self, backend: str = "Postgres") -> str:
        """An empty database."""
        if backend == "SQLite":
            return str(self.folder() / "memtools.db")
        if backend == "Redis":
            return self.enter_context(servers.empty_redis_database(self._redis_server))
        return self.enter_context(servers.fresh_postgres_database(self._postgres_server))

    def store(self, url: str, **options: Any) -> MemoryStore:
        return self.enter_context(MemoryStore(url, **options))

    def connect(self, url: str) -> Connection:
        return self.enter_context(psycopg.connect(url, autocommit=True))

    def connect_with_vectors(self, url: str) -> Connection:
        connection = self.connect(url)
        connection.execute("CREATE EXTENSION IF NOT EXISTS vector")
        register_vector(connection)
        return connection


def settle(*urls: str) -> None:
    """Does now, for every contestant, what autovacuum and the checkpointer would do in the middle of the timing."""
    for url in urls:
        with psycopg.connect(url, autocommit=True) as connection:
            connection.execute("VACUUM ANALYZE")
            connection.execute("CHECKPOINT")


def copy_rows(connection: Connection, table: str, columns: dict[str, str], rows: Iterable[Sequence[Any]]) -> None:
    """Binary COPY. `columns` maps names to Postgres types."""
    with connection.cursor().copy(f"COPY {table} ({', '.join(columns)}) FROM STDIN (FORMAT binary)") as copy:
        copy.set_types(list(columns.values()))
        for row in rows:
            copy.write_row(row)


def with_driver(url: str, driver: str) -> str:
    return url.replace("://", f"+{driver}://", 1)
