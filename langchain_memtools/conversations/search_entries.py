"""Makes the search entries of messages. An entry holds a vector and hashes, no text."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from langchain_core.messages import AIMessage, BaseMessage, ToolMessage

from langchain_memtools.checks import from_key, to_json
from langchain_memtools.conversations.codec import collection_in, decode
from langchain_memtools.conversations.progress import Batch
from langchain_memtools.conversations.stored import picked
from langchain_memtools.redaction import masked
from langchain_memtools.runtime import Runtime
from langchain_memtools.search.cues import traits_of
from langchain_memtools.search.entry import Entry, Role, entry_id, fingerprint_of
from langchain_memtools.search.passages import EMBEDDED_CHARACTERS, passages
from langchain_memtools.search.terms import distinct_terms, terms
from langchain_memtools.storage.contract import MessageRow, Record

_INDEXED_CHARACTERS = 1_000_000
_RECALL = "memtools_recall"  # False in the response_metadata of a result that is never recalled, as ours are not


class EntryDraft(NamedTuple):
    id: str
    body: str
    terms: bytes
    embedded: str


def draft_entries(runtime: Runtime, batch: Batch) -> list[EntryDraft]:
    return [draft for row, message in _searchable(runtime, batch) for draft in _drafts(batch, row, message)]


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


def _drafts(batch: Batch, row: MessageRow, message: BaseMessage) -> Iterator[EntryDraft]:
    whole, role = str(message.text)[:_INDEXED_CHARACTERS], Role[message.type.upper()]
    speaker = message.name or (from_key(row.author) if row.author and role is Role.HUMAN else None)
    speaker = None if role is Role.TOOL else speaker
    spans = passages(whole, message.type)
    for part, (start, end) in enumerate(spans):
        text = _passage_text(message, whole, start, end)
        embedded = text[:EMBEDDED_CHARACTERS]
        said = (batch.state.epoch, row.seq, row.turn, row.at, speaker, role.value, traits_of(embedded))
        entry = Entry(*said, start, end, len(spans), row.revised, fingerprint_of(text), collection_in(row.body) or "")
        body = to_json(entry if entry.collection else entry[:-1])
        yield EntryDraft(entry_id(row.seq, part), body, _terms_of(text), embedded)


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
