"""One run of the executor, as a turn of the engine."""

from typing import Any, NamedTuple

from langchain_core.messages import BaseMessage, HumanMessage

from langchain_memtools.classic.exchanges import Step
from langchain_memtools.classic.memory import STEPS, ToolAwareMemory, are_messages
from langchain_memtools.classic.tool_loop import COMPOSE, ToolLoop
from langchain_memtools.conversations.codec import as_messages
from langchain_memtools.conversations.conversation import Conversation, ListConversation
from langchain_memtools.conversations.repair import UNKNOWN_OUTCOME
from langchain_memtools.conversations.writing import digest
from langchain_memtools.prompts import marked
from langchain_memtools.runtime import Runtime
from langchain_memtools.steps import Steps
from langchain_memtools.turns.engine import ActiveTurn
from langchain_memtools.turns.state import TurnState
from langchain_memtools.turns.transcripts import Keyed, Transcript


class MemoryTranscript(Transcript):
    """A classic memory takes a turn whole, as its question, its steps and its answer."""

    def __init__(self, turn: TurnState, memory: ToolAwareMemory | None, inputs: dict[str, Any], keep_calls: bool):
        super().__init__(turn)
        self.inputs = inputs
        self.steps: list[Step] = []
        self.answer: Any = None
        self._memory = memory
        self._keep_calls = keep_calls
        self._saved = False
        if memory and memory._runtime():
            self.stored_as = digest(turn["id"])  # what `add_messages` makes of the key that `save` gives it

    def holds_inputs(self) -> bool:
        return False

    def conversation(self, at_least: int | None = None) -> Steps[Conversation]:
        if self._memory is None:
            return ListConversation(as_messages(self.inputs.get("chat_history", ())))
        loaded = yield from self._memory.load(self.inputs)
        self.inputs |= loaded
        return ListConversation([message for value in loaded.values() for message in _as_earlier(value)])

    def save(self, messages: Keyed, answered: bool, ended: bool) -> Steps[None]:
        """Once. A turn that was cut short has no answer, and is saved only to record that its tools ran."""
        memory, steps = self._memory, self.steps if self._keep_calls else []
        if memory and not self._saved and (steps or self.answer is not None):
            self._saved = True
            answer = {memory.output_key or "output": "" if self.answer is None else self.answer}
            question = {memory.input_key or "input": self.inputs["input"]}
            yield from memory.save(question, answer | {STEPS: steps}, self.turn["id"])

    def fail(self, refused: bool) -> Steps[None]:
        if refused and self.steps:
            asked = getattr(self.steps[-1][0], "message_log", None)  # the same for calls that were made together
            self.steps = [
                (action, UNKNOWN_OUTCOME if getattr(action, "message_log", None) == asked else result)
                for action, result in self.steps
            ]
        return self.save({}, answered=False, ended=True)


class ExecutorRun(NamedTuple):
    turn: ActiveTurn
    transcript: MemoryTranscript
    loop: ToolLoop
    runtime: Runtime | None

    @property
    def inputs(self) -> dict[str, Any]:
        return self.transcript.inputs | {COMPOSE: self.turn.request}

    def end(self, result: dict[str, Any]) -> Steps[None]:
        result.pop(COMPOSE, None)
        self.transcript.answer = result["output"]
        return self.turn.end([])


def _as_earlier(loaded: Any) -> list[BaseMessage]:
    if are_messages(loaded):
        return list(loaded)
    return [HumanMessage(marked("transcript", str(loaded)))] if loaded else []
