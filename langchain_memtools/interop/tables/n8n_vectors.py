"""The vector tables of n8n's PGVector Store node and of the PGVector Store Tool."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Literal

from langchain_memtools.errors import InvalidInput
from langchain_memtools.steps import done
from langchain_memtools.storage.foreign.names import identifier, table_name
from langchain_memtools.storage.foreign.vector_layout import OPTIONAL_COLUMNS, Layout
from langchain_memtools.storage.foreign.vector_table import VectorTable
from langchain_memtools.storage.sql.database import Link
from langchain_memtools.storage.sql.postgres_database import shared_postgres

_LAYOUTS = {
    "n8n": Layout("n8n_vectors", "id", "text", "embedding", "metadata", collection="collection_id"),
    "tool": Layout(
        "embeddings",
        "id",
        "content",
        "embedding",
        "metadata",
        collection="collection",
        external_id="external_id",
        created_at="created_at",
        updated_at="updated_at",
    ),
}
_ROLES = ("id", "content", "embedding", *OPTIONAL_COLUMNS)


def n8n_table(
    url: str,
    kind: Literal["n8n", "tool"],
    table: str | None,
    collection: str | None,
    collection_table: str,
    columns: Mapping[str, str],
) -> VectorTable:
    if kind not in _LAYOUTS:
        raise InvalidInput(f"layout must be 'n8n' or 'tool', not {kind!r}.")
    if unknown := set(columns) - set(_ROLES):
        raise InvalidInput(f"columns has the unknown keys {sorted(unknown)}. Its keys are: {', '.join(_ROLES)}.")
    layout = replace(
        replace(_LAYOUTS[kind], **columns),  # type: ignore[arg-type]
        table=table_name(table or _LAYOUTS[kind].table),
        collection_name=collection,
        collection_table=table_name(collection_table) if kind == "n8n" and collection else None,
        may_lack=frozenset(OPTIONAL_COLUMNS) - set(columns),
    )
    db = shared_postgres(url)
    return VectorTable(
        layout,
        lambda sql, given: done(db.rows(sql, (given,))),
        lambda dimensions: db.transaction(lambda link: _create_missing(link, layout, dimensions)),
    )


def _create_missing(link: Link, layout: Layout, dimensions: int) -> None:
    """Looks before each statement, so that a role that may only read and write rows is asked for nothing more."""

    def missing(table: str) -> bool:
        return not link.rows("SELECT 1 WHERE to_regclass($1) IS NOT NULL", (table,))

    link.rows("SELECT pg_advisory_xact_lock(hashtext('memtools n8n vectors'))")
    if missing(layout.table):
        link.rows("CREATE EXTENSION IF NOT EXISTS vector")
        link.rows(f"CREATE TABLE {layout.table} ({', '.join(_definitions(layout, dimensions))})")
    if not (layout.collection_table and layout.collection):
        return
    if missing(layout.collection_table):
        link.rows(
            f"CREATE TABLE {layout.collection_table} "
            "(uuid uuid PRIMARY KEY DEFAULT gen_random_uuid(), name varchar, cmetadata jsonb)"
        )
    has_column = "SELECT 1 FROM pg_attribute WHERE attrelid = to_regclass($1) AND attname::text = $2"
    if not link.rows(has_column, (layout.table, layout.collection)):
        link.rows(
            f"ALTER TABLE {layout.table} ADD COLUMN {identifier(layout.collection)} uuid "
            f"REFERENCES {layout.collection_table} (uuid) ON DELETE CASCADE"
        )
    link.rows(
        f"INSERT INTO {layout.collection_table} (uuid, name) SELECT gen_random_uuid(), $1::text "
        f"WHERE NOT EXISTS (SELECT 1 FROM {layout.collection_table} WHERE name = $1::text)",
        (layout.collection_name,),
    )


def _definitions(layout: Layout, dimensions: int) -> list[str]:
    types = {"id": "uuid PRIMARY KEY DEFAULT gen_random_uuid()", "content": "text"}
    constraints = []
    if layout.collection and layout.external_id:
        types |= {
            "collection": "text NOT NULL",
            "external_id": "text",
            "metadata": "jsonb NOT NULL DEFAULT '{}'",
            "embedding": f"vector({dimensions}) NOT NULL",
            "created_at": "timestamptz DEFAULT now()",
            "updated_at": "timestamptz DEFAULT now()",
        }
        constraints.append(f"UNIQUE ({identifier(layout.collection)}, {identifier(layout.external_id)})")
    else:
        types |= {"metadata": "jsonb", "embedding": "vector"}
    return [*(f"{identifier(getattr(layout, role))} {type}" for role, type in types.items()), *constraints]
