"""Nodes that give a hand-built graph memory. Its state needs `messages` with a reducer, as in `MessagesState`."""

import uuid
from collections.abc import Callable, Sequence
from typing import Any

from langchain_core.messages import BaseMessage
from langchain_core.runnables import Runnable, RunnableConfig, ensure_config
from langgraph.types import Overwrite

from langchain_memtools import upstream
from langchain_memtools.conversations.codec import has_chosen_id
from langchain_memtools.conversations.conversation import Context
from langchain_memtools.conversations.strategies import Everything, Strategy, checked_strategy, default_strategy
from langchain_memtools.conversations.writing import digest
from langchain_memtools.errors import InvalidInput
from langchain_memtools.graph.state import (
    LOADED,
    RECALLED,
    NodeState,
    current_turn,
    graph_turn,
    is_recalled,
    not_from_memory,
    own_messages,
    save,
    turn_under_way,
)
from langchain_memtools.runtime import Runtime
from langchain_memtools.steps import Steps, arun, run
from langchain_memtools.store import MemoryStore
from langchain_memtools.store.internals import runtime_of
from langchain_memtools.turns.engine import ActiveTurn, Engine, TurnOptions
from langchain_memtools.turns.identity import current_identity
from langchain_memtools.turns.knowledge import KnowledgeSetting
from langchain_memtools.turns.opening import new_turn
from langchain_memtools.turns.recall import Recall, Recaller, home_collection
from langchain_memtools.turns.request import request_messages
from langchain_memtools.turns.state import is_answer, live_start, system_messages, under_loaded_id

Update = dict[str, Any]


class Node(Runnable[Any, Update]):
    """Runs sync or async, as its graph does."""

    def __init__(
        self, name: str, runtime: Runtime, logic: Callable[[NodeState, RunnableConfig], Steps[Update]]
    ) -> None:
        self.name = self.__name__ = name
        self._runtime = runtime
        self._logic = logic

    def __call__(self, state: NodeState, config: RunnableConfig | None = None) -> Update:
        # `add_node` reads this signature, and so adds the private state to the graph.
        return self.invoke(state, config)

    def invoke(self, input: Any, config: RunnableConfig | None = None, **options: Any) -> Update:
        return run(self._steps(input, config))

    async def ainvoke(self, input: Any, config: RunnableConfig | None = None, **options: Any) -> Update:
        return await arun(self._steps(input, config), self._runtime)

    def _steps(self, state: Any, config: RunnableConfig | None) -> Steps[Update]:
        messages = state.get("messages")
        if not isinstance(messages, list) or not all(isinstance(m, BaseMessage) for m in messages):
            raise InvalidInput(f"{self.name} needs `messages` with the add_messages reducer, as MessagesState has.")
        for message in messages:
            if not message.id:
                message.id = str(uuid.uuid4())  # as add_messages does
        return self._logic(state, ensure_config(config))


class _Removals(list[dict[str, Any]]):
    """Dicts, as a RemoveMessage would be streamed to the client. An Overwrite would undo a node that runs alongside."""

    def __radd__(self, messages: list[BaseMessage]) -> list[BaseMessage]:  # type: ignore[misc]
        """For a state whose reducer is `operator.add`."""
        ids = {removal["id"] for removal in self}
        return [message for message in messages if message.id not in ids]


def load_context(store: MemoryStore, strategy: Strategy | None = None, *, collection: str | None = None) -> Node:
    """Makes `messages` the system messages, the earlier turns that `strategy` chooses, and then the new input.

    Earlier turns that a checkpointer or the caller supplied are replaced, and saved first if they are not stored.
    `collection` is as in `MemoryMiddleware`, and holds for the turn's later nodes too.
    """
    engine = Engine(
        _runtime_of(store),
        TurnOptions(
            default_strategy() if strategy is None else checked_strategy(strategy),
            collection=home_collection(collection, None),
        ),
    )

    def load(state: NodeState, config: RunnableConfig) -> Steps[Update]:
        messages = state["messages"]
        turn, own = yield from current_turn(engine, state, config, before_model=True)
        if turn.transcript is None:
            return {"memtools_turn": graph_turn(turn)}
        live = [message for message in own if message.type != "system"]
        inputs = [message for message in live if message.type == "human"]
        context = yield from turn.context(inputs)
        # A turn's own system messages replace the thread's, or a client that sends one each time would pile them up.
        instructions = system_messages(own) or system_messages(not_from_memory(messages))
        loaded = _with_own_ids(_preceding(live, context, "", engine.options.strategy), context, [*instructions, *live])
        prefix = [*instructions, *loaded]
        recalled = [message for message in messages if (message.id or "").startswith(_recall_id(inputs))]
        turn.note_thread([*prefix, *live], config, ended=False)
        noted = graph_turn(turn)
        noted["before"] = prefix[-1].id if prefix else None
        noted["inputs"] = [message.id for message in inputs if message.id]
        noted["shown"] = [seq for earlier in context.turns for seq in earlier.seqs]
        if upstream.is_subgraph(config):  # a parent graph would add them after its input
            given = {message.id for message in messages} - set(noted["lent"])
            noted["lent"] = [message.id for message in prefix if message.id and message.id not in given]
        # Not a list, whose messages a client that streams would get as if they were new.
        return {"messages": Overwrite([*prefix, *recalled, *live]), "memtools_turn": noted}

    return Node("load_context", engine.runtime, load)


def recall_memories(
    store: MemoryStore,
    recall: Recall | int | bool = True,
    knowledge: KnowledgeSetting = (),
    view: str | None = None,
    *,
    collection: str | None = None,
) -> Node:
    """Puts what is recalled for the new input just before it, in place of what was recalled for an earlier turn.

    The arguments are as in `MemoryMiddleware`. After `load_context`, it searches this conversation's older turns too.
    """
    runtime = _runtime_of(store)
    options = TurnOptions(Everything(), Recaller(runtime, Recall.of(recall), knowledge, view))
    home = home_collection(collection, Recall.of(recall))

    def add_recalled(state: NodeState, config: RunnableConfig) -> Steps[Update]:
        # The turn is written back so that LangGraph refuses to run this beside another of the nodes.
        update: Update = {"memtools_turn": state.get("memtools_turn")}
        messages = [message for message in state["messages"] if not is_recalled(message)]
        going_on = turn_under_way(state, before_model=True)
        own = own_messages(messages, going_on) if going_on else not_from_memory(messages[live_start(messages) :])
        inputs = [message for message in own if message.type == "human"]
        if any((message.id or "").startswith(_recall_id(inputs)) for message in state["messages"]):
            return update
        if inputs:
            turn = ActiveTurn(options, going_on or new_turn(messages, current_identity(config), False, config), None)
            turn.state["collection"] = turn.state.get("collection") or home
            place = [message.id for message in messages].index(inputs[0].id)
            text = yield from turn.recall(inputs, messages[:place], going_on["shown"] if going_on else ())
            added = _preceding(inputs, Context([]), text, options.strategy)
            messages[place:place] = [
                m.model_copy(update={"id": f"{_recall_id(inputs)}{n}"}) for n, m in enumerate(added)
            ]
        return update if messages == state["messages"] else update | {"messages": Overwrite(messages)}

    return Node("recall_memories", runtime, add_recalled)


def save_messages(
    store: MemoryStore, strategy: Strategy | None = None, save_tool_calls: bool = True, *, collection: str | None = None
) -> Node:
    """Saves the turn's messages that are new or were edited. It can run after every step.

    After a reply with no tool calls, it takes the recalled text out of the state and brings up to date the summary of
    `strategy`, if that is a `Summary`.
    """
    chosen = Everything() if strategy is None else checked_strategy(strategy)
    engine = Engine(
        _runtime_of(store),
        TurnOptions(chosen, save_tool_calls=save_tool_calls, collection=home_collection(collection, None)),
    )

    def save_new(state: NodeState, config: RunnableConfig) -> Steps[Update]:
        messages = state["messages"]
        turn, own = yield from current_turn(engine, state, config, before_model=False)
        yield from save(turn, own)
        ended = bool(messages) and is_answer(messages[-1])
        leaving = {*graph_turn(turn)["lent"], *turn.state.get("unwanted", ())} if ended else set()
        leaving |= {message.id or "" for message in messages if ended and is_recalled(message)}
        turn.note_thread([message for message in messages if message.id not in leaving], config, ended)
        update: Update = {"memtools_turn": graph_turn(turn)}
        if ended:
            yield from turn.keep_summary()
        if removals := [{"role": "remove", "id": m.id, "content": ""} for m in messages if m.id in leaving]:
            update["messages"] = _Removals(removals)
        return update

    return Node("save_messages", engine.runtime, save_new)


def _runtime_of(store: object) -> Runtime:
    if not isinstance(store, MemoryStore):
        raise InvalidInput(f"store must be a MemoryStore, not a {type(store).__name__}.")
    return runtime_of(store)


def _recall_id(inputs: Sequence[BaseMessage]) -> str:
    return RECALLED + digest([message.id for message in inputs])


def _preceding(live: Sequence[BaseMessage], earlier: Context, recalled: str, strategy: Strategy) -> list[BaseMessage]:
    """What a request holds before the turn's own messages, which stay in the state as they are."""
    opening = [message for message in live[:1] if message.type == "human"]
    sent = request_messages(earlier, recalled, opening, strategy)
    return sent[: len(sent) - len(opening)]


def _with_own_ids(loaded: Sequence[BaseMessage], context: Context, beside: Sequence[BaseMessage]) -> list[BaseMessage]:
    """LangGraph takes two messages with one id for the same message."""
    free = {message.id for turn in context.turns for message in turn.messages} - {None, *(m.id for m in beside)}
    distinct = []
    for place, message in enumerate(loaded):
        if message.id not in free or message.type == "system":
            distinct.append(message.model_copy(update={"id": f"{LOADED}{place}"}))
        else:
            free.remove(message.id)
            distinct.append(under_loaded_id(message) if message.type == "ai" and has_chosen_id(message) else message)
    return distinct
