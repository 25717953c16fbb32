"""Every unexpired item of LangGraph's `PostgresStore`, with its vectors."""

import json
from collections.abc import Iterator
from typing import Any, NamedTuple

from langgraph.store.base import get_text_at_path

from langchain_memtools.errors import InvalidInput
from langchain_memtools.interop.tables.source_table import PAGE, SourceTable
from langchain_memtools.storage.urls import kind_of

TABLE = "store"
COLUMNS = ("prefix", "key", "value", "created_at", "updated_at")
# LangMem's tools write {"content": ...}, and its managers {"kind": ..., "content": ...}.
_IS_MEMORY = "CASE WHEN t.value -> 'content' IS NOT NULL THEN t.value - 'content' - 'kind' = '{}' ELSE false END"
_VECTORS_BESIDE = (
    "SELECT to_regclass(relnamespace::regnamespace || '.store_vectors')::text FROM pg_class WHERE oid = to_regclass($1)"
)


class FieldVector(NamedTuple):
    path: str
    text: str
    """What was embedded."""
    vector: str


class GraphRow(NamedTuple):
    prefix: str
    key: str
    value: dict[str, Any]
    is_memory: bool
    created_at: float | None
    updated_at: float | None
    expires_at: float | None
    ttl_minutes: float | None
    vectors: list[FieldVector]

    @property
    def namespace(self) -> tuple[str, ...]:
        return tuple(self.prefix.split("."))


class GraphSource:
    def __init__(self, url: str, table: str | None) -> None:
        if kind_of(url) != "postgres":
            raise InvalidInput("A PostgresStore is read from Postgres: give a postgresql:// URL.")
        self._table = found = SourceTable(url, table, [TABLE])
        if not found.has(*COLUMNS):
            raise InvalidInput(f"The table {found.name} is not a PostgresStore's, which has: {', '.join(COLUMNS)}.")
        self.name = found.name
        self._expires = found.has("expires_at", "ttl_minutes")
        self._live = f"FROM {found.quoted} t WHERE " + (
            "(t.expires_at > now()) IS NOT false" if self._expires else "true"
        )
        ((self._vectors,),) = found.db.rows(_VECTORS_BESIDE, (found.quoted,))

    def has_vectors(self) -> bool:
        return bool(self._vectors and self._table.db.rows(f"SELECT 1 FROM {self._vectors} LIMIT 1"))

    def count(self) -> int:
        return int(self._table.db.rows(f"SELECT count(*) {self._live}")[0][0])

    def memory_namespaces(self) -> list[tuple[str, ...]]:
        rows = self._table.db.rows(f"SELECT DISTINCT prefix {self._live} AND {_IS_MEMORY} ORDER BY 1")
        return [tuple(prefix.split(".")) for (prefix,) in rows]

    def pages(self) -> Iterator[list[GraphRow]]:
        table = self._table
        vectors = (
            f"(SELECT json_object_agg(field_name, embedding::text)::text FROM {self._vectors} v "
            "WHERE v.prefix = t.prefix AND v.key = t.key AND embedding IS NOT NULL)"
        )
        selected = [
            _IS_MEMORY,
            *map(table.epoch_seconds, ("created_at", "updated_at", "expires_at" if self._expires else None)),
            "t.ttl_minutes" if self._expires else "NULL",
            vectors if self._vectors else "NULL",
        ]
        after: tuple[str, ...] = ()
        while rows := table.db.rows(
            f"SELECT prefix, key, value::text, {', '.join(selected)} {self._live} "
            f"{'AND (prefix, key) > ($1, $2)' if after else ''} ORDER BY prefix, key LIMIT {PAGE}",
            after,
        ):
            yield [_row(*row) for row in rows]
            after = rows[-1][:2]


def _row(prefix: str, key: str, stored: str, *rest: Any) -> GraphRow:
    value, vectors = json.loads(stored), []
    for field, vector in sorted(json.loads(rest[-1] or "{}").items()):
        # A path that gives several texts has a field for each, numbered from 0.
        path, _, number = field.rpartition(".")
        path, place = (path, int(number)) if path and number.isdecimal() else (field, 0)
        vectors += [FieldVector(path, text, vector) for text in get_text_at_path(value, path)[place : place + 1]]
    return GraphRow._make((prefix, key, value, *rest[:-1], vectors))
