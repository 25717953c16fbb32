"""Keeps a search entry for each thing said in a user's conversations. An entry holds a vector and hashes, no text."""

import json
from collections.abc import Sequence

from langchain_memtools import limits
from langchain_memtools.checks import from_key, to_json
from langchain_memtools.conversations.codec import decode
from langchain_memtools.conversations.progress import Batch, next_batch, progress_in
from langchain_memtools.conversations.stored import StoredConversation, state_of
from langchain_memtools.runtime import Runtime
from langchain_memtools.search.cues import traits_of
from langchain_memtools.search.embedder import recorded_in
from langchain_memtools.search.terms import terms
from langchain_memtools.steps import Steps, done
from langchain_memtools.storage import spaces
from langchain_memtools.storage.contract import Record
from langchain_memtools.storage.transaction import Transaction, read_head

_BATCH = 128
_EMBEDDED_CHARACTERS = 6000  # within the input limit of common embedding models, in any script


def entry_id(seq: int) -> str:
    return f"{seq:012d}"


def seq_of(entry: Record) -> int:
    return int(entry.id[:12])


def index_session(runtime: Runtime, user: str, session: str) -> Steps[None]:
    while True:
        recorded = recorded_in(runtime.settings())
        batch = next_batch(runtime, user, session, spaces.INDEX_JOB, _BATCH, model=recorded.tag if recorded else "")
        if batch is None:
            return
        yield from _index(runtime, user, batch)


def _index(runtime: Runtime, user: str, batch: Batch) -> Steps[None]:
    entries = []
    for row in batch.rows:
        message = decode(row.body)
        if message.type in ("human", "ai") and (text := message.text[: limits.MEMORY_CHARACTERS]).strip():
            speaker = message.name or (from_key(row.author) if row.author and message.type == "human" else None)
            body = [batch.state.epoch, row.seq, row.turn, row.at, speaker, message.type == "human", traits_of(text)]
            entries.append((entry_id(row.seq), to_json(body), text))
    texts = [text[:_EMBEDDED_CHARACTERS] for _, _, text in entries]
    embedded = yield from runtime.embedder.documents(runtime.settings(), texts, lasting=False)
    batch = batch._replace(reached=batch.reached._replace(model=embedded.tag)) if not batch.seen else batch

    def work(transaction: Transaction) -> None:
        if batch.advance(transaction):
            embedded.stamp(transaction)
            if batch.seen and batch.seen.epoch != batch.state.epoch:
                for entry in list(transaction.walk(spaces.MESSAGE, batch.session)):
                    transaction.delete(*entry[:3])
            transaction.load(spaces.MESSAGE, batch.session, [id for id, _, _ in entries])
            for (id, body, text), vector in zip(entries, embedded.vectors, strict=True):
                transaction.put(spaces.MESSAGE, batch.session, id, body, terms=terms(text), vector=vector)

    runtime.transact(user, work)
    latest = state_of(runtime, user, batch.session)
    if latest is None or (latest.epoch, latest.edits) != (batch.state.epoch, batch.state.edits):
        drop_stale_entries(runtime, user, batch.session)


def drop_entries(runtime: Runtime, user: str, session: str, seqs: Sequence[int]) -> None:
    ids = [entry_id(seq) for seq in seqs]

    def work(transaction: Transaction) -> None:
        transaction.load(spaces.MESSAGE, session, ids)
        for id in ids:
            transaction.delete(spaces.MESSAGE, session, id)

    if user:
        runtime.transact(user, work)


def drop_stale_entries(runtime: Runtime, user: str, session: str) -> None:
    """Deletes the entries of messages that are gone, and all trace of a conversation that is."""
    head = read_head(runtime.records, user) if user else None
    if head is None:
        return
    conversation = StoredConversation(runtime, user, session)
    seqs = {row.seq for row in conversation.rows()}
    epoch = conversation.state.epoch if conversation.state else None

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
    """After the store gains or changes its model, queues each conversation that has been indexed before."""
    for owner in runtime.records.users():

        def work(transaction: Transaction) -> None:
            for progress in transaction.walk(spaces.PROGRESS, spaces.INDEX_JOB):
                transaction.enqueue(spaces.INDEX_JOB, progress.id, transaction.now)

        runtime.transact(owner, work)
    return done(None)
