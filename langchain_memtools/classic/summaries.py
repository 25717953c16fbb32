"""LangChain's two summary memories as a strategy. They cannot tell which stored turns they have summarised."""

import itertools
from collections.abc import Sequence
from functools import cached_property

from langchain_classic.memory import ConversationSummaryBufferMemory, ConversationSummaryMemory
from langchain_core.messages import BaseMessage

from langchain_memtools.checks import to_key
from langchain_memtools.conversations.conversation import Context, Conversation, Turn
from langchain_memtools.conversations.strategies import Strategy
from langchain_memtools.conversations.summaries import StoredSummary, SummarySlot
from langchain_memtools.conversations.tool_text import ToolText
from langchain_memtools.jobs.options import JobOptions
from langchain_memtools.steps import Steps, call, done
from langchain_memtools.store import MemoryStore
from langchain_memtools.store.internals import runtime_of
from langchain_memtools.turns.identity import Identity, key_for

SummaryMemory = ConversationSummaryMemory | ConversationSummaryBufferMemory
_TURNS_PER_CALL = 20


class HeldSummaries:
    """Another library's history has no place for a summary, so it goes in a store that lasts as long as this object."""

    @cached_property
    def _store(self) -> MemoryStore:
        return MemoryStore(":memory:", jobs=JobOptions(thread=False))

    def slot(self, who: Identity) -> SummarySlot:
        return SummarySlot(runtime_of(self._store), key_for(who), to_key(who.session_id or "-"))


class ClassicSummary(Strategy):
    """Summarises whole turns, once each, with the memory's own model, prompt and token limit."""

    def __init__(self, memory: SummaryMemory, tool_text: ToolText) -> None:
        self._memory = memory
        self._tool_text = tool_text
        self._field = "moving_summary_buffer" if isinstance(memory, ConversationSummaryBufferMemory) else "buffer"
        self._opening: str = getattr(memory, self._field)

    def _uncovered(self, conversation: Conversation) -> tuple[str, list[Turn]]:
        summary = conversation.summary()
        turns = itertools.takewhile(lambda turn: not summary or turn.position > summary.through, conversation.turns(64))
        text = summary.text if summary else self._opening
        setattr(self._memory, self._field, text)
        return text, list(turns)[::-1]

    def _said_in(self, turns: Sequence[Turn]) -> list[BaseMessage]:
        return [message for turn in turns for message in self._tool_text.fold_turn(turn.messages)]

    def select(self, conversation: Conversation, live: Sequence[BaseMessage] = ()) -> Steps[Context]:
        text, turns = self._uncovered(conversation)
        if text:
            turns.insert(0, Turn((0, 0), [self._memory.summary_message_cls(content=text)]))
        return done(Context(turns))

    def maintain(self, conversation: Conversation, backlog_only: bool = False) -> Steps[None]:
        memory = self._memory
        text, due = self._uncovered(conversation)
        if isinstance(memory, ConversationSummaryBufferMemory):
            room = memory.max_token_limit
            while due and (room := room - memory.llm.get_num_tokens_from_messages(self._said_in(due[-1:]))) >= 0:
                due.pop()
        for start in range(0, len(due), _TURNS_PER_CALL):
            piece = due[start : start + _TURNS_PER_CALL]
            text = yield from call(memory.predict_new_summary, memory.apredict_new_summary, self._said_in(piece), text)
            if not text.strip() or not conversation.save_summary(StoredSummary(text, piece[-1].position)):
                return
            setattr(memory, self._field, text)
