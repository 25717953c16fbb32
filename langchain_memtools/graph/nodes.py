"""Nodes that give a hand-built graph memory. Its state needs `messages` with a reducer, as in `MessagesState`."""

import logging
import uuid
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from langchain_core.messages import BaseMessage, HumanMessage
from langchain_core.runnables import Runnable, RunnableConfig, ensure_config
from langgraph.types import Overwrite

from langchain_memtools.checks import to_key
from langchain_memtools.conversations.reconcile import live_start
from langchain_memtools.conversations.repair import calls_of
from langchain_memtools.conversations.strategies import Strategy, Window, checked_strategy
from langchain_memtools.conversations.writing import digest
from langchain_memtools.errors import InvalidInput, Unavailable
from langchain_memtools.graph.turns import (
    LOADED,
    RECALLED,
    NodeState,
    Turns,
    is_recalled,
    own_messages,
    said,
    turn_under_way,
)
from langchain_memtools.steps import Steps, arun, run
from langchain_memtools.store import MemoryStore, Session
from langchain_memtools.store.internals import conversation_of, runtime_of
from langchain_memtools.turns.beginning import is_nested
from langchain_memtools.turns.identity import current_identity
from langchain_memtools.turns.recall import InView, Query, Recall, Recaller

logger = logging.getLogger("langchain_memtools")
Update = dict[str, Any]


class Node(Runnable[Any, Update]):
    """Runs sync or async, as its graph does."""

    def __init__(self, name: str, logic: Callable[[NodeState, RunnableConfig], Steps[Update]]) -> None:
        self.name = self.__name__ = name
        self._logic = logic

    def __call__(self, state: NodeState, config: RunnableConfig | None = None) -> Update:
        # `add_node` reads this signature, and so adds the private state to the graph.
        return self.invoke(state, config)

    def invoke(self, input: Any, config: RunnableConfig | None = None, **options: Any) -> Update:
        return run(self._steps(input, config))

    async def ainvoke(self, input: Any, config: RunnableConfig | None = None, **options: Any) -> Update:
        return await arun(self._steps(input, config))

    def _steps(self, state: Any, config: RunnableConfig | None) -> Steps[Update]:
        messages = state.get("messages")
        if not isinstance(messages, list) or not all(isinstance(m, BaseMessage) for m in messages):
            raise InvalidInput(f"{self.name} needs `messages` with the add_messages reducer, as MessagesState has.")
        for message in messages:
            message.id = message.id or str(uuid.uuid4())  # as add_messages does
        return self._logic(state, ensure_config(config))


class _Removals(list[dict[str, Any]]):
    """Dicts, as a RemoveMessage would be streamed to the client. An Overwrite would undo a node that runs alongside."""

    def __radd__(self, messages: list[BaseMessage]) -> list[BaseMessage]:  # type: ignore[misc]
        """For a state whose reducer is `operator.add`."""
        ids = {removal["id"] for removal in self}
        return [message for message in messages if message.id not in ids]


def load_context(store: MemoryStore, strategy: Strategy | None = None) -> Node:
    """Makes `messages` the system messages, the earlier turns that `strategy` chooses, and then the new input.

    Earlier turns that a checkpointer or the caller supplied are replaced, and saved first if they are not stored.
    """
    turns, chosen = Turns(_checked(store)), Window() if strategy is None else checked_strategy(strategy)

    def load(state: NodeState, config: RunnableConfig) -> Steps[Update]:
        messages, turn = state["messages"], turns.current(state, config)
        if (session := turns.session(turn)) is None:
            return {"memtools_turn": turn}
        own = own_messages(messages, turn)
        live = [message for message in own if message.type != "system"]
        inputs = [message for message in live if message.type == "human"]
        yield from _maintain(chosen, session, backlog_only=True)
        conversation = conversation_of(session)
        conversation.live = [message for message in inputs if turn["saved"] or message.id in turn["stored"]]
        context = yield from chosen.select(conversation, inputs)
        # A turn's own system messages replace the thread's, or a client that sends one each time would pile them up.
        instructions = [m for m in own if m.type == "system"] or [m for m in said(messages) if m.type == "system"]
        prefix = [*instructions, *_with_own_ids(context.messages, [*instructions, *live])]
        turn["before"] = prefix[-1].id if prefix else None
        turn["inputs"] = [message.id for message in inputs if message.id]
        turn["shown"] = [seq for earlier in context.turns for seq in earlier.seqs]
        if is_nested(config):  # a parent graph would add them after its input
            given = {message.id for message in messages} - set(turn["lent"])
            turn["lent"] = [message.id for message in prefix if message.id and message.id not in given]
        recalled = [message for message in messages if message.id == _recall_id(inputs)]
        # Not a list, whose messages a client that streams would get as if they were new.
        return {"messages": Overwrite([*prefix, *recalled, *live]), "memtools_turn": turn}

    return Node("load_context", load)


def recall_memories(
    store: MemoryStore, recall: Recall | int | bool = True, knowledge: str | Iterable[str] = (), view: str | None = None
) -> Node:
    """Puts what is recalled for the new input just before it, in place of what was recalled for an earlier turn.

    The arguments are as in `MemoryMiddleware`. After `load_context`, it searches this conversation's older turns too.
    """
    recaller = Recaller(runtime_of(_checked(store)), Recall.of(recall), knowledge, view)

    def add_recalled(state: NodeState, config: RunnableConfig) -> Steps[Update]:
        # The turn is written back so that LangGraph refuses to run this beside another of the nodes.
        update: Update = {"memtools_turn": state.get("memtools_turn")}
        messages, turn = [m for m in state["messages"] if not is_recalled(m)], turn_under_way(state)
        user, session = (turn["user"], turn["session"]) if turn else current_identity(config)
        own = own_messages(messages, turn) if turn else said(messages[live_start(messages) :])
        inputs = [message for message in own if message.type == "human"]
        if any(message.id == _recall_id(inputs) for message in state["messages"]):
            return update
        in_view = InView(session, turn["shown"] if turn else ()) if session else None
        query = "\n".join(message.text for message in inputs)
        if inputs and (text := (yield from recaller.for_turn(Query(to_key(user or ""), query, (), in_view))).text):
            note = HumanMessage(text, id=_recall_id(inputs))
            messages.insert([message.id for message in messages].index(inputs[0].id), note)
        return update if messages == state["messages"] else update | {"messages": Overwrite(messages)}

    return Node("recall_memories", add_recalled)


def save_messages(store: MemoryStore, strategy: Strategy | None = None, save_tool_calls: bool = True) -> Node:
    """Saves the turn's messages that are new or were edited. It can run after every step.

    After a reply with no tool calls, it takes the recalled text out of the state and brings up to date the summary of
    `strategy`, if that is a `Summary`.
    """
    turns, chosen = Turns(_checked(store), save_tool_calls), None if strategy is None else checked_strategy(strategy)

    def save(state: NodeState, config: RunnableConfig) -> Steps[Update]:
        messages, turn = state["messages"], turns.current(state, config)
        turn = turns.save(turn, own_messages(messages, turn))
        update: Update = {"memtools_turn": turn}
        if not messages or messages[-1].type != "ai" or calls_of(messages[-1]):
            return update
        if chosen and (session := turns.session(turn)):
            yield from _maintain(chosen, session, backlog_only=False)
        if done_with := [message for message in messages if is_recalled(message) or message.id in turn["lent"]]:
            update["messages"] = _Removals({"role": "remove", "id": message.id, "content": ""} for message in done_with)
        return update

    return Node("save_messages", save)


def _checked(store: object) -> MemoryStore:
    if not isinstance(store, MemoryStore):
        raise InvalidInput(f"store must be a MemoryStore, not a {type(store).__name__}.")
    return store


def _maintain(strategy: Strategy, session: Session, backlog_only: bool) -> Steps[None]:
    try:
        yield from strategy.maintain(conversation_of(session), backlog_only)
    except Unavailable as error:
        logger.warning("The summary was not brought up to date, and will be tried again: %s", error)


def _recall_id(inputs: Sequence[BaseMessage]) -> str:
    return RECALLED + digest([message.id for message in inputs])


def _with_own_ids(loaded: Sequence[BaseMessage], beside: Sequence[BaseMessage]) -> list[BaseMessage]:
    """LangGraph takes two messages with one id for the same message."""
    taken = {None, *(message.id for message in beside)}
    distinct = []
    for place, message in enumerate(loaded):
        unusable = message.id in taken or message.type == "system"
        distinct.append(message.model_copy(update={"id": f"{LOADED}{place}"}) if unusable else message)
        taken.add(message.id)
    return distinct
