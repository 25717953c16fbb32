"""Moves data in and out: JSON Lines exports, and what mem0, LangGraph, LangChain and n8n have stored."""

from langchain_memtools.interop.transfer.exporting import export_file, export_lines
from langchain_memtools.interop.transfer.graph_items import import_graph_store
from langchain_memtools.interop.transfer.histories import import_history
from langchain_memtools.interop.transfer.importing import import_file, import_lines
from langchain_memtools.interop.transfer.owners import Owners
from langchain_memtools.interop.transfer.report import Note, Report
from langchain_memtools.interop.transfer.vectors import import_vectors
from langchain_memtools.twins import long_twins

# Editors read these from __init__.pyi. A plain assignment here would hide their docstrings from Jedi.
globals().update(long_twins(export_file, import_file, import_graph_store, import_history, import_vectors))

__all__ = [
    "Note",
    "Owners",
    "Report",
    "aexport_file",
    "aimport_file",
    "aimport_graph_store",
    "aimport_history",
    "aimport_vectors",
    "export_file",
    "export_lines",
    "import_file",
    "import_graph_store",
    "import_history",
    "import_lines",
    "import_vectors",
]
