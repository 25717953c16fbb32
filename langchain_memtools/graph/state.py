"""The turn under way in a hand-built graph, whose nodes share nothing but its state."""

import itertools
from collections.abc import Sequence
from dataclasses import replace
from typing import NotRequired, TypedDict, cast

from langchain_core.messages import BaseMessage
from langchain_core.runnables import RunnableConfig

from langchain_memtools.conversations.codec import wording
from langchain_memtools.steps import Steps
from langchain_memtools.turns.engine import ActiveTurn, Engine
from langchain_memtools.turns.following import changed_since
from langchain_memtools.turns.identity import whose_turn
from langchain_memtools.turns.ownership import belongs_to_another
from langchain_memtools.turns.state import MADE_BY_A_NODE, TurnState, is_answer, keyed, live_messages, said_in
from langchain_memtools.turns.stored_transcript import StoredTranscript
from langchain_memtools.turns.threads import Thread
from langchain_memtools.turns.unfinished import is_refusal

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


def not_from_memory(messages: Sequence[BaseMessage]) -> list[BaseMessage]:
    return [message for message in messages if not (message.id or "").startswith(MADE_BY_A_NODE)]


def own_messages(messages: Sequence[BaseMessage], turn: TurnState) -> list[BaseMessage]:
    """Those of the turn, and any input that has come in since."""
    return [m for m in not_from_memory(live_messages(messages, turn)) if m.id not in turn.get("unwanted", ())]


def _until_next_input(messages: Sequence[BaseMessage], turn: GraphTurn) -> list[BaseMessage]:
    end = next((n for n, m in enumerate(messages) if m.type == "human" and m.id not in turn["inputs"]), None)
    while end and messages[end - 1].type == "system":
        end -= 1
    return list(messages[:end])


def turn_under_way(state: NodeState, *, before_model: bool) -> GraphTurn | None:
    """The state's turn, unless a user message has come in since it began, or one has been edited since it ended."""
    turn, messages = state.get("memtools_turn"), state["messages"]
    if turn is None or len(_until_next_input(own := own_messages(messages, turn), turn)) < len(own):
        return None
    if before_model and turn.get("last") and messages:
        edited = any(message.type == "human" for message in changed_since(turn.get("seen", ""), said_in(messages)))
        if edited or messages[-1].type == "human":
            return None
    return turn


def graph_turn(turn: ActiveTurn) -> GraphTurn:
    """The turn as the state keeps it."""
    saved = turn.transcript.saved if isinstance(turn.transcript, StoredTranscript) else {}
    return cast(GraphTurn, {"shown": [], "lent": [], "keeps_calls": True, **turn.state, "saved": saved})


def current_turn(
    engine: Engine, state: NodeState, config: RunnableConfig, *, before_model: bool
) -> Steps[tuple[ActiveTurn, list[BaseMessage]]]:
    """The turn under way, which is begun if need be, and its messages."""
    previous = state.get("memtools_turn")
    keeps_calls = engine.options.save_tool_calls and (previous is None or previous["keeps_calls"])
    engine = replace(engine, options=replace(engine.options, save_tool_calls=keeps_calls))
    messages = [message for message in state["messages"] if not is_recalled(message)]
    obsolete: list[BaseMessage] = []
    if going_on := turn_under_way(state, before_model=before_model):
        turn = engine.resume(going_on, going_on["saved"])
    else:
        ended: TurnState | None = previous
        if previous and not belongs_to_another(previous, whose_turn(config), group=False):
            ended = yield from _finish(engine, previous, messages, config)
        turn, obsolete = yield from engine.begin(messages, ended, config)
        yield from turn.record_earlier(())
    cast(GraphTurn, turn.state)["keeps_calls"] = keeps_calls
    dropped = {message.id for message in obsolete}
    return turn, [message for message in own_messages(messages, turn.state) if message.id not in dropped]


def _finish(
    engine: Engine, previous: GraphTurn, messages: Sequence[BaseMessage], config: RunnableConfig
) -> Steps[TurnState]:
    """Saves what the last turn left unsaved, as when its run failed before reaching a save node."""
    own = _until_next_input(own_messages(messages, previous), previous)
    own = _without_resent(own, previous, messages)
    turn = engine.resume(previous, previous["saved"])
    new = keyed(own, previous["stored"], engine.options.save_tool_calls, ended=False).keys() - previous["saved"].keys()
    edited = {message.type for message in changed_since(previous.get("seen", ""), own)}
    thread = Thread.of(config)
    stopped_short = bool(new) or (bool(own) and own[-1].type == "tool")
    if stopped_short and thread and (error := (yield from thread.error_after(own[-1]))):
        # A reply that no save node followed may be one that a guardrail blocked.
        yield from turn.record(own[:-1] if is_answer(own[-1]) else own, awaits_reply=True)
        yield from turn.fail(is_refusal(error))
    elif new or (edited and "human" not in edited):
        yield from save(turn, own)
    if own:
        turn.state["last"] = own[-1].id
    return turn.state


def _without_resent(own: list[BaseMessage], turn: GraphTurn, thread: Sequence[BaseMessage]) -> list[BaseMessage]:
    """After a turn's end come any copies of replies that a client has sent again under other ids."""
    end = next((count for count, message in enumerate(own, 1) if message.id == turn.get("last")), 0)
    later = {message.id for message in itertools.takewhile(is_answer, reversed(own[end:]))}
    said = {wording(message) for message in thread if message.id not in later} if later else ()
    return [message for message in own if message.id not in later or wording(message) not in said]


def save(turn: ActiveTurn, own: Sequence[BaseMessage]) -> Steps[None]:
    if isinstance(turn.transcript, StoredTranscript):
        yield from turn.transcript.skip_saved_by_others(own)
    yield from turn.record(own)
