"""Keeps a search entry for each passage of a user's conversations. An entry holds a vector and hashes, no text."""

import json
import logging
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from langchain_core.messages import AIMessage, BaseMessage, ToolMessage

from langchain_memtools.checks import from_key, to_json
from langchain_memtools.conversations.codec import collection_in, decode
from langchain_memtools.conversations.progress import Batch, next_batch, progress_in
from langchain_memtools.conversations.stored import StoredConversation, picked, state_of
from langchain_memtools.errors import Conflict, Unavailable
from langchain_memtools.redaction import masked
from langchain_memtools.runtime import Runtime
from langchain_memtools.search.cues import traits_of
from langchain_memtools.search.embedder import Embedded, recorded_in
from langchain_memtools.search.entry import Entry, Role, entry_id, fingerprint_of
from langchain_memtools.search.passages import EMBEDDED_CHARACTERS, passages
from langchain_memtools.search.terms import distinct_terms, terms
from langchain_memtools.steps import Steps, done
from langchain_memtools.storage import spaces
from langchain_memtools.storage.contract import MessageRow, Record
from langchain_memtools.storage.scope_keys import is_user
from langchain_memtools.storage.transaction import Transaction, read_head

logger = logging.getLogger("langchain_memtools")

_BATCH = 128
_LOOKBACK = 32  # messages before a batch, in which to find the call that a result answers
_INDEXED_CHARACTERS = 1_000_000
_SECOND_TRY_CHARACTERS = 300
_HARMLESS = "hello"  # if the model fails on this too, the fault is not in the texts
_RECALL = "memtools_recall"  # False in the response_metadata of a result that is never recalled, as ours are not


class _Draft(NamedTuple):
    id: str
    body: str
    terms: bytes
    embedded: str


def index_session(runtime: Runtime, user: str, session: str) -> Steps[None]:
    while True:
        recorded = recorded_in(runtime.settings())
        lookback = _LOOKBACK if runtime.options.unindexed_tools else 0
        batch = next_batch(runtime, user, session, spaces.INDEX_JOB, _BATCH, lookback, recorded.tag if recorded else "")
        if batch is None:
            return
        yield from _index(runtime, user, batch)


def _index(runtime: Runtime, user: str, batch: Batch) -> Steps[None]:
    drafts = [draft for row, message in _searchable(runtime, batch) for draft in _drafts(batch, row, message)]
    texts = list(dict.fromkeys(draft.embedded for draft in drafts))
    embedded = yield from _embed(runtime, texts)
    vectors = dict(zip(texts, embedded.vectors, strict=True))
    batch = batch._replace(reached=batch.reached._replace(model=embedded.tag)) if not batch.seen else batch

    def work(transaction: Transaction) -> None:
        if batch.advance(transaction):
            embedded.stamp(transaction)
            if batch.seen and batch.seen.epoch != batch.state.epoch:
                for entry in list(transaction.walk(spaces.MESSAGE, batch.session)):
                    transaction.delete(*entry[:3])
            _delete_entries(transaction, batch.session, [row.seq for row in batch.rows], [one.id for one in drafts])
            for id, body, packed, text in drafts:
                transaction.put(spaces.MESSAGE, batch.session, id, body, terms=packed, vector=vectors[text])

    runtime.transact(user, work)
    latest = state_of(runtime, user, batch.session)
    if latest is None or (latest.epoch, latest.edits) != (batch.state.epoch, batch.state.edits):
        drop_stale_entries(runtime, user, batch.session)


def _searchable(runtime: Runtime, batch: Batch) -> Iterator[tuple[MessageRow, BaseMessage]]:
    tools: dict[str | None, str] = {}  # by call id, for a result that does not name its tool
    for place, row in enumerate([*batch.earlier, *batch.rows], -len(batch.earlier)):
        message = decode(row.body)
        if isinstance(message, AIMessage):
            tools |= {call["id"]: call["name"] for call in message.tool_calls}
        elif isinstance(message, ToolMessage) and not message.name:
            message = message.model_copy(update={"name": tools.get(message.tool_call_id)})
        if place >= 0 and row.visible and is_searchable(runtime, message):
            yield row, message


def is_searchable(runtime: Runtime, message: BaseMessage) -> bool:
    if not isinstance(message, ToolMessage):
        return message.type in ("human", "ai")
    left_out = message.name in runtime.options.unindexed_tools or message.response_metadata.get(_RECALL) is False
    return message.status != "error" and not left_out


def _drafts(batch: Batch, row: MessageRow, message: BaseMessage) -> Iterator[_Draft]:
    whole, role = str(message.text)[:_INDEXED_CHARACTERS], Role[message.type.upper()]
    speaker = message.name or (from_key(row.author) if row.author and role is Role.HUMAN else None)
    speaker = None if role is Role.TOOL else speaker
    spans = passages(whole, message.type)
    for part, (start, end) in enumerate(spans):
        text = _passage_text(message, whole, start, end)
        embedded = text[:EMBEDDED_CHARACTERS]
        said = (batch.state.epoch, row.seq, row.turn, row.at, speaker, role.value, traits_of(embedded))
        entry = Entry(*said, start, end, len(spans), row.revised, fingerprint_of(text), collection_in(row.body) or "")
        yield _Draft(
            entry_id(row.seq, part), to_json(entry if entry.collection else entry[:-1]), _terms_of(text), embedded
        )


def _passage_text(message: BaseMessage, whole: str, start: int, end: int) -> str:
    # A bare result often says nothing of what it is.
    label = f"{message.name}: " if isinstance(message, ToolMessage) and message.name else ""
    return label + masked(whole, start, end)


def _terms_of(text: str) -> bytes:
    return terms(text) if len(text) <= EMBEDDED_CHARACTERS else distinct_terms(text)


def terms_of_entries(runtime: Runtime, user: str, records: Sequence[Record]) -> list[bytes]:
    """The terms that stored entries would get today. One whose message has gone or changed keeps what it has."""
    entries = [Entry.parse(record.body) for record in records]
    places = [(record.collection, entry.epoch, entry.seq) for record, entry in zip(records, entries, strict=True)]
    distinct = list(dict.fromkeys(places))
    rows = zip(distinct, picked(runtime, user, distinct), strict=True)
    messages = {(*place, row.revised): decode(row.body) for place, row in rows if row}
    made = []
    for record, entry, place in zip(records, entries, places, strict=True):
        if message := messages.get((*place, entry.revised)):
            whole = str(message.text)[:_INDEXED_CHARACTERS]
            made.append(_terms_of(_passage_text(message, whole, entry.start, entry.end or len(whole))))
        else:
            made.append(record.terms)
    return made


def _embed(runtime: Runtime, texts: Sequence[str]) -> Steps[Embedded]:
    """A text that the model refuses gets no vector, and is still found by its words. An outage raises."""

    def documents(texts: Sequence[str]) -> Steps[Embedded]:
        return runtime.embedder.documents(runtime.settings(), texts, lasting=False)

    try:
        return (yield from documents(texts))
    except Unavailable:
        working = yield from documents([_HARMLESS])
    if len(texts) > 1:
        first = yield from _embed(runtime, texts[: len(texts) // 2])
        second = yield from _embed(runtime, texts[len(texts) // 2 :])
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
