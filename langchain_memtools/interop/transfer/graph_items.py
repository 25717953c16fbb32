"""Copies LangGraph's `PostgresStore`. What LangMem wrote becomes memories, and the rest items of a `GraphStore`."""

import json
from collections import defaultdict

from langchain_memtools.errors import InvalidInput
from langchain_memtools.graph.items import ItemBody, place_of
from langchain_memtools.graph.owners import Namespace, NamespaceOwners, UserOf, default_user_of
from langchain_memtools.interop.tables.graph_source import GraphRow, GraphSource
from langchain_memtools.interop.tables.vector_source import VectorRow
from langchain_memtools.interop.transfer.lines import RecordLine, vector_text
from langchain_memtools.interop.transfer.owners import Owners
from langchain_memtools.interop.transfer.report import Note, Progress, Report, no_progress
from langchain_memtools.interop.transfer.restoring_records import restore_records
from langchain_memtools.interop.transfer.target import Target
from langchain_memtools.interop.transfer.vectors import Copier
from langchain_memtools.steps import run
from langchain_memtools.storage.scope_keys import is_user, user_id_of
from langchain_memtools.store import MemoryStore
from langchain_memtools.store.internals import within

_REMEDY = "Say which label is the user, with --user-label N (user_of=)."


def import_graph_store(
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
    owners = owners or Owners()
    owners.check_has_no_rule()
    source, users = GraphSource(url, table), NamespaceOwners(within(store, owners.tenant_id), user_of)
    if user_of is default_user_of:
        _check_users_are_apart(source.memory_namespaces(), users)
    copier = Copier(Target(store, dry_run), source.name, overwrite, reembed or not source.has_vectors(), check_model)
    total, done = source.count(), 0
    for page in source.pages():
        memories, items = [], defaultdict(list)
        for row in page:
            try:
                if row.is_memory:
                    memories.append(_memory(row, users.of(row.namespace)))
                else:
                    owner = users.for_writing(row.namespace)
                    items[owner].append(_item(copier, row, owner))
            except InvalidInput as error:
                copier.target.report.unreadable.append(Note(f"Row {_name(row)}", str(error)))
        copier.copy_rows(memories, owners, collection)
        for lines in items.values():
            restore_records(copier.target, lines, "items")
        progress(done := done + len(page), total)
    return copier.target.report


def _check_users_are_apart(namespaces: list[Namespace], users: NamespaceOwners) -> None:
    """Memories lose their namespace, so two people's must not end up with one owner by a guess."""
    if long := [namespace for namespace in namespaces if len(namespace) > 2]:
        raise InvalidInput(f"More than one label of the namespace {long[0]} could be its user. {_REMEDY}")
    if len(unowned := [namespace for namespace in namespaces if not is_user(users.of(namespace))]) > 1:
        raise InvalidInput(f"The namespaces {unowned[0]} and {unowned[1]} may be those of different users. {_REMEDY}")


def _name(row: GraphRow) -> str:
    return f"{row.prefix}/{row.key}"


def _memory(row: GraphRow, user: str) -> VectorRow:
    content, metadata = row.value["content"], {"namespace": row.prefix}
    if isinstance(content, dict) and content.keys() == {"content"}:  # LangMem's default schema
        content = content["content"]
    elif "kind" in row.value:
        metadata["schema"] = row.value["kind"]
    text = content if isinstance(content, str | None) else json.dumps(content, ensure_ascii=False)
    # A memory has one vector. An item that has one for each of several fields is embedded again.
    _, embedded, vector = row.vectors[0] if len(row.vectors) == 1 else (None, None, None)
    return VectorRow(
        _name(row),
        row.key,
        None,
        text,
        vector,
        json.dumps(metadata),
        row.created_at,
        {},
        embedded=embedded,
        expires_at=row.expires_at,
        user_id=user_id_of(user),
    )


def _item(copier: Copier, row: GraphRow, owner: str) -> RecordLine:
    if not isinstance(row.value, dict):
        raise InvalidInput("its value is not a JSON object")
    body = ItemBody(
        namespace=list(row.namespace),
        key=row.key,
        value=row.value,
        created_at=row.created_at or 0,
        updated_at=row.updated_at or 0,
        serial=0,
        ttl=row.ttl_minutes and 60 * row.ttl_minutes,
        fields=list(dict.fromkeys(one.path for one in row.vectors)) or ["$"],
    )
    vectors = [copier.vector(one.text, one.vector) for one in row.vectors] if not copier.reembed else []
    if vectors and not copier.target.dry_run:
        runtime = copier.target.runtime
        texts = [one.text for one in row.vectors]
        body["model"] = run(runtime.embedder.documents(runtime.settings(), texts, vectors)).tag
        body["vectors"] = [str(vector_text(vector)) for vector in vectors]
    place = place_of(row.namespace, row.key)
    where = f"Namespace {row.prefix}"
    return RecordLine.model_construct(
        where=where, type="graph_item", user=owner, key=place, body=body, expires_at=row.expires_at
    )
