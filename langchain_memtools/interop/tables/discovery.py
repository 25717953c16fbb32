"""Tells a table of vectors from a history."""

from collections.abc import Mapping

from langchain_memtools.interop.tables import history_source, vector_source
from langchain_memtools.interop.tables.source_table import SourceTable
from langchain_memtools.storage.urls import kind_of


def holds_vectors(url: str, table: str | None, columns: Mapping[str, str]) -> bool:
    if kind_of(url) != "postgres":
        return False
    found = SourceTable(url, table, (*history_source.TABLES, *vector_source.TABLES))
    return columns.get("embedding", "embedding") in found.types or "vector" in found.types.values()
