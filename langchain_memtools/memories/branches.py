"""Keeps memories in step with the current branch of the conversation that they were drawn from.

A memory is a chain of states: its versions, and the current one. A state that rests only on messages which were set
aside leaves the chain for the ASIDE space, where nothing serves it, and takes its old place when they come back.
"""

import time
from collections.abc import Collection
from typing import NamedTuple

from langchain_memtools.checks import to_json
from langchain_memtools.conversations.stored import state_of
from langchain_memtools.memories.changes import Changes, change_memories
from langchain_memtools.memories.model import Body, StoredSource, aside_states, body_of, changed_at
from langchain_memtools.memories.reading import states_of
from langchain_memtools.memories.sources import Placed, basis_of, cited_by, placed, text_digest
from langchain_memtools.runtime import Runtime
from langchain_memtools.search.index import Index
from langchain_memtools.steps import Steps
from langchain_memtools.storage import spaces
from langchain_memtools.storage.contract import Record
from langchain_memtools.storage.scope_keys import is_user
from langchain_memtools.storage.transaction import is_live, read_head, read_one, walk

# What has become of a source's messages, from the best case for its facts to the worst.
_CURRENT, _DELETED, _ASIDE, _REWRITTEN = range(4)


class _Plan(NamedTuple):
    chain: list[Body]  # oldest first; the last is served
    aside: list[Body]


def follow_branch(runtime: Runtime, user: str, session: str, withdrawn: Collection[int] = ()) -> Steps[None]:
    """Call it after messages are set aside, brought back or rewritten. It is safe to call at any time.

    `withdrawn` are the seqs of messages that were deleted as never said, so that their facts go with them.
    """
    head = read_head(runtime.records, user) if is_user(user) else None
    if head is None:
        return
    served = runtime.indexes.use(runtime.main, user, spaces.MEMORY, head, lambda index: _citing(index, session))
    aside = {
        (record.collection, record.id): record
        for record in walk(runtime.records, user, spaces.ASIDE)
        if any(session in _sessions(state) for state in aside_states(record))
    }
    fates = _Fates(runtime, user, {(session, seq) for seq in withdrawn})
    fates.load([body_of(record) for record in served])
    # Only these can change. The others cost no further read.
    doubtful = {one[1:3] for one in served if any(fates.of(s) >= _ASIDE for s in body_of(one)["sources"])}
    for collection, id in sorted(doubtful | aside.keys()):
        while not (yield from _follow(runtime, user, collection, id, fates)):
            pass


def _sessions(body: Body) -> list[str]:
    return [source["session"] for source in body.get("sources", ()) if "session" in source]


def _citing(index: Index, session: str) -> list[Record]:
    written = f'"session":{to_json(session)}'
    likely = (index.record(row) for row, body in enumerate(index.bodies) if written in body)
    return [record for record in likely if session in _sessions(body_of(record))]


class _Fates:
    def __init__(self, runtime: Runtime, user: str, withdrawn: set[tuple[str, int]]) -> None:
        self._runtime, self._user, self._withdrawn = runtime, user, withdrawn
        self._known: dict[tuple[str, int], Placed | None] = {}

    def load(self, bodies: list[Body]) -> None:
        """Reads all the messages that they cite at once."""
        sources = [source for body in bodies for source in body.get("sources", ())]
        self._known = {(source["session"], seq): None for source in sources for seq in source.get("seqs", ())}
        self._known |= {(one.session, one.row.seq): one for one in placed(self._runtime, self._user, [*self._known])}

    def of(self, source: StoredSource) -> int:
        if "document" in source:
            return _CURRENT
        if any((source["session"], seq) in self._withdrawn for seq in source.get("seqs", ())):
            state = state_of(self._runtime, self._user, source["session"])
            if state and state.epoch == source["epoch"]:
                return _REWRITTEN
        if "seqs" in source:
            found = (self._known[source["session"], seq] for seq in source["seqs"])
            rows = [one.row for one in found if one and one.epoch == source["epoch"]]
        else:
            rows = [one.row for one in cited_by(self._runtime, self._user, source)]
        digests = dict(zip(source.get("seqs", ()), source.get("digests", ()), strict=False))
        fates = [
            _REWRITTEN
            if row.revised and row.seq in digests and digests[row.seq] != text_digest(row)
            else _CURRENT
            if row.aside is None
            else _ASIDE
            for row in rows
        ]
        return max(fates, default=_DELETED)  # a fact needs all the messages of one source

    def plan(self, chain: list[Body], aside: list[Body]) -> _Plan:
        """A memory outlives its messages, so deleting them changes nothing. What a rewrite removed is kept nowhere."""
        self.load(chain + aside)
        plan = _Plan([], [])
        for state in chain:
            best = min(map(self.of, basis_of(state)), default=_CURRENT)
            if best != _REWRITTEN:
                (plan.aside if best == _ASIDE else plan.chain).append(state)
        place = -1
        for state in sorted(aside, key=_order):
            if any(_identity(state) == _identity(other) for other in chain):
                continue  # an import has brought a second copy
            best = min(map(self.of, basis_of(state)), default=_CURRENT)
            if best == _CURRENT:
                place = max(place + 1, state.get("version", 1) - 1)
                plan.chain.insert(place, state)
            elif best != _REWRITTEN:
                plan.aside.append(state)
        return plan


def _order(state: Body) -> tuple[int, float]:
    return state.get("version", 1), changed_at(state)


def _identity(state: Body) -> object:
    return state["text"], changed_at(state), basis_of(state)[:1]


def _follow(runtime: Runtime, user: str, collection: str, id: str, fates: _Fates) -> Steps[bool]:
    """False if it must be done again, because the memory or its messages changed meanwhile."""
    record, away = (read_one(runtime.records, user, space, collection, id) for space in (spaces.MEMORY, spaces.ASIDE))
    holder = record or away
    if holder is None or not is_live(holder, time.time()):
        return True
    chain = states_of(runtime, user, record) if record else []
    aside = sorted(aside_states(away), key=_order) if away else []
    plan = fates.plan(chain, aside)
    if plan == (chain, aside):
        return True
    embedded = None
    if plan.chain:
        embedded = yield from runtime.embedder.documents(runtime.settings(), [plan.chain[-1]["text"]])

    def work(changes: Changes) -> None:
        transaction = changes.transaction
        if [transaction.get(space, collection, id) for space in (spaces.MEMORY, spaces.ASIDE)] != [record, away]:
            return
        changes.remove(holder)
        if embedded:
            embedded.stamp(transaction)
            changes.put_chain(collection, id, plan.chain, holder.expires_at, embedded.vectors[0])
        if plan.aside:
            transaction.put(spaces.ASIDE, collection, id, to_json(plan.aside), holder.expires_at)

    change_memories(runtime, user, work)
    return False
