"""Turns a ported program's plain functions into tools."""

import inspect
from abc import abstractmethod
from collections.abc import Callable
from typing import Annotated, Any, TypeAlias

from langchain_core.tools import BaseTool, ToolException
from langgraph.errors import GraphBubbleUp
from pydantic import BaseModel, ConfigDict, Field, ValidationError, create_model

from langchain_memtools.errors import MemtoolsError
from langchain_memtools.interop.n8n.runtime.values import logger, text
from langchain_memtools.threads import in_own_thread

Json: TypeAlias = dict[str, Any] | list[Any]


class ReportingTool(BaseTool):
    """As in n8n, whatever goes wrong in the tool is told to the model, and the turn goes on."""

    handle_tool_error: bool = True

    @abstractmethod
    def _use(self, arguments: dict[str, Any]) -> str: ...

    def _run(self, /, **arguments: Any) -> str:
        try:
            return self._use(arguments)
        except (ToolException, GraphBubbleUp):  # the second is a pause for a person's answer
            raise
        except Exception as error:
            reason = str(error) if isinstance(error, MemtoolsError) else f"{type(error).__name__}: {error}"
            logger.warning("The tool %s failed: %s", self.name, reason, exc_info=not isinstance(error, MemtoolsError))
            raise ToolException(reason) from error

    async def _arun(self, /, **arguments: Any) -> str:
        # A tool may wait minutes for another server. In asyncio's few threads, it would hold up every other turn.
        return await in_own_thread(self._run, **arguments)


class _FunctionTool(ReportingTool):
    # The schema is plain JSON Schema because n8n's argument names need not be Python names.
    function: Callable[..., Any]
    arguments: type[BaseModel]
    bound: dict[str, Any] = Field(repr=False)

    def _use(self, arguments: dict[str, Any]) -> str:
        try:
            checked = self.arguments.model_validate(arguments)
        except ValidationError as error:
            problems = "; ".join(f"{problem['loc'][0]}: {problem['msg']}" for problem in error.errors())
            raise ToolException(f"Invalid arguments. {problems}") from error
        # JavaScript has one kind of number, so an API that was sent 3 must not now get 3.0.
        values = {name: int(v) if isinstance(v, float) and v.is_integer() else v for name, v in checked}
        return text(self.function(**self.bound, **values))


def as_tool(function: Callable[..., Any], name: str, description: str, **bound: Any) -> BaseTool:
    """A tool that calls `function`. The program gives the `bound` arguments, and the model gives the others."""
    fields: dict[str, Any] = {
        parameter.name: (parameter.annotation, ... if parameter.default is parameter.empty else parameter.default)
        for parameter in inspect.signature(function, eval_str=True).parameters.values()
        if parameter.name not in bound
    }
    config = ConfigDict(coerce_numbers_to_str=True, protected_namespaces=())
    arguments = create_model("Arguments", __config__=config, **fields)
    return _FunctionTool(
        name=name,
        description=description,
        args_schema=arguments.model_json_schema(),
        function=function,
        arguments=arguments,
        bound=bound,
    )


def think(input: Annotated[str, Field(description="Your thought")]) -> str:
    """n8n's Think tool: it gives the thought back."""
    return input
