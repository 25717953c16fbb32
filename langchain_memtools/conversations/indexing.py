"""Keeps a search entry for each passage of a user's conversations."""

import json
import logging
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import groupby
from operator import attrgetter, itemgetter
from typing import NamedTuple

from langchain_memtools.conversations.progress import Batch, next_batches, progress_in
from langchain_memtools.conversations.search_entries import EntryDraft, draft_entries
from langchain_memtools.conversations.stored import is_open
from langchain_memtools.errors import Conflict, Unavailable
from langchain_memtools.runtime import Runtime
from langchain_memtools.search.embedder import Embedded, recorded_in
from langchain_memtools.search.entry import Entry, entry_id
from langchain_memtools.steps import Steps, done
from langchain_memtools.storage import spaces
from langchain_memtools.storage.contract import Vector
from langchain_memtools.storage.scope_keys import is_user
from langchain_memtools.storage.settings import Values
from langchain_memtools.storage.transaction import Transaction, read_head

logger = logging.getLogger("langchain_memtools")

_BATCH = 128
_LOOKBACK = 32  # messages before a batch, in which to find the call that a result answers
_SECOND_TRY_CHARACTERS = 300
_HARMLESS = "hello"  # if the model fails on this too, the fault is not in the texts


class _Drafted(NamedTuple):
    user: str
    batch: Batch  # its rows have no bodies, which may be large
    drafts: list[EntryDraft]


def index_session(runtime: Runtime, user: str, session: str) -> Steps[None]:
    return index_sessions(runtime, [(user, session)])


def index_sessions(runtime: Runtime, places: Sequence[tuple[str, str]]) -> Steps[None]:
    """Indexes what is new in each (user, session). Short ones share a call to the model, and one user's a commit."""
    while places:
        settings, unfinished = runtime.settings(), []
        recorded = recorded_in(settings)
        group: list[_Drafted] = []
        for one in _drafted(runtime, places, recorded.tag if recorded else ""):
            group.append(one)
            if sum(len(one.drafts) for one in group) >= _BATCH:
                unfinished += yield from _index(runtime, settings, group)
                group, settings = [], runtime.settings()
        places = unfinished + (yield from _index(runtime, settings, group)) if group else unfinished


def _drafted(runtime: Runtime, places: Sequence[tuple[str, str]], model: str) -> Iterator[_Drafted]:
    lookback = _LOOKBACK if runtime.options.unindexed_tools else 0
    for user, own in groupby(sorted(places), itemgetter(0)):
        sessions = [session for _, session in own]
        for batch in next_batches(runtime, user, sessions, spaces.INDEX_JOB, _BATCH, lookback, model):
            drafts = draft_entries(runtime, batch)
            yield _Drafted(user, batch._replace(earlier=[], rows=[row._replace(body="") for row in batch.rows]), drafts)


def _index(runtime: Runtime, settings: Values, group: Sequence[_Drafted]) -> Steps[list[tuple[str, str]]]:
    """Gives the conversations that have more to index."""
    texts = list(dict.fromkeys(draft.embedded for one in group for draft in one.drafts))
    embedded = yield from _embed(runtime, settings, texts)
    vectors = dict(zip(texts, embedded.vectors, strict=True))
    unfinished = []
    for user, listed in groupby(group, attrgetter("user")):
        own = list(listed)
        saved = runtime.transact(user, partial(_save, own, embedded, vectors))
        for _, batch, _ in own:
            is_last = batch.reached.through >= batch.state.last_seq
            if not (is_last and batch.session in saved):
                unfinished.append((user, batch.session))
        _drop_if_changed(runtime, user, [one.batch for one in own])
    return unfinished


def _save(
    own: Sequence[_Drafted], embedded: Embedded, vectors: dict[str, Vector | None], transaction: Transaction
) -> set[str]:
    """Gives the conversations whose batch was saved, and not by another worker first."""
    transaction.load(spaces.PROGRESS, spaces.INDEX_JOB, [one.batch.session for one in own])
    saved = set()
    for _, batch, drafts in own:
        batch = batch if batch.seen else batch._replace(reached=batch.reached._replace(model=embedded.tag))
        if batch.advance(transaction):
            saved.add(batch.session)
            embedded.stamp(transaction)
            if batch.seen and batch.seen.epoch != batch.state.epoch:
                for entry in list(transaction.walk(spaces.MESSAGE, batch.session)):
                    transaction.delete(*entry[:3])
            _delete_entries(transaction, batch.session, [row.seq for row in batch.rows], [one.id for one in drafts])
            for id, body, packed, text in drafts:
                transaction.put(spaces.MESSAGE, batch.session, id, body, terms=packed, vector=vectors[text])
    return saved


def _drop_if_changed(runtime: Runtime, user: str, batches: Sequence[Batch]) -> None:
    """A conversation may have been edited or deleted while its entries were being made."""
    states = runtime.sessions.all(user, [batch.session for batch in batches])
    for batch in batches:
        latest = states.get(batch.session)
        if not (latest and is_open(latest) and (latest.epoch, latest.edits) == (batch.state.epoch, batch.state.edits)):
            drop_stale_entries(runtime, user, batch.session)


def _embed(runtime: Runtime, settings: Values, texts: Sequence[str]) -> Steps[Embedded]:
    """A text that the model refuses gets no vector, and is still found by its words. An outage raises."""

    def documents(texts: Sequence[str]) -> Steps[Embedded]:
        return runtime.embedder.documents(settings, texts, lasting=False)

    try:
        return (yield from documents(texts))
    except Unavailable:
        working = yield from documents([_HARMLESS])
    if len(texts) > 1:
        first = yield from _embed(runtime, settings, texts[: len(texts) // 2])
        second = yield from _embed(runtime, settings, texts[len(texts) // 2 :])
        if first.tag != second.tag:
            raise Conflict("The store's embedding model changed while messages were being indexed.")
        return Embedded(first.tag, [*first.vectors, *second.vectors])
    try:
        return (yield from documents([texts[0][:_SECOND_TRY_CHARACTERS]]))
    except Unavailable as error:
        yield from documents([_HARMLESS])
        logger.warning("The embedding model refused a passage, which will be found by its words alone: %s", error)
        return Embedded(working.tag, [None])


def _delete_entries(transaction: Transaction, session: str, seqs: Sequence[int], load: Sequence[str] = ()) -> None:
    """The first entry of a message says how many it has. `load` are ids to read in the same round trip."""
    transaction.load(spaces.MESSAGE, session, list({*map(entry_id, seqs), *load}))
    firsts = [(seq, transaction.get(spaces.MESSAGE, session, entry_id(seq))) for seq in seqs]
    ids = [entry_id(seq, part) for seq, first in firsts if first for part in range(Entry.parse(first.body).parts)]
    transaction.load(spaces.MESSAGE, session, ids)
    for id in ids:
        transaction.delete(spaces.MESSAGE, session, id)


def drop_entries(runtime: Runtime, user: str, session: str, seqs: Sequence[int]) -> None:
    if is_user(user):
        runtime.transact(user, lambda transaction: _delete_entries(transaction, session, seqs))


def drop_stale_entries(runtime: Runtime, user: str, session: str) -> None:
    """Deletes the entries of messages that are gone, and all trace of a conversation that is."""
    head = read_head(runtime.records, user) if is_user(user) else None
    if head is None:
        return
    state, current = runtime.sessions.current_seqs(user, session)
    epoch, seqs = state.epoch if state and is_open(state) else None, set(current)

    def work(transaction: Transaction) -> None:
        # What was written after the head was read may be of messages newer than `seqs`, and is left alone.
        for entry in list(transaction.walk(spaces.MESSAGE, session)):
            entry_epoch, seq, *_ = json.loads(entry.body)
            if entry.rev <= head.rev and (entry_epoch != epoch or seq not in seqs):
                transaction.delete(*entry[:3])
        for job in (spaces.INDEX_JOB, spaces.EXTRACT_JOB):
            record = transaction.get(spaces.PROGRESS, job, session)
            if record and record.rev <= head.rev and (progress := progress_in(record)) and progress.epoch != epoch:
                transaction.delete(*record[:3])

    runtime.transact(user, work)


def tidy_session(runtime: Runtime, user: str, session: str) -> Steps[None]:
    drop_stale_entries(runtime, user, session)
    return done(None)


def reindex_all(runtime: Runtime, user: str, key: str) -> Steps[None]:
    """After the store gains or changes its model, queues each conversation that was indexed without it."""
    recorded = recorded_in(runtime.settings())
    for owner in runtime.records.users():

        def work(transaction: Transaction) -> None:
            for record in transaction.walk(spaces.PROGRESS, spaces.INDEX_JOB):
                if not (recorded and (progress := progress_in(record)) and progress.model == recorded.tag):
                    transaction.enqueue(spaces.INDEX_JOB, record.id, transaction.now)

        runtime.transact(owner, work)
    return done(None)
