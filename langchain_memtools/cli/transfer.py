"""export and import."""

import json
import sys
from operator import itemgetter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

from langchain_memtools.cli import output, stores
from langchain_memtools.cli.options import PARTLY_DONE, Common
from langchain_memtools.errors import Conflict, InvalidInput, NotFound

if TYPE_CHECKING:
    from langchain_memtools.transfer import Report

Force = Annotated[bool, Option("--force", help="Replace the output file.")]
_SQLITE_FILE = b"SQLite format 3\0"
_EXPORT_FILE = b'{"type": "header"'


def _begins_with(path: Path, start: bytes) -> bool:
    with path.open("rb") as file:
        return file.read(len(start)) == start


def export(
    common: Common,
    file: Annotated[Path | None, Argument(help="The file to write. Otherwise, standard output.")] = None,
    to: Annotated[Path | None, Option("--output", "-o", metavar="FILE", help="The same, as an option.")] = None,
    force: Force = False,
) -> None:
    """Write the store, or one user's part of it, as JSON Lines."""
    from langchain_memtools.transfer import export_file, export_lines

    if file and to:
        raise InvalidInput("Name the file once.")
    path = to or file
    with stores.for_reading(common) as store:
        if common.user is not None and common.user not in stores.place_of(store, common).users():
            raise NotFound(f"The store has nothing of {common.user!r}.")
        if common.tenant is not None and common.tenant not in store.tenants():
            raise NotFound(f"The store has no tenant {common.tenant!r}.")
        if path is None or str(path) == "-":
            for line in export_lines(store, common.user, tenant_id=common.tenant, shared=common.shared):
                sys.stdout.write(json.dumps(line) + "\n")
            return
        _check_replaceable(path, force)
        with output.progress_bar("Exporting") as progress:
            counts = export_file(
                store, path, common.user, tenant_id=common.tenant, shared=common.shared, progress=progress
            )
    output.show_result(common.json, counts, f"Exported to {path}: {output.counted(counts)}.")


def _check_replaceable(path: Path, force: bool) -> None:
    if not path.parent.is_dir():
        raise InvalidInput(f"There is no folder {path.parent}.")
    if path.exists() and (not path.is_file() or _begins_with(path, _SQLITE_FILE)):
        raise InvalidInput(f"{path} is a folder, a device or a database. Name a new file, or - for standard output.")
    if path.exists() and path.stat().st_size and not (force or _begins_with(path, _EXPORT_FILE)):
        raise Conflict(f"{path} exists and is not an earlier export. Give --force to replace it.")


def import_(
    common: Common,
    source: Annotated[str, Argument(help="An export (- for standard input), or another program's database.")],
    dry_run: Annotated[bool, Option("--dry-run", help="Report what would happen, and write nothing.")] = False,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace memories changed or forgotten here.")] = False,
    reembed: Annotated[bool, Option("--reembed", help="Leave the vectors out, and use the store's model.")] = False,
    table: Annotated[str | None, Option(metavar="NAME", help="The table, unless there is one usual one.")] = None,
    column: Annotated[list[str] | None, Option(metavar="ROLE=NAME", help="A column with an unusual name.")] = None,
    key_prefix: Annotated[str | None, Option(metavar="TEXT", help="Redis: what precedes the session id.")] = None,
    session_pattern: Annotated[
        str | None, Option(metavar="REGEX", help="Histories: finds (?P<user>...) in a session id.")
    ] = None,
    user_key: Annotated[str | None, Option(metavar="KEY", help="The metadata key of a row's user.")] = None,
    user_label: Annotated[
        int | None, Option(metavar="N", min=0, help="PostgresStore: the user's place in a namespace, from 0.")
    ] = None,
    source_collection: Annotated[str | None, Option(metavar="NAME", help="Vectors: only this collection.")] = None,
    collection: Annotated[str | None, Option(metavar="NAME", help="Vectors: the collection to put them in.")] = None,
    check_model: Annotated[bool, Option(help="Vectors: embed one row, to check that the model is the same.")] = True,
) -> None:
    """Restore an export, or copy in the data of mem0, LangMem, LangGraph, LangChain or n8n."""
    from langchain_memtools import transfer
    from langchain_memtools.interop.tables.discovery import kind_of_source
    from langchain_memtools.interop.tables.vector_source import open_vectors

    if malformed := [pair for pair in column or () if "=" not in pair]:
        raise InvalidInput(f"--column takes ROLE=NAME, such as session=chat_id, not {malformed[0]!r}.")
    columns = dict(pair.split("=", 1) for pair in column or ())
    is_export = source == "-" or ("://" not in source and not _is_database(source))
    kind = "export" if is_export else kind_of_source(source, table, columns)
    for name, value, kinds in [
        ("table", table, ("history", "vectors", "items")),
        ("column", column, ("history", "vectors")),
        ("session-pattern", session_pattern, ("history",)),
        ("user-key", user_key, ("history", "vectors")),
        ("user-label", user_label, ("items",)),
        ("key-prefix", key_prefix, ("history",)),
        ("collection", collection, ("vectors", "items")),
        ("source-collection", source_collection, ("vectors",)),
    ]:
        if value is not None and kind not in kinds:
            raise InvalidInput(f"--{name} does not apply to this kind of source.")
    owners = transfer.Owners(
        common.user,
        tenant_id=common.tenant,
        shared=common.shared,
        metadata_key=user_key,
        session_pattern=session_pattern,
    )
    if kind == "vectors" and not open_vectors(source, table, columns).has_users:
        owners.check_covers_entries()

    open_store = stores.for_rehearsal if dry_run else stores.for_adding if reembed else stores.opened
    with open_store(common) as store, output.progress_bar("Importing") as progress:
        how: dict[str, Any] = {"dry_run": dry_run, "overwrite": overwrite, "reembed": reembed}
        where: dict[str, Any] = {"table": table, "progress": progress}
        if source == "-":
            report = transfer.import_lines(
                store, sys.stdin.buffer, common.user, tenant_id=common.tenant, shared=common.shared, **how
            )
        elif is_export:
            report = transfer.import_file(
                store, source, common.user, tenant_id=common.tenant, shared=common.shared, progress=progress, **how
            )
        elif kind == "vectors":
            where |= {"collection": collection, "source_collection": source_collection, "columns": columns}
            report = transfer.import_vectors(store, source, owners, check_model=check_model, **where, **how)
        elif kind == "items":
            where |= {"collection": collection} | ({} if user_label is None else {"user_of": itemgetter(user_label)})
            report = transfer.import_graph_store(store, source, owners, check_model=check_model, **where, **how)
        else:
            where |= {"key_prefix": key_prefix, "columns": columns}
            report = transfer.import_history(store, source, owners, dry_run=dry_run, **where)
            if common.embeddings and not dry_run:
                store.setup()  # records the model, for the worker that will index these messages
        waiting = not dry_run and any(job.user_id for job in store.jobs.list("queued"))
    output.show_result(common.json, report.to_dict(), _told(report))
    if waiting:
        output.say("Jobs such as indexing messages are queued, for your program or `memtools worker --once` to run.")
    raise typer.Exit(PARTLY_DONE if report.unreadable else 0)


def _is_database(source: str) -> bool:
    from langchain_memtools.storage.urls import kind_of

    kind_of(source)  # refuses a mistyped URL, without showing its password
    path = Path(source)
    path.stat()
    return path.is_file() and _begins_with(path, _SQLITE_FILE)


def _told(report: "Report") -> str:
    lines = ["Dry run: nothing was written."] * report.dry_run
    lines.append(f"{'To add' if report.dry_run else 'Added'}: {output.counted(report.added)}.")
    for label, counts in {
        "To update" if report.dry_run else "Updated": report.updated,
        "Unchanged": report.unchanged,
    }.items():
        lines += [f"{label}: {output.counted(counts)}."] * bool(counts.total())
    for label, notes in {"Left as the store has it": report.kept, "Could not be imported": report.unreadable}.items():
        if notes:
            lines += [f"{label} ({len(notes):,}):", *(f"  {output.one_line(note)}" for note in notes)]
    return "\n".join(lines)
