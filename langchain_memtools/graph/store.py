"""LangGraph's `BaseStore`, on a `MemoryStore`."""

import itertools
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any, Literal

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
from langchain_memtools.errors import Conflict, InvalidInput
from langchain_memtools.filters import plain_json
from langchain_memtools.graph.items import Body, Stored, packed, place_of, texts_of
from langchain_memtools.graph.listing import Listing, Vectors
from langchain_memtools.graph.matching import field_tests, namespace_matches
from langchain_memtools.graph.owners import Namespace, Owners, UserOf, default_user_of
from langchain_memtools.search.embedder import recorded_in
from langchain_memtools.steps import Steps, arun, run
from langchain_memtools.storage import spaces
from langchain_memtools.storage.contract import Vector
from langchain_memtools.storage.transaction import Transaction, is_live, read_one
from langchain_memtools.store import MemoryStore
from langchain_memtools.store.internals import runtime_of

_Writes = dict[tuple[str, str, str], Body | None]
_serials = itertools.count()


class GraphStore(BaseStore):
    """Items are kept apart from memories, so no recall returns one. A user's `export` and `erase` cover theirs.

    Args:
        store: Holds the items. Its embedding model serves queries; without one, a query is ignored.
        user_of: Gives the user that a namespace belongs to, or None.
        fields: The paths in a value that a query searches, unless `put` names others. "$" is the whole value.
        ttl: LangGraph's `default_ttl`, in minutes, and `refresh_on_read`.
    """

    supports_ttl = True

    def __init__(
        self,
        store: MemoryStore,
        user_of: UserOf = default_user_of,
        *,
        fields: Sequence[str] | Literal[False] = ("$",),
        ttl: TTLConfig | None = None,
    ) -> None:
        if not isinstance(store, MemoryStore):
            raise InvalidInput(f"store must be a MemoryStore, not a {type(store).__name__}.")
        if not isinstance(ttl, dict | None):
            raise InvalidInput(f'ttl must be a dict such as {{"default_ttl": 60}}, in minutes, not {ttl!r:.60}.')
        self.store = store
        self.ttl_config = ttl
        self._owners = Owners(user_of)
        self._fields = _checked_fields(fields)

    def __repr__(self) -> str:
        return f"GraphStore({self.store!r})"

    def batch(self, ops: Iterable[Op]) -> list[Result]:
        return run(self._batch(list(ops)))

    async def abatch(self, ops: Iterable[Op]) -> list[Result]:
        return await arun(self._batch(list(ops)))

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
                runtime_of(self.store).check_writable()
                writes[self._owners.for_writing(op.namespace)][place_of(op.namespace, op.key)] = self._body(op)
                results.append(None)
            else:
                raise InvalidInput(f"A {type(op).__name__} is not an operation of a store.")
        yield from self._embed([body for some in writes.values() for body in some.values() if body])
        for owner, some in writes.items():
            runtime_of(self.store).transact(owner, partial(_write, some))
        return results

    def _body(self, op: PutOp) -> Body | None:
        if op.value is None:
            return None
        if not isinstance(value := plain_json(op.value, "value"), dict):
            raise InvalidInput(f"An item's value must be a dict, not {op.value!r:.60}.")
        now = time.time()
        return Body(
            namespace=list(op.namespace),
            key=op.key,
            value=value,
            created_at=now,
            updated_at=now,
            serial=next(_serials),
            ttl=None if op.ttl is None else seconds(60 * checked_number(op.ttl, "ttl"), "ttl"),
            fields=self._fields if op.index is None else _checked_fields(op.index),
        )

    def _embed(self, bodies: list[Body]) -> Steps[None]:
        texts = [texts_of(body) for body in bodies]
        if distinct := list(dict.fromkeys(itertools.chain(*texts))):
            runtime = runtime_of(self.store)
            embedded = yield from runtime.embedder.documents(runtime.settings(), distinct, lasting=False)
            vectors = {text: packed(v) for text, v in zip(distinct, embedded.vectors, strict=True) if v is not None}
            for body, some in zip(bodies, texts, strict=True):
                body["model"], body["vectors"] = embedded.tag, [vectors[text] for text in some if vectors]

    def _get(self, op: GetOp) -> Item | None:
        owner = self._owners.of(op.namespace)
        record = read_one(runtime_of(self.store).records, owner, *place_of(op.namespace, op.key))
        if record is None or not is_live(record, time.time()):
            return None
        stored = Stored.of(owner, record)
        if op.refresh_ttl:
            self._refresh([stored])
        return Item(**stored.item_fields())

    def _under(self, prefix: Namespace, filter: dict[str, Any] | None = None) -> Listing:
        tests, runtime = field_tests(plain_json(filter or {}, "filter")), runtime_of(self.store)
        owners = self._owners.under(prefix) or {"", *runtime.records.users()} - {spaces.STORE}
        return Listing(runtime, owners, prefix, tests)

    def _search(self, op: SearchOp) -> Steps[list[SearchItem]]:
        page, listing = _page(op), self._under(op.namespace_prefix, op.filter)
        places = listing.oldest_first()
        scores = (yield from self._scores(op.query, listing)) if op.query and len(places) else None
        if scores is not None:
            places = places[(-scores[places]).argsort(kind="stable")]
        found = listing.stored(places[page])
        if op.refresh_ttl:
            self._refresh(found)
        shown = [-np.inf] * len(found) if scores is None else scores[places[page]].tolist()
        return [
            SearchItem(**item.item_fields(), score=None if score == -np.inf else score)
            for item, score in zip(found, shown, strict=True)
        ]

    def _scores(self, query: str, listing: Listing) -> Steps[Vector | None]:
        runtime = runtime_of(self.store)
        recorded = recorded_in(runtime.settings())
        if (model := runtime.embedder.model_for(recorded)) is None:
            return None
        vectors = listing.vectors(recorded.tag) if recorded else []
        if len(places := listing.lacking(vectors)):  # items that were put before the store had this model
            behind = listing.stored(places)
            yield from self._embed([item.body for item in behind])
            self._rewrite(behind, lambda item: item.record.expires_at)
            vectors.append(Vectors.of({place: item.body for place, item in zip(places, behind, strict=True)}))
        if not vectors:
            return None
        wanted = yield from model.query(query)
        if any(len(wanted) != some.matrix.shape[1] for some in vectors):
            raise Conflict(f"This store was embedded with {recorded}, but this model gives {len(wanted)} dimensions.")
        return listing.scores(vectors, wanted)

    def _namespaces(self, op: ListNamespacesOp) -> list[Namespace]:
        conditions = op.match_conditions or ()
        prefix = next((one.path for one in conditions if one.match_type == "prefix"), ())
        used = self._under(tuple(itertools.takewhile(lambda label: label != "*", prefix))).namespaces()
        matching = (namespace for namespace in used if all(namespace_matches(namespace, one) for one in conditions))
        return sorted({namespace[: op.max_depth] for namespace in matching})[_page(op)]

    def _refresh(self, items: list[Stored]) -> None:
        now = time.time()
        self._rewrite([item for item in items if item.body["ttl"]], lambda item: now + (item.body["ttl"] or 0))

    def _rewrite(self, items: list[Stored], expiry_of: Callable[[Stored], float | None]) -> None:
        """Leaves alone any item that has been put or deleted since it was read."""

        def work(transaction: Transaction) -> None:
            for item in items:
                now = transaction.get(*item.record[:3]) if item.owner == transaction.user else None
                if now and _version(Stored.of(item.owner, now).body) == _version(item.body):
                    transaction.put(*now[:3], to_json(item.body), expiry_of(item._replace(record=now)))

        if not runtime_of(self.store).options.read_only:
            for owner in {item.owner for item in items}:
                runtime_of(self.store).transact(owner, work)


def _version(body: Body) -> tuple[float, dict[str, Any], float | None]:
    return body["updated_at"], body["value"], body["ttl"]


def _write(writes: _Writes, transaction: Transaction) -> None:
    for collection, places in itertools.groupby(sorted(writes), key=lambda place: place[1]):
        transaction.load(spaces.GRAPH_ITEM, collection, [id for _, _, id in places])
    for place, body in writes.items():
        if body is None:
            transaction.delete(*place)
            continue
        body = body.copy()
        if (old := transaction.get(*place)) and is_live(old, transaction.now):
            first = Stored.of(transaction.user, old).body
            body["created_at"], body["serial"] = first["created_at"], first["serial"]
        transaction.put(*place, to_json(body), body["ttl"] and transaction.now + body["ttl"])


def _checked_fields(fields: object) -> list[str]:
    if fields is False:
        return []
    if not isinstance(fields, list | tuple) or not all(isinstance(path, str) for path in fields):
        raise InvalidInput(f'The fields to index are a list of paths such as ["text"], or False, not {fields!r:.60}.')
    return list(fields)


def _page(op: SearchOp | ListNamespacesOp) -> slice:
    offset = checked_count(op.offset, "offset", least=0)
    return slice(offset, offset + checked_count(op.limit, "limit", least=0))
