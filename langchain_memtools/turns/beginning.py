"""Decides, as a turn begins, whose it is and which messages are its own."""

import secrets
from collections.abc import Sequence
from contextvars import ContextVar
from typing import Any

from langchain_core.messages import BaseMessage, RemoveMessage
from langchain_core.runnables import RunnableConfig

from langchain_memtools.conversations.reconcile import live_start, stored_count
from langchain_memtools.conversations.writing import digest
from langchain_memtools.errors import InvalidInput
from langchain_memtools.steps import Steps, call
from langchain_memtools.turns.identity import Identity, given_identity, given_value, graph_identity, pinned_identity
from langchain_memtools.turns.keepers import Keeper, keyed
from langchain_memtools.turns.state import TurnState

# The ids in the config of the run that called the current tool. After a pause they are the resumer's.
ids_at_tool_call: ContextVar[Identity] = ContextVar("memtools_ids_at_tool_call", default=Identity())  # noqa: B039
ANOTHER_USERS_THREAD = "This thread belongs to another user. Give each user's conversation a thread id of its own."
_CALLER = "__memtools_caller"


def caller(config: RunnableConfig) -> tuple[Identity, Identity] | None:
    """Inside a tool: the ids of the turn that called it, and those that its config hands down."""
    if outer := pinned_identity():
        return outer, ids_at_tool_call.get()
    if outer := graph_identity():
        return outer, given_identity()
    return config.get("configurable", {}).get(_CALLER)


def with_caller(config: RunnableConfig | None) -> RunnableConfig | None:
    """Once an agent has started, it can no longer read the state of the graph whose tool started it."""
    if outer := graph_identity():
        config = config or {}
        return {**config, "configurable": {**config.get("configurable", {}), _CALLER: (outer, given_identity())}}
    return config


def whose_turn(config: RunnableConfig, context: Any) -> Identity:
    """Inside a tool, the user carries over and there is no conversation, unless the program names others."""
    given = given_identity(config, context)
    if called_by := caller(config):
        outer, inherited = called_by
        user = outer.user_id if given.user_id in (None, inherited.user_id) else given.user_id
        same = given.session_id in (inherited.session_id, outer.session_id) and user == outer.user_id
        return Identity(user, None if same else given.session_id)
    if given.session_id is None:
        raise InvalidInput(
            "The run has no session id. Give one, as in "
            'agent.invoke(input, {"configurable": {"user_id": "ann", "session_id": "s1"}}).'
        )
    return given


def is_nested(config: RunnableConfig) -> bool:
    return "|" in config.get("configurable", {}).get("checkpoint_ns", "")


def has_checkpointer(config: RunnableConfig) -> bool:
    return config.get("configurable", {}).get("__pregel_checkpointer") is not None


def users_on_thread(config: RunnableConfig) -> Steps[set[str]]:
    """Whom this run's config names, and who has given input to the parent's thread, as LangGraph notes from theirs."""
    saver = config["configurable"]["__pregel_checkpointer"]
    thread = {"configurable": {"thread_id": config["configurable"]["thread_id"], "checkpoint_ns": ""}}

    def inputs() -> list[Any]:
        return list(saver.list(thread, filter={"source": "input"}))

    async def ainputs() -> list[Any]:
        return [saved async for saved in saver.alist(thread, filter={"source": "input"})]

    users = [saved.metadata.get("user_id") for saved in (yield from call(inputs, ainputs))]
    users.append(config["configurable"].get("user_id"))  # this run's input may not have been written yet
    return {str(user) for user in users if user is not None}


def new_turn(
    messages: Sequence[BaseMessage], who: Identity, group: bool, config: RunnableConfig, context: Any
) -> TurnState:
    start = live_start(messages)
    turn_id = secrets.token_hex(9)
    if is_nested(config) and messages:
        # Agents that one step of a graph starts side by side, on the same input, share a turn.
        step = config["configurable"].get("checkpoint_map", {}).get("")
        turn_id = digest(step, messages[-1].id) if step else turn_id
    turn = TurnState(
        id=turn_id,
        user=who.user_id,
        session=who.session_id,
        group=group,
        extract=given_value("extract", config, context) is not False,
        before=None,
        inputs=[],
        stored=[],
    )
    _begin_at(turn, messages, start)
    return turn


def _begin_at(turn: TurnState, messages: Sequence[BaseMessage], start: int) -> None:
    turn["before"] = messages[start - 1].id if start else None
    turn["inputs"] = [message.id for message in messages[start:] if message.id and message.type in ("human", "system")]


def catch_up(
    turn: TurnState,
    previous: TurnState | None,
    messages: Sequence[BaseMessage],
    keeper: Keeper,
    config: RunnableConfig,
    save_tool_calls: bool,
) -> Steps[None]:
    """Settles which of the state's messages are stored, and saves any from before this turn that are not."""
    start = live_start(messages)
    # What a checkpointer kept of earlier turns was saved at the time. If it has been deleted since, it stays so.
    unseen = 0
    if previous:
        # The input of a turn that failed is still at the end of the thread, just before the new one.
        while start < len(messages) - 1 and messages[start].id in previous["inputs"]:
            start += 1
        last = previous.get("last")
        unseen = next((place + 1 for place in range(len(messages) - 1, -1, -1) if messages[place].id == last), start)
        start = max(start, unseen)  # a run may bring no new user message
        _begin_at(turn, messages, start)
    if len(messages) - unseen < 2 and not is_nested(config):
        return
    conversation = yield from keeper.conversation(256)
    stored = stored_count(messages, conversation)
    turn["stored"] = [message.id for message in messages[start:stored] if message.id]
    untouched = stored and not conversation.has_deletions()
    maybe_deleted = not (untouched or previous) and is_nested(config) and has_checkpointer(config)
    earlier = keyed(messages[max(stored, unseen) : start], turn, save_tool_calls, ended=False)
    if earlier and not maybe_deleted:
        yield from keeper.add_earlier(list(earlier.values()))


def refusal(messages: Sequence[BaseMessage], previous: TurnState) -> dict[str, Any]:
    """Takes another user's input back out of the thread. Raising here would leave it for the owner's next turn."""
    intruding = [m for m in messages[live_start(messages) :] if m.id and m.id not in previous["inputs"]]
    own = messages and messages[-1].type not in ("human", "system")
    removals = [] if own else [RemoveMessage(message.id or "") for message in intruding]
    return {"messages": removals, "memtools_turn": previous | {"refused": True}}
