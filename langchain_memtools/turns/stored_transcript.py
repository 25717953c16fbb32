"""Records a turn in a conversation of the store."""

import itertools
import secrets
import threading
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any
from zoneinfo import ZoneInfo

from langchain_core.messages import BaseMessage

from langchain_memtools.checks import to_key, utc_offset
from langchain_memtools.conversations.codec import decode, draft_of, has_given_id, wording
from langchain_memtools.conversations.conversation import Conversation
from langchain_memtools.conversations.reconcile import Alignment, align, stored_exchanges
from langchain_memtools.conversations.repair import calls_of
from langchain_memtools.conversations.stored import StoredConversation, state_of
from langchain_memtools.conversations.tree import Change, Tree
from langchain_memtools.conversations.writing import Stamp, Writer, digest
from langchain_memtools.steps import Steps, done
from langchain_memtools.storage.contract import FAILED, PENDING, SAID, Draft, ReadAhead
from langchain_memtools.turns.state import TurnState, is_answer, said_in
from langchain_memtools.turns.transcripts import FIRST_READ, Keyed, Transcript
from langchain_memtools.turns.unfinished import Unfinished
from langchain_memtools.turns.upkeep import change, follow_change


class StoredTranscript(Transcript):
    rewrites = True

    def __init__(self, turn: TurnState, writer: Writer, saved: dict[str, str] | None, resumed: bool) -> None:
        """`saved` has a digest of each message that an earlier step of the same run is known to have saved."""
        super().__init__(turn)
        self.stored_as = turn["id"]
        self.writer = writer
        self.branching = None if turn["group"] else writer  # what one sender does not show is others' turns
        self.saved = dict(saved or {})
        self._replies: set[str] = set()
        self._answered = bool(saved)
        self._resumed = resumed
        self._read_ahead: StoredConversation | None = None
        self._lock = threading.Lock()  # parallel tool calls each save the turn

    def conversation(self, at_least: int | None = None) -> Steps[Conversation]:
        conversation, self._read_ahead = self._read_ahead or self.writer.conversation(), None
        if not self.turn.get("shared"):  # agents in one graph are given each other's turns anyway
            conversation.kept_to = self.turn.get("collection")
        return done(conversation)

    def holds_inputs(self) -> bool:
        return bool(self.saved or self.turn["stored"])

    def aligned(self, said: Sequence[BaseMessage]) -> Steps[Alignment]:
        return done(align(said, stored_exchanges(self.writer.conversation().rows(2 * FIRST_READ)), self.turn["id"]))

    def may_hold(self, said: Sequence[BaseMessage]) -> bool:
        """LangGraph gives an id to every input, so the usual turn is told from a repeat or an edit by one look-up."""
        return any(self.writer.conversation().rows_with_id(str(one.id)) for one in said if has_given_id(one))

    def may_have_deleted(self, found: Alignment) -> bool:
        state = state_of(*self.writer[:3])
        return not (found.anchored and state and not state.edits)

    def stamp(self) -> Stamp:
        turn, zone = self.turn, self.turn.get("timezone")
        author = to_key(turn["user"]) if turn["group"] and turn["user"] else None
        return Stamp(None, author, utc_offset(datetime.now(ZoneInfo(zone))) if zone else None)

    def save(self, messages: Keyed, answered: bool, ended: bool) -> Steps[None]:
        with self._lock:
            replayed = self._resumed and self._resume(messages)
            withdrawn = self._withdraw(messages)
            self._append(messages, SAID if answered else PENDING)
        if replayed or withdrawn:
            yield from follow_change(self.writer, withdrawn)

    def save_input(self, messages: Keyed, span: int, reads: Sequence[ReadAhead]) -> Steps[None]:
        if self._resumed or self.saved:  # then saving may also change the branch, and with it what would be read
            return super().save_input(messages, span, reads)
        if span:
            self._read_ahead = self.writer.conversation()
            reads = [self._read_ahead.read_ahead(span + len(messages)), *reads]
        self._append(messages, PENDING, reads)
        return done(None)

    def skip_saved_by_others(self, live: Sequence[BaseMessage]) -> Steps[None]:
        """An agent in the graph saves its own steps. What comes after must follow them, so it is a run of its own."""
        found = yield from self.aligned(said_in(live))
        known = {message.id for message in live if message.id} - {message.id for message in found.unsaved}
        others = [row for row in found.joined.rows if row.turn_id != self.turn["id"]] if found.joined else []
        if {decode(row.body).id for row in others} & (known - set(self.turn["stored"])):
            self._rename()
            self.turn["stored"] = sorted(known)

    def _rename(self) -> None:
        mark, dot, _ = self.turn["id"].rpartition(".")
        self.turn["id"], self.saved, self._replies = mark + dot + secrets.token_hex(9), {}, set()

    def fail(self, refused: bool) -> Steps[None]:
        if self.saved and not self._answered and not self.gone:
            self.writer.append(self.turn["id"], (), self.stamp(), status=FAILED, epoch=self.turn.get("epoch"))
        if refused:
            yield from self._hold_back_results()

    def _hold_back_results(self) -> Steps[None]:
        writer = self.writer
        seqs = writer.runtime.sessions.seqs(writer.user, writer.session, self.turn["id"]).values()

        def plan(tree: Tree) -> Change:
            newest_first = reversed(writer.conversation().rows_at(seqs))
            results = itertools.takewhile(lambda row: decode(row.body).type == "tool", newest_first)
            return Change([(row, row._replace(status=FAILED)) for row in results])

        if (yield from change(writer, plan)):
            self._answered = False

    def leave_behind(self, earlier: Unfinished) -> Steps[list[str]]:
        rows_of = self.writer.conversation().rows_with_id
        if not earlier.raised:
            rows = [row for message in earlier.unanswered for row in rows_of(str(message.id))]
            for turn_id in {row.turn_id for row in rows if row.status == PENDING}:
                self.writer.append(turn_id, ())
        return done([str(message.id) for message in earlier.maybe_blocked if not rows_of(str(message.id))])

    def save_earlier(self, messages: Keyed, typed: Mapping[str | None, int]) -> Steps[None]:
        # A history from elsewhere may be years old, but what follows an edit was extracted from before.
        if drafts := self._drafts(messages, self.turn["extract"] and self.turn.get("edited", False), typed):
            self.writer.append(f"{self.turn['id']}-earlier", drafts, self.stamp(), complete=True)
        return done(None)

    def _drafts(self, messages: Keyed, extract: bool, typed: Mapping[Any, int]) -> list[Draft]:
        def as_typed(message: BaseMessage) -> int | None:
            original = typed.get(message.id) if message.type == "human" else None
            return None if original is None or original == wording(message) else original

        extracts, collection = self.writer.extracts(extract), self.turn.get("collection")
        return [draft_of(key, message, extracts, as_typed(message), collection) for key, message in messages.items()]

    def _append(self, messages: Keyed, status: int, reads: Sequence[ReadAhead] = ()) -> None:
        drafts = self._drafts(messages, self.turn["extract"], self.turn.get("typed", {}))
        new = {draft: mark for draft in drafts if self.saved.get(draft.key) != (mark := digest(draft.body))}
        # A call is saved as its tool starts, which says nothing of a result that waits beside it.
        calling = any(map(calls_of, list(messages.values())[-1:]))
        answers = status == SAID and not self._answered and bool(self.saved) and not calling
        if self.gone or not (new or answers):
            return
        counted = sum(messages[draft.key].type == "human" and draft.key not in self.saved for draft in new)
        options: dict[str, Any] = {"user_messages": counted, "status": status, "epoch": self.turn.get("epoch")}
        if appended := self.writer.append(self.turn["id"], list(new), self.stamp(), reads=reads, **options):
            self.turn["epoch"] = appended.state.epoch
            self.saved |= {draft.key: mark for draft, mark in new.items()}
            self._answered = status == SAID
            self._replies |= {key for key, message in messages.items() if is_answer(message)}
        self.gone = appended is None

    def _withdraw(self, messages: Keyed) -> list[int]:
        """Deletes a reply that a guardrail has taken out of the state. Calls and results stay: those tools ran."""
        gone = self._replies - messages.keys()
        # With the user's message gone too, it is trimming that took the reply out, and not a guardrail.
        if not gone or all(message.type != "human" for message in messages.values()):
            return []
        seqs = self.writer.runtime.sessions.seqs(self.writer.user, self.writer.session, self.turn["id"])
        self._replies -= gone
        withdrawn = [seqs[key] for key in gone if key in seqs]
        return withdrawn if self.writer.change(lambda tree: tree.deleting(withdrawn)) else []

    def _resume(self, messages: Keyed) -> bool:
        """Learns what is stored of the turn. If that goes past the state, this is a replay, and a new branch."""
        writer = self.writer
        seqs = writer.runtime.sessions.seqs(writer.user, writer.session, self.turn["id"])
        keys = {seq: key for key, seq in seqs.items()}
        rows = {keys[row.seq]: row for row in writer.conversation().rows_at(keys)}
        reached = max((row.seq for key, row in rows.items() if key in messages), default=0)
        beyond = [row for key, row in rows.items() if row.seq > reached and key not in self.saved]
        # A reply that was stored after the state's checkpoint, and has other words in the state, was edited there.
        reworded = any(
            is_answer(message) and wording(message) != wording(decode(rows[key].body))
            for key, message in messages.items()
            if key in rows and key not in self.saved
        )
        went_on = any(decode(row.body).type == "ai" for row in beyond)
        replayed = not self.turn.get("shared") and reached and (went_on or reworded)
        if replayed:
            writer.change(lambda tree: tree.rewinding(min(keys)))
            self._rename()
        elif rows:
            self._replies = {key for key in rows.keys() & self.saved.keys() if is_answer(decode(rows[key].body))}
            self._answered = all(row.status == SAID for row in rows.values())
            self.saved = {key: digest(row.body) for key, row in rows.items()} | self.saved
        self._resumed = False
        return bool(replayed)
