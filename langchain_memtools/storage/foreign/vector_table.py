"""One collection in a pgvector table that another program owns."""

import json
import re
import uuid
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from langchain_memtools.checks import well_formed
from langchain_memtools.errors import InvalidInput
from langchain_memtools.steps import Steps
from langchain_memtools.storage.contract import Metric
from langchain_memtools.storage.foreign.vector_layout import Layout
from langchain_memtools.storage.foreign.vector_statements import DESCRIBE, Statements, TableColumn

Execute = Callable[[str, str], Steps[Sequence[Sequence[Any]]]]
"""Runs and commits one statement, given the text of its $1."""

_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,18}")
_INTEGER_BITS = {"smallint": 15, "integer": 31, "bigint": 63}


class Row(NamedTuple):
    key: str
    text: str
    metadata: dict[str, Any]
    created_at: str | None = None
    updated_at: str | None = None


class Traits(NamedTuple):
    key_type: str = "text"
    has_collections: bool = False
    takes_any_metadata: bool = True

    def takes_key(self, key: str) -> bool:
        """A number is never taken: the table's sequence would run into it later."""
        return self.key_type not in _INTEGER_BITS and _fits(key, self.key_type)

    def key_from(self, *parts: str | None) -> str:
        """A key of the table's type that is always the same for those parts."""
        digest = uuid.uuid5(uuid.NAMESPACE_OID, json.dumps(parts))
        bits = _INTEGER_BITS.get(self.key_type)
        return str(-(digest.int % 2**bits) if bits else digest)


def _row(cells: Sequence[Any]) -> Row:
    return Row(cells[0], cells[1] or "", json.loads(cells[2]), cells[3], cells[4])


def _fits(key: str, type: str) -> bool:
    if type in _INTEGER_BITS:
        return bool(_INTEGER.fullmatch(key)) and int(key).bit_length() <= _INTEGER_BITS[type]
    return bool(_UUID.fullmatch(key)) if type == "uuid" else key.isprintable()


class VectorTable:
    """`create` makes what is missing before a first write, given the vectors' length. Until then reads find nothing."""

    def __init__(self, layout: Layout, execute: Execute, create: Callable[[int], None] | None = None) -> None:
        self._layout = layout
        self._execute = execute
        self._create = create
        self._known: Statements | None = None
        self._created = False

    def find(self, keys: Sequence[str]) -> Steps[list[Row]]:
        sql = yield from self._statements()
        return [*map(_row, (yield from self._run(sql.find(), **_keys(sql, keys))))] if sql else []

    def delete(self, keys: Sequence[str]) -> Steps[None]:
        if sql := (yield from self._statements()):
            yield from self._run(sql.delete(), **_keys(sql, keys))

    def nearest(
        self,
        vector: Sequence[float],
        count: int,
        metric: Metric,
        marks: Mapping[str, Sequence[str | None]],
        contains: Mapping[str, Any],
        exact: bool,
    ) -> Steps[list[tuple[Row, float]]]:
        """Rows and pgvector's distances, closest first, whose metadata has allowed `marks` and all of `contains`."""
        sql = yield from self._statements()
        if sql is None:
            return []
        given = {"vector": json.dumps(list(vector)), "marks": [*marks.items()], "contains": contains}
        rows = yield from self._run(sql.nearest(metric, count, len(marks), bool(contains), exact), **given)
        if len(rows) < count and not exact:  # an index stops early, above all behind a condition
            rows = yield from self._run(sql.nearest(metric, count, len(marks), bool(contains), True), **given)
        return [(_row(cells), cells[5]) for cells in rows]

    def insert(self, rows: Sequence[Row], vectors: Sequence[Sequence[float]]) -> Steps[list[Row]]:
        """Adds the rows whose keys are free, here and in every collection that shares the keys, and returns them."""
        sql = yield from self._writable(len(vectors[0]))
        key = sql.layout.external_id or sql.layout.id
        records = [{**_record(sql, row, vector), key: row.key} for row, vector in zip(rows, vectors, strict=True)]
        return [*map(_row, (yield from self._run(sql.insert(), rows=records)))]

    def update(self, rows: Sequence[Row], vectors: Sequence[Sequence[float]]) -> Steps[list[Row]]:
        """Replaces the rows that are in this collection, and returns them."""
        sql = yield from self._writable(len(vectors[0]))
        records = [(row.key, _record(sql, row, vector)) for row, vector in zip(rows, vectors, strict=True)]
        return [*map(_row, (yield from self._run(sql.update(), rows=records, **_keys(sql, [row.key for row in rows]))))]

    def any_row_has(self, metadata_key: str) -> Steps[bool]:
        sql = yield from self._statements()
        return bool(sql and (yield from self._run(sql.any_row_has(), key=metadata_key)))

    def traits(self) -> Steps[Traits]:
        sql = yield from self._statements()
        layout = sql.layout if sql else self._layout
        to_be_created = "text" if layout.external_id else "uuid"
        return Traits(
            key_type=sql.columns[layout.external_id or layout.id].type if sql else to_be_created,
            has_collections=layout.collection is not None and layout.collection_name is not None,
            takes_any_metadata=layout.metadata is not None,
        )

    def _run(self, statement: str, **given: Any) -> Steps[Sequence[Sequence[Any]]]:
        given["collection"] = self._layout.collection_name
        if self._layout.text_search:
            given["language"] = self._layout.text_search[1]
        text = well_formed(json.dumps(given, ensure_ascii=False))
        if "\\u0000" in text.replace("\\\\", ""):
            raise InvalidInput("This table cannot hold the NUL character. Leave it out and try again.")
        return (yield from self._execute(statement, text))

    def _statements(self) -> Steps[Statements | None]:
        if self._known is None:
            columns = {
                name: TableColumn(*rest) for name, *rest in (yield from self._run(DESCRIBE, table=self._layout.table))
            }
            awaits_collections = self._layout.collection_table and self._layout.collection not in columns
            if columns and not awaits_collections:
                self._known = Statements(self._layout.fitted(columns), columns)
        return self._known

    def _writable(self, dimensions: int) -> Steps[Statements]:
        if self._create and not self._created:
            self._create(dimensions)
            self._created = True
        sql = yield from self._statements()
        if sql is None:
            raise InvalidInput(f"The table {self._layout.table} does not exist.")
        return sql


def _keys(sql: Statements, keys: Sequence[str]) -> dict[str, list[str]]:
    """The keys that each key column could hold. Postgres would refuse the statement over any other."""
    columns = {"ids": sql.layout.id, "external_ids": sql.layout.external_id}
    return {name: [key for key in keys if _fits(key, sql.columns[it].type)] for name, it in columns.items() if it}


def _record(sql: Statements, row: Row, vector: Sequence[float]) -> dict[str, Any]:
    layout, rest = sql.layout, dict(row.metadata)
    record = {name: rest.pop(name, None) for name in layout.metadata_columns}
    if layout.metadata:
        record[layout.metadata] = rest
    elif rest:
        raise InvalidInput(f"Nothing was stored: {layout.table} has no column for the metadata {', '.join(rest)}.")
    return {**record, layout.content: row.text, layout.embedding: json.dumps(list(vector))}
