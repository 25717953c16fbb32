"""Copies the pgvector tables of mem0, n8n, the PGVector Store Tool, langchain-postgres and langchain-community."""

import itertools
import json
import time
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from langchain_memtools.checks import checked_text, from_key, key_of
from langchain_memtools.conversations.writing import digest
from langchain_memtools.errors import Conflict, InvalidInput
from langchain_memtools.interop.tables.vector_source import VectorRow, open_vectors
from langchain_memtools.interop.transfer.owners import Owners
from langchain_memtools.interop.transfer.report import Note, Progress, Report, no_progress
from langchain_memtools.interop.transfer.target import FORGOTTEN_SINCE, Target
from langchain_memtools.memories.fields import checked_metadata
from langchain_memtools.memories.model import DEFAULT_COLLECTION, Body, body_of
from langchain_memtools.memories.tombstones import name_by_place
from langchain_memtools.memories.writing import remember_many
from langchain_memtools.search.embedder import recorded_in
from langchain_memtools.search.embedding_model import as_matrix
from langchain_memtools.steps import run
from langchain_memtools.storage import spaces
from langchain_memtools.storage.transaction import is_live, read_one
from langchain_memtools.store import MemoryStore

_BATCH = 500
# One model gives one text nearly the same vector, even where n8n took out its line breaks. Two models do not.
_SAME_MODEL = 0.8
_REMEDY = "Name the model that made them with --embeddings, or give --reembed (reembed=True) to leave them out."


class _Entry(NamedTuple):
    where: str
    id: str
    item: dict[str, Any]


def import_vectors(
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
    owners, source = owners or Owners(), open_vectors(url, table, columns or {})
    if not source.has_users:
        owners.check_covers_entries()
    total, rows = source.count(source_collection), source.rows(source_collection)
    copier = Copier(Target(store, dry_run), source.name, overwrite, reembed, check_model)
    done = 0
    while batch := list(itertools.islice(rows, _BATCH)):
        copier.copy_rows(batch, owners, collection)
        progress(done := done + len(batch), total)
    return copier.target.report


def _parsed(text: str, name: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        raise InvalidInput(f"its {name} is not JSON") from None


class Copier:
    def __init__(self, target: Target, table: str, overwrite: bool, reembed: bool, check_model: bool) -> None:
        self.target, self._runtime, self._table, self._overwrite = target, target.runtime, table, overwrite
        self.reembed, self._unchecked = reembed, check_model
        self._seen: set[tuple[str, str, str]] = set()
        recorded = recorded_in(self._runtime.settings())
        if not reembed and self._runtime.embedder.model_for(recorded) is None:
            raise InvalidInput(f"This store has no embedding model to search the table's vectors with. {_REMEDY}")
        self._width = recorded.dimensions if recorded else None

    def copy_rows(self, rows: Sequence[VectorRow], owners: Owners, collection: str | None) -> None:
        """Rows that have expired are left out, as their own program no longer shows them."""
        places: dict[tuple[str, str], list[_Entry]] = defaultdict(list)
        for row in rows:
            where = f"Row {row.key}"
            try:
                if row.expires_at is None or row.expires_at > time.time():
                    user, into, entry = self._read(row, where, owners, collection)
                    places[user, into].append(entry)
            except InvalidInput as error:
                self.target.report.unreadable.append(Note(where, str(error)))
        for (user, into), entries in places.items():
            self._copy(user, into, entries)

    def _read(self, row: VectorRow, where: str, owners: Owners, collection: str | None) -> tuple[str, str, _Entry]:
        text = checked_text(row.text, "its text")
        given = _parsed(row.metadata or "null", "metadata")
        extra = {name: _parsed(value, name) for name, value in row.other_columns.items() if value is not None}
        metadata = checked_metadata(checked_metadata({} if given is None else given) | extra)
        user = owners.of_entry(metadata, row.user_id)
        into, id = (
            key_of(collection or row.collection or DEFAULT_COLLECTION, "its collection"),
            key_of(row.id, "its id"),
        )
        item: dict[str, Any] = {"text": text, "id": row.id, "collection": from_key(into), "metadata": metadata}
        item |= {"created_at": row.created_at, "source": f"{self._table}#{digest(text, metadata)}"}
        if row.expires_at is not None:
            item["ttl"] = max(row.expires_at - time.time(), 1)
        if not self.reembed and row.vector is not None:
            item["vector"] = self.vector(row.embedded or text, row.vector)
        if (user, into, id) in self._seen:
            raise InvalidInput(f"an earlier row has the same id, {row.id!r}, in the collection {from_key(into)!r}")
        self._seen.add((user, into, id))
        return user, into, _Entry(where, id, item)

    def vector(self, text: str, stored: str) -> Any:
        vector = as_matrix([_parsed(stored, "vector")], 1)[0]
        if self._unchecked and vector.any():
            self._check_model(text, vector)
        self._width = self._width or len(vector)
        if len(vector) != self._width:
            raise InvalidInput(f"its vector has {len(vector)} dimensions, not {self._width}")
        return vector

    def _check_model(self, text: str, stored: Any) -> None:
        model = self._runtime.embedder.model_for(recorded_in(self._runtime.settings()))
        assert model is not None
        try:
            (made,) = run(model.documents([text]))
        except InvalidInput as error:  # the model's fault, which must not pass for the row's
            raise Conflict(f"The table's vectors could not be checked. {error}") from None
        if len(made) != len(stored) or made @ stored < _SAME_MODEL * np.linalg.norm(made) * np.linalg.norm(stored):
            raise Conflict(
                f"The table's vectors ({len(stored)} dimensions) are not those that {model.name or 'the model'} "
                f"gives for the same text ({len(made)} dimensions). {_REMEDY}"
            )
        self._unchecked = False

    def _copy(self, user: str, collection: str, entries: list[_Entry]) -> None:
        report, records = self.target.report, self._runtime.records
        described = read_one(records, user, spaces.COLLECTION, spaces.ALL, collection)
        archived = described is not None and json.loads(described.body).get("archived")
        found = records.get(user, spaces.MEMORY, collection, [entry.id for entry in entries])
        stored = {record.id: body_of(record) for record in found if is_live(record, time.time())}
        self.target.load_forgotten(user)
        items = []
        for where, id, item in entries:
            old = stored.get(id)
            if old and (old["text"], old.get("metadata", {})) == (item["text"], item["metadata"]):
                report.unchanged["memories"] += 1
            elif archived:
                report.kept.append(Note(where, "its collection is archived in the store"))
            elif not self._overwrite and old and not self._is_as_imported(old):
                report.kept.append(Note(where, "the store has a newer or different memory with its id"))
            elif (
                not self._overwrite
                and not old
                and self.target.forgot(user, name_by_place(collection, id), item["text"], 0)
            ):
                report.kept.append(Note(where, FORGOTTEN_SINCE))
            else:
                (report.updated if old else report.added)["memories"] += 1
                items.append(item)
        if not self.target.dry_run:
            run(remember_many(self._runtime, user, items, merge=True))

    def _is_as_imported(self, body: Body) -> bool:
        """Whether an import of this table is what last changed the memory."""
        return any(
            source.get("document", "").rpartition("#")[0] == self._table
            and source["captured_at"] >= body.get("updated_at", 0)
            for source in body.get("sources", ())
        )
