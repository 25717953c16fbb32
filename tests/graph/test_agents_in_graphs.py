import pytest
from langchain.tools import ToolRuntime, tool
from langchain_core.messages import AIMessage, HumanMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.store.memory import InMemoryStore

from langchain_memtools import Conflict, create_memory_agent
from langchain_memtools.conversations.reconcile import align, stored_exchanges
from langchain_memtools.graph import GraphStore
from langchain_memtools.store.internals import conversation_of
from testkit.agents import texts, without_fillers
from testkit.graphs import speaking
from testkit.models import ScriptedModel, calls
from testkit.validity import assert_valid


@tool
def look() -> str:
    """Look."""
    return "seen"


@tool
def set_theme(theme: str, runtime: ToolRuntime) -> str:
    """Set the theme."""
    runtime.store.put(("users", "ann"), "theme", {"name": theme})
    return "set"


def worker(name):
    """Calls a tool, then answers with its name and the user's message."""

    def reply(messages):
        asked = next(message.text for message in reversed(without_fillers(messages)) if message.type == "human")
        return f"{name} {asked}" if messages[-1].type == "tool" else calls("look")

    return ScriptedModel(reply)


@pytest.fixture(params=["sync", "async"])
def converse(request, store, checkpointer):
    """Runs three turns through a graph of agents, and returns the transcript."""

    async def run(models, edges):
        builder = StateGraph(MessagesState)
        for name, model in models.items():
            builder.add_node(name, create_memory_agent(model, [look], store=store, system_prompt=""))
        for edge in edges:
            builder.add_edge(*edge)
        graph = builder.compile(checkpointer=checkpointer)
        for text in ("a", "b", "b"):
            given = {"messages": text}, speaking()
            graph.invoke(*given) if request.param == "sync" else await graph.ainvoke(*given)
        for model in models.values():
            for sent in model.requests:
                assert_valid(sent)
        return store.user("ann").session("s1").transcript()

    return run


async def test_the_agent_as_a_subgraph(converse):
    model = worker("one")
    transcript = await converse({"one": model}, [(START, "one")])
    assert texts(transcript) == [text for said in "abb" for text in (said, "", "seen", f"one {said}")]
    assert texts(model.requests[-1]) == texts(transcript)[:-1]


async def test_two_agents_in_sequence(converse):
    models = {"one": worker("one"), "two": worker("two")}
    transcript = await converse(models, [(START, "one"), ("one", "two")])
    turns = [[said, "", "seen", f"one {said}", "", "seen", f"two {said}"] for said in "abb"]
    assert texts(transcript) == [text for turn in turns for text in turn]
    # The first agent's answer and the second's call are sent as one message.
    joined = [text for said in "abb" for text in (said, "", "seen", f"one {said}", "seen", f"two {said}")]
    assert texts(models["two"].requests[-1]) == joined[:-1]

    assert {request[-1].type for request in models["two"].requests} == {"human", "tool"}


async def test_two_agents_side_by_side(converse):
    models = {"one": worker("one"), "two": worker("two")}
    transcript = texts(await converse(models, [(START, "one"), (START, "two")]))
    assert len(transcript) == 21
    for start, said in zip((0, 7, 14), "abb", strict=True):
        assert transcript[start] == said
        assert sorted(transcript[start + 1 : start + 7]) == ["", "", f"one {said}", "seen", "seen", f"two {said}"]
    for model in models.values():
        sent = without_fillers(model.requests[-1])
        assert [message.text for message in sent if message.type == "human"] == [
            "a",
            "b",
            "b",
        ]
        assert texts(sent).count("seen") == 5


def test_a_thread_is_not_saved_again_when_an_agent_alongside_has_begun_a_turn_in_the_same_words(store):
    chat = store.user("ann").session("s1")
    thread = [HumanMessage("b", id="1"), AIMessage("one", id="2"), AIMessage("two", id="3"), HumanMessage("b", id="4")]
    chat.add_messages([*thread, AIMessage("one", id="5")])
    assert align(thread, stored_exchanges(conversation_of(chat).rows())).unsaved == thread[3:]


def test_steps_that_a_graph_lists_in_another_order_are_not_saved_again(store):
    chat, (one, two) = store.user("ann").session("s1"), [AIMessage(text, id=text) for text in ("one", "two")]
    chat.add_messages([HumanMessage("a", id="a"), two, one])
    assert chat.add_new([HumanMessage("a", id="a"), one, two, HumanMessage("b")]) == 1


@pytest.mark.parametrize("own", [None, InMemoryStore()])
def test_tools_get_a_graph_store(store, own):
    model = ScriptedModel([calls("set_theme", theme="dark"), "Done."])
    create_memory_agent(model, [set_theme], store=store, graph_store=own).invoke({"messages": "dark"}, speaking())
    assert (own or GraphStore(store)).get(("users", "ann"), "theme").value == {"name": "dark"}
    assert store.user("ann").erase()["graph_items"] == (0 if own else 1)


def test_a_turn_that_does_not_use_the_graph_store_never_calls_it(store, monkeypatch):
    used = []
    monkeypatch.setattr(GraphStore, "batch", lambda self, ops: used.append(ops))
    agent = create_memory_agent(worker("one"), [look], store=store)
    assert agent.invoke({"messages": "a"}, speaking())["messages"][-1].text == "one a"
    assert isinstance(agent.store, GraphStore) and used == []


def checkpointed_parent(store, **options):
    builder = StateGraph(MessagesState)
    builder.add_node("agent", create_memory_agent(ScriptedModel(lambda messages: "ok"), store=store))
    return builder.add_edge(START, "agent").compile(checkpointer=InMemorySaver(), **options)


@pytest.mark.parametrize("durability", ["async", "exit"])
@pytest.mark.parametrize("mode", ["sync", "async"])
async def test_another_user_on_the_parents_thread_is_refused(store, mode, durability):
    graph = checkpointed_parent(store)
    graph.invoke({"messages": "My code is 4411"}, speaking("ann"))
    given = {"messages": "Hello"}, speaking("bob")
    for _ in range(2):
        with pytest.raises(Conflict):
            if mode == "sync":
                graph.invoke(*given, durability=durability)
            else:
                await graph.ainvoke(*given, durability=durability)
    assert store.user("bob").session("s1").transcript() == []
    assert graph.invoke({"messages": "Still mine"}, speaking("ann"))["messages"][-1].text == "ok"


def test_the_parents_thread_does_not_bring_back_deleted_messages(store):
    graph, chat = checkpointed_parent(store), store.user("ann").session("s1")
    graph.invoke({"messages": "Hello"}, speaking())
    for message in graph.invoke({"messages": "My code is 4411"}, speaking())["messages"][2:]:
        chat.delete_message(message.id)
    graph.invoke({"messages": "Bye"}, speaking())
    assert texts(chat.transcript()) == ["Hello", "ok", "Bye", "ok"]


def test_an_agent_that_starts_after_a_pause_does_not_give_the_turn_to_whoever_resumed(store):
    graph = checkpointed_parent(store, interrupt_before=["agent"])
    graph.invoke({"messages": "My code is 4411"}, speaking("ann"))
    with pytest.raises(Conflict):
        graph.invoke(None, speaking("boss"))
    graph.invoke(None, speaking("ann"))
    assert store.user("boss").session("s1").transcript() == []
    assert texts(store.user("ann").session("s1").transcript()) == ["My code is 4411", "ok"]
