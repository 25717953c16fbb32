"""All that the package uses of other libraries beyond their documented interfaces.

Each name here has a test, in tests/test_upstream.py or integration_tests/tools/test_upstream_vector_stores.py.
pyproject.toml bounds the versions that they hold for.
"""

import os
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING, Any, TypeVar, cast

if TYPE_CHECKING:
    from langgraph.checkpoint.base import BaseCheckpointSaver, CheckpointTuple

G = TypeVar("G")
Config = Mapping[str, Any]


def _configured(config: Config, key: str) -> Any:
    return (config.get("configurable") or {}).get(key)


def graph_state(config: Config, keys: Sequence[str]) -> dict[str, Any]:
    """Keys of the state of the graph whose node is running, private ones too. Empty if it lacks any of them."""
    read = _configured(config, "__pregel_read")
    try:
        return dict(read(list(keys))) if read else {}
    except KeyError:
        return {}


def run_context(config: Config) -> Any:
    """What the running graph was given as `context=`."""
    return getattr(_configured(config, "__pregel_runtime"), "context", None)


def checkpointer(config: Config) -> "BaseCheckpointSaver[Any] | None":
    saver: BaseCheckpointSaver[Any] | None = _configured(config, "__pregel_checkpointer")
    return saver


def is_subgraph(config: Config) -> bool:
    """Whether the running node is in a graph that another graph's node started."""
    return "|" in (_configured(config, "checkpoint_ns") or "")


def root_step(config: Config) -> str | None:
    """An id that is the same for all that one step of the outermost graph starts."""
    step: str | None = (_configured(config, "checkpoint_map") or {}).get("")
    return step


def feeds_a_stream(handler: object) -> bool:
    """Whether a callback handler is one that `astream_events`, `astream_log` or a graph's stream reads from."""
    return hasattr(handler, "tap_output_aiter")


def in_langgraph_dev() -> bool:
    """LangGraph Server gives each graph its own store, and `langgraph dev` refuses one that comes with another.

    integration_tests/agent/test_langgraph_server.py tests this.
    """
    return os.environ.get("LANGSMITH_LANGGRAPH_API_VARIANT") == "local_dev"


def error_at(saved: "CheckpointTuple") -> str:
    """The `repr` of what a node that started from that checkpoint raised, or "" if none did."""
    errors = (error for _, channel, error in saved.pending_writes or () if channel == "__error__")
    return next((error if isinstance(error, str) else repr(error) for error in errors), "")


def recompiled_as(kind: type[G], graph: object) -> G:
    """A compiled graph as an instance of a subclass, built as `Pregel.copy` builds one."""
    return kind(**{name: value for name, value in vars(graph).items() if name != "__orig_class__"})


def running_history(config: Config) -> object:
    """The history of the `RunnableWithMessageHistory` that is running, if any."""
    return _configured(config, "message_history")


def question_in(memory: Any, inputs: dict[str, Any], outputs: dict[str, Any]) -> Any:
    """The input that a classic chat memory would save as the user's message."""
    return memory._get_input_output(inputs, outputs)[0]


def is_sync_only(history: Any) -> bool:
    """langchain-postgres's and langchain-community's SQL histories refuse async calls on a sync connection."""
    return getattr(history, "_aconnection", True) is None or not getattr(history, "async_mode", True)


class ExecutorHooks:
    """Lets a subclass of `AgentExecutor` watch its loop, which has no public hooks. List it before that class."""

    def counted(self, iterations: int) -> None:
        """Called before each step, and once more when the loop may stop."""

    def running(self, action: Any) -> AbstractContextManager[list[Any]]:
        """Wraps one tool call. The step is added to the list that it gives."""
        return nullcontext([])

    def finished(self, finish: Any) -> Any:
        return finish

    def _should_continue(self, iterations: int, time_elapsed: float) -> bool:
        self.counted(iterations)
        return bool(cast(Any, super())._should_continue(iterations, time_elapsed))

    def _perform_agent_action(self, tools: Any, colors: Any, agent_action: Any, run_manager: Any = None) -> Any:
        with self.running(agent_action) as steps:
            steps.append(cast(Any, super())._perform_agent_action(tools, colors, agent_action, run_manager))
        return steps[0]

    async def _aperform_agent_action(self, tools: Any, colors: Any, agent_action: Any, run_manager: Any = None) -> Any:
        with self.running(agent_action) as steps:
            steps.append(await cast(Any, super())._aperform_agent_action(tools, colors, agent_action, run_manager))
        return steps[0]

    def _return(self, output: Any, intermediate_steps: Any, run_manager: Any = None) -> Any:
        return cast(Any, super())._return(self.finished(output), intermediate_steps, run_manager)

    async def _areturn(self, output: Any, intermediate_steps: Any, run_manager: Any = None) -> Any:
        return await cast(Any, super())._areturn(self.finished(output), intermediate_steps, run_manager)


def pgvector_distance(store: Any) -> str:
    """The distance strategy of langchain-postgres's `PGVector`."""
    strategy: str = store._distance_strategy
    return strategy


def pgvector_engine(store: Any) -> Any:
    """The SQLAlchemy engine of a `PGVector`, which is an async one in async mode."""
    return store._async_engine if store.async_mode else store._engine


async def pgvector_set_up(store: Any) -> None:
    """Makes the tables of a `PGVector` in async mode, as its own methods do on first use."""
    await store.__apost_init__()


def pgvectorstore_inner(store: Any) -> Any:
    """The `AsyncPGVectorStore` that a `PGVectorStore` wraps, which knows the table and its columns."""
    return store._PGVectorStore__vs


def pgvectorstore_runner(store: Any) -> Any:
    """What runs a coroutine on the background loop of a `PGVectorStore`'s engine and waits. None if it has no loop."""
    return store._engine._run_as_sync if store._engine._loop else None
