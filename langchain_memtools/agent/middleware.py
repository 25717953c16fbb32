"""Memory for any `create_agent`."""

import contextlib
import logging
import threading
import time
from collections import OrderedDict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Literal

from langchain.agents.middleware.types import AgentMiddleware, ExtendedModelResponse, ModelRequest, ToolCallRequest
from langchain_core.messages import BaseMessage, ToolMessage
from langchain_core.runnables import RunnableConfig
from langgraph.config import get_config
from langgraph.runtime import Runtime
from langgraph.types import Command

from langchain_memtools.agent.limit import closing_request, closing_response
from langchain_memtools.checks import checked_count, key_of, to_key
from langchain_memtools.conversations.conversation import Context, SummaryShelf
from langchain_memtools.conversations.group import attributed, mark_private
from langchain_memtools.conversations.strategies import Strategy, Window, checked_strategy
from langchain_memtools.conversations.tool_text import ToolText
from langchain_memtools.conversations.writing import THREADS, has_membership, note_membership
from langchain_memtools.errors import Conflict, InvalidInput, Unavailable
from langchain_memtools.jobs.options import JobOptions
from langchain_memtools.steps import Steps, arun, call, run
from langchain_memtools.store import MemoryStore
from langchain_memtools.store.internals import runtime_of, user_key_of
from langchain_memtools.turns import beginning
from langchain_memtools.turns.identity import Identity, given_identity, pinned
from langchain_memtools.turns.keepers import HistoryKeeper, Keeper, StoreKeeper, keyed
from langchain_memtools.turns.recall import InView, Query, Recall, Recaller
from langchain_memtools.turns.request import request_messages
from langchain_memtools.turns.state import MemoryState, TurnState, live_messages, with_unused_ids

if TYPE_CHECKING:
    from langchain_core.chat_history import BaseChatMessageHistory

logger = logging.getLogger("langchain_memtools")

_OPEN_TURNS = 2000  # kept in the process; one that was dropped, or began elsewhere, is read again
_FRESH_SECONDS = 60  # after a longer pause, history and recall are read again too


@dataclass
class _Open:
    """What has been read for a turn under way. It stays out of the state, where a checkpointer would copy it."""

    keeper: Keeper | None
    prefix: tuple[Context, str] | None = None
    used_at: float = field(default_factory=time.monotonic)


class MemoryMiddleware(AgentMiddleware[MemoryState, Any, Any]):
    """Saves each step of a run, and sends the model the earlier turns and what is recalled. List it first.

    Args:
        store: Holds conversations and memories. It may be None if `history` is given.
        strategy: Chooses the earlier turns to send. The default is `Window()`.
        recall: True, False, a number of memories, or a `Recall`. On by default, except in a group.
        knowledge: Shared collections to recall from as well.
        save_tool_calls: With False, only what the user and the assistant say is saved.
        tool_format: With "text" or a `ToolText`, calls in earlier turns are sent as text. Storage stays native.
        group: Several users share the conversation `store.session(id)`.
        view: A summary view, whose result for the user is sent with what is recalled.
        history: A function from a session id to a `BaseChatMessageHistory`, which then holds the conversation.
        max_iterations: After this many model calls in a turn, one more is made, without tools.
    """

    state_schema = MemoryState

    def __init__(
        self,
        store: MemoryStore | None = None,
        strategy: Strategy | None = None,
        recall: Recall | int | bool | None = None,
        knowledge: str | Iterable[str] = (),
        save_tool_calls: bool = True,
        tool_format: Literal["messages", "text"] | ToolText = "messages",
        group: bool = False,
        *,
        view: str | None = None,
        history: "Callable[[str], BaseChatMessageHistory] | None" = None,
        max_iterations: int | None = None,
    ) -> None:
        if not isinstance(store, MemoryStore) and (store is not None or history is None):
            raise InvalidInput(f"store must be a MemoryStore, not a {type(store).__name__}.")
        if history is not None and not callable(history):
            raise InvalidInput("history must be a function that takes a session id and returns its history.")
        if history is not None and group:
            raise InvalidInput("group=True needs the store's conversations: a history does not record who spoke.")
        if tool_format not in ("messages", "text") and not isinstance(tool_format, ToolText):
            raise InvalidInput(f'tool_format must be "messages", "text" or a ToolText, not {tool_format!r}.')
        if store is None and (knowledge or view):
            raise InvalidInput("knowledge= and view= need a store.")
        self.strategy = Window() if strategy is None else checked_strategy(strategy)
        self.recall = Recall.of(not group if recall is None else recall) if store else None
        # Without a store, summaries of another library's histories last as long as the process.
        self.store = store or MemoryStore(":memory:", jobs=JobOptions(thread=False))
        self._recaller = Recaller(runtime_of(self.store), self.recall, knowledge, view)
        self._save_tool_calls = save_tool_calls
        self._tool_text = (
            tool_format if isinstance(tool_format, ToolText) else ToolText() if tool_format == "text" else None
        )
        self._group = group
        self._history = history
        self._limit = None if max_iterations is None else checked_count(max_iterations, "max_iterations")
        self._open: OrderedDict[str, _Open] = OrderedDict()
        self._lock = threading.Lock()

    def _opened(self, turn: TurnState, resumed: bool = True) -> _Open:
        if turn.get("refused"):
            raise Conflict(beginning.ANOTHER_USERS_THREAD)
        with self._lock:
            if resumed and (known := self._open.get(turn["id"])):
                return known
        opened = _Open(self._keeper(turn, resumed))
        with self._lock:
            if not resumed:
                self._open.pop(turn["id"], None)
            if len(self._open) >= _OPEN_TURNS:
                self._open.popitem(last=False)
            return self._open.setdefault(turn["id"], opened)

    def _keeper(self, turn: TurnState, resumed: bool) -> Keeper | None:
        if turn["session"] is None:
            return None
        scope = self.store.shared if turn["group"] or turn["user"] is None else self.store.user(turn["user"])
        if self._history is None:
            return StoreKeeper(turn, scope.session(turn["session"]))
        shelf = SummaryShelf(runtime_of(self.store), user_key_of(scope), to_key(turn["session"]))
        return HistoryKeeper(turn, self._history(turn["session"]), shelf, resumed)

    def _save(self, turn: TurnState, live: Sequence[BaseMessage], settled: bool, ended: bool = False) -> Steps[None]:
        if keeper := self._opened(turn).keeper:
            yield from keeper.save(keyed(live, turn, self._save_tool_calls, ended), settled)

    def _begin(self, state: MemoryState, runtime: Runtime[Any]) -> Steps[dict[str, Any]]:
        config, messages, previous = get_config(), state["messages"], state.get("memtools_turn")
        who = beginning.whose_turn(config, runtime.context)
        if previous and previous["user"] != who.user_id and not self._group:
            return beginning.refusal(messages, previous)
        turn = beginning.new_turn(messages, who, self._group, config, runtime.context)
        first_on_thread = not previous or previous["user"] != who.user_id
        if who.session_id and who.user_id and first_on_thread and beginning.has_checkpointer(config):
            yield from self._join_thread(who.user_id, config)
        if keeper := self._opened(turn, resumed=False).keeper:
            yield from beginning.catch_up(turn, previous, messages, keeper, config, self._save_tool_calls)
        return {"memtools_turn": turn, "memtools_iterations": 0, "stop_reason": None}

    def _join_thread(self, user_id: str, config: RunnableConfig) -> Steps[None]:
        if not (thread := config["configurable"].get("thread_id")):
            return
        membership = runtime_of(self.store), to_key(user_id), THREADS, key_of(thread, "thread_id")
        if has_membership(*membership):
            return
        # As a node, the agent keeps no state between turns that would say whose thread it is.
        is_node = beginning.is_nested(config) and not beginning.caller(config)
        if is_node and not self._group and len((yield from beginning.users_on_thread(config))) > 1:
            raise Conflict(beginning.ANOTHER_USERS_THREAD)
        note_membership(*membership)

    def _prefix(self, turn: TurnState, inputs: list[BaseMessage]) -> Steps[tuple[Context, str]]:
        """The earlier turns, then what is recalled: last, so that what comes before it stays the same each turn."""
        opened = self._opened(turn)
        if opened.prefix is None or time.monotonic() - opened.used_at > _FRESH_SECONDS:
            query = "\n".join(message.text for message in inputs if message.type == "human")
            context, in_view = Context([]), None
            if opened.keeper:
                yield from self._maintain(opened.keeper, backlog_only=True)
                context = yield from opened.keeper.context(self.strategy, inputs, self._tool_text)
            if isinstance(opened.keeper, StoreKeeper) and turn["session"] and not turn["group"]:
                in_view = InView(turn["session"], [seq for earlier in context.turns for seq in earlier.seqs])
            asked = Query(to_key(turn["user"] or ""), query, context.messages[-4:], in_view)
            opened.prefix = context, (yield from self._recaller.for_turn(asked)).text
        opened.used_at = time.monotonic()
        return opened.prefix

    def _maintain(self, keeper: Keeper, backlog_only: bool) -> Steps[None]:
        if type(self.strategy).maintain is not Strategy.maintain:
            try:
                yield from self.strategy.maintain((yield from keeper.conversation()), backlog_only)
            except Unavailable as error:
                logger.warning("The summary was not brought up to date, and will be tried again: %s", error)

    def _call_model(self, request: ModelRequest[Any], handler: Any) -> Steps[ExtendedModelResponse[Any]]:
        state: Any = request.state
        turn, iterations = state["memtools_turn"], state.get("memtools_iterations", 0)
        saved = live_messages(state["messages"], turn)
        yield from self._save(turn, saved, settled=True)
        # An agent inside a tool is sent all that it was given, as it has no stored conversation.
        live: list[BaseMessage] = live_messages(request.messages, turn) if turn["session"] else [*request.messages]
        instructions = _system(live) or _system(request.messages)[-1:]
        live = [message for message in live if message.type != "system"]
        prefix = yield from self._prefix(turn, [m for m in live if m.id in turn["inputs"]] or live[:1])
        if turn["group"] and turn["user"]:
            live = [attributed(message, turn["user"]) for message in live]
        messages = request_messages(*prefix, live, self.strategy, request.model)
        changes: dict[str, Any] = {"messages": [*instructions, *messages]}
        if turn["user"] is None:
            changes["tools"] = [
                tool for tool in request.tools if not _is_personal(tool) or getattr(tool, "user_id", None)
            ]
        closing = self._limit is not None and iterations >= self._limit
        request = request.override(**changes)
        response = yield from call(handler, handler, closing_request(request) if closing else request)
        update: dict[str, Any] = {"memtools_iterations": iterations + 1} if self._limit else {}
        if closing:
            response = closing_response(response)
            update |= {"stop_reason": "max_iterations", "jump_to": "end"}
        response = replace(response, result=with_unused_ids(response.result, state["messages"]))
        yield from self._save(turn, [*saved, *response.result], settled=False)
        return ExtendedModelResponse(response, Command(update=update) if update else None)

    def _call_tool(self, request: ToolCallRequest, handler: Any) -> Steps[ToolMessage | Command[Any]]:
        turn = request.state["memtools_turn"]
        live = live_messages(request.state["messages"], turn)
        yield from self._save(turn, live, settled=True)  # a person may have edited the call

        def as_user() -> Any:
            with _speaking(turn, request):
                return handler(request)

        async def aas_user() -> Any:
            with _speaking(turn, request):
                return await handler(request)

        outcome: ToolMessage | Command[Any] = yield from call(as_user, aas_user)
        results = _results_in(outcome, request.tool_call["id"])
        if turn["group"] and _is_personal(request.tool):
            for result in results:
                mark_private(result)
        yield from self._save(turn, [*live, *results], settled=False)
        return outcome

    def _end(self, state: MemoryState) -> Steps[dict[str, Any]]:
        turn = state["memtools_turn"]
        yield from self._save(turn, live_messages(state["messages"], turn), settled=True, ended=True)
        if keeper := self._opened(turn).keeper:
            yield from self._maintain(keeper, backlog_only=False)
        with self._lock:
            self._open.pop(turn["id"], None)
        last = state["messages"][-1].id if state["messages"] else None
        return {"stop_reason": state.get("stop_reason") or "done", "memtools_turn": turn | {"last": last}}

    def before_agent(self, state: MemoryState, runtime: Runtime[Any]) -> dict[str, Any]:
        return run(self._begin(state, runtime))

    async def abefore_agent(self, state: MemoryState, runtime: Runtime[Any]) -> dict[str, Any]:
        return await arun(self._begin(state, runtime))

    def wrap_model_call(self, request: ModelRequest[Any], handler: Any) -> ExtendedModelResponse[Any]:
        return run(self._call_model(request, handler))

    async def awrap_model_call(self, request: ModelRequest[Any], handler: Any) -> ExtendedModelResponse[Any]:
        return await arun(self._call_model(request, handler))

    def wrap_tool_call(self, request: ToolCallRequest, handler: Any) -> ToolMessage | Command[Any]:
        return run(self._call_tool(request, handler))

    async def awrap_tool_call(self, request: ToolCallRequest, handler: Any) -> ToolMessage | Command[Any]:
        return await arun(self._call_tool(request, handler))

    def after_agent(self, state: MemoryState, runtime: Runtime[Any]) -> dict[str, Any]:
        return run(self._end(state))

    async def aafter_agent(self, state: MemoryState, runtime: Runtime[Any]) -> dict[str, Any]:
        return await arun(self._end(state))


@contextlib.contextmanager
def _speaking(turn: TurnState, request: ToolCallRequest) -> Iterator[None]:
    token = beginning.ids_at_tool_call.set(given_identity(request.runtime.config, request.runtime.context))
    try:
        with pinned(Identity(turn["user"], turn["session"])):
            yield
    finally:
        beginning.ids_at_tool_call.reset(token)


def _is_personal(tool: Any) -> bool:
    return (getattr(tool, "metadata", None) or {}).get("memtools") == "personal"


def _system(messages: Sequence[BaseMessage]) -> list[BaseMessage]:
    return [message for message in messages if message.type == "system"]


def _results_in(outcome: Any, call_id: str | None) -> list[ToolMessage]:
    if isinstance(outcome, list):
        return [result for one in outcome for result in _results_in(one, call_id)]
    if isinstance(outcome, Command):
        return _results_in(outcome.update.get("messages") if isinstance(outcome.update, dict) else None, call_id)
    return [outcome] if isinstance(outcome, ToolMessage) and outcome.tool_call_id == call_id else []
