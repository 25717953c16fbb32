"""The extraction job: one call of the extractor for a batch of new messages, applied exactly once."""

from collections.abc import Iterable, Sequence
from datetime import UTC, timedelta, timezone
from typing import NamedTuple

from langchain_memtools.checks import checked_text, from_key, to_datetime, to_key
from langchain_memtools.conversations.codec import collection_in, decode, may_extract
from langchain_memtools.conversations.progress import Batch, next_batch
from langchain_memtools.conversations.stored import state_of
from langchain_memtools.conversations.tokens import shortened
from langchain_memtools.errors import InvalidInput
from langchain_memtools.memories.branches import follow_branch
from langchain_memtools.memories.changes import Changes, change_memories
from langchain_memtools.memories.claims import wording
from langchain_memtools.memories.extraction.extractor import Fact, Utterance
from langchain_memtools.memories.extraction.prompt import ask_model
from langchain_memtools.memories.fields import new_id
from langchain_memtools.memories.model import DEFAULT_COLLECTION, Body, Memory, body_of, changed_at, memory_of
from langchain_memtools.memories.recall import Search, recall
from langchain_memtools.memories.selection import Selection
from langchain_memtools.memories.sources import message_source
from langchain_memtools.memories.withheld import Withheld, withheld
from langchain_memtools.memories.writing import Edit, same_wording
from langchain_memtools.redaction import masked
from langchain_memtools.runtime import Runtime
from langchain_memtools.search.embedder import Embedded
from langchain_memtools.steps import Steps, call_given
from langchain_memtools.storage import spaces
from langchain_memtools.storage.contract import MessageRow, Vector
from langchain_memtools.storage.scope_keys import user_part
from langchain_memtools.storage.transaction import read_head

_BATCH, _LOOKBACK = 60, 4  # messages
_BATCH_CHARACTERS, _EVIDENCE_CHARACTERS, _CONTEXT_CHARACTERS = 30_000, 6000, 600
_KNOWN_FACTS = 30


class _Reading(NamedTuple):
    """What the extractor is shown of a batch."""

    batch: Batch
    conversation: list[Utterance]
    rows: dict[str, MessageRow]  # by label
    collection: str  # its key


class _Draft(NamedTuple):
    """A fact that has been checked."""

    edit: Edit
    rows: list[MessageRow]
    replaces: str | None
    same_as: str | None

    @property
    def text(self) -> str:
        return str(self.edit.fields["text"])


def extract(runtime: Runtime, user: str, session: str) -> Steps[None]:
    while batch := next_batch(runtime, user, session, spaces.EXTRACT_JOB, _BATCH, _LOOKBACK):
        if any(row.revised for row in batch.rows) and batch.state.edits:
            yield from follow_branch(runtime, user, session)  # so that the known facts are those of this branch
        reading = _read(batch, user, (yield from withheld(runtime, user, batch.head)))
        drafts = []
        if said := [one.text[:1000] for one in reading.conversation if one.label]:
            related = yield from recall(
                runtime, user, Search("\n".join(said)[:6000], Selection((reading.collection,)), _KNOWN_FACTS)
            )
            known = [memory_of(found.record) for found in related]
            asking: Steps[Iterable[Fact]]
            if extractor := runtime.options.extractor:
                asking = call_given(extractor, list(reading.conversation), list(known))
            else:
                asking = ask_model(runtime, reading.conversation, known)
            facts = yield from runtime.traced(spaces.EXTRACT_JOB, user, asking, session_id=from_key(session))
            drafts = _checked(facts, reading, known, runtime.options.extraction_ttl)
        embedded = yield from runtime.embedder.documents(runtime.settings(), [draft.text for draft in drafts])
        while not (yield from _settle(runtime, user, reading, drafts, embedded)):
            pass


def _collection(row: MessageRow) -> str:
    return to_key(collection_in(row.body) or DEFAULT_COLLECTION)


def _read(batch: Batch, user: str, hidden: Withheld) -> _Reading:
    """What the user and the assistant said, up to a size that any model can take. No other message is shown."""
    collection = next(
        (_collection(row) for row in batch.rows if row.visible and may_extract(row.body)), DEFAULT_COLLECTION
    )
    reading, size = _Reading(batch, [], {}, collection), 0
    for place, row in enumerate([*batch.earlier, *batch.rows], -len(batch.earlier)):
        shown = row.visible and may_extract(row.body)
        elsewhere = shown and _collection(row) != collection  # another agent's messages are a batch of their own
        if (size > _BATCH_CHARACTERS or elsewhere) and place > 0 and row.clock > batch.rows[place - 1].clock:
            return reading._replace(batch=batch.through(batch.rows[place - 1]))
        if elsewhere or not shown:
            continue
        message = decode(row.body)
        from_user = message.type == "human" and row.author in (None, user_part(user))
        if not (from_user or message.type == "ai"):
            continue
        text = masked(message.text, withheld=hidden.spans(batch.session, batch.state.epoch, row, message.text))
        if any(map(str.isalnum, text)):
            label = f"m{len(reading.rows) + 1}" if from_user and place >= 0 else None
            text = shortened(text, _EVIDENCE_CHARACTERS if label else _CONTEXT_CHARACTERS)
            at = to_datetime(row.at).astimezone(timezone(timedelta(seconds=row.utc_offset)) if row.utc_offset else UTC)
            reading.conversation.append(Utterance("user" if from_user else "assistant", text, at, label, message.name))
            reading.rows.update({label: row} if label else {})
            size += len(text)
    return reading


def _checked(facts: Iterable[Fact], reading: _Reading, known: Sequence[Memory], ttl: float | None) -> list[_Draft]:
    """The facts that cite the user's own new messages. Each may change only a memory that the extractor was shown."""
    keys: dict[str | None, str] = {memory.id: to_key(memory.id) for memory in known}
    drafts, replaced = [], set()
    for fact in facts:
        if not isinstance(fact, Fact):
            raise InvalidInput(f"An extractor must return Fact objects, not {fact!r:.60}.")
        labels = [fact.evidence] if isinstance(fact.evidence, str) else fact.evidence
        if rows := [row for label, row in reading.rows.items() if label in labels]:
            text = masked(checked_text(fact.text, "A fact's text"))
            edit = Edit.of({"text": text, "kind": fact.kind, "topics": fact.topics or None})
            fields = {"kind": None, **edit.fields, "session_id": from_key(reading.batch.session)}
            # Of the facts of one message that replace one memory, the first does, and the rest stand beside it.
            replaces = None if (fact.replaces, rows[-1].seq) in replaced else keys.get(fact.replaces)
            replaced.add((fact.replaces, rows[-1].seq))
            drafts.append(_Draft(Edit(fields, ttl), rows, replaces, keys.get(fact.same_as)))
    return drafts


def _settle(runtime: Runtime, user: str, reading: _Reading, drafts: list[_Draft], embedded: Embedded) -> Steps[bool]:
    """Applies the facts, or gives the batch up if it is out of date. False if it must be tried again as it is."""
    batch = reading.batch
    head, state = read_head(runtime.records, user), state_of(runtime, user, batch.session)
    if head is None or state is None or (state.epoch, state.edits) != (batch.state.epoch, batch.state.edits):
        return True  # a message may have been deleted since the extractor saw it
    if drafts and _read(batch, user, (yield from withheld(runtime, user, head))).conversation != reading.conversation:
        return True  # or forgotten
    twins = [same_wording(runtime, user, head, reading.collection, draft.text) for draft in drafts]

    def work(changes: Changes) -> bool:
        if drafts and changes.transaction.head != head:
            return False  # what was checked above may no longer hold
        if batch.advance(changes.transaction) and drafts:
            embedded.stamp(changes.transaction)
            written: dict[str, str] = {}
            for draft, vector, same in zip(drafts, embedded.vectors, twins, strict=True):
                twin = written.get(wording(draft.text)) or (same[0].id if same else draft.same_as)
                written[wording(draft.text)] = _apply(changes, reading, draft, vector, twin)
        return True

    if not change_memories(runtime, user, work):
        return False
    latest = state_of(runtime, user, batch.session) if drafts else None
    if latest and latest.last_seq != batch.state.last_seq:
        yield from follow_branch(runtime, user, batch.session)  # a message may have been changed during the commit
    return True


def _known_since(body: Body) -> float:
    """A change by extraction dates from when it was said, and any other from when it was made."""
    drawn = [source for source in body.get("sources", ()) if "said_at" in source]
    changed = changed_at(body)
    direct = [] if any(source["captured_at"] == changed for source in drawn) else [changed]
    return max(direct + [source["said_at"] for source in drawn])


def _apply(changes: Changes, reading: _Reading, draft: _Draft, vector: Vector | None, twin: str | None) -> str:
    batch, collection, now = reading.batch, reading.collection, changes.transaction.now
    source = message_source(batch.session, batch.state.epoch, draft.rows, now)
    target, edit = twin or draft.replaces, draft.edit
    old = changes.current(collection, target, vectors=vector is not None) if target else None
    if old and old.expires_at is None:
        edit = edit._replace(ttl=None)  # a memory that was to be kept for good still is
    if old and twin:
        edit, vector = Edit({}, edit.ttl), old.vector
    elif old and _known_since(body_of(old)) > source["said_at"]:
        return old.id  # what is stored is newer than the message
    body, expires_at = edit._replace(said_in=source).applied(old, now, created_at=source["said_at"])
    id = old.id if old else to_key(new_id(from_key(collection)))
    changes.save(collection, id, body, old, expires_at, vector)
    return id
