"""The turn under way in a hand-built graph: whose it is, and which messages in the state are not yet stored."""

import secrets
from collections.abc import Sequence
from typing import NotRequired, TypedDict

from langchain_core.messages import BaseMessage
from langchain_core.runnables import RunnableConfig

from langchain_memtools.checks import to_key
from langchain_memtools.conversations.codec import encode
from langchain_memtools.conversations.reconcile import live_start, stored_count
from langchain_memtools.conversations.writing import THREADS, digest, note_membership
from langchain_memtools.errors import Conflict
from langchain_memtools.storage import spaces
from langchain_memtools.storage.contract import Draft
from langchain_memtools.storage.transaction import Transaction, read_one
from langchain_memtools.store import MemoryStore, Session
from langchain_memtools.store.internals import conversation_of, runtime_of, writer_of
from langchain_memtools.turns import beginning
from langchain_memtools.turns.keepers import MADE_BY_A_NODE, keyed
from langchain_memtools.turns.state import TurnState, live_messages

LOADED, RECALLED = f"{MADE_BY_A_NODE}loaded-", f"{MADE_BY_A_NODE}recalled-"


class GraphTurn(TurnState):
    saved: dict[str, str]  # a digest of each message, as it was last saved
    shown: list[int]  # the seqs of the earlier messages that were loaded
    lent: list[str]  # the ids of loaded messages that leave the state when the turn ends
    keeps_calls: bool  # whether tool calls are saved


class NodeState(TypedDict):
    """What the nodes read. LangGraph keeps the turn as private state, which is in neither input nor output."""

    messages: list[BaseMessage]
    memtools_turn: NotRequired[GraphTurn | None]


def is_recalled(message: BaseMessage) -> bool:
    return (message.id or "").startswith(RECALLED)


def said(messages: Sequence[BaseMessage]) -> list[BaseMessage]:
    return [message for message in messages if not (message.id or "").startswith(MADE_BY_A_NODE)]


def own_messages(messages: Sequence[BaseMessage], turn: GraphTurn) -> list[BaseMessage]:
    return said(live_messages(messages, turn))


def turn_under_way(state: NodeState) -> GraphTurn | None:
    """The state's turn, unless a user message has come in since it began."""
    turn = state.get("memtools_turn")
    return turn if turn and _next_input(own_messages(state["messages"], turn), turn) is None else None


def _next_input(messages: Sequence[BaseMessage], turn: GraphTurn) -> int | None:
    start = next((n for n, m in enumerate(messages) if m.type == "human" and m.id not in turn["inputs"]), None)
    while start and messages[start - 1].type == "system":
        start -= 1
    return start


class Turns:
    def __init__(self, store: MemoryStore, keeps_calls: bool = True) -> None:
        self._store = store
        self._keeps_calls = keeps_calls

    def session(self, turn: GraphTurn) -> Session | None:
        """None for a graph that runs inside a tool of the conversation's owner."""
        scope = self._store.shared if turn["user"] is None else self._store.user(turn["user"])
        return None if turn["session"] is None else scope.session(turn["session"])

    def current(self, state: NodeState, config: RunnableConfig) -> GraphTurn:
        turn = (turn_under_way(state) or self._begin(state, config)).copy()
        turn["keeps_calls"] &= self._keeps_calls
        return turn

    def _begin(self, state: NodeState, config: RunnableConfig) -> GraphTurn:
        """Also saves what came before the new input and is not stored, such as the steps of a run that failed."""
        who, previous = beginning.whose_turn(config, None), state.get("memtools_turn")
        messages = said(state["messages"])
        if previous:
            messages = own_messages(state["messages"], previous)
            end = _next_input(messages, previous)
            if previous["user"] != who.user_id:
                self._refuse(previous, messages[end:])
            self.save(previous, messages[:end])
            messages = [m for m in messages[end:-1] if not self._was_refused(previous, m)] + messages[-1:]
        keeps_calls = self._keeps_calls and (previous is None or previous["keeps_calls"])
        opening = beginning.new_turn(messages, who, False, config, None)
        turn = GraphTurn(**opening, saved={}, shown=[], lent=[], keeps_calls=keeps_calls)
        if turn["inputs"]:
            place = [message.id for message in state["messages"]].index(turn["inputs"][0])
            turn["before"] = next((m.id for m in state["messages"][:place][::-1] if not is_recalled(m)), None)
        if session := self.session(turn):
            self._save_earlier(session, turn, messages, config)
            thread = config.get("configurable", {}).get("thread_id")
            if who.user_id and not previous and beginning.has_checkpointer(config):
                note_membership(runtime_of(self._store), to_key(who.user_id), THREADS, to_key(str(thread)))
        return turn

    def _save_earlier(
        self, session: Session, turn: GraphTurn, messages: list[BaseMessage], config: RunnableConfig
    ) -> None:
        start = live_start(messages)
        conversation = conversation_of(session)
        stored = stored_count(messages, conversation)
        turn["stored"] = [message.id for message in messages[start:stored] if message.id]
        # What a parent graph's checkpointer kept of messages that have since been deleted must not come back.
        untouched = stored and not conversation.has_deletions()
        if untouched or not (beginning.is_nested(config) and beginning.has_checkpointer(config)):
            earlier = keyed(messages[stored:start], turn, turn["keeps_calls"], ended=False)
            if earlier:
                session.add_messages(list(earlier.values()), extract=False)

    def save(self, turn: GraphTurn, messages: list[BaseMessage]) -> GraphTurn:
        """Saves those of the turn's messages that are new or were edited."""
        session = self.session(turn)
        if session is None or not _drafts(session, turn, messages):
            return turn
        known = messages[: stored_count(messages, conversation_of(session))]
        turn = turn.copy()
        if keyed(known, turn, turn["keeps_calls"], ended=False).keys() - turn["saved"].keys():
            # An agent in the graph has saved these. The rest must follow them, so it is stored as a run of its own.
            turn["id"], turn["saved"], turn["stored"] = secrets.token_hex(9), {}, [m.id for m in known if m.id]
        if drafts := _drafts(session, turn, messages):
            writer_of(session).append(turn["id"], drafts, rewrites=bool(turn["saved"]))
            turn["saved"] = turn["saved"] | {key: digest(body) for key, body in drafts}
        return turn

    def _refuse(self, owners: GraphTurn, unanswered: list[BaseMessage]) -> None:
        """The input is in the thread already, and a node that raises cannot take it out. The owner's next turn does."""

        def work(transaction: Transaction) -> None:
            for message in unanswered:
                transaction.put(spaces.REFUSED, spaces.ALL, digest(message.id), "{}")

        runtime_of(self._store).transact(to_key(owners["user"] or ""), work)
        raise Conflict(beginning.ANOTHER_USERS_THREAD)

    def _was_refused(self, owners: GraphTurn, message: BaseMessage) -> bool:
        records, owner = runtime_of(self._store).records, to_key(owners["user"] or "")
        return bool(read_one(records, owner, spaces.REFUSED, spaces.ALL, digest(message.id)))


def _drafts(session: Session, turn: GraphTurn, messages: Sequence[BaseMessage]) -> list[Draft]:
    extracts = writer_of(session).extracts(turn["extract"])
    named = keyed(messages, turn, turn["keeps_calls"], ended=False)
    bodies = {key: encode(message, extracts) for key, message in named.items()}
    return [Draft(key, body) for key, body in bodies.items() if turn["saved"].get(key) != digest(body)]
