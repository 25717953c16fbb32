"""The graph that `create_memory_agent` returns."""

from collections.abc import AsyncIterator, Iterator
from typing import Any

from langchain_core.runnables import RunnableConfig
from langchain_core.runnables.config import DEFAULT_RECURSION_LIMIT
from langgraph.graph.state import CompiledStateGraph

from langchain_memtools import upstream
from langchain_memtools.turns.identity import with_caller
from langchain_memtools.turns.resent import with_resent_ids

_CHOSEN = "__memtools_limit_chosen"


class MemoryAgent(CompiledStateGraph[Any, Any, Any, Any]):
    """A chain fills in LangChain's default of 25 steps, which would end a turn before the agent's own limit."""

    def stream(self, input: Any, config: RunnableConfig | None = None, **options: Any) -> Iterator[Any]:
        return super().stream(input, self._completed(config, input), **options)

    def astream(self, input: Any, config: RunnableConfig | None = None, **options: Any) -> AsyncIterator[Any]:
        return super().astream(input, self._completed(config, input), **options)

    def astream_events(self, input: Any, config: RunnableConfig | None = None, **options: Any) -> Any:
        return super().astream_events(input, _marked(config), **options)

    def batch(self, inputs: list[Any], config: Any = None, **options: Any) -> list[Any]:
        return super().batch(inputs, _marked(config), **options)

    async def abatch(self, inputs: list[Any], config: Any = None, **options: Any) -> list[Any]:
        return await super().abatch(inputs, _marked(config), **options)

    def _completed(self, config: RunnableConfig | None, input: Any) -> RunnableConfig | None:
        config = with_caller(self._without_default_limit(config))
        return with_resent_ids(config, input) if self.checkpointer or upstream.checkpointer(config or {}) else config

    def _without_default_limit(self, config: RunnableConfig | None) -> RunnableConfig | None:
        if config and config.get("recursion_limit") == DEFAULT_RECURSION_LIMIT and not _is_chosen(config):
            return {**config, "recursion_limit": (self.config or {})["recursion_limit"]}
        return config


def _is_chosen(config: RunnableConfig) -> bool:
    """Whether the limit is a caller's. LangChain fills in its own along with these keys; a graph has another."""
    configurable = config.get("configurable", {})
    filled_in = all(key in config for key in ("tags", "metadata", "callbacks"))
    return not filled_in or _CHOSEN in configurable or "checkpoint_ns" in configurable


def _marked(config: Any) -> Any:
    """Keeps a caller's limit known as theirs through a method that fills in the config."""
    if isinstance(config, list):
        return [_marked(one) for one in config]
    if config and "recursion_limit" in config and _is_chosen(config):
        return {**config, "configurable": {**config.get("configurable", {}), _CHOSEN: True}}
    return config
