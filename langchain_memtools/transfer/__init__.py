"""Moves data in and out: JSON Lines exports, and the tables and lists of n8n and other LangChain stores."""

from langchain_memtools.interop.transfer.exporting import aexport_file, export_file, export_lines
from langchain_memtools.interop.transfer.histories import aimport_history, import_history
from langchain_memtools.interop.transfer.importing import aimport_file, import_file, import_lines
from langchain_memtools.interop.transfer.owners import Owners
from langchain_memtools.interop.transfer.report import Note, Report
from langchain_memtools.interop.transfer.vectors import aimport_vectors, import_vectors

__all__ = [
    "Note",
    "Owners",
    "Report",
    "aexport_file",
    "aimport_file",
    "aimport_history",
    "aimport_vectors",
    "export_file",
    "export_lines",
    "import_file",
    "import_history",
    "import_lines",
    "import_vectors",
]
