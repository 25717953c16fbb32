"""Forgetting and expiry: a memory is deleted, and the passages that said it are withheld from then on."""

import math
import time
from collections.abc import Sequence
from functools import partial

from langchain_memtools.checks import to_json
from langchain_memtools.conversations.tree import Tree
from langchain_memtools.conversations.writing import Writer
from langchain_memtools.errors import Conflict
from langchain_memtools.memories.changes import Changes, change_memories, missing
from langchain_memtools.memories.claims import wording
from langchain_memtools.memories.mentions import Mentioned, Mentions
from langchain_memtools.memories.model import Body, Memory, StoredSource, aside_states, body_of, build_memory
from langchain_memtools.memories.reading import states_of
from langchain_memtools.memories.recall import Found
from langchain_memtools.memories.sentences import every_message
from langchain_memtools.memories.sources import TurnKey
from langchain_memtools.memories.tombstones import Tombstone, name_by_birth, name_by_place, put_tombstones, tombstone_of
from langchain_memtools.runtime import Runtime
from langchain_memtools.steps import Steps
from langchain_memtools.storage import spaces
from langchain_memtools.storage.contract import Record
from langchain_memtools.storage.scope_keys import is_user
from langchain_memtools.storage.transaction import Transaction, is_live, read_one

_SWEEP_BATCH = 500
_CLOCK_SKEW = 60  # seconds by which a writer's clock may be ahead


def forget(
    runtime: Runtime, user: str, collection: str, id: str, asked_in: TurnKey | None, messages: bool
) -> Steps[Memory]:
    """`asked_in` is the turn that is running, in which the request and the reply to it may repeat the memory."""
    runtime.check_writable()
    while True:
        record = read_one(runtime.records, user, spaces.MEMORY, collection, id)
        record = record or read_one(runtime.records, user, spaces.ASIDE, collection, id)
        if record is None or not is_live(record, time.time()):
            raise missing(collection, id)
        tombstones = yield from _tombstones(runtime, user, [record], asked_in)
        if messages and is_user(user):  # before the memory, so that a call which is cut short can be made again
            _delete_messages(runtime, user, _states(runtime, user, record), tombstones[0], asked_in)
        if _bury(runtime, user, [record], tombstones, on_request=True):
            return build_memory(collection, id, _own_states(record)[-1], record.expires_at)


def forget_found(
    runtime: Runtime, user: str, found: list[Found], limit: int | None, asked_in: TurnKey | None
) -> Steps[list[Found]]:
    """Forgets those that are still as they were found, all at once."""
    check_deletions(len(found), limit)
    records = [one.record for one in found]
    tombstones = yield from _tombstones(runtime, user, records, asked_in)
    gone = {record.rev for record in _bury(runtime, user, records, tombstones, on_request=True)}
    return [one for one in found if one.record.rev in gone]


def check_deletions(count: int, limit: int | None) -> None:
    if limit is not None and count > limit:
        raise Conflict(
            f"{count} entries match, and one call may delete at most {limit}. Nothing was deleted. "
            "Use a narrower concept, or forget them by id."
        )


def expired(runtime: Runtime, user: str) -> list[Record]:
    now = time.time()
    if all(is_live(first, now) for first in runtime.records.expiring(user, 1)):
        return []
    return [record for record in runtime.records.expiring(user, _SWEEP_BATCH) if not is_live(record, now)]


def expire(runtime: Runtime, user: str, records: Sequence[Record]) -> Steps[list[Tombstone]]:
    """Deletes expired records, unless the store is read-only, and gives the tombstones of the memories among them."""
    tombstones = yield from _tombstones(runtime, user, records, None)
    if not runtime.read_only:
        _bury(runtime, user, records, tombstones, on_request=False)
    return tombstones


def sweep_expired(runtime: Runtime, user: str, key: str) -> Steps[float | None]:
    """Deletes expired records, which no read has returned since they expired. Says when the next one is due."""
    yield from expire(runtime, user, expired(runtime, user))
    return next((record.expires_at for record in runtime.records.expiring(user, 1)), None)


def _own_states(record: Record) -> list[Body]:
    return aside_states(record) if record.space == spaces.ASIDE else [body_of(record)]


def _states(runtime: Runtime, user: str, record: Record) -> list[Body]:
    """Every text that the memory has had, oldest first, and then those of other branches."""
    if record.space == spaces.ASIDE:
        return aside_states(record)
    aside = read_one(runtime.records, user, spaces.ASIDE, record.collection, record.id)
    return [*states_of(runtime, user, record), *(aside_states(aside) if aside else ())]


def _tombstones(
    runtime: Runtime, user: str, records: Sequence[Record], asked_in: TurnKey | None
) -> Steps[list[Tombstone]]:
    """One for each record. Only a user's memory has been said anywhere."""
    tombstones: list[Tombstone] = []
    mentions = None
    for record in records:
        if is_user(user) and record.space in (spaces.MEMORY, spaces.ASIDE):
            mentions = mentions or Mentions(runtime, user)
            tombstones.append((yield from _tombstone(runtime, user, mentions, record, asked_in)))
        else:
            tombstones.append(tombstone_of([]))
    return tombstones


def _tombstone(
    runtime: Runtime, user: str, mentions: Mentions, record: Record, asked_in: TurnKey | None
) -> Steps[Tombstone]:
    by_text: dict[str, list[StoredSource]] = {}
    sources: list[StoredSource] = []
    for state in _states(runtime, user, record):
        new = [source for source in state.get("sources", ()) if source not in sources]
        by_text.setdefault(state["text"], []).extend(new)
        sources += new
    # What these turns hold now is searched below. What joins them later cannot be, as the text will be gone.
    turns = {TurnKey(source["session"], source["turn_id"]) for source in sources if "turn_id" in source}
    turns.update([asked_in] if asked_in else [])
    ends = [(*turn, max(runtime.sessions.seqs(user, *turn).values(), default=0)) for turn in sorted(turns)]
    # The sweep may come long after an expiry, and the user may have said it again by then.
    until = math.inf if is_live(record, time.time()) else (record.expires_at or 0) + _CLOCK_SKEW
    found = Mentioned([], [])
    for text, own in reversed(by_text.items()):
        sentences, keywords = yield from mentions.of(text, own, asked_in, until)
        found = Mentioned(found.sentences + sentences, found.keywords + keywords)
    return {**tombstone_of(*found), "turns": ends}


def _bury(
    runtime: Runtime, user: str, records: Sequence[Record], tombstones: Sequence[Tombstone], on_request: bool
) -> list[Record]:
    """Deletes the records that are still as they were read, and returns those."""

    def work(changes: Changes) -> list[Record]:
        transaction = changes.transaction
        for space, collection in {record[:2] for record in records}:
            ids = [one.id for one in records if one[:2] == (space, collection)]
            for loaded in {space, spaces.ASIDE}:
                transaction.load(loaded, collection, ids)
        gone, left, texts = [], [], set()
        for record, tombstone in zip(records, tombstones, strict=True):
            if (stored := transaction.get(*record[:3])) is None or stored.rev != record.rev:
                continue
            gone.append(record)
            if record.space != spaces.MEMORY:
                transaction.delete(*record[:3])
            else:
                changes.remove(record)
            if on_request:
                body = _own_states(record)[-1]
                texts.add(wording(body["text"]))
                names = [name_by_place(record.collection, record.id), name_by_birth(record.id, body["created_at"])]
                tombstone = {**tombstone, "names": names}
            left.append(tombstone)
        if is_user(user):
            put_tombstones(transaction, left)
        if texts:
            _drop_copies_aside(transaction, texts)
        return gone

    return change_memories(runtime, user, work) if records else []


def _drop_copies_aside(transaction: Transaction, texts: set[str]) -> None:
    """A turn that was run again has saved its facts again, so another branch may hold one under another id."""
    for record in list(transaction.walk(spaces.ASIDE)):
        states = aside_states(record)
        kept = [state for state in states if wording(state["text"]) not in texts]
        if not kept:
            transaction.delete(*record[:3])
        elif kept != states and transaction.get(*record[:3]):
            transaction.put(*record[:3], to_json(kept), record.expires_at)


def _delete_messages(
    runtime: Runtime, user: str, states: Sequence[Body], tombstone: Tombstone, running: TurnKey | None
) -> None:
    """Those that said it, and tool calls and results that hold a copy of its text. A running turn keeps its own."""
    said = {passage[:3] for passage in tombstone["passages"]}
    copies = [to_json(state["text"]) for state in states]
    doomed: dict[str, list[int]] = {}
    for message in every_message(runtime, user):
        session, _, row = message
        if (session, row.turn_id) != running and (message.key in said or any(copy in row.body for copy in copies)):
            doomed.setdefault(session, []).append(row.seq)
    for session, seqs in doomed.items():
        Writer(runtime, user, session).change(partial(Tree.deleting, seqs=seqs))
