"""Changes a store's embedding model in place, a user and a batch at a time, so that it can be resumed."""

import secrets
from collections.abc import Callable
from functools import partial

from langchain_memtools.memories.model import body_of
from langchain_memtools.runtime import Runtime
from langchain_memtools.search.embedder import Recorded, record, recorded_in
from langchain_memtools.search.embedding_model import EmbeddingModel
from langchain_memtools.steps import Steps
from langchain_memtools.storage import spaces
from langchain_memtools.storage.contract import Record, Vector
from langchain_memtools.storage.transaction import NOTICE_COLLECTION, REMOVAL_NOTICES, Transaction, read_head

_BATCH = 256


def reembed(runtime: Runtime, model: EmbeddingModel, progress: Callable[[int], None] | None) -> Steps[int]:
    runtime.check_writable()
    # The model must answer before anything is changed.
    width = len((yield from model.documents(["A first text, to learn the size of the vectors."]))[0])
    runtime.embedder.enable_vectors()
    target = recorded_in(runtime.settings())
    if not (target and target.changing and (target.name, target.dimensions) == (model.name, width)):
        target = Recorded(secrets.token_hex(4), model.name, width, model.spec, changing=True)
        runtime.transact(spaces.STORE, lambda transaction: record(transaction, target))
    count = 0
    while behind := [user for user in runtime.records.users() if _is_behind(runtime, user, target.tag)]:
        for user in behind:
            count += yield from _reembed_user(runtime, user, model, target.tag, progress)
    runtime.transact(spaces.STORE, lambda transaction: record(transaction, target._replace(changing=False)))
    runtime.embedder.switch_to(model)
    return count


def _is_behind(runtime: Runtime, user: str, tag: str) -> bool:
    head = read_head(runtime.records, user)
    return user != spaces.STORE and head is not None and head.model != tag


def _reembed_user(
    runtime: Runtime, user: str, model: EmbeddingModel, tag: str, progress: Callable[[int], None] | None
) -> Steps[int]:
    """Oldest first. A memory that is done gets a new rev, so all that remain are at or below the rev of the start."""
    count = 0
    while (start := runtime.transact(user, partial(_start, tag))) is not None:
        batch = _remaining(runtime, user, start)
        vectors = yield from model.documents([body_of(memory)["text"] for memory in batch])
        runtime.transact(user, partial(_replace, batch, vectors) if batch else partial(_finish, tag))
        count += len(batch)
        if progress:
            progress(len(batch))
    return count


def _start(tag: str, transaction: Transaction) -> int | None:
    """The user's rev when their change began, which their head keeps; None if there is nothing more to do."""
    if transaction.head is None or transaction.model == tag:
        return None
    if not transaction.model.startswith(f"{tag}:"):
        transaction.model = f"{tag}:{transaction.head.rev}"
    return int(transaction.model.partition(":")[2])


def _remaining(runtime: Runtime, user: str, start: int) -> list[Record]:
    oldest = runtime.records.changes(user, spaces.MEMORY, 0, _BATCH + REMOVAL_NOTICES)
    return [one for one in oldest if one.rev <= start and one.collection != NOTICE_COLLECTION][:_BATCH]


def _replace(batch: list[Record], vectors: list[Vector], transaction: Transaction) -> None:
    for collection in {memory.collection for memory in batch}:
        transaction.load(spaces.MEMORY, collection, [one.id for one in batch if one.collection == collection])
    for memory, vector in zip(batch, vectors, strict=True):
        if transaction.get(*memory[:3]) == memory:
            transaction.put(*memory[:3], memory.body, memory.expires_at, memory.terms, vector)


def _finish(tag: str, transaction: Transaction) -> None:
    """Message entries and graph items' vectors go. Index jobs and queries make them again with the new model."""
    if transaction.head:
        for entry in [*transaction.walk(spaces.MESSAGE), *transaction.walk(spaces.GRAPH_VECTOR)]:
            transaction.delete(*entry[:3])
        transaction.model = tag
