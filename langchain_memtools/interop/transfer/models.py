"""Decides whether the vectors of an export can be used in a store."""

from typing import NamedTuple

from langchain_memtools.errors import Conflict
from langchain_memtools.interop.transfer.target import Target
from langchain_memtools.search.embedder import Recorded, record, recorded_in
from langchain_memtools.storage import spaces
from langchain_memtools.storage.settings import EMBEDDING, Values
from langchain_memtools.storage.transaction import Transaction


class Reuse(NamedTuple):
    """The store's model, under which the export's vectors are stored as they are. No tag means no vectors."""

    tag: str = ""
    dimensions: int = 0


def settled_model(settings: Values) -> Recorded | None:
    """The store's model. While it is being changed, the vectors are of two models and can be neither read nor added."""
    if (stored := recorded_in(settings)) and stored.changing:
        raise Conflict("A change of embedding model is under way or was cut short. Finish `memtools reembed` first.")
    return stored


def agree_on_model(target: Target, exported: Recorded | None, reembed: bool) -> Reuse | None:
    """None if the texts must be embedded by the store's model. A store with no model yet takes the export's."""
    runtime = target.runtime
    stored, given = settled_model(runtime.settings()), runtime.embedder.given
    if reembed:
        return None
    if exported is None or not exported.tag:
        if stored.tag if stored else given:
            return None
    elif stored is None and given:
        exported = exported._replace(spec=given.spec or exported.spec)
        _check_same(exported, exported._replace(name=given.name))
    if exported is None:
        return Reuse()
    if stored is None:
        stored = exported if target.dry_run else _adopt(target, exported._replace(changing=False))
    _check_same(exported, stored)
    if stored.tag and not target.dry_run:
        runtime.embedder.enable_vectors()
    return Reuse(stored.tag, stored.dimensions)


def _check_same(exported: Recorded, stored: Recorded) -> None:
    if exported.dimensions != stored.dimensions or len({exported.name, stored.name} - {None}) > 1:
        uses = (stored.name or str(stored)) if stored.tag else "no embeddings"
        raise Conflict(
            f"The export's vectors come from {exported}, and this store uses {uses}. "
            "Import into a new store, or give --reembed (reembed=True) to leave those vectors out."
        )


def _adopt(target: Target, exported: Recorded) -> Recorded:
    def work(transaction: Transaction) -> None:
        if not transaction.get(spaces.SETTING, EMBEDDING, EMBEDDING):
            record(transaction, exported)

    if exported.tag:
        target.runtime.embedder.enable_vectors()  # a Postgres without pgvector must fail before this is recorded
    target.runtime.transact(spaces.STORE, work)
    return recorded_in(target.runtime.settings()) or exported
