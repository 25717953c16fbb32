"""How the items of a `GraphStore` are stored: one record each, among their owner's, with the item's vectors in it."""

import base64
import json
import time
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, NotRequired, TypedDict

import numpy as np

from langchain_memtools.backends.contract import Reader, Record, Vector
from langchain_memtools.checks import key_of, to_datetime, to_key
from langchain_memtools.graph.owners import Namespace
from langchain_memtools.records import spaces
from langchain_memtools.records.transaction import is_live, walk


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

    @property
    def namespace(self) -> Namespace:
        return tuple(self.body["namespace"])

    def item_fields(self) -> dict[str, Any]:
        body = self.body
        times = {"created_at": to_datetime(body["created_at"]), "updated_at": to_datetime(body["updated_at"])}
        return {"namespace": self.namespace, "key": body["key"], "value": body["value"], **times}


def place_of(namespace: Namespace, key: str) -> tuple[str, str, str]:
    """No label has a period, so a namespace's collection starts with those of its prefixes and of no other."""
    return spaces.GRAPH_ITEM, key_of(_joined(namespace), "A namespace"), key_of(f".{key}", "An item's key")


def _joined(namespace: Namespace) -> str:
    return "".join(f".{label}" for label in namespace) + "."


def items_under(reader: Reader, owner: str, prefix: Namespace) -> Iterator[Stored]:
    start, now = to_key(_joined(prefix)), time.time()
    for record in walk(reader, owner, spaces.GRAPH_ITEM, after=(start, ""), page=64):
        if not record.collection.startswith(start):
            return
        if is_live(record, now):
            yield Stored.of(owner, record)


def oldest_first(items: list[Stored]) -> list[Stored]:
    """With the items of each namespace together."""
    namespaces: dict[str, list[Stored]] = {}
    for item in sorted(items, key=lambda item: (item.body["created_at"], item.body["serial"])):
        namespaces.setdefault(item.record.collection, []).append(item)
    return [item for some in namespaces.values() for item in some]


def packed(vector: Vector) -> str:
    return base64.b64encode(vector.astype("<f4").tobytes()).decode()


def unpacked(vectors: Sequence[str]) -> Vector:
    return np.frombuffer(b"".join(map(base64.b64decode, vectors)), "<f4").reshape(len(vectors), -1)
