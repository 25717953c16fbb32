"""The life of a turn, for every adapter: it begins, gets its context, records its steps, and ends or fails."""

import logging
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from langchain_core.messages import BaseMessage
from langchain_core.runnables import RunnableConfig

from langchain_memtools.checks import key_of
from langchain_memtools.conversations.codec import wording
from langchain_memtools.conversations.conversation import Context
from langchain_memtools.conversations.group import attributed
from langchain_memtools.conversations.repair import note
from langchain_memtools.conversations.strategies import Strategy
from langchain_memtools.conversations.summaries import SummarySlot
from langchain_memtools.conversations.tool_text import ToolText
from langchain_memtools.conversations.writing import Writer
from langchain_memtools.errors import Conflict, MemtoolsError
from langchain_memtools.runtime import Runtime
from langchain_memtools.steps import Steps
from langchain_memtools.storage.scope_keys import (
    scope_key,
)
from langchain_memtools.storage.transaction import Head
from langchain_memtools.turns import opening
from langchain_memtools.turns.attempts import Attempts, attempts_on
from langchain_memtools.turns.following import snapshot
from langchain_memtools.turns.histories import called_for, is_told_user
from langchain_memtools.turns.history_transcript import HistoryTranscript
from langchain_memtools.turns.identity import (
    Caller,
    Identity,
    current_collection,
    key_for,
    pinned,
    speaker_of,
    whose_turn,
)
from langchain_memtools.turns.notes import RecallContext
from langchain_memtools.turns.ownership import ANOTHER_USERS_THREAD, Newcomer, owner_mark, with_owner
from langchain_memtools.turns.recall import InView, Query, Recaller
from langchain_memtools.turns.request import request_messages
from langchain_memtools.turns.resent import cut_by_client
from langchain_memtools.turns.state import TurnState, keyed, said_in
from langchain_memtools.turns.stored_transcript import StoredTranscript
from langchain_memtools.turns.threads import Thread
from langchain_memtools.turns.transcripts import Keyed, Transcript
from langchain_memtools.turns.unfinished import unfinished_turn
from langchain_memtools.turns.upkeep import has_upkeep, keep_summary

if TYPE_CHECKING:
    from langchain_core.chat_history import BaseChatMessageHistory

logger = logging.getLogger("langchain_memtools")

_NEXT_AGENT = "That reply was another assistant's. Now take your own turn on the user's last message."
_RECENT_MESSAGES = 8  # that recall is shown, to tell what a follow-up is about


@dataclass(frozen=True)
class TurnOptions:
    strategy: Strategy
    recaller: Recaller | None = None
    save_tool_calls: bool = True
    tool_text: ToolText | None = None
    group: bool = False
    collection: str | None = None


class ActiveTurn:
    """A turn under way. `state` is all that an adapter must keep to take it up again in another process."""

    def __init__(
        self, options: TurnOptions, state: TurnState, transcript: Transcript | None, attempts: Attempts | None = None
    ) -> None:
        self.state = state
        self.transcript = transcript
        """None for a run inside a tool, which has no conversation of its own."""
        self.recalled = RecallContext()
        self.brought: list[BaseMessage] = []
        """The messages that `record_earlier` is to save, as they were given."""
        self._options = options
        self._attempts = attempts
        self._earlier: Context | None = None
        self._head: Head | None = None
        self._answered = False

    def record(self, live: Sequence[BaseMessage], *, awaits_reply: bool = False, ended: bool = False) -> Steps[None]:
        """Saves what is new or changed in the turn so far. `awaits_reply` says that a model is about to be called."""
        answered = not awaits_reply or any(message.type in ("ai", "tool") for message in live)
        if self.transcript and not answered and self._earlier is None:
            yield from self._save_input(self.transcript, self._keyed(live))
            if self._attempts and self.state.get("unguarded"):  # from here on, only `fail` means that it failed
                self._attempts.passed(self.state)
        else:
            yield from self._save(live, answered, ended)

    def record_unscreened(self, live: Sequence[BaseMessage]) -> Steps[None]:
        """Saves messages that guardrails have not passed. They count as said only from the next `record` on."""
        yield from self._save(live, answered=False, ended=False)

    def _keyed(self, live: Sequence[BaseMessage], ended: bool = False) -> Keyed:
        return keyed(live, self.state["stored"], self._options.save_tool_calls, ended)

    def _save(self, live: Sequence[BaseMessage], answered: bool, ended: bool) -> Steps[None]:
        if self.transcript:
            yield from self.transcript.save(self._keyed(live, ended), answered, ended)
            self._answered |= answered
            if answered and self._attempts:
                self._attempts.passed(self.state)

    def _save_input(self, transcript: Transcript, messages: Keyed) -> Steps[None]:
        """What `prepare` is about to read shares the round trip."""
        recaller, strategy = self._options.recaller, self._options.strategy
        if has_upkeep(strategy):  # a summary may have to be written first, and these reads would be out of date
            return transcript.save(messages, answered=False, ended=False)

        def keep(head: Head | None) -> None:
            self._head = head

        reads = recaller.read_ahead(key_for(speaker_of(self.state)), keep) if recaller else []
        return transcript.save_input(messages, strategy.span, reads)

    def record_earlier(self, messages: Sequence[BaseMessage]) -> Steps[None]:
        """Saves the earlier turns that the run brought and the transcript lacks, as `messages` now have them."""
        if self.transcript and (brought := self.state.get("brought")):
            given = {message.id: message for message in self.brought}
            known = given | {message.id: message for message in said_in(messages)}
            earlier = keyed([known[id] for id in brought if id in known], (), self._options.save_tool_calls, False)
            yield from self.transcript.save_earlier(earlier, {id: wording(one) for id, one in given.items()})
            self.state["brought"], self.brought = [], []

    def context(self, inputs: Sequence[BaseMessage], model: object = None) -> Steps[Context]:
        """The earlier turns that the strategy chooses."""
        if self.transcript is None:
            return Context([])
        yield from self.keep_summary(backlog_only=True)
        return (yield from self.transcript.context(self._options.strategy, inputs, self._options.tool_text, model))

    def recall(
        self,
        inputs: Sequence[BaseMessage],
        recent: Sequence[BaseMessage],
        shown: Sequence[int],
        head: Head | None = None,
    ) -> Steps[str]:
        """`shown` are the seqs of the earlier messages that the model is sent anyway."""
        if recaller := self._options.recaller:
            state = self.state
            is_own = state["session"] and not state["group"] and not isinstance(self.transcript, HistoryTranscript)
            in_view = InView(state["session"], shown) if is_own and state["session"] else None
            text = "\n".join(message.text for message in inputs if message.type == "human")
            query = Query(
                key_for(speaker_of(state)),
                text,
                recent[-_RECENT_MESSAGES:],
                in_view,
                state.get("timezone"),
                state["session"],
                state.get("collection"),
                head,
            )
            self.recalled = yield from recaller.for_turn(query)
        return self.recalled.text

    def prepare(self, inputs: Sequence[BaseMessage], model: object = None) -> Steps[None]:
        """Reads all that comes before the turn's own messages. It does so once, so that a provider can cache it."""
        if self._earlier is None:
            head, self._head = self._head, None
            earlier = yield from self.context(inputs, model)
            yield from self.recall(inputs, earlier.messages, [seq for turn in earlier.turns for seq in turn.seqs], head)
            self._earlier = earlier

    def request(self, live: Sequence[BaseMessage], model: object) -> list[BaseMessage]:
        """What the model is sent, once the turn is prepared."""
        if self.state["group"] and (user := self.state["user"]):
            live = [attributed(message, user) for message in live]
        if live and live[-1].type == "ai" and live[-1].id in self.state["stored"]:
            live = [*live, note(_NEXT_AGENT)]  # several providers refuse a request that ends on a reply
        return request_messages(self._earlier or Context([]), self.recalled.text, live, self._options.strategy, model)

    def signed(self, replies: Sequence[BaseMessage]) -> list[BaseMessage]:
        """The model's replies, marked with their user if nothing else on the thread would show who that is."""
        return with_owner(replies, owner) if (owner := self.state.get("owner")) else list(replies)

    def speaking(self, given: Identity) -> AbstractContextManager[None]:
        """Runs a tool as the turn's user. `given` are the ids in the tool's config."""
        stored_as = self.transcript.stored_as if self.transcript else None
        return pinned(Caller(speaker_of(self.state), given, stored_as, self.state.get("collection")))

    def keep_summary(self, backlog_only: bool = False) -> Steps[None]:
        if self.transcript and not self.transcript.gone and has_upkeep(self._options.strategy):
            yield from keep_summary(self._options.strategy, (yield from self.transcript.conversation()), backlog_only)

    def end(self, live: Sequence[BaseMessage]) -> Steps[None]:
        yield from self.record(live, ended=True)
        yield from self.keep_summary()

    def fail(self, refused: bool = False) -> Steps[None]:
        """The caller goes on to raise its own error, so none is raised from here. For `refused`, see `is_refusal`."""
        if self._attempts and self.state.get("unguarded") and not self._answered:
            self._attempts.begun(self.state)
        try:
            if self.transcript:
                yield from self.transcript.fail(refused)
        except MemtoolsError as failure:
            logger.warning("A turn failed, and that could not be recorded: %s", failure)

    def note_start(self, messages: Sequence[BaseMessage], config: RunnableConfig) -> None:
        if (thread := Thread.of(config)) and thread.is_own:
            self.state["at_start"] = snapshot(said_in(messages))

    def note_thread(self, messages: Sequence[BaseMessage], config: RunnableConfig, ended: bool) -> None:
        """Remembers what the graph's state holds now, so that the next turn can tell what is new or changed."""
        if ended:
            self.state["last"] = messages[-1].id if messages else None
        if (thread := Thread.of(config)) and thread.is_own:
            at_start = self.state.pop("at_start", None) or self.state.get("seen", "")
            self.state["seen"] = snapshot(said_in(messages), at_start)


@dataclass(frozen=True)
class Engine:
    runtime: Runtime
    options: TurnOptions
    history: "Callable[..., BaseChatMessageHistory] | None" = None

    def begin(
        self,
        messages: Sequence[BaseMessage],
        previous: TurnState | None,
        config: RunnableConfig,
        context: Any = None,
        *,
        unguarded: bool = False,
    ) -> Steps[tuple[ActiveTurn, list[BaseMessage]]]:
        """Gives the turn, and any messages that should leave the state. `previous` is the thread's last turn.

        Call the turn's `record_earlier` next, or once guardrails have seen the state.
        """
        who, thread = whose_turn(config, context), Thread.of(config)
        newcomer = thread and Newcomer(self.runtime, who, thread, config, self.options.group)
        unwanted = (yield from newcomer.admit(messages, previous)) if newcomer and who.session_id else []
        messages = [message for message in messages if message.id not in unwanted]
        state = opening.new_turn(messages, who, self.options.group, config, context)
        if newcomer and (mark := newcomer.mark):
            state["owner"] = mark
        if unguarded:
            state["unguarded"] = True
        # An agent inside a tool works for the one that called it.
        state["collection"] = self.options.collection or current_collection()
        transcript = self._transcript(state, None, resumed=False)
        obsolete: list[BaseMessage] = []
        attempts = attempts_on(self.runtime)
        if transcript and thread:
            unfinished = yield from unfinished_turn(thread, messages, previous)
            if previous and unfinished.answered_by_hand:
                yield from self.resume(previous).record(unfinished.messages, ended=True)
            else:
                unwanted += yield from transcript.leave_behind(unfinished)
            attempts.failed_on_thread(state, previous, unfinished.unanswered if unfinished.raised else ())
            unwanted += cut_by_client(messages, previous, config) if thread.is_own and not state["group"] else ()
            messages = [message for message in messages if message.id not in unwanted]
        state["unwanted"] = unwanted
        turn = ActiveTurn(self.options, state, transcript, attempts)
        if transcript:
            turn.brought, obsolete = yield from opening.catch_up(transcript, messages, previous, thread, attempts)
            state["brought"] = [message.id for message in turn.brought if message.id]
        return turn, obsolete

    def resume(self, state: TurnState, saved: dict[str, str] | None = None) -> ActiveTurn:
        """Takes up a turn from its state, which may come from an earlier checkpoint."""
        if state.get("refused"):
            raise Conflict(ANOTHER_USERS_THREAD)
        state = state.copy()
        return ActiveTurn(self.options, state, self._transcript(state, saved, resumed=True), attempts_on(self.runtime))

    def _transcript(self, state: TurnState, saved: dict[str, str] | None, resumed: bool) -> Transcript | None:
        if state["session"] is None:
            return None
        who = speaker_of(state)
        place = (
            scope_key(who.tenant_id, None if state["group"] else who.user_id),
            key_of(state["session"], "session_id"),
        )
        if self.history is None:
            return StoredTranscript(state, Writer(self.runtime, *place), saved, resumed)
        slot = SummarySlot(self.runtime, *place)
        if is_told_user(self.history):
            return HistoryTranscript(state, called_for(who, self.history), slot, resumed)
        return HistoryTranscript(state, self.history(who.session_id), slot, resumed, owner_mark(who))
