"""Tells what kind of thing another program's table holds, by its columns."""

from collections.abc import Mapping
from typing import Literal

from langchain_memtools.interop.tables import graph_source, history_source, vector_source
from langchain_memtools.interop.tables.source_table import SourceTable
from langchain_memtools.storage.urls import kind_of


def kind_of_source(url: str, table: str | None, columns: Mapping[str, str]) -> Literal["history", "vectors", "items"]:
    if kind_of(url) != "postgres":
        return "history"
    usual = (*history_source.TABLES, *vector_source.TABLES)
    found = SourceTable(url, table, usual, (history_source.CHECKPOINTS, vector_source.MEM0, graph_source.TABLE))
    if found.has(*graph_source.COLUMNS):
        return "items"
    return "vectors" if found.has(columns.get("embedding", "embedding")) or found.vector_columns else "history"
