"""Any classic chat memory, made to save the tools that an agent called."""

import asyncio
from collections.abc import Collection, Sequence
from typing import Any, Literal, TypeGuard

from langchain_classic.memory import (
    ConversationBufferMemory,
    ConversationBufferWindowMemory,
    ConversationSummaryBufferMemory,
    ConversationSummaryMemory,
    ConversationTokenBufferMemory,
)
from langchain_classic.memory.chat_memory import BaseChatMemory
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, get_buffer_string
from pydantic import PrivateAttr

from langchain_memtools import upstream
from langchain_memtools.classic.exchanges import Step, exchanges, result_of
from langchain_memtools.classic.history import ChatMessageHistory
from langchain_memtools.classic.scratch_history import ScratchHistory, Shown, shown
from langchain_memtools.classic.summaries import ClassicSummary, HeldSummaries, SummaryMemory
from langchain_memtools.conversations.conversation import (
    Context,
    Conversation,
    ListConversation,
    Position,
    Turn,
    summary_message,
)
from langchain_memtools.conversations.sendable import sendable
from langchain_memtools.conversations.strategies import Everything, Strategy, Window, selected
from langchain_memtools.conversations.tool_text import ToolText, ToolUse, as_text
from langchain_memtools.errors import InvalidInput
from langchain_memtools.runtime import Runtime
from langchain_memtools.steps import Steps, arun, call, run
from langchain_memtools.store.internals import conversation_of, runtime_of
from langchain_memtools.turns.identity import Identity
from langchain_memtools.turns.upkeep import keep_summary

STEPS = "intermediate_steps"
_NOT_ANSWERS = (STEPS, "messages", "stop_reason")
_STOCK = (
    ConversationBufferMemory,
    ConversationBufferWindowMemory,
    ConversationTokenBufferMemory,
    ConversationSummaryMemory,
    ConversationSummaryBufferMemory,
)


class ToolAwareMemory(BaseChatMemory):
    """Wraps a chat memory, and saves each turn with the `intermediate_steps` among its outputs.

    The history is only ever added to: what the memory prunes is left out when loading, and stays stored.

    Args:
        memory: Any `BaseChatMemory`, over any history.
        tool_format: "text" writes `tool call: name(arguments) => result` into the stored reply. "messages" stores
            native calls and results.
        max_result_length: A longer result is cut. None keeps it whole.
        include_tools: Save only calls to these tools.
        exclude_tools: Save no calls to these.
        position: Where the text goes: before the answer, after it or in its place.
        joiner: Between the text and the answer.
    """

    memory: BaseChatMemory
    tool_format: Literal["text", "messages"]
    tool_text: ToolText
    _held: tuple[HeldSummaries, Identity] = PrivateAttr(default_factory=lambda: (HeldSummaries(), Identity()))
    _summary: ClassicSummary | None = PrivateAttr(None)
    _kept: tuple[list[Shown], Position] | None = PrivateAttr(None)
    """What a memory of another kind has made of the turns up to that one."""

    def __init__(
        self,
        memory: BaseChatMemory,
        tool_format: Literal["text", "messages"] = "text",
        *,
        max_result_length: int | None = 4000,
        include_tools: Collection[str] | None = None,
        exclude_tools: Collection[str] = (),
        position: Literal["prepend", "append", "replace"] = "prepend",
        joiner: str = "\n\n",
    ) -> None:
        if not isinstance(memory, BaseChatMemory) or isinstance(memory, ToolAwareMemory):
            raise InvalidInput(
                f"memory must be a chat memory such as ConversationBufferMemory, not a {type(memory).__name__}."
            )
        fields: dict[str, Any] = {name: getattr(memory, name) for name in BaseChatMemory.model_fields}
        fields["tool_text"] = ToolText(max_result_length, include_tools, exclude_tools, position, joiner)
        fields |= {"memory": memory, "tool_format": checked_format(tool_format)}
        super().__init__(**fields)
        self._start_afresh()

    def __getattr__(self, name: str) -> Any:
        """The wrapped memory's own settings, such as `k` and `memory_key`, show through."""
        if (wrapped := self.__dict__.get("memory")) is not None and name in type(wrapped).model_fields:
            return getattr(wrapped, name)
        return super().__getattr__(name)  # type: ignore[misc]

    def _runtime(self) -> Runtime | None:
        """That of the store behind its history, if there is one."""
        history = self.memory.chat_memory
        return runtime_of(history.session) if isinstance(history, ChatMessageHistory) else None

    def _start_afresh(self) -> None:
        summarises = isinstance(self.memory, SummaryMemory) and self._is_stock()
        self._summary = ClassicSummary(self.memory, self.tool_text) if summarises else None  # type: ignore[arg-type]
        self._kept = None

    def hold_summary_in(self, summaries: HeldSummaries, who: Identity) -> None:
        """For a memory that is made anew for each run."""
        self._held = summaries, who

    def _is_stock(self) -> bool:
        """Whether it saves as one of LangChain's five kinds does, which this class then does in its place."""
        kind = type(self.memory)
        return any(
            issubclass(kind, stock)
            and all(
                getattr(kind, name, None) is getattr(stock, name, None)
                for name in ("save_context", "asave_context", "prune")
            )
            for stock in _STOCK
        )

    @property
    def memory_variables(self) -> list[str]:
        return self.memory.memory_variables

    @property
    def memory_key(self) -> str:
        return getattr(self.memory, "memory_key", None) or self.memory_variables[0]

    def load_memory_variables(self, inputs: dict[str, Any]) -> dict[str, Any]:
        return run(self.load(inputs))

    async def aload_memory_variables(self, inputs: dict[str, Any]) -> dict[str, Any]:
        return await arun(self.load(inputs), self._runtime())

    def save_context(self, inputs: dict[str, Any], outputs: dict[str, Any]) -> None:
        run(self.save(inputs, outputs))

    async def asave_context(self, inputs: dict[str, Any], outputs: dict[str, Any]) -> None:
        await arun(self.save(inputs, outputs), self._runtime())

    def clear(self) -> None:
        run(self._clear())

    async def aclear(self) -> None:
        await arun(self._clear(), self._runtime())

    def load(self, inputs: dict[str, Any]) -> Steps[dict[str, Any]]:
        scratch = ScratchHistory((yield from self._in_view()))
        memory = self.memory.model_copy(update={"chat_memory": scratch})
        if self._summary:
            # Not the memory's own load, which may leave out turns that a failed summary has yet to cover.
            prefixes = {name: getattr(memory, name) for name in ("human_prefix", "ai_prefix")}
            said = scratch.messages
            loaded = {self.memory_key: said if memory.return_messages else _as_string(said, **prefixes)}
        else:
            loaded = memory.load_memory_variables(inputs)
        self._adopt(memory)
        return {
            name: sendable(scratch.whole_turns(value)) if are_messages(value) else value
            for name, value in loaded.items()
        }

    def save(self, inputs: dict[str, Any], outputs: dict[str, Any], turn_key: str | None = None) -> Steps[None]:
        key = self._answer_key(outputs)
        steps: list[Step] = [step for step in outputs.get(STEPS) or () if self.tool_text.keeps(step[0].tool)]
        answer = outputs[key]
        answer = answer.content if isinstance(answer, BaseMessage) else answer
        answer = answer if isinstance(answer, str) or _are_blocks(answer) else as_text(answer)
        uses = [ToolUse(action.tool, action.tool_input, result_of(result)) for action, result in steps]
        folded = self.tool_text.fold(uses, AIMessage(answer).text) if uses else answer
        memory = self.memory.model_copy(update={"output_key": key})
        plain = {**outputs, key: folded, STEPS: []}

        def to_store(said: list[BaseMessage]) -> list[BaseMessage]:
            if self.tool_format == "text" or not steps or not said or said[-1].type != "ai":
                return said
            reply = said[-1].model_copy(update={"content": answer}) if said[-1].content == folded else said[-1]
            return [*said[:-1], *exchanges(steps, self.tool_text.capped), *([reply] if reply.content else [])]

        if self._is_stock():
            question = upstream.question_in(memory, inputs, plain)
            yield from self._add(to_store([HumanMessage(question), AIMessage(folded)]), turn_key)
            if self._summary:
                yield from keep_summary(self._summary, (yield from self._conversation()))
            return
        memory.chat_memory = scratch = ScratchHistory((yield from self._in_view()))
        try:
            memory.save_context(inputs, plain)
        finally:
            stored = to_store(scratch.said())
            yield from self._add(stored, turn_key)
        self._adopt(memory)
        newest = next((yield from self._conversation()).raw_turns(16), None)
        self._kept = (scratch.left(stored), newest.position) if newest else None

    def _clear(self) -> Steps[None]:
        yield from self._use("clear")
        memory = self.memory.model_copy(update={"chat_memory": ScratchHistory([])})
        memory.clear()
        self._adopt(memory)
        self._start_afresh()

    def _answer_key(self, outputs: dict[str, Any]) -> str:
        keys = [key for key in outputs if key not in _NOT_ANSWERS]
        key = self.memory.output_key or (keys[0] if len(keys) == 1 else "output")
        if key not in outputs:
            raise InvalidInput(f"The outputs {list(outputs)} have no {key!r}. Set output_key on the wrapped memory.")
        return key

    def _adopt(self, copy: BaseChatMemory) -> None:
        """Takes over the state that the memory changed while it ran on a scratch history."""
        if not self._is_stock():
            kind = type(copy)
            for name in {*kind.model_fields, *kind.__private_attributes__} - {"chat_memory", "output_key"}:
                if hasattr(copy, name):
                    setattr(self.memory, name, getattr(copy, name))

    def _add(self, messages: list[BaseMessage], key: str | None) -> Steps[None]:
        """The key lets a memory that a tool saved earlier in the run find the run's messages."""
        history = self.memory.chat_memory
        if key and type(history) is ChatMessageHistory:  # a subclass may have its own `add_messages`
            return history._add(messages, key)
        return self._use("add_messages", messages)

    def _use(self, method: str, *arguments: Any) -> Steps[Any]:
        history: Any = self.memory.chat_memory
        sync = getattr(history, method) if method != "get_messages" else lambda: history.messages
        if upstream.is_sync_only(history):
            return (yield from call(sync, lambda *given: asyncio.to_thread(sync, *given), *arguments))
        return (yield from call(sync, getattr(history, f"a{method}"), *arguments))

    def _conversation(self) -> Steps[Conversation]:
        if isinstance(history := self.memory.chat_memory, ChatMessageHistory):
            return conversation_of(history.session)
        summaries, who = self._held
        messages = list((yield from self._use("get_messages")))
        return ListConversation(messages, summaries.slot(who) if self._summary else None)

    def _in_view(self) -> Steps[list[Shown]]:
        """The turns that the memory is shown, oldest first."""
        conversation = yield from self._conversation()
        history, window = self.memory.chat_memory, self._window()
        chosen = self._summary or (history.strategy if isinstance(history, ChatMessageHistory) else None)
        turns, summary = yield from selected(chosen or window or Everything(), conversation)
        if chosen and window:
            turns = (yield from selected(window, ListConversation(Context(turns).messages))).turns
        if self._kept and any(turn.position == self._kept[1] for turn in turns):
            kept, through = self._kept
            return kept + shown((turn for turn in turns if turn.position > through), self.tool_text)
        return shown([Turn((0, 0), [summary_message(summary)]), *turns] if summary else turns, self.tool_text)

    def _window(self) -> Strategy | None:
        """The memory's own limit, so that it holds from the first load and no more than that is read."""
        memory = self.memory
        if isinstance(memory, ConversationBufferWindowMemory):
            return Window(turns=max(memory.k, 1))
        if isinstance(memory, ConversationTokenBufferMemory) and self._is_stock():
            return Window(tokens=max(memory.max_token_limit, 1), token_counter=memory.llm.get_num_tokens_from_messages)
        return None


def checked_format(tool_format: str) -> str:
    if tool_format not in ("text", "messages"):
        raise InvalidInput(f'tool_format must be "text" or "messages", not {tool_format!r}.')
    return tool_format


def are_messages(value: Any) -> TypeGuard[list[BaseMessage]]:
    return isinstance(value, list) and all(isinstance(item, BaseMessage) for item in value)


def _are_blocks(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(block, dict) and "type" in block for block in value)


def _as_string(messages: Sequence[BaseMessage], human_prefix: str, ai_prefix: str) -> str:
    alone = len(messages) == 1 and messages[0].type == "system"
    return messages[0].text if alone else get_buffer_string(messages, human_prefix, ai_prefix)
