"""LangGraph's `BaseStore`, on a `MemoryStore`."""

import itertools
import math
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any, Literal, NamedTuple

import numpy as np
from langgraph.store.base import (
    BaseStore,
    GetOp,
    Item,
    ListNamespacesOp,
    Op,
    PutOp,
    Result,
    SearchItem,
    SearchOp,
    TTLConfig,
    validate_op_namespace,
)

from langchain_memtools.checks import checked_count, checked_number, seconds, to_json
from langchain_memtools.conversations.writing import ITEMS, digest, note_membership
from langchain_memtools.errors import Conflict, InvalidInput
from langchain_memtools.filters import plain_json
from langchain_memtools.graph.items import (
    ItemBody,
    StoredItem,
    load_items,
    place_of,
    put_item,
    take_carried_vectors,
    texts_of,
)
from langchain_memtools.graph.matching import field_tests, namespace_matches
from langchain_memtools.graph.owners import Namespace, NamespaceOwners, UserOf, default_user_of, names
from langchain_memtools.graph.searching import Candidate, OwnerItems
from langchain_memtools.search.embedder import Embedded, Recorded, recorded_in
from langchain_memtools.search.similarity import from_dots
from langchain_memtools.steps import Steps, arun, run
from langchain_memtools.storage import spaces
from langchain_memtools.storage.contract import Vector
from langchain_memtools.storage.graph_items import Place, delete_item, vector_records
from langchain_memtools.storage.scope_keys import (
    scopes_among,
    shared_key,
    user_part,
)
from langchain_memtools.storage.transaction import Transaction, is_live, read_head, read_one
from langchain_memtools.store import MemoryStore, Scope, Tenant
from langchain_memtools.store.internals import runtime_of
from langchain_memtools.turns.identity import current_identity, key_for

_Writes = dict[Place, ItemBody | None]
_serials = itertools.count()


class GraphStore(BaseStore):
    """Items are kept apart from memories, so no recall returns one. A user's `export` and `erase` cover theirs.

    Args:
        store: Holds the items, within the run's tenant. A tenant or a scope in its place fixes where they are.
            Its embedding model serves queries; without one, a query is ignored.
        user_of: Gives the user that a namespace belongs to, or None. With "run", every item is the run's user's.
        fields: The paths in a value that a query searches, unless `put` names others. "$" is the whole value.
        ttl: LangGraph's `default_ttl`, in minutes, and `refresh_on_read`.
    """

    supports_ttl = True

    def __init__(
        self,
        store: MemoryStore | Tenant | Scope,
        user_of: UserOf | Literal["run"] = default_user_of,
        *,
        fields: Sequence[str] | Literal[False] = ("$",),
        ttl: TTLConfig | None = None,
    ) -> None:
        if not isinstance(store, MemoryStore | Tenant | Scope):
            raise InvalidInput(
                f"store must be a MemoryStore, or a tenant or scope of one, not a {type(store).__name__}."
            )
        if not isinstance(ttl, dict | None):
            raise InvalidInput(f'ttl must be a dict such as {{"default_ttl": 60}}, in minutes, not {ttl!r:.60}.')
        self.store = store
        self.ttl_config = ttl
        self._runtime = runtime_of(store)
        self._owners = NamespaceOwners(store, user_of)
        self._fields = _checked_fields(fields)

    def __repr__(self) -> str:
        return f"GraphStore({self.store!r})"

    def batch(self, ops: Iterable[Op]) -> list[Result]:
        return run(self._batch(list(ops)))

    async def abatch(self, ops: Iterable[Op]) -> list[Result]:
        return await arun(self._batch(list(ops)), self._runtime)

    def _batch(self, ops: list[Op]) -> Steps[list[Result]]:
        """As in LangGraph's own stores, reads do not see the batch's writes, and an item's last write wins."""
        results: list[Any] = []
        writes: dict[str, _Writes] = defaultdict(dict)
        for op in ops:
            validate_op_namespace(op)
            if isinstance(op, GetOp):
                results.append(self._get(op))
            elif isinstance(op, SearchOp):
                results.append((yield from self._search(op)))
            elif isinstance(op, ListNamespacesOp):
                results.append(self._namespaces(op))
            elif isinstance(op, PutOp):
                self._runtime.check_writable()
                writes[self._owners.for_writing(op.namespace)][place_of(op.namespace, op.key)] = self._body(op)
                results.append(None)
            else:
                raise InvalidInput(f"A {type(op).__name__} is not an operation of a store.")
        embedded = yield from self._embed([body for some in writes.values() for body in some.values() if body])
        for owner, some in writes.items():
            self._link_to_writer(owner, some)
            self._runtime.transact(owner, partial(_write, some, embedded))
        return results

    def _link_to_writer(self, owner: str, writes: _Writes) -> None:
        """What a user's run writes under their id is theirs to export and erase, whoever `user_of` gives it to."""
        who = current_identity()
        user = key_for(who)
        if who.user_id is None or user == owner or shared_key(user) != shared_key(owner):
            return
        for place, body in writes.items():
            if body and names(who.user_id, tuple(body["namespace"]), body["key"]):
                where = [user_part(owner), *place]
                note_membership(self._runtime, user, ITEMS, digest(*where), to_json({"item": where}))

    def _body(self, op: PutOp) -> ItemBody | None:
        if op.value is None:
            return None
        if not isinstance(value := plain_json(op.value, "value"), dict):
            raise InvalidInput(f"An item's value must be a dict, not {op.value!r:.60}.")
        now = time.time()
        return ItemBody(
            namespace=list(op.namespace),
            key=op.key,
            value=value,
            created_at=now,
            updated_at=now,
            serial=next(_serials),
            ttl=None if op.ttl is None else seconds(60 * checked_number(op.ttl, "ttl"), "ttl"),
            fields=self._fields if op.index is None else _checked_fields(op.index),
        )

    def _embed(self, bodies: Iterable[ItemBody]) -> Steps["_TextVectors"]:
        texts = list(dict.fromkeys(text for body in bodies for text in texts_of(body)))
        if not texts:
            return _TextVectors("", {})
        tag, vectors = yield from self._runtime.embedder.documents(self._runtime.settings(), texts, lasting=False)
        return _TextVectors(tag, {text: one for text, one in zip(texts, vectors, strict=True) if one is not None})

    def _get(self, op: GetOp) -> Item | None:
        owner = self._owners.of(op.namespace)
        record = read_one(self._runtime.records, owner, spaces.GRAPH_ITEM, *place_of(op.namespace, op.key))
        if record is None or not is_live(record, time.time()):
            return None
        stored = StoredItem.of(owner, record)
        if op.refresh_ttl:
            self._refresh([stored])
        return Item(**stored.item_fields())

    def _under(self, prefix: Namespace) -> list[OwnerItems]:
        records = self._runtime.records
        owners = sorted(self._owners.under(prefix) or scopes_among(records.users(), self._owners.shared()))
        return [
            OwnerItems(self._runtime, owner, head, prefix) for owner in owners if (head := read_head(records, owner))
        ]

    def _search(self, op: SearchOp) -> Steps[list[SearchItem]]:
        page, tests = _page(op), field_tests(plain_json(op.filter or {}, "filter"))
        owners, query = self._under(op.namespace_prefix), None
        if op.query and any(items.namespaces() for items in owners):
            query = yield from self._query_vector(op.query)
        found = [candidate for items in owners for candidate in items.best(tests, query, page.stop)]
        if query is not None and any(math.isnan(one.score) for one in found):
            found = yield from self._catch_up(found, query)
        found = sorted(found, key=lambda one: (-one.score, one.age))[page]
        if op.refresh_ttl:
            self._refresh([one.item for one in found])
        return [
            SearchItem(**item.item_fields(), score=None if score == -math.inf else score) for item, score, _ in found
        ]

    def _query_vector(self, text: str) -> Steps[Vector | None]:
        recorded = recorded_in(self._runtime.settings())
        if (model := self._runtime.embedder.model_for(recorded)) is None:
            return None
        vector = yield from model.query(text)
        if recorded and len(vector) != recorded.dimensions:
            raise Conflict(f"This store was embedded with {recorded}, but this model gives {len(vector)} dimensions.")
        return vector

    def _catch_up(self, found: list[Candidate], query: Vector) -> Steps[list[Candidate]]:
        """Scores the items that have no vectors of the store's model yet, and stores their vectors for next time."""
        behind = [one for one in found if math.isnan(one.score)]
        tag = (recorded_in(self._runtime.settings()) or Recorded()).tag
        carried = [take_carried_vectors(one.item.body, tag) for one in behind]
        made = yield from self._embed(one.item.body for one, some in zip(behind, carried, strict=True) if not some)
        vectors = {one.item.place: some or made.of(one.item.body) for one, some in zip(behind, carried, strict=True)}

        def store_vectors(transaction: Transaction, item: StoredItem) -> None:
            Embedded(made.tag or tag, ()).stamp(transaction)
            put_item(transaction, item.place, item.body, item.record.expires_at, vectors[item.place])

        if not self._runtime.read_only:
            self._runtime.embedder.enable_vectors()
        self._rewrite([one.item for one in behind], store_vectors)
        scored = [one._replace(score=_closest(vectors[one.item.place], query)) for one in behind]
        return scored + [one for one in found if not math.isnan(one.score)]

    def _namespaces(self, op: ListNamespacesOp) -> list[Namespace]:
        conditions = op.match_conditions or ()
        prefix = next((one.path for one in conditions if one.match_type == "prefix"), ())
        owners = self._under(tuple(itertools.takewhile(lambda label: label != "*", prefix)))
        used = (namespace for items in owners for namespace in items.namespaces())
        matching = (namespace for namespace in used if all(namespace_matches(namespace, one) for one in conditions))
        return sorted({namespace[: op.max_depth] for namespace in matching})[_page(op)]

    def _refresh(self, items: list[StoredItem]) -> None:
        def renew(transaction: Transaction, item: StoredItem) -> None:
            own = [one.vector for one in vector_records(transaction, item.place) if one.body == str(item.record.rev)]
            put_item(transaction, item.place, item.body, transaction.now + (item.body["ttl"] or 0), own)

        self._rewrite([item for item in items if item.body["ttl"]], renew)

    def _rewrite(self, items: list[StoredItem], change: Callable[[Transaction, StoredItem], None]) -> None:
        """Leaves alone any item that has been put or deleted since it was read."""

        def work(transaction: Transaction) -> None:
            own = [item for item in items if item.owner == transaction.user]
            load_items(transaction, {item.place: len(texts_of(item.body)) for item in own}, bool(transaction.model))
            for item in own:
                now = transaction.get(spaces.GRAPH_ITEM, *item.place)
                if now and _version(StoredItem.of(item.owner, now).body) == _version(item.body):
                    change(transaction, item._replace(record=now))

        if not self._runtime.read_only:
            for owner in {item.owner for item in items}:
                self._runtime.transact(owner, work)


class _TextVectors(NamedTuple):
    tag: str
    by_text: dict[str, Vector]

    def of(self, body: ItemBody) -> list[Vector]:
        return [self.by_text[text] for text in texts_of(body)] if self.by_text else []


def _closest(vectors: list[Vector], query: Vector) -> float:
    matrix = np.array(vectors)
    norms = np.linalg.norm(matrix, axis=1)
    return float(from_dots(np.vecdot(matrix, query), norms, math.sqrt(query @ query), "cosine").max())


def _version(body: ItemBody) -> tuple[float, dict[str, Any], float | None]:
    return body["updated_at"], body["value"], body["ttl"]


def _write(writes: _Writes, embedded: _TextVectors, transaction: Transaction) -> None:
    vectors = {place: embedded.of(body) if body else [] for place, body in writes.items()}
    if any(vectors.values()):
        Embedded(embedded.tag, ()).stamp(transaction)
    load_items(transaction, {place: max(len(some), 1) for place, some in vectors.items()})
    for place, body in writes.items():
        if body is None:
            delete_item(transaction, place)
            continue
        body = body.copy()
        if (old := transaction.get(spaces.GRAPH_ITEM, *place)) and is_live(old, transaction.now):
            first = StoredItem.of(transaction.user, old).body
            body["created_at"], body["serial"] = first["created_at"], first["serial"]
        put_item(transaction, place, body, body["ttl"] and transaction.now + body["ttl"], vectors[place])


def _checked_fields(fields: object) -> list[str]:
    if fields is False:
        return []
    if not isinstance(fields, list | tuple) or not all(isinstance(path, str) for path in fields):
        raise InvalidInput(f'The fields to index are a list of paths such as ["text"], or False, not {fields!r:.60}.')
    return list(fields)


def _page(op: SearchOp | ListNamespacesOp) -> slice:
    offset = checked_count(op.offset, "offset", least=0)
    return slice(offset, offset + checked_count(op.limit, "limit", least=0))
