"""The extraction job: one model call for a batch of new messages, applied exactly once."""

from collections.abc import Sequence

from langchain_memtools.chat_models import ask_for_json
from langchain_memtools.checks import from_key
from langchain_memtools.conversations.codec import decode, may_extract
from langchain_memtools.conversations.progress import Batch, next_batch
from langchain_memtools.conversations.stored import public_id, state_of
from langchain_memtools.memories.changes import Changes, change_memories
from langchain_memtools.memories.extraction import prompt
from langchain_memtools.memories.extraction.prompt import Fact, Said
from langchain_memtools.memories.fields import checked_topics, new_id
from langchain_memtools.memories.forgotten import were_forgotten
from langchain_memtools.memories.model import DEFAULT_COLLECTION, Body, StoredSource, body_of, changed_at
from langchain_memtools.memories.recall import Search, find, recall
from langchain_memtools.memories.selection import Selection
from langchain_memtools.memories.writing import Edit, add_source
from langchain_memtools.runtime import Runtime
from langchain_memtools.search.embedder import Embedded
from langchain_memtools.steps import Steps
from langchain_memtools.storage import spaces
from langchain_memtools.storage.contract import MessageRow, Record, Vector
from langchain_memtools.storage.transaction import Head, read_head

_BATCH, _LOOKBACK = 60, 4  # messages
_BATCH_CHARACTERS = 30_000
_KNOWN_FACTS = 30
_SELECTION = Selection.of(DEFAULT_COLLECTION)


def extract(runtime: Runtime, user: str, session: str) -> Steps[None]:
    while batch := next_batch(runtime, user, session, spaces.EXTRACT_JOB, _BATCH, _LOOKBACK):
        batch, conversation = _readable(batch, user)
        facts: list[Fact] = []
        if said := [one.message.text[:1000] for one in conversation if one.is_evidence]:
            related = yield from recall(runtime, user, Search("\n".join(said)[:6000], _SELECTION, _KNOWN_FACTS))
            known = [found.record for found in related]
            instructions = prompt.instructions(runtime.options.extraction_instructions)
            reply = yield from ask_for_json(runtime.model, instructions, prompt.material(conversation, known))
            facts = _replacing_once(prompt.facts_in(reply, conversation, known))
        embedded = yield from runtime.embedder.documents(runtime.settings(), [fact.text for fact in facts])
        while not _settle(runtime, user, batch, facts, embedded):
            pass


def _readable(batch: Batch, user: str) -> tuple[Batch, list[Said]]:
    """What the user and the assistant said, up to a size that any model can take. No other message is shown."""

    def said(rows: Sequence[MessageRow], new: bool) -> list[Said]:
        pairs = [(row, decode(row.body)) for row in rows if may_extract(row.body)]
        return [
            Said(row, m, new and m.type == "human")
            for row, m in pairs
            if (m.type == "ai" or (m.type == "human" and row.author in (None, user))) and m.text.strip()
        ]

    conversation, size = said(batch.earlier, new=False), 0
    for one in said(batch.rows, new=True):
        if size > _BATCH_CHARACTERS:
            return batch._replace(reached=batch.reached._replace(through=one.row.seq - 1)), conversation
        conversation.append(one)
        size += min(len(one.message.text), 6000 if one.is_evidence else 600)
    return batch, conversation


def _replacing_once(facts: list[Fact]) -> list[Fact]:
    """Of the facts of one message that replace one memory, the first does, and the rest stand beside it."""
    first: dict[tuple[str, int], Fact] = {}

    def is_first(fact: Fact, replaced: Record) -> bool:
        return first.setdefault((replaced.id, max(said.row.seq for said in fact.evidence)), fact) is fact

    return [f._replace(replaces=None) if f.replaces and not is_first(f, f.replaces) else f for f in facts]


def _settle(runtime: Runtime, user: str, batch: Batch, facts: list[Fact], embedded: Embedded) -> bool:
    """Applies the facts, or gives the batch up if it is out of date. False if it must be tried again as it is."""
    head, state = read_head(runtime.records, user), state_of(runtime, user, batch.session)
    if head is None or state is None or (state.epoch, state.edits) != (batch.state.epoch, batch.state.edits):
        return True  # a message may have been deleted since the model saw it
    forgotten = were_forgotten(runtime, user, head, [(fact.text, fact.said_at) for fact in facts])
    kept = [
        (fact, vector, _twin(runtime, user, head, fact) or fact.same_as)
        for fact, vector, gone in zip(facts, embedded.vectors, forgotten, strict=True)
        if not gone
    ]

    def work(changes: Changes) -> bool:
        if facts and changes.transaction.head != head:
            return False  # what was checked above may no longer hold
        if batch.advance(changes.transaction) and kept:
            embedded.stamp(changes.transaction)
            written: dict[str, str] = {}
            for fact, vector, twin in kept:
                twin_id = written.get(_wording(fact.text)) or (twin.id if twin else None)
                written[_wording(fact.text)] = _apply(changes, batch, fact, vector, twin_id)
        return True

    return change_memories(runtime, user, work)


def _twin(runtime: Runtime, user: str, head: Head, fact: Fact) -> Record | None:
    """A memory in the same words. Similarity would not do: "monthly" and "weekly" are very similar."""
    found = find(runtime, user, head, Search(fact.text, _SELECTION, 10, mode="keyword"), None)
    return next((one.record for one in found if _wording(body_of(one.record)["text"]) == _wording(fact.text)), None)


def _wording(text: str) -> str:
    """Not the search terms, in which "lives" is "lived" and -5 is 5."""
    return " ".join(word.rstrip(".,!。") for word in text.casefold().split())


def _known_since(body: Body) -> float:
    """A change by extraction dates from when it was said, and any other from when it was made."""
    drawn = [source for source in body.get("sources", ()) if "said_at" in source]
    changed = changed_at(body)
    direct = [] if any(source["captured_at"] == changed for source in drawn) else [changed]
    return max(direct + [source["said_at"] for source in drawn])


def _apply(changes: Changes, batch: Batch, fact: Fact, vector: Vector | None, twin: str | None) -> str:
    now = changes.transaction.now
    target = twin or (fact.replaces.id if fact.replaces else None)
    old = changes.current(DEFAULT_COLLECTION, target, vectors=vector is not None) if target else None
    if old and not twin and _known_since(body_of(old)) > fact.said_at:
        return old.id  # what is stored is newer than the message
    if old and twin:
        edit, vector = Edit({}), old.vector
    else:
        fields = {"text": fact.text, "kind": fact.kind, "session_id": from_key(batch.session)}
        edit = Edit(fields | {"topics": checked_topics(fact.topics)} if fact.topics else fields)
    body, expires_at = edit.applied(old, now, created_at=fact.said_at)
    source: StoredSource = {
        "session": batch.session,
        "epoch": batch.state.epoch,
        "seqs": [said.row.seq for said in fact.evidence],
        "message_ids": [public_id(said.row, said.message) for said in fact.evidence],
        "said_at": fact.said_at,
        "captured_at": now,
    }
    if source not in body.get("sources", ()):
        add_source(body, source)
    id = old.id if old else new_id(DEFAULT_COLLECTION)
    changes.save(DEFAULT_COLLECTION, id, body, old, expires_at, vector)
    return id
