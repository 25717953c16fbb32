"""Vectors in Postgres: the column, exact scans, and an HNSW index for each user who has very many."""

import hashlib
import struct
import time
from collections.abc import Sequence
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from langchain_memtools.errors import Unavailable
from langchain_memtools.storage.contract import (
    HALF_PRECISION,
    PGVECTOR_OPERATORS,
    SURVEYED_TERMS,
    Metric,
    Record,
    Revs,
    Scanned,
    Survey,
    Vector,
)
from langchain_memtools.storage.sql.database import Executor, Row
from langchain_memtools.storage.sql.dialect import Dialect
from langchain_memtools.storage.sql.migrations import change_schema, owns
from langchain_memtools.storage.sql.postgres_database import PostgresDatabase
from langchain_memtools.storage.sql.records import SqlReader
from langchain_memtools.storage.sql.schema import add_vectors_statement
from langchain_memtools.storage.vector_bytes import from_bytes, to_bytes

_MOST_INDEXED = 4000  # pgvector's limit on dimensions
# With pgvector's defaults (16, 64 and 40), the benchmark's searches find two thirds of the true neighbours.
_GRAPH = "m = 32, ef_construction = 128"
_EFFORT = 100
_INDEX_CHECK_SECONDS = 5
_BY_REVS = "rev <> 0 AND rev = ANY($4::bigint[]) ORDER BY rev"  # the order steers the planner to the index on rev
_PACKED = "string_agg(int8send(rev), ''), string_agg(float8send(coalesce(distance, 'NaN')), '')"


def _integers(values: Sequence[int] | Revs) -> bytes:
    """A bigint[] in binary form."""
    cells = np.empty(len(values), [("size", ">i4"), ("value", ">i8")])
    cells["size"], cells["value"] = 8, values
    return struct.pack(">5i", 1, 0, 20, len(values), 1) + cells.tobytes()


def _unpacked(row: Row) -> tuple[Revs, NDArray[np.float64]]:
    return np.frombuffer(row[0] or b"", ">i8").astype(np.int64), np.frombuffer(row[1] or b"", ">f8").astype(np.float64)


def _digest(user: str) -> str:
    return hashlib.md5(user.encode(), usedforsecurity=False).hexdigest()


class PgVector:
    def __init__(self, db: PostgresDatabase, dialect: Dialect) -> None:
        self._db = db
        self._dialect = dialect
        self._records = dialect.table("records")
        self._reader = SqlReader(db, dialect, self)
        self._index_checks: dict[str, tuple[bool, float]] = {}

    def name(self, space: str) -> str:
        return "half_embedding" if space == HALF_PRECISION else "embedding"

    def encode(self, space: str, vector: Vector) -> bytes:
        return struct.pack(">HH", len(vector), 0) + to_bytes(space, vector, ">")

    def decode(self, space: str, stored: bytes) -> Vector:
        return from_bytes(space, stored, ">", offset=4)

    @staticmethod
    def _find_extension(db: Executor) -> str | None:
        rows = db.rows("SELECT extnamespace::regnamespace::text FROM pg_extension WHERE extname = 'vector'")
        return rows[0][0] if rows else None

    @cached_property
    def _home(self) -> str:
        """The extension's schema, quoted. It need not be on the search path."""
        return self._find_extension(self._db) or "public"

    def _has_column(self, db: Executor) -> bool:
        sql = "SELECT 1 FROM pg_attribute WHERE attrelid = $1::text::regclass AND attname = 'half_embedding'"
        return bool(db.rows(sql, (self._records,)))

    def enable(self) -> None:
        def add_column(link: Executor) -> None:
            if not self._find_extension(link):
                if not link.rows("SELECT 1 FROM pg_available_extensions WHERE name = 'vector'"):
                    raise Unavailable(
                        f"Postgres at {self._db.where} lacks the pgvector extension. Install it on the server, "
                        "or leave out embeddings= to search by keyword."
                    )
                link.rows("CREATE EXTENSION IF NOT EXISTS vector")
            if not link.rows("SELECT 1 FROM pg_type WHERE typname = 'halfvec'"):
                raise Unavailable(
                    f"Postgres at {self._db.where} has a pgvector older than 0.7. Install a newer one on the server, "
                    "then run ALTER EXTENSION vector UPDATE."
                )
            link.rows(add_vectors_statement(self._dialect, self._find_extension(link)))

        if not self._has_column(self._db):
            change_schema(self._db, self._dialect, "The pgvector column is missing", add_column)

    def _query(self, space: str) -> str:
        return f"$3::{self._home}.{'halfvec' if space == HALF_PRECISION else 'vector'}"

    def _distance(self, space: str, metric: Metric) -> str:
        return (
            f"{self.name(space)} OPERATOR({self._home}.{PGVECTOR_OPERATORS[metric]}) {self._query(space)} AS distance"
        )

    def _distances(self, space: str, metric: Metric, where: str, more: str = "") -> str:
        return (
            f"SELECT rev, {self._distance(space, metric)}{more} FROM {self._records} "
            f"WHERE user_id = $1 AND space = $2 AND {where}"
        )

    def scan(self, user: str, space: str, collection: str | None, query: Vector, metric: Metric, now: float) -> Scanned:
        where = f"collection {'=' if collection else '>'} $4 AND (expires_at IS NULL OR expires_at > $5)"
        sql = (
            f"SELECT {_PACKED}, string_agg(terms, ''), string_agg(int4send(length(terms)), '') "
            f"FROM ({self._distances(space, metric, where, ', terms')}) AS scored"
        )
        row = self._db.rows(sql, (user, space, self.encode(space, query), collection or "", now))[0]
        term_counts = np.frombuffer(row[3] or b"", ">i4").astype(np.int64) // 4
        return Scanned(*_unpacked(row), np.frombuffer(row[2] or b"", "<u4"), term_counts)

    def survey(self, user: str, space: str, collection: str | None, query: Vector, terms: Sequence[int]) -> Survey:
        packed = [struct.pack("<I", term) for term in terms[:SURVEYED_TERMS]]
        # A match that straddles two terms is as rare as two words with one hash.
        held = "".join(f" + (position(${5 + n}::bytea IN terms) > 0)::int * {1 << n}" for n in range(len(packed)))
        where = f"collection {'=' if collection else '>'} $4"
        sql = (
            "SELECT string_agg(int8send(rev), ''), string_agg(float4send(coalesce(distance, 'NaN')::real), ''), "
            f"string_agg(int4send(0{held}), ''), string_agg(int2send(least(length(terms) / 4, 32767)::int2), '') "
            f"FROM ({self._distances(space, 'cosine', where, ', terms')}) AS scored"
        )
        row = self._db.rows(sql, (user, space, self.encode(space, query), collection or "", *packed))[0]
        revs, distances, bits, counts = map(np.frombuffer, [part or b"" for part in row], (">i8", ">f4", ">i4", ">i2"))
        has = (bits[:, None] & (1 << np.arange(len(packed), dtype=np.int32))) > 0
        return Survey(revs.astype(np.int64), distances.astype(np.float64), has, counts.astype(np.int64))

    def fetch(self, user: str, space: str, revs: Sequence[int]) -> list[Record]:
        return self._reader.select(user, space, "rev <> 0 AND rev = ANY($3::bigint[]) ORDER BY rev", [_integers(revs)])

    def exact(
        self, user: str, space: str, revs: Revs | None, query: Vector, metric: Metric
    ) -> tuple[Revs, NDArray[np.float64]]:
        where, more = ("true", ()) if revs is None else (_BY_REVS, (_integers(revs),))
        sql = f"SELECT {_PACKED} FROM ({self._distances(space, metric, where)}) AS scored"
        return _unpacked(self._db.rows(sql, (user, space, self.encode(space, query), *more))[0])

    def _index_parts(self, user: str, space: str, dimensions: int) -> tuple[str, str] | None:
        """The index's name and condition. They name the user by a digest, which keeps ids out of the catalog."""
        digest = _digest(user)
        width = f"{self._home}.vector_dims({self.name(space)})"
        condition = f"md5(user_id) = '{digest}' AND space = '{space}' AND {width} = {dimensions}"
        return (f"memtools_{digest}_{space}_{dimensions}", condition) if dimensions <= _MOST_INDEXED else None

    def _indexed(self, vector: str, dimensions: int) -> str:
        """Unit length at half precision: half the pages to read, and the candidates are scored again exactly."""
        return f"({self._home}.l2_normalize({vector})::{self._home}.halfvec({dimensions}))"

    def _indexes(self, prefix: str) -> list[Row]:
        """(quoted name, is valid) of the table's indexes whose names start so."""
        sql = (
            "SELECT indexrelid::regclass::text, indisvalid FROM pg_index JOIN pg_class ON oid = indexrelid "
            "WHERE indrelid = $1::text::regclass AND starts_with(relname, $2)"
        )
        return self._db.rows(sql, (self._records, prefix))

    def _is_indexed(self, name: str) -> bool:
        valid, checked_at = self._index_checks.get(name, (False, -np.inf))
        if time.monotonic() - checked_at > _INDEX_CHECK_SECONDS:
            valid = any(valid for _, valid in self._indexes(name))
            self._index_checks[name] = valid, time.monotonic()
        return valid

    def nearest(self, user: str, space: str, query: Vector, count: int) -> tuple[Revs, NDArray[np.float64]] | None:
        parts = self._index_parts(user, space, len(query))
        if parts is None or not self._is_indexed(parts[0]):
            return None
        closeness = f" OPERATOR({self._home}.<#>) ".join(
            self._indexed(one, len(query)) for one in (self.name(space), self._query(space))
        )
        # The setting lasts for this statement only. Working the limit out from it makes sure that it is set first.
        # `user_id || ''` keeps the check on the user while hiding the other indexes from the planner.
        sql = (
            f"SELECT {_PACKED} FROM (SELECT rev, {self._distance(space, 'cosine')} FROM {self._records} "
            f"WHERE {parts[1]} AND user_id || '' = $1 ORDER BY {closeness} "
            "LIMIT (SELECT least($4, set_config('hnsw.ef_search', $2, true)::int))) AS scored"
        )
        return _unpacked(self._db.rows(sql, (user, str(max(count, _EFFORT)), self.encode(space, query), count))[0])

    def _await_other_builds(self) -> None:
        """Postgres goes on building an index whose worker has gone. To drop it, or start another, could deadlock."""
        sql = (
            "SELECT 1 FROM pg_stat_progress_create_index JOIN pg_locks USING (pid) "
            "WHERE datname = current_database() AND relation = $1::text::regclass"
        )
        while self._db.rows(sql, (self._records,)):
            time.sleep(0.5)

    def build_index(self, user: str, space: str, dimensions: int) -> None:
        parts = self._index_parts(user, space, dimensions)
        if parts is None:
            return
        name, condition = parts
        self._await_other_builds()
        existing = self._indexes(name)
        if any(valid for _, valid in existing):
            return
        key = f"{self._indexed(self.name(space), dimensions)} {self._home}.halfvec_ip_ops"
        create = (
            f"CREATE INDEX CONCURRENTLY {name} ON {self._records} USING hnsw ({key}) WITH ({_GRAPH}) WHERE {condition}"
        )
        if not owns(self._db, self._records):
            raise Unavailable(f"Search stays exact, and slower, until the table's owner runs: {create}")
        for half_built, _ in existing:
            self._db.run_slowly(f"DROP INDEX CONCURRENTLY IF EXISTS {half_built}")
        # Without parallel workers the graph is built in private memory, not in a container's small /dev/shm.
        settings = ("maintenance_work_mem = '512MB'", "max_parallel_maintenance_workers = 0", "statement_timeout = 0")
        self._db.run_slowly(create, settings)
        self._index_checks.pop(name, None)

    def drop_index(self, user: str) -> None:
        for index, _ in self._indexes(f"memtools_{_digest(user)}_"):
            if owns(self._db, self._records):
                self._db.run_slowly(f"DROP INDEX CONCURRENTLY IF EXISTS {index}")
