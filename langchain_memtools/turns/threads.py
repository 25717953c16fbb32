"""What a LangGraph thread's checkpointer knows of it."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

from langchain_core.messages import BaseMessage
from langchain_core.runnables import RunnableConfig

from langchain_memtools import upstream
from langchain_memtools.conversations.codec import wording
from langchain_memtools.conversations.writing import digest
from langchain_memtools.steps import Steps, call
from langchain_memtools.storage.scope_keys import (
    is_user,
    scope_key,
)
from langchain_memtools.turns.state import said_in

if TYPE_CHECKING:
    from langgraph.checkpoint.base import BaseCheckpointSaver, CheckpointTuple

_LOOKED_BACK = 24  # checkpoints


def _messages_in(saved: "CheckpointTuple | None") -> list[BaseMessage]:
    messages = saved.checkpoint["channel_values"].get("messages") if saved else None
    return said_in([one for one in messages if isinstance(one, BaseMessage)]) if isinstance(messages, list) else []


def _ends_on(saved: "CheckpointTuple", message: BaseMessage) -> bool:
    return any(last.id == message.id for last in _messages_in(saved)[-1:])


def named_in(values: Mapping[str, Any]) -> str:
    """The key of the scope that a run's config names."""
    return scope_key(*(None if values.get(name) == "" else values.get(name) for name in ("tenant_id", "user_id")))


class Thread(NamedTuple):
    saver: "BaseCheckpointSaver[Any]"
    id: str
    is_own: bool  # False for a subgraph, which runs on its parent's thread and keeps no state between turns

    @classmethod
    def of(cls, config: RunnableConfig) -> "Thread | None":
        saver, id = upstream.checkpointer(config), config.get("configurable", {}).get("thread_id")
        return cls(saver, str(id), not upstream.is_subgraph(config)) if saver is not None and id else None

    @property
    def mark(self) -> str:
        """Starts the id of each turn that is taken on this thread."""
        return f"{digest(self.id)[:6]}."

    def may_have_saved(self, turn_id: str) -> bool:
        """A turn of format 1 names no thread."""
        return turn_id.startswith(self.mark) or "." not in turn_id

    def _checkpoints(
        self, source: str | None = None, limit: int | None = _LOOKED_BACK
    ) -> Steps[list["CheckpointTuple"]]:
        """Of the outermost graph, newest first."""
        thread: RunnableConfig = {"configurable": {"thread_id": self.id, "checkpoint_ns": ""}}
        options: dict[str, Any] = {"filter": {"source": source} if source else None, "limit": limit}

        async def alist() -> list["CheckpointTuple"]:
            return [saved async for saved in self.saver.alist(thread, **options)]

        return (yield from call(lambda: list(self.saver.list(thread, **options)), alist))

    def has_held(self, ids: set[str | None]) -> Steps[bool]:
        """Whether one of those messages was in the state lately, on any of its branches."""
        return any(message.id in ids for saved in (yield from self._checkpoints()) for message in _messages_in(saved))

    def error_after(self, message: BaseMessage) -> Steps[str | None]:
        """The error that ended a run while that was the last message, or "". None if it was not the last lately."""
        there = (saved for saved in (yield from self._checkpoints()) if _ends_on(saved, message))
        outcomes = ((saved.metadata.get("source"), upstream.error_at(saved)) for saved in there)
        # New input and `update_state` add a checkpoint of their own on top of the one where a run stopped.
        return next((error for source, error in outcomes if source != "input" and (error or source != "update")), None)

    def was_added_by_hand(self, message: BaseMessage) -> Steps[bool]:
        """Whether `update_state` lately put it at the end of the thread."""
        ending = [saved for saved in (yield from self._checkpoints()) if _ends_on(saved, message)]
        return bool(ending) and ending[-1].metadata.get("source") == "update"

    def updated_by_hand(self) -> Steps[set[str | None]]:
        """The ids of the messages that `update_state` has lately removed or reworded."""
        ids: set[str | None] = set()
        for update in (yield from self._checkpoints("update")):
            if update.parent_config:
                before = yield from call(self.saver.get_tuple, self.saver.aget_tuple, update.parent_config)
                kept = {(message.id, wording(message)) for message in _messages_in(update)}
                ids |= {message.id for message in _messages_in(before) if (message.id, wording(message)) not in kept}
        return ids

    def first_user(self) -> Steps[str | None]:
        """The scope that first gave the thread input. LangGraph copies a run's ids into its checkpoints."""
        inputs = (yield from self._checkpoints("input", None))[::-1]
        named = [key for saved in inputs if (key := named_in(saved.metadata))]
        return next(filter(is_user, named), named[0] if named else None)

    def input_of(self, user: str) -> Steps[set[str | None]]:
        """The ids of the messages that were last in the state during that user's recent runs."""
        theirs = [saved for saved in (yield from self._checkpoints()) if named_in(saved.metadata) == user]
        return {message.id for saved in theirs for message in _messages_in(saved)[-1:]}
