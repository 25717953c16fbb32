"""How the items of a `GraphStore` are stored: one record each, among their owner's, with the item's vectors in it."""

import base64
import json
from collections.abc import Sequence
from typing import Any, NamedTuple, NotRequired, TypedDict

import numpy as np
from langgraph.store.base import get_text_at_path

from langchain_memtools.checks import from_key, key_of, to_datetime, to_key
from langchain_memtools.graph.owners import Namespace
from langchain_memtools.storage import spaces
from langchain_memtools.storage.contract import Record, Vector


class Body(TypedDict):
    namespace: list[str]
    key: str
    value: dict[str, Any]
    created_at: float
    updated_at: float
    serial: int  # orders items that were created at the same time
    ttl: float | None  # seconds
    fields: list[str]  # the paths that a query searches
    model: NotRequired[str]  # the tag of the model behind `vectors`
    vectors: NotRequired[list[str]]


class Stored(NamedTuple):
    owner: str
    record: Record
    body: Body

    @classmethod
    def of(cls, owner: str, record: Record) -> "Stored":
        return cls(owner, record, json.loads(record.body))

    def item_fields(self) -> dict[str, Any]:
        body = self.body
        times = {"created_at": to_datetime(body["created_at"]), "updated_at": to_datetime(body["updated_at"])}
        return {"namespace": tuple(body["namespace"]), "key": body["key"], "value": body["value"], **times}


def place_of(namespace: Namespace, key: str) -> tuple[str, str, str]:
    """No label has a period, so a namespace's collection starts with those of its prefixes and of no other."""
    return spaces.GRAPH_ITEM, key_of(_joined(namespace), "A namespace"), key_of(f".{key}", "An item's key")


def _joined(namespace: Namespace) -> str:
    return "".join(f".{label}" for label in namespace) + "."


def collection_of(namespace: Namespace) -> str:
    return to_key(_joined(namespace))


def namespace_of(collection: str) -> Namespace:
    return tuple(from_key(collection).split(".")[1:-1])


def texts_of(body: Body) -> list[str]:
    return [text for path in body["fields"] for text in get_text_at_path(body["value"], path) if text.strip()]


def packed(vector: Vector) -> str:
    return base64.b64encode(vector.astype("<f4").tobytes()).decode()


def unpacked(vectors: Sequence[str]) -> Vector:
    return np.frombuffer(b"".join(map(base64.b64decode, vectors)), "<f4").reshape(len(vectors), -1)
