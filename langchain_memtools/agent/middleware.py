"""Memory for any `create_agent`."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Literal

from langchain.agents.middleware.types import AgentMiddleware, ExtendedModelResponse, ModelRequest, ToolCallRequest
from langchain_core.messages import BaseMessage, RemoveMessage, ToolMessage
from langchain_core.runnables import RunnableConfig
from langgraph.config import get_config
from langgraph.errors import GraphBubbleUp
from langgraph.runtime import Runtime
from langgraph.types import Command, Overwrite

from langchain_memtools import upstream
from langchain_memtools.agent.caching import with_cache_mark
from langchain_memtools.agent.limit import closing_request, closing_response
from langchain_memtools.agent.state import MemoryState
from langchain_memtools.checks import checked_count
from langchain_memtools.conversations.group import mark_private
from langchain_memtools.conversations.strategies import Strategy, checked_strategy, default_strategy
from langchain_memtools.conversations.tool_text import ToolText
from langchain_memtools.errors import InvalidInput
from langchain_memtools.jobs.options import JobOptions
from langchain_memtools.steps import Steps, arun, call, run
from langchain_memtools.store import MemoryStore
from langchain_memtools.store.internals import runtime_of
from langchain_memtools.turns.engine import ActiveTurn, Engine, TurnOptions
from langchain_memtools.turns.identity import given_identity, whose_turn
from langchain_memtools.turns.knowledge import KnowledgeSetting
from langchain_memtools.turns.ownership import belongs_to_another
from langchain_memtools.turns.recall import Recall, Recaller, home_collection
from langchain_memtools.turns.request import stamped
from langchain_memtools.turns.state import TurnState, live_messages, live_start, system_messages, with_unused_ids
from langchain_memtools.turns.unfinished import is_refusal

if TYPE_CHECKING:
    from langchain_core.chat_history import BaseChatMessageHistory

_OPEN_TURNS = 2000  # kept in the process; one that was dropped, or began elsewhere, is read again
_DELETED = "This call was not run, because the conversation has been deleted."


@dataclass
class _Open:
    """A turn under way. What has been read for it stays out of the state, where a checkpointer would copy it."""

    turn: ActiveTurn
    iterations: int = 0
    begun_at: int | None = None  # the step of the graph


class MemoryMiddleware(AgentMiddleware[MemoryState, Any, Any]):
    """Saves each step of a run, and sends the model the earlier turns and what is recalled. List it first.

    Args:
        store: Holds conversations and memories. It may be None if `history` is given.
        strategy: Chooses the earlier turns to send. The default is `CachingWindow()`.
        recall: True, False, a number of memories, or a `Recall`. On by default, except in a group.
        knowledge: Shared collections to recall from as well, or a function of a `RunInfo` that names them.
        save_tool_calls: With False, only what the user and the assistant say is saved.
        tool_format: With "text" or a `ToolText`, calls in earlier turns are sent as text. Storage stays native.
        group: Several users share the conversation `store.session(id)`.
        collection: Where its conversations and facts go, and all that it recalls of the user's.
        view: A summary view, whose result for the user is sent with what is recalled.
        history: A function of `(user_id, session_id)`, or of the session id alone, that gives the
            `BaseChatMessageHistory` which holds the conversation.
        max_iterations: After this many model calls in a turn, one more is made, without tools.
    """

    state_schema = MemoryState
    guarded = True
    """Other middleware may block or change a reply, so it is saved only once they have all seen it."""

    def __init__(
        self,
        store: MemoryStore | None = None,
        strategy: Strategy | None = None,
        recall: Recall | int | bool | None = None,
        knowledge: KnowledgeSetting = (),
        save_tool_calls: bool = True,
        tool_format: Literal["messages", "text"] | ToolText = "messages",
        group: bool = False,
        *,
        collection: str | None = None,
        view: str | None = None,
        history: "Callable[..., BaseChatMessageHistory] | None" = None,
        max_iterations: int | None = None,
    ) -> None:
        if not isinstance(store, MemoryStore) and (store is not None or history is None):
            raise InvalidInput(f"store must be a MemoryStore, not a {type(store).__name__}.")
        if history is not None and not callable(history):
            raise InvalidInput("history must be a function of (user_id, session_id) that returns a history.")
        if history is not None and group:
            raise InvalidInput("group=True needs the store's conversations: a history does not record who spoke.")
        if tool_format not in ("messages", "text") and not isinstance(tool_format, ToolText):
            raise InvalidInput(f'tool_format must be "messages", "text" or a ToolText, not {tool_format!r}.')
        if store is None and (knowledge or view):
            raise InvalidInput("knowledge= and view= need a store.")
        self.strategy = default_strategy() if strategy is None else checked_strategy(strategy)
        self.recall = Recall.of(not group if recall is None else recall) if store else None
        # Without a store, summaries of another library's histories last as long as the process.
        self.store = store or MemoryStore(":memory:", jobs=JobOptions(thread=False))
        runtime = runtime_of(self.store)
        tool_text = tool_format if isinstance(tool_format, ToolText) else ToolText() if tool_format == "text" else None
        options = TurnOptions(
            self.strategy,
            Recaller(runtime, self.recall, knowledge, view),
            save_tool_calls,
            tool_text,
            group,
            home_collection(collection, self.recall),
        )
        self._engine = Engine(runtime, options, history)
        self._limit = None if max_iterations is None else checked_count(max_iterations, "max_iterations")
        self._open: OrderedDict[str, _Open] = OrderedDict()
        self._lock = threading.Lock()

    @property
    def name(self) -> str:
        """Not the class's, which Deep Agents would take as an order to replace its own `MemoryMiddleware`."""
        return "memtools"

    def _opened(self, state: Any, begun: ActiveTurn | None = None) -> _Open:
        turn, iterations = state["memtools_turn"], state.get("memtools_iterations", 0)
        key = turn.get("run", turn["id"])
        with self._lock:
            known = self._open.get(key)
            # A state that is behind this process comes from an earlier checkpoint.
            if known and known.iterations <= iterations and not turn.get("refused"):
                return known
            self._open.pop(key, None)
        opened = _Open(begun or self._engine.resume(turn), iterations)
        with self._lock:
            if len(self._open) >= _OPEN_TURNS:
                self._open.popitem(last=False)
            return self._open.setdefault(key, opened)

    def _begin(self, state: MemoryState, runtime: Runtime[Any]) -> Steps[dict[str, Any]]:
        config, messages, previous = get_config(), state["messages"], state.get("memtools_turn")
        if previous and belongs_to_another(previous, whose_turn(config, runtime.context), self._engine.options.group):
            return _refusal(messages, previous)
        turn, obsolete = yield from self._engine.begin(
            messages, previous, config, runtime.context, unguarded=not self.guarded
        )
        turn.note_start(messages, config)
        update: dict[str, Any] = {"memtools_turn": turn.state.copy(), "memtools_iterations": 0}
        self._opened(update, turn).begun_at = _step(config)
        if leaving := [*(message.id or "" for message in obsolete), *turn.state.get("unwanted", ())]:
            update["messages"] = [RemoveMessage(id) for id in leaving]
        return update | {"stop_reason": None, "recalled": []}

    def _call_model(self, request: ModelRequest[Any], handler: Any) -> Steps[ExtendedModelResponse[Any]]:
        state: Any = request.state
        opened = self._opened(state)
        turn, iterations = opened.turn, state.get("memtools_iterations", 0)
        if not iterations and opened.begun_at != _step(get_config()) - 1:
            turn.state["screened"] = True  # other middleware has had a step of its own in between
        steps = live_messages(state["messages"], turn.state)
        yield from turn.record_earlier(state["messages"])
        yield from turn.record(steps, awaits_reply=True)
        # An agent inside a tool is sent all that it was given, as it has no stored conversation.
        live = live_messages(request.messages, turn.state) if turn.transcript else list[BaseMessage](request.messages)
        instructions = system_messages(live) or system_messages(request.messages)[-1:]
        live = [message for message in live if message.type != "system"]
        yield from turn.prepare(
            [message for message in live if message.id in turn.state["inputs"]] or live[:1], request.model
        )
        sent = turn.request(live, request.model)
        changes: dict[str, Any] = {"messages": [*instructions, *sent]}
        if turn.state["user"] is None:
            changes["tools"] = [t for t in request.tools if not _is_personal(t) or getattr(t, "user_id", None)]
        closing = self._limit is not None and iterations >= self._limit
        request = request.override(**changes)
        request = with_cache_mark(closing_request(request) if closing else request)
        response = yield from _or_fail(turn, call(handler, handler, request), of_model=True)
        update: dict[str, Any] = {"memtools_iterations": iterations + 1, "recalled": list(turn.recalled.items)}
        if closing:
            response = closing_response(response)
            update |= {"stop_reason": "max_iterations", "jump_to": "end"}
        replies = with_unused_ids(response.result, state["messages"])
        response = replace(response, result=[stamped(reply, sent, request.model) for reply in turn.signed(replies)])
        if not self.guarded:
            yield from turn.record([*steps, *response.result])
        if turn.state != state["memtools_turn"]:
            update["memtools_turn"] = turn.state.copy()
        opened.iterations = iterations + 1
        return ExtendedModelResponse(response, Command(update=update))

    def _call_tool(self, request: ToolCallRequest, handler: Any) -> Steps[ToolMessage | Command[Any]]:
        turn, asked = self._opened(request.state).turn, request.tool_call
        live = live_messages(request.state["messages"], turn.state)
        yield from turn.record(live)  # a person may have edited the call
        if turn.transcript and turn.transcript.gone and _is_personal(request.tool):
            # The user may have been erased, and a memory saved now would bring them back.
            return ToolMessage(_DELETED, tool_call_id=asked["id"], name=asked["name"], status="error")
        given = given_identity(request.runtime.config, request.runtime.context)

        def as_user() -> Any:
            with turn.speaking(given):
                return handler(request)

        async def aas_user() -> Any:
            with turn.speaking(given):
                return await handler(request)

        outcome: ToolMessage | Command[Any] = yield from _or_fail(turn, call(as_user, aas_user))
        results = _results_in(outcome, asked["id"])
        if turn.state["group"] and _is_personal(request.tool):
            for result in results:
                mark_private(result)
        # A guardrail sees a result only before the next model call, and a crash must not hide a tool that ran.
        if turn.transcript and (turn.transcript.rewrites or not self.guarded):
            yield from (turn.record_unscreened if turn.state.get("screened") else turn.record)([*live, *results])
        return outcome

    def _end(self, state: MemoryState) -> Steps[dict[str, Any]]:
        turn, messages, config = self._opened(state).turn, state["messages"], get_config()
        yield from turn.record_earlier(messages)
        live = live_messages(messages, turn.state)
        if state.get("memtools_iterations") or any(message.type == "tool" for message in live):
            yield from turn.end(live)
        else:  # a guardrail ended the run to keep the input from the model, so no later turn may send it either
            yield from turn.record_unscreened(live)
            yield from turn.fail()
        with self._lock:
            self._open.pop(turn.state.get("run", state["memtools_turn"]["id"]), None)
        turn.note_thread(messages, config, ended=True)
        update: dict[str, Any] = {"stop_reason": state.get("stop_reason") or "done", "memtools_turn": turn.state}
        if (unwanted := turn.state.get("unwanted")) and upstream.is_subgraph(config):
            # The parent graph's reducer gets these with the agent's messages, and takes them out of its thread.
            update["messages"] = Overwrite([*map(RemoveMessage, unwanted), *messages])
        return update

    def before_agent(self, state: MemoryState, runtime: Runtime[Any]) -> dict[str, Any]:
        return run(self._begin(state, runtime))

    async def abefore_agent(self, state: MemoryState, runtime: Runtime[Any]) -> dict[str, Any]:
        return await arun(self._begin(state, runtime), self._engine.runtime)

    def wrap_model_call(self, request: ModelRequest[Any], handler: Any) -> ExtendedModelResponse[Any]:
        return run(self._call_model(request, handler))

    async def awrap_model_call(self, request: ModelRequest[Any], handler: Any) -> ExtendedModelResponse[Any]:
        return await arun(self._call_model(request, handler), self._engine.runtime)

    def wrap_tool_call(self, request: ToolCallRequest, handler: Any) -> ToolMessage | Command[Any]:
        return run(self._call_tool(request, handler))

    async def awrap_tool_call(self, request: ToolCallRequest, handler: Any) -> ToolMessage | Command[Any]:
        return await arun(self._call_tool(request, handler), self._engine.runtime)

    def after_agent(self, state: MemoryState, runtime: Runtime[Any]) -> dict[str, Any]:
        return run(self._end(state))

    async def aafter_agent(self, state: MemoryState, runtime: Runtime[Any]) -> dict[str, Any]:
        return await arun(self._end(state), self._engine.runtime)


def _step(config: RunnableConfig) -> int:
    return int(config["metadata"]["langgraph_step"])


def _or_fail(turn: ActiveTurn, steps: Steps[Any], of_model: bool = False) -> Steps[Any]:
    try:
        return (yield from steps)
    except GraphBubbleUp:  # a pause, or a hand-over to a parent graph
        raise
    except Exception as error:
        yield from turn.fail(of_model and is_refusal(error))
        raise


def _refusal(messages: Sequence[BaseMessage], previous: TurnState) -> dict[str, Any]:
    """Takes another user's input back out of the thread. Raising here would leave it for the owner's next turn."""
    intruding = [m for m in messages[live_start(messages) :] if m.id and m.id not in previous["inputs"]]
    own = messages and messages[-1].type not in ("human", "system")
    removals = [] if own else [RemoveMessage(message.id or "") for message in intruding]
    return {"messages": removals, "memtools_turn": previous | {"refused": True}}


def _is_personal(tool: Any) -> bool:
    return (getattr(tool, "metadata", None) or {}).get("memtools") == "personal"


def _results_in(outcome: Any, call_id: str | None) -> list[ToolMessage]:
    if isinstance(outcome, list):
        return [result for one in outcome for result in _results_in(one, call_id)]
    if isinstance(outcome, Command):
        return _results_in(outcome.update.get("messages") if isinstance(outcome.update, dict) else None, call_id)
    return [outcome] if isinstance(outcome, ToolMessage) and outcome.tool_call_id == call_id else []
