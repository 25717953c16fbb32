"""How the items of a `GraphStore` are stored: a record for each item, and one for each text that a query searches."""

import base64
import itertools
import json
from collections.abc import Sequence
from typing import Any, NamedTuple, NotRequired, TypedDict

import numpy as np
from langgraph.store.base import get_text_at_path

from langchain_memtools.checks import from_key, key_of, to_datetime, to_json, to_key
from langchain_memtools.graph.owners import Namespace
from langchain_memtools.storage import spaces
from langchain_memtools.storage.contract import Record, Vector
from langchain_memtools.storage.graph_items import Place, delete_item
from langchain_memtools.storage.transaction import Transaction


class ItemBody(TypedDict):
    namespace: list[str]
    key: str
    value: dict[str, Any]
    created_at: float
    updated_at: float
    serial: int  # orders items that were created at the same time
    ttl: float | None  # seconds
    fields: list[str]  # the paths that a query searches
    # An item from an export or from format 1 carries its vectors, in base64, until a query moves them to records.
    model: NotRequired[str]
    vectors: NotRequired[list[str]]


class StoredItem(NamedTuple):
    owner: str
    record: Record
    body: ItemBody

    @classmethod
    def of(cls, owner: str, record: Record) -> "StoredItem":
        return cls(owner, record, json.loads(record.body))

    @property
    def place(self) -> Place:
        return self.record.collection, self.record.id

    def item_fields(self) -> dict[str, Any]:
        body = self.body
        times = {"created_at": to_datetime(body["created_at"]), "updated_at": to_datetime(body["updated_at"])}
        return {"namespace": tuple(body["namespace"]), "key": body["key"], "value": body["value"], **times}


def place_of(namespace: Namespace, key: str) -> Place:
    """No label has a period, so a namespace's collection starts with those of its prefixes and of no other."""
    return key_of(_joined(namespace), "A namespace"), key_of(f".{key}", "An item's key")


def _joined(namespace: Namespace) -> str:
    return "".join(f".{label}" for label in namespace) + "."


def collection_of(namespace: Namespace) -> str:
    return to_key(_joined(namespace))


def namespace_of(collection: str) -> Namespace:
    return tuple(from_key(collection).split(".")[1:-1])


def texts_of(body: ItemBody) -> list[str]:
    return [text for path in body["fields"] for text in get_text_at_path(body["value"], path) if text.strip()]


def take_carried_vectors(body: ItemBody, tag: str) -> list[Vector]:
    """Removes the vectors that the body carries, and returns them if they are of that model."""
    model, carried = body.pop("model", None), body.pop("vectors", [])
    return [np.frombuffer(base64.b64decode(text), "<f4") for text in carried] if model == tag else []


def load_items(transaction: Transaction, counts: dict[Place, int], vectors: bool = False) -> None:
    """Reads items and their vectors' records in few round trips. `counts` says how many of these to expect."""
    for collection, places in itertools.groupby(sorted(counts), key=lambda place: place[0]):
        ids = [id for _, id in places]
        transaction.load(spaces.GRAPH_ITEM, collection, ids)
        numbered = [f"{number}{id}" for id in ids for number in range(counts[collection, id] + 1)]
        transaction.load(spaces.GRAPH_VECTOR, collection, numbered, vectors)


def put_item(
    transaction: Transaction, place: Place, body: ItemBody, expires_at: float | None, vectors: Sequence[Vector | None]
) -> None:
    collection, id = place
    delete_item(transaction, place)
    transaction.put(spaces.GRAPH_ITEM, collection, id, to_json(body), expires_at)
    item = transaction.get(spaces.GRAPH_ITEM, collection, id)
    assert item is not None
    for number, vector in enumerate(vectors):
        transaction.put(spaces.GRAPH_VECTOR, collection, f"{number}{id}", str(item.rev), expires_at, vector=vector)
