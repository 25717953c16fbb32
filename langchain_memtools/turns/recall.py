"""What is recalled for a turn: the facts, shared knowledge and passages that bear on it, in one ranking."""

import logging
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, tzinfo
from operator import itemgetter
from typing import NamedTuple
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import numpy as np
from langchain_core.messages import BaseMessage
from numpy.typing import NDArray

from langchain_memtools import limits
from langchain_memtools.checks import checked_count, checked_id, checked_number, from_key, to_key
from langchain_memtools.conversations.message_search import find_passages
from langchain_memtools.conversations.stored import public_id
from langchain_memtools.errors import InvalidInput, MemtoolsError, NotFound
from langchain_memtools.memories.model import Body, body_of, changed_at
from langchain_memtools.memories.recall import Search, find
from langchain_memtools.memories.selection import Selection
from langchain_memtools.memories.views.definition import view_named
from langchain_memtools.memories.views.results import checked_group, read_result
from langchain_memtools.redaction import masked
from langchain_memtools.runtime import Runtime
from langchain_memtools.search.cues import is_about_taste
from langchain_memtools.search.entry import fingerprint_of
from langchain_memtools.search.intent import Need
from langchain_memtools.search.message_ranking import Probe
from langchain_memtools.search.relevance import CLOSE, REMOTE, closeness_of, inflation
from langchain_memtools.search.selection import Budget, Narrowing
from langchain_memtools.steps import Steps
from langchain_memtools.storage.contract import ReadAhead, Vector
from langchain_memtools.storage.scope_keys import is_user, shared_key
from langchain_memtools.storage.transaction import Head, read_head
from langchain_memtools.turns.knowledge import Knowledge, KnowledgeSetting, UnknownCollection
from langchain_memtools.turns.notes import Kind, Note, RecallContext, written
from langchain_memtools.turns.past_messages import Quote, marks_of, quotes, scale_for
from langchain_memtools.turns.subject import Subject, subject_of
from langchain_memtools.turns.tracing import as_retriever_run

logger = logging.getLogger("langchain_memtools")

_KNOWLEDGE_FLOOR = 0.15  # of `relevance.closeness`. Knowledge is there for general questions too.
# A memory was saved on purpose, so it goes ahead of a passage that is a little closer.
_MEMORY_BONUS = 0.15
_TOKENS_PER_FACT = 50  # without `k`, as many facts are considered as the budget has of these
_KNOWLEDGE_ENTRIES = 5
_SURE_TASTES = 10  # that advice is given with, however many passages sound more like the request
_KEPT_VECTORS = 512
_CHARACTERS_PER_TOKEN = 4.2  # and a little to spare, for passages that turn out to be gone or withheld


@dataclass(frozen=True)
class Recall:
    """What is recalled at the start of each turn. By default, what bears on the message, up to `tokens`."""

    k: int | None = None
    """The most facts of the user, and as many again of shared knowledge."""
    messages: int | None = None
    """The most past messages, of those outside the window."""
    tokens: int = 1500
    min_similarity: float | None = None
    """Below this cosine, only what shares a word with the message is recalled. The default suits the store's model."""
    collection: str | Sequence[str] | None = None
    """Where facts and past messages are recalled from. None is the agent's collection or, if it has none, all."""

    def __post_init__(self) -> None:
        for name, count in (("k", self.k), ("messages", self.messages)):
            if count is not None:
                checked_count(count, name, limits.K, least=0)
        checked_count(self.tokens, "tokens", least=100)
        if self.min_similarity is not None:
            checked_number(self.min_similarity, "min_similarity")
        Selection.of(self.collection)

    @classmethod
    def of(cls, given: "Recall | int | bool | None") -> "Recall | None":
        if isinstance(given, Recall | None):
            return given
        if not isinstance(given, int):
            raise InvalidInput(f"recall must be True, False, a number of memories or a Recall, not {given!r:.60}.")
        return (cls() if given is True else cls(k=given, messages=given)) if given else None


def home_collection(collection: str | None, recall: Recall | None) -> str | None:
    """Where an agent writes. One that recalls from certain collections writes to the first, unless it is told."""
    if collection is not None:
        return checked_id(collection, "collection")
    recalled = Selection.of(recall.collection).collections if recall else ()
    return from_key(recalled[0]) if recalled else None


class InView(NamedTuple):
    """The messages of the current conversation that the model is sent anyway: these, and all after them."""

    session: str
    seqs: Sequence[int]

    def holds(self, seqs: NDArray[np.int64]) -> NDArray[np.bool_]:
        shown = np.array(sorted(self.seqs) or [0])
        held: NDArray[np.bool_] = shown.take(shown.searchsorted(seqs), mode="clip") <= seqs
        return held


class Query(NamedTuple):
    """What a turn asks of memory."""

    user: str  # the key of the speaker's scope, which is a shared one for nobody
    text: str  # the user's new message
    recent: Sequence[BaseMessage] = ()  # the last few turns before it, oldest first
    in_view: InView | None = None
    timezone: str | None = None
    session: str | None = None
    collection: str | None = None  # that the agent is kept to
    head: Head | None = None  # the user's, if it has just been read


class Recaller:
    def __init__(self, runtime: Runtime, recall: Recall | None, knowledge: KnowledgeSetting, view: str | None):
        self._runtime = runtime
        self._personal = recall
        self._options = recall or Recall()
        self._knowledge = Knowledge(runtime, knowledge)
        self._view = view
        self._is_used = bool(recall or knowledge or view)
        self._vectors: dict[int, Vector] = {}  # of the last messages, by hash, for the follow-ups to them

    def read_ahead(self, user: str, keep: Callable[[Head | None], None]) -> list[ReadAhead]:
        """What a search of the user's reads first, for a write to their conversation to take along."""
        runtime = self._runtime
        is_possible = is_user(user) and self._personal and runtime.has_one_backend
        return [runtime.indexes.read_ahead(runtime.main, user, keep)] if is_possible else []

    def for_turn(self, query: Query) -> Steps[RecallContext]:
        """A turn is worth more than what it could have recalled, so a failure here is only logged."""
        if not self._is_used:
            return RecallContext()
        try:
            return (yield from as_retriever_run(query.text, self.recall(query)))
        except UnknownCollection:
            raise
        except (MemtoolsError, ImportError) as error:
            logger.warning("This turn goes on without recalled memories: %s", error)
            return RecallContext()

    def recall(self, query: Query) -> Steps[RecallContext]:
        runtime, user, zone = self._runtime, query.user, _zone(query.timezone)
        subject = subject_of(query.text, query.recent)
        wanted = subject.need is not Need.NOTHING or (bool(subject.text) and self._options.min_similarity is not None)
        is_personal = is_user(user) and self._personal and wanted
        own = (query.head or read_head(runtime.records, user)) if is_personal else None
        knowledge = (yield from self._knowledge.chosen(user, query.session)) if wanted else None
        shared = read_head(runtime.records, shared_key(user)) if knowledge else None
        if shared or not self._knowledge.was_checked:
            self._knowledge.check(shared_key(user))
        vector = yield from self._vector(subject, [head for head in (own, shared) if head])
        scale = yield from scale_for(runtime, vector)
        probe = Probe(subject.text, vector, subject.words, zone, scale, subject.need, for_turn=True)
        ranked: list[list[Note]] = []
        if shared and knowledge:
            ranked.append(self._memories(shared_key(user), shared, knowledge, probe))
        if own:
            selection = Selection.of(self._options.collection or query.collection)
            ranked.append(self._memories(user, own, selection, probe))
            ranked.append((yield from self._passages(query, own, probe, selection, ranked)))
        return written([*self._summary(user), *_merged(ranked)], self._options.tokens, zone, time.time())

    def _vector(self, subject: Subject, heads: list[Head]) -> Steps[Vector | None]:
        """The direction of the message, drawn towards that of its background."""
        if not heads or (vector := (yield from self._runtime.embedder.query(subject.text, heads))) is None:
            return None
        model = max(head.model for head in heads)
        if len(self._vectors) >= _KEPT_VECTORS:
            self._vectors = {}
        self._vectors[hash((model, subject.text))] = vector
        background = []
        for text in subject.background:
            if (earlier := self._vectors.get(hash((model, text)))) is None:
                earlier = yield from self._runtime.embedder.query(text, heads)
            if earlier is not None:
                background.append(_unit(earlier))
        return _unit(vector) + subject.weight * _unit(np.sum(background, axis=0)) if background else vector

    def _summary(self, user: str) -> list[Note]:
        if not is_user(user) or self._view is None:
            return []
        try:
            view = view_named(self._runtime.settings(), self._view)
        except NotFound:
            logger.warning("view= names %r, but the store has no such view.", self._view)
            return []  # not created yet, or deleted: the rest of what is recalled is still good
        if view.across_users:
            raise InvalidInput(f"The view {view.name!r} spans all users, so only store.views.result() gives it.")
        result = read_result(self._runtime, view, user, checked_group(view, None, None, None))
        if not (result.text and result.refreshed_at):
            return []
        return [Note("summary", view.name, None, masked(result.text), 0.0, result.refreshed_at.timestamp())]

    def _memories(self, user: str, head: Head, selection: Selection, probe: Probe) -> list[Note]:
        """Best first, and each text once."""
        options, own = self._options, is_user(user)
        kind: Kind = "memory" if own else "knowledge"
        usual = options.tokens // _TOKENS_PER_FACT if own else _KNOWLEDGE_ENTRIES
        count = usual if options.k is None else options.k
        strict = own and probe.need <= Need.GENERAL
        floor = CLOSE - _MEMORY_BONUS if strict else REMOTE if own else _KNOWLEDGE_FLOOR
        tastes = own and probe.need is Need.ADVICE
        text = f"{probe.text} {probe.context}".strip()
        spare = count if tastes or strict else min(count, 5)  # a taste may rank low, and `inflation` needs a sample
        search = Search(text, selection, count + spare, options.min_similarity, unless_words_match=True)
        while True:
            hits = find(self._runtime, user, head, search, probe.vector) if count else []
            distinct = {fingerprint_of((body := body_of(hit.record))["text"]): (hit, body) for hit in reversed(hits)}
            if len(distinct) >= count or len(hits) < (search.k or 0):
                break
            search = search._replace(k=8 * len(hits))
        if strict:
            cosines = [hit.similarity for hit in hits if hit.similarity is not None]
            probe = probe._replace(inflation=inflation(probe, cosines))
        best = sorted(distinct.values(), key=lambda pair: -pair[0].score)
        texts, similarities = [body["text"] for _, body in best], [hit.similarity for hit, _ in best]
        closeness = closeness_of(texts, similarities, probe, strict)
        notes: list[Note] = []
        for (hit, body), close in zip(best, closeness, strict=True):
            if len(notes) == count:
                break
            is_taste = tastes and is_about_taste(body["text"], text)
            if options.min_similarity is not None or close >= floor or is_taste:
                id, source = from_key(hit.record.id), _source_of(body)
                source = source and masked(source)
                label = f"(id: {id}{f', source: {source:.200}' if source and not own else ''}) "
                said, score, collection = masked(body["text"]), close + _MEMORY_BONUS, from_key(hit.record.collection)
                sure = is_taste and sum(note.sure for note in notes) < _SURE_TASTES
                notes.append(Note(kind, id, source, said, score, changed_at(body), label, "", (), collection, sure))
        return notes

    def _passages(
        self, query: Query, head: Head, probe: Probe, selection: Selection, memories: list[list[Note]]
    ) -> Steps[list[Note]]:
        options, in_view = self._options, query.in_view
        if options.messages == 0:
            return []
        rivals = [(score, len(note.label) + len(note.text)) for notes in memories for score, note in _scored(notes)]
        budget = Budget(int(_CHARACTERS_PER_TOKEN * options.tokens), options.min_similarity, rivals)
        narrowing = Narrowing(skipped=(to_key(in_view.session), in_view.holds) if in_view else None, budget=budget)
        narrowing = narrowing._replace(collections=marks_of(selection))
        passages = find_passages(self._runtime, query.user, head, probe, limits.K, narrowing)
        shown = yield from quotes(self._runtime, query.user, head, passages)
        places = [(quote.passage.found.session, quote.passage.row.seq) for quote in shown]
        kept = set(list(dict.fromkeys(places))[: options.messages])
        return [_note(quote, probe) for quote, place in zip(shown, places, strict=True) if place in kept]


def _zone(name: str | None) -> tzinfo:
    try:
        return UTC if name is None else ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError, TypeError):
        raise InvalidInput(f'timezone must be a name such as "America/Denver", not {name!r:.60}.') from None


def _unit(vector: Vector) -> Vector:
    unit: Vector = vector / (np.linalg.norm(vector) or 1)
    return unit


def _source_of(body: Body) -> str | None:
    for source in body.get("sources", ()):
        if key := source.get("document") or source.get("session"):
            return from_key(key)
    named = body.get("metadata", {}).get("source")
    return None if named is None else str(named)


def _note(quote: Quote, probe: Probe) -> Note:
    (found, row, message, span), text = quote
    kind: Kind = "tool" if message.type == "tool" else "message"
    if kind == "tool":
        label = f"result of the tool {message.name}: " if message.name else "result of a tool: "
    else:
        label = f"{message.name or ('user' if message.type == 'human' else 'assistant')}: "
    remark = ""
    if found.repeats:
        last = datetime.fromtimestamp(max(row.at, *found.repeats), probe.zone).date()
        remark = f" [{len(found.repeats) + 1} times, the last on {last}]"
    id, session = public_id(row, message), from_key(found.session)
    return Note(kind, id, session, text, found.closeness, row.at, label, remark, (row.turn, row.seq, span[0]))


def _scored(notes: list[Note]) -> Iterator[tuple[float, Note]]:
    """A list's order rests on more than closeness, but only that can be compared between lists."""
    return zip(sorted((note.score for note in notes), reverse=True), notes, strict=True)


def _merged(rankings: list[list[Note]]) -> list[Note]:
    """One ranking, with each text once. Each list keeps its own order, and its best note is sure of a place."""
    merged = [
        (note.sure or not place, score, note)
        for notes in rankings
        for place, (score, note) in enumerate(_scored(notes))
    ]
    saved = {fingerprint_of(note.text) for *_, note in merged if note.kind == "memory"}
    distinct: dict[tuple[str, str], Note] = {}
    for _, score, note in sorted(merged, key=itemgetter(0, 1), reverse=True):
        if not (note.place and saved and fingerprint_of(note.text) in saved):
            distinct.setdefault((note.label, note.text), note if score == note.score else note._replace(score=score))
    return list(distinct.values())
