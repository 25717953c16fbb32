"""One run of a tool-calling agent under `AgentExecutor`, without its memory."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import Any

from langchain_classic.agents.agent import AgentExecutor, RunnableMultiActionAgent
from langchain_classic.agents.output_parsers.tools import parse_ai_message_to_tool_action
from langchain_core.agents import AgentAction, AgentFinish, AgentStep
from langchain_core.exceptions import OutputParserException
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, HumanMessage, SystemMessage
from langchain_core.runnables import Runnable, RunnableLambda
from langchain_core.tools import BaseTool
from pydantic import Field

from langchain_memtools.classic.exchanges import Step, exchanges
from langchain_memtools.conversations.repair import UNKNOWN_OUTCOME
from langchain_memtools.turns.request import stamped
from langchain_memtools.upstream import ExecutorHooks

COMPOSE = "memtools_request"  # among the inputs: makes a request of the turn's own messages
_STOPPED = "I reached the limit on steps or time for this request before I could finish."


class ToolCallingAgent(RunnableMultiActionAgent):
    @classmethod
    def of(cls, model: BaseChatModel, tools: Sequence[BaseTool], system: SystemMessage | None) -> "ToolCallingAgent":
        caller = model.bind_tools(tools) if tools else model

        def decide(inputs: dict[str, Any]) -> Runnable[Any, list[AgentAction] | AgentFinish]:
            live = [HumanMessage(inputs["input"]), *exchanges(inputs["intermediate_steps"])]
            # No template, so that braces in the system prompt stay text.
            sent = [*([system] if system else []), *inputs[COMPOSE](live, model)]
            return RunnableLambda(lambda _: sent) | caller | (lambda reply: _decision(stamped(reply, sent, model)))

        return cls(runnable=RunnableLambda(decide), input_keys_arg=["input"], return_keys_arg=["output"])

    def return_stopped_response(
        self, early_stopping_method: str, intermediate_steps: list[Step], **inputs: Any
    ) -> AgentFinish:
        return AgentFinish({"output": _STOPPED, "stop_reason": "max_execution_time"}, _STOPPED)


def _decision(reply: AIMessage) -> list[AgentAction] | AgentFinish:
    if reply.invalid_tool_calls and not reply.tool_calls:
        raise OutputParserException("The arguments of a tool call were not valid JSON.")
    decision = parse_ai_message_to_tool_action(reply)
    # Some providers answer in content blocks.
    return AgentFinish({"output": str(reply.text)}, reply.text) if isinstance(decision, AgentFinish) else decision


class ToolLoop(ExecutorHooks, AgentExecutor):
    """Runs tools as one user, records each as it starts, and says why it stopped."""

    speaking: Callable[[], AbstractContextManager[None]]
    started: list[Step] = Field(default_factory=list)
    out_of_iterations: bool = False

    def counted(self, iterations: int) -> None:
        self.out_of_iterations = self.max_iterations is not None and iterations >= self.max_iterations

    @contextmanager
    def running(self, action: AgentAction) -> Iterator[list[AgentStep]]:
        place = len(self.started)
        self.started.append((action, UNKNOWN_OUTCOME))
        steps: list[AgentStep] = []
        with self.speaking():
            yield steps
        self.started[place] = action, steps[0].observation

    def finished(self, finish: AgentFinish) -> AgentFinish:
        reason = "max_iterations" if self.out_of_iterations else finish.return_values.get("stop_reason", "done")
        if reason == "max_execution_time" and self.max_execution_time is None:
            # The async loop takes any TimeoutError for its own.
            raise TimeoutError("A tool or the model timed out.")
        return AgentFinish({**finish.return_values, "stop_reason": reason}, finish.log)
