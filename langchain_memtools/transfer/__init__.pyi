"""Written by `python -m testkit.stubs` from the methods and functions named here. Edit those, not this."""

import os
from collections.abc import Mapping

from langchain_memtools.checks import Id
from langchain_memtools.graph.owners import UserOf, default_user_of
from langchain_memtools.interop.transfer.exporting import export_file as export_file
from langchain_memtools.interop.transfer.exporting import export_lines as export_lines
from langchain_memtools.interop.transfer.graph_items import import_graph_store as import_graph_store
from langchain_memtools.interop.transfer.histories import import_history as import_history
from langchain_memtools.interop.transfer.importing import import_file as import_file
from langchain_memtools.interop.transfer.importing import import_lines as import_lines
from langchain_memtools.interop.transfer.owners import Owners as Owners
from langchain_memtools.interop.transfer.report import Note as Note
from langchain_memtools.interop.transfer.report import Progress, no_progress
from langchain_memtools.interop.transfer.report import Report as Report
from langchain_memtools.interop.transfer.vectors import import_vectors as import_vectors
from langchain_memtools.store import MemoryStore

async def aexport_file(
    store: MemoryStore,
    path: str | os.PathLike[str],
    user_id: Id | None = None,
    *,
    shared: bool = False,
    tenant_id: Id | None = None,
    progress: Progress = no_progress,
) -> dict[str, int]:
    """Writes `export_lines` to a file that only its owner can read, whole or not at all, and counts what is in it."""

async def aimport_file(
    store: MemoryStore,
    path: str | os.PathLike[str],
    user_id: Id | None = None,
    *,
    shared: bool = False,
    tenant_id: Id | None = None,
    dry_run: bool = False,
    overwrite: bool = False,
    reembed: bool = False,
    progress: Progress = no_progress,
) -> Report:
    """`import_lines` on a file. `progress` counts bytes."""

async def aimport_graph_store(
    store: MemoryStore,
    url: str,
    owners: Owners | None = None,
    *,
    user_of: UserOf = default_user_of,
    table: str | None = None,
    collection: str | None = None,
    dry_run: bool = False,
    overwrite: bool = False,
    reembed: bool = False,
    check_model: bool = True,
    progress: Progress = no_progress,
) -> Report:
    """Copies LangMem's items as memories, and all others as items of a `GraphStore`. A later run adds what is new.

    `user_of` finds the user in a namespace, and should be the one that your `GraphStore` has. `owners` gives the
    tenant, and an owner for memories whose namespace has none. The other options are those of `import_vectors`.
    """

async def aimport_history(
    store: MemoryStore,
    url: str,
    owners: Owners | None = None,
    *,
    table: str | None = None,
    key_prefix: str | None = None,
    columns: Mapping[str, str] | None = None,
    dry_run: bool = False,
    progress: Progress = no_progress,
) -> Report:
    """Copies every conversation of a Postgres or SQLite table, or of Redis lists. A later run adds what is new.

    The source is only read. `columns` names the `id`, `session`, `message` or `created_at` column where it is unusual.
    For a `PostgresSaver`, the table is `checkpoints`, `message` is the key in the state, and a thread belongs to the
    `user_id` that its runs were configured with.
    """

async def aimport_vectors(
    store: MemoryStore,
    url: str,
    owners: Owners | None = None,
    *,
    table: str | None = None,
    source_collection: str | None = None,
    collection: str | None = None,
    columns: Mapping[str, str] | None = None,
    dry_run: bool = False,
    overwrite: bool = False,
    reembed: bool = False,
    check_model: bool = True,
    progress: Progress = no_progress,
) -> Report:
    """Copies each row as a memory, with its id, metadata and vector. A later run adds what is new or changed.

    The source is only read. Rows keep their collection, unless `collection` names another. The store's model must be
    the one that made the vectors: `check_model` embeds one text to make sure. `reembed` embeds them all instead.
    A memory that was changed or forgotten in the store stays so, unless `overwrite` is set. mem0's memories keep
    their users, so they need no `owners`.
    """
