"""The threads of LangGraph's `PostgresSaver`, read by LangGraph itself, which knows how it stores messages."""

import functools
from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import Annotated, Any, TypedDict

from langchain_core.messages import BaseMessage, convert_to_messages
from langgraph.channels import DeltaChannel
from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.graph import START, StateGraph, add_messages
from langgraph.types import StateSnapshot

from langchain_memtools.conversations.sendable import is_filler
from langchain_memtools.errors import needs_extra
from langchain_memtools.graph.state import not_from_memory
from langchain_memtools.interop.tables.history_rows import Histories, History, HistoryRow
from langchain_memtools.interop.tables.source_table import SourceTable

_SCHEMA = "SELECT relnamespace::regnamespace::text FROM pg_class WHERE oid = to_regclass($1)"


def read_threads(url: str, table: SourceTable, state_key: str) -> Histories:
    """Each thread has the messages of its newest state."""
    with needs_extra("checkpoints"):
        from langchain_memtools.storage.foreign.checkpoints import each_thread

    ((schema,),) = table.db.rows(_SCHEMA, (table.quoted,))
    ids = [id for (id,) in table.db.rows(f"SELECT DISTINCT thread_id FROM {table.quoted} ORDER BY 1")]
    return Histories(len(ids), each_thread(url, schema, ids, functools.partial(_thread, state_key)), have_runs=True)


def _replay(messages: Any, writes: Sequence[Any]) -> Any:
    return functools.reduce(add_messages, writes, messages)


def _states(saver: BaseCheckpointSaver[Any], state_key: str, thread_id: str) -> Iterator[StateSnapshot]:
    """From the newest back to the first, leaving out branches that time travel has left behind."""
    # This channel reads both a list that was stored whole and one that was stored as changes.
    schema = TypedDict("schema", {state_key: Annotated[list, DeltaChannel(_replay)]})  # type: ignore[misc]
    builder = StateGraph(schema).add_node("reader", lambda state: None).add_edge(START, "reader")
    graph = builder.compile(checkpointer=saver)
    state = graph.get_state({"configurable": {"thread_id": thread_id}})
    while state.created_at:  # the parent of a pruned thread's oldest checkpoint is gone
        yield state
        if not state.parent_config:
            break
        state = graph.get_state(state.parent_config)


def _thread(state_key: str, saver: BaseCheckpointSaver[Any], thread_id: str) -> History:
    newest: dict[str | int, BaseMessage] | None = None
    times: dict[str | int, float] = {}  # of the first checkpoint that holds each message
    runs = []
    try:
        for state in _states(saver, state_key, thread_id):
            listed = not_from_memory(convert_to_messages(state.values.get(state_key) or ()))
            messages = {message.id or place: message for place, message in enumerate(listed) if not is_filler(message)}
            newest = messages if newest is None else newest
            times |= dict.fromkeys(messages, datetime.fromisoformat(str(state.created_at)).timestamp())
            runs.append(state.metadata or {})
    except (NotImplementedError, TypeError, ValueError) as error:  # as for a serializer of the program's own
        return History(thread_id, [], problem=f"its checkpoints cannot be read: {str(error).splitlines()[0]:.200}")
    if not newest:
        problem = f"its state has no {state_key!r}; name the key that holds messages with --column message=KEY"
        return History(thread_id, [], problem=problem)
    return History(thread_id, [HistoryRow(message, id, times[id]) for id, message in newest.items()], runs=runs)
