"""LangChain's two summary memories as a strategy. They cannot tell which stored turns they have summarised."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

from langchain_classic.memory import ConversationSummaryBufferMemory, ConversationSummaryMemory
from langchain_core.messages import BaseMessage

from langchain_memtools.conversations.conversation import Context, Conversation, ListConversation, StoredSummary, Turn
from langchain_memtools.conversations.strategies import Strategy
from langchain_memtools.conversations.tool_text import ToolText
from langchain_memtools.steps import Steps, call, done

SummaryMemory = ConversationSummaryMemory | ConversationSummaryBufferMemory
_TURNS_PER_CALL = 20


@dataclass
class HeldSummary:
    """Another library's history has no place for a summary, so the process holds it, with a digest of its source."""

    value: tuple[StoredSummary, str] | None = None


class HeldConversation(ListConversation):
    def __init__(self, messages: Sequence[BaseMessage], held: HeldSummary) -> None:
        super().__init__(messages)
        self._held = held

    def summary(self) -> StoredSummary | None:
        value = self._held.value
        return value[0] if value and value[1] == self._digest(value[0].through) else None

    def save_summary(self, summary: StoredSummary) -> bool:
        self._held.value = summary, self._digest(summary.through)
        return True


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
