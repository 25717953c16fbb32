"""A test for each thing that `upstream.py` assumes of LangGraph and LangChain, so that a change fails by name."""

import inspect

import pytest
from langchain.agents import create_agent
from langchain_classic.agents import AgentExecutor
from langchain_classic.memory import ConversationBufferMemory
from langchain_core.chat_history import InMemoryChatMessageHistory
from langchain_core.runnables import ensure_config
from langchain_core.runnables.history import RunnableWithMessageHistory
from langchain_core.tracers.run_collector import RunCollectorCallbackHandler
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.graph.state import CompiledStateGraph

from langchain_memtools import upstream
from testkit.agents import texts
from testkit.classic import QUIET
from testkit.models import ScriptedModel

pytestmark = pytest.mark.filterwarnings(QUIET)
THREAD = {"configurable": {"thread_id": "t"}}


def graph_of(*nodes, **options):
    builder = StateGraph(MessagesState)
    for number, node in enumerate(nodes):
        builder.add_node(f"n{number}", node).add_edge(START, f"n{number}")
    return builder.compile(**options)


def watching(probe):
    """A node that records what `probe` makes of its config, and the record."""
    seen = []
    return lambda state, config: seen.append(probe(config)), seen


def test_graph_state():
    node, seen = watching(lambda config: [upstream.graph_state(config, keys) for keys in (["messages"], ["absent"])])
    graph_of(node).invoke({"messages": "hi"})
    assert (texts(seen[0][0]["messages"]), seen[0][1]) == (["hi"], {})


def test_run_context():
    node, seen = watching(upstream.run_context)
    graph_of(node).invoke({"messages": "hi"}, context={"user_id": "ann"})
    assert seen == [{"user_id": "ann"}]


def test_checkpointer_and_is_subgraph():
    node, seen = watching(lambda config: (upstream.checkpointer(config), upstream.is_subgraph(config)))
    saver = InMemorySaver()
    graph_of(node).invoke({"messages": "hi"})
    graph_of(graph_of(node), checkpointer=saver).invoke({"messages": "hi"}, THREAD)
    assert seen == [(None, False), (saver, True)]


async def test_feeds_a_stream():
    node, seen = watching(lambda config: [*map(upstream.feeds_a_stream, config["callbacks"].handlers)])
    graph, traced = graph_of(node), {"callbacks": [RunCollectorCallbackHandler()]}
    graph.invoke({"messages": "hi"}, traced)
    list(graph.stream({"messages": "hi"}, traced, stream_mode="messages"))
    async for _ in graph.astream_events({"messages": "hi"}, traced):
        pass
    assert seen == [[False], [False, True], [False, True]]


def test_root_step():
    node, seen = watching(upstream.root_step)
    parent = graph_of(graph_of(node), graph_of(node))
    for _ in range(2):
        parent.invoke({"messages": "hi"})
    assert None is not seen[0] == seen[1] != seen[2] == seen[3]


def test_error_at():
    saver = InMemorySaver()
    with pytest.raises(ZeroDivisionError):
        graph_of(lambda state: 1 / 0, checkpointer=saver).invoke({"messages": "hi"}, THREAD)
    assert [upstream.error_at(saved).partition("(")[0] for saved in saver.list(THREAD)] == ["ZeroDivisionError", ""]


def test_recompiled_as():
    class Ours(CompiledStateGraph):
        pass

    agent = create_agent(ScriptedModel(["hello"]))
    ours = upstream.recompiled_as(Ours, agent)
    assert (type(ours), vars(ours).keys(), ours.config) == (Ours, vars(agent).keys(), agent.config)
    assert texts(ours.invoke({"messages": "hi"})["messages"]) == ["hi", "hello"]


def test_running_history_and_how_a_run_reads_it():
    steps = []

    class Watched(list):
        def copy(self):
            steps.append("copy")
            return Watched(self)

        def __iadd__(self, more):
            steps.append("add")
            return super().__iadd__(more)

    class History:
        @property
        def messages(self):
            steps.append(upstream.running_history(ensure_config()) is self)
            return Watched()

        def add_messages(self, messages):
            steps.append(upstream.running_history(ensure_config()) is self)

    RunnableWithMessageHistory(ScriptedModel(["hello"]), History).invoke("hi")
    assert steps == [True, "copy", "add", True, True]


def test_question_in():
    memory = ConversationBufferMemory(input_key="question")
    assert upstream.question_in(memory, {"question": "hi", "other": 1}, {"output": "hello"}) == "hi"


def test_is_sync_only():
    from langchain_community.chat_message_histories import SQLChatMessageHistory
    from langchain_postgres import PostgresChatMessageHistory

    postgres = PostgresChatMessageHistory("chat", "00000000-0000-0000-0000-000000000000", sync_connection=object())
    assert upstream.is_sync_only(postgres) and upstream.is_sync_only(SQLChatMessageHistory("s", connection="sqlite://"))
    assert not upstream.is_sync_only(InMemoryChatMessageHistory())


@pytest.mark.parametrize("hook", [name for name in vars(upstream.ExecutorHooks) if name[0] == "_" != name[1]])
def test_executor_hooks(hook):
    ours, theirs = (inspect.signature(getattr(kind, hook)) for kind in (upstream.ExecutorHooks, AgentExecutor))
    assert (len(ours.parameters), list(ours.parameters)[-1]) == (len(theirs.parameters), list(theirs.parameters)[-1])
