"""The SQL for a pgvector table that another program owns.

Every statement takes one JSON object as $1 and returns text, so it means the same to every driver. All of them are
confined to the collection that the object names.
"""

from collections.abc import Mapping
from typing import NamedTuple

from langchain_memtools.storage.contract import PGVECTOR_OPERATORS, Metric
from langchain_memtools.storage.foreign.names import identifier
from langchain_memtools.storage.foreign.vector_layout import Layout

_GIVEN = "$1::text::jsonb"

DESCRIBE = (
    "SELECT attname::text, atttypid::regtype::text, atthasdef OR attidentity <> '' FROM pg_attribute "
    f"WHERE attrelid = to_regclass({_GIVEN} ->> 'table') AND attnum > 0 AND NOT attisdropped ORDER BY attnum"
)


class TableColumn(NamedTuple):
    type: str
    has_default: bool


def _text(name: str) -> str:
    # A subquery is evaluated once, and an index can use its result.
    return f"(SELECT {_GIVEN} ->> '{name}')"


def _column(name: str) -> str:
    return f"t.{identifier(name)}"


class Statements:
    def __init__(self, layout: Layout, columns: Mapping[str, TableColumn]) -> None:
        self.layout = layout
        self.columns = columns
        self._table = f"{layout.table} AS t"
        self._key = f"{_column(layout.id)}::text"
        if layout.external_id:
            self._key = f"coalesce({_column(layout.external_id)}::text, {self._key})"
        self._metadata = self._metadata_expression()
        self._inside = self._collection_condition()
        times = (
            f"to_jsonb({_column(name)}) #>> '{{}}'" if name else "NULL"
            for name in (layout.created_at, layout.updated_at)
        )
        self._row = f"{self._key}, {_column(layout.content)}::text, ({self._metadata})::text, {', '.join(times)}"
        self._named = f"{self._inside} AND {self._key_condition()}"

    def _metadata_expression(self) -> str:
        parts = ["'{}'::jsonb"]
        if self.layout.metadata:
            stored = f"{_column(self.layout.metadata)}::jsonb"
            parts = [f"CASE WHEN jsonb_typeof({stored}) = 'object' THEN {stored} ELSE '{{}}'::jsonb END"]
        if self.layout.metadata_columns:
            typed = ", ".join(map(_column, self.layout.metadata_columns))
            parts.append(f"(SELECT jsonb_strip_nulls(to_jsonb(typed)) FROM (SELECT {typed}) AS typed)")
        return " || ".join(parts)

    def _collection_value(self) -> str:
        assert self.layout.collection
        if self.layout.collection_table:
            return f"SELECT uuid FROM {self.layout.collection_table} WHERE name = {_text('collection')}"
        return f"SELECT {_text('collection')}::{self.columns[self.layout.collection].type}"

    def _collection_condition(self) -> str:
        if not self.layout.collection:
            return "true"
        if self.layout.collection_name is None:
            return f"{_column(self.layout.collection)} IS NULL"
        return f"{_column(self.layout.collection)} = ANY(ARRAY({self._collection_value()}))"

    def _key_condition(self) -> str:
        def among(column: str, name: str) -> str:
            keys = f"ARRAY(SELECT jsonb_array_elements_text({_GIVEN} -> '{name}'))::{self.columns[column].type}[]"
            return f"{_column(column)} = ANY({keys})"

        by_id, external = among(self.layout.id, "ids"), self.layout.external_id
        return f"({among(external, 'external_ids')} OR {_column(external)} IS NULL AND {by_id})" if external else by_id

    def find(self) -> str:
        return f"SELECT {self._row} FROM {self._table} WHERE {self._named}"

    def any_row_has(self) -> str:
        has_key = f"({self._metadata}) ->> {_text('key')} IS NOT NULL"
        return f"SELECT 1 FROM {self._table} WHERE {self._inside} AND {has_key} LIMIT 1"

    def delete(self) -> str:
        return f"DELETE FROM {self._table} WHERE {self._named} RETURNING {self._key}"

    def nearest(self, metric: Metric, count: int, marks: int, contains: bool, exact: bool) -> str:
        """Each mark is [metadata key, allowed values], where null allows a row without the key."""
        embedding = _column(self.layout.embedding)
        vector = f"(SELECT ({_GIVEN} ->> 'vector')::{self.columns[self.layout.embedding].type})"
        distance = f"{embedding} {PGVECTOR_OPERATORS[metric]} {vector}"
        conditions = [self._inside, f"{embedding} IS NOT NULL"]
        for n in range(marks):
            mark = f"({self._metadata}) ->> (SELECT {_GIVEN} #>> '{{marks,{n},0}}')"
            conditions.append(f"(SELECT {_GIVEN} #> '{{marks,{n},1}}') @> jsonb_build_array({mark})")
        if contains:
            conditions.append(f"({self._metadata}) @> (SELECT {_GIVEN} -> 'contains')")
        # Adding zero keeps an approximate index out of the plan.
        order = f"({distance}) + 0" if exact else distance
        return (
            f"SELECT {self._row}, {distance} FROM {self._table} WHERE {' AND '.join(conditions)} "
            f"ORDER BY {order} LIMIT {count:d}"
        )

    def _written(self) -> dict[str, str]:
        """The columns that every write sets, from the record `given`."""
        layout = self.layout
        names = (layout.content, layout.embedding, layout.metadata, *layout.metadata_columns)
        values = {name: f"given.{identifier(name)}" for name in names if name}
        if layout.text_search:
            values[layout.text_search[0]] = f"to_tsvector({_text('language')}::regconfig, {values[layout.content]})"
        if layout.updated_at:
            values[layout.updated_at] = "now()"
        return values

    def insert(self) -> str:
        """Adds the rows whose keys are free, and returns them."""
        layout, values = self.layout, self._written()
        key = layout.external_id or layout.id
        values[key] = f"given.{identifier(key)}"
        if layout.external_id and not self.columns[layout.id].has_default:
            values[layout.id] = "gen_random_uuid()"
        source = f"jsonb_populate_recordset(NULL::{layout.table}, {_GIVEN} -> 'rows') AS given"
        if layout.collection and layout.collection_name is not None:
            values[layout.collection] = "collection.value"
            source += f", ({self._collection_value()} LIMIT 1) AS collection (value)"
        return (
            f"INSERT INTO {self._table} ({', '.join(map(identifier, values))}) OVERRIDING SYSTEM VALUE "
            f"SELECT {', '.join(values.values())} FROM {source} ON CONFLICT DO NOTHING RETURNING {self._row}"
        )

    def update(self) -> str:
        changes = ", ".join(f"{identifier(name)} = {value}" for name, value in self._written().items())
        return (
            f"UPDATE {self._table} SET {changes} FROM jsonb_array_elements({_GIVEN} -> 'rows') AS batch (item), "
            f"jsonb_populate_record(NULL::{self.layout.table}, batch.item -> 1) AS given "
            f"WHERE {self._named} AND {self._key} = batch.item ->> 0 RETURNING {self._row}"
        )
