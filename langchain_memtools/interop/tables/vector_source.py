"""Every row of another program's pgvector table. The names of its columns tell which program's it is."""

import contextlib
import json
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from typing import NamedTuple

from langchain_memtools.errors import InvalidInput, NotFound
from langchain_memtools.interop.tables.source_table import SourceTable
from langchain_memtools.storage.foreign.names import identifier
from langchain_memtools.storage.urls import kind_of

TABLES = ("n8n_vectors", "embeddings", "langchain_pg_embedding")
MEM0 = "mem0"
_COLUMNS = {
    "id": ["langchain_id", "id", "uuid"],
    "external_id": ["external_id", "custom_id"],
    "content": ["text", "content", "document"],
    "embedding": ["embedding"],
    "metadata": ["langchain_metadata", "metadata", "cmetadata"],
    "collection": ["collection", "collection_id"],
    "created_at": ["created_at"],
    "updated_at": ["updated_at"],
}
_REFERENCED = (
    "SELECT confrelid::regclass::text FROM pg_constraint JOIN pg_attribute ON attrelid = conrelid "
    "AND attnum = conkey[1] WHERE contype = 'f' AND conrelid = to_regclass($1) AND attname::text = $2"
)


class VectorRow(NamedTuple):
    key: str
    id: str
    """The id that the other program showed."""
    collection: str | None
    text: str | None
    vector: str | None
    """JSON, as are the metadata and the other columns."""
    metadata: str | None
    created_at: float | None
    other_columns: dict[str, str | None]
    embedded: str | None = None
    """What the vector was made from, if not the text."""
    expires_at: float | None = None
    user_id: str | None = None
    """If the other program has users."""


def open_vectors(url: str, table: str | None, columns: Mapping[str, str]) -> "VectorSource":
    if kind_of(url) != "postgres":
        raise InvalidInput("Vector tables are read from Postgres: give a postgresql:// URL.")
    found = SourceTable(url, table, TABLES, [MEM0])
    return Mem0Source(found) if found.has("id", "vector", "payload") and not columns else VectorSource(found, columns)


class VectorSource:
    has_users = False

    def __init__(self, table: SourceTable, columns: Mapping[str, str]) -> None:
        self._table = table
        self._columns = self._table.columns(_COLUMNS, columns, required=("id", "content", "embedding"))
        self.name = self._table.name
        self._collection = self._collection_name()

    def _collection_name(self) -> str:
        """As SQL. The column holds the name, or refers to a table of names."""
        table, column = self._table, self._columns.get("collection")
        if column and (referenced := table.db.rows(_REFERENCED, (table.quoted, column))):
            return f"(SELECT c.name::text FROM {referenced[0][0]} c WHERE c.uuid = t.{identifier(column)})"
        return f"CAST({table.text(column)} AS text)"

    def count(self, collection: str | None) -> int:
        sql = f"SELECT {self._collection}, count(*) FROM {self._table.quoted} t GROUP BY 1"
        counts: dict[str | None, int] = dict(self._table.db.rows(sql))
        if collection is not None and collection not in counts:
            names = ", ".join(sorted(filter(None, counts))) or "none"
            raise NotFound(f"The table {self.name} has no collection {collection!r}. It has: {names}.")
        return sum(counts.values()) if collection is None else counts[collection]

    def rows(self, collection: str | None) -> Iterator[VectorRow]:
        table, columns = self._table, self._columns
        others = [
            name
            for name, type in table.types.items()
            if name not in columns.values() and not type.endswith(("vector", "vec"))
        ]
        selected = [
            self._collection,
            *(table.text(columns.get(role)) for role in ("external_id", "content", "embedding", "metadata")),
            table.epoch_seconds(columns.get("created_at")),
            *(f"to_json(t.{identifier(name)})::text" for name in others),
        ]
        for key, name, shown_id, text, vector, metadata, created_at, *rest in table.pages(columns["id"], selected):
            if collection in (None, name):
                more = dict(zip(others, rest, strict=True))
                yield VectorRow(str(key), shown_id or str(key), name, text, vector, metadata, created_at, more)


class Mem0Source(VectorSource):
    """mem0 keeps a memory's text, user, times and metadata together in one JSON column."""

    has_users = True
    _NOT_METADATA = frozenset(("data", "hash", "text_lemmatized", "created_at", "expiration_date"))

    def __init__(self, table: SourceTable) -> None:
        super().__init__(table, {"content": "payload", "embedding": "vector"})

    def rows(self, collection: str | None) -> Iterator[VectorRow]:
        for row in super().rows(collection):
            payload = json.loads(row.text or "{}")
            payload = payload if isinstance(payload, dict) else {}
            metadata = {name: value for name, value in payload.items() if name not in self._NOT_METADATA}
            if metadata.get("updated_at") == payload.get("created_at"):
                metadata.pop("updated_at", None)
            last_day = _time(payload.get("expiration_date"))
            yield row._replace(
                text=payload.get("data"),
                metadata=json.dumps(metadata),
                created_at=_time(payload.get("created_at")),
                expires_at=last_day and last_day + 24 * 3600,
                user_id=payload.get("user_id"),
            )


def _time(text: object) -> float | None:
    with contextlib.suppress(ValueError):
        parsed = datetime.fromisoformat(str(text))
        return parsed.replace(tzinfo=parsed.tzinfo or UTC).timestamp()
    return None
