import pytest
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.errors import GraphRecursionError

from langchain_memtools import MemoryStore, Summary, Window
from testkit.agents import texts
from testkit.graphs import memory_graph, speaking
from testkit.models import ScriptedModel, calls
from testkit.validity import assert_valid

ANN = speaking()


@pytest.fixture
def store(url):
    with MemoryStore(url) as store:
        yield store


@tool
def reserve(room: str) -> str:
    """Reserve a room."""
    return "ticket 5817"


def asking(*ids):
    return AIMessage("", tool_calls=[{"name": "reserve", "args": {"room": id}, "id": id} for id in ids])


def result(id):
    return ToolMessage(f"result {id}", tool_call_id=id)


def test_every_window_holds_whole_turns(store):
    turns = [
        [HumanMessage("q1"), AIMessage("a1")],
        [HumanMessage("q2"), asking("a", "b"), result("a"), result("b"), AIMessage("a2")],
        [HumanMessage("q3"), *(step for id in "cde" for step in (asking(id), result(id))), AIMessage("a3")],
        [HumanMessage("q4"), AIMessage("a4")],
    ]
    tails = [[message.text for turn in turns[start:] for message in turn] for start in range(4)]
    for size in range(1, 21):
        chat, model = store.user("ann").session(size), ScriptedModel(["ok"])
        chat.add_messages([message for turn in turns for message in turn])
        graph = memory_graph(store, model, before=["load"], strategy=Window(messages=size))
        graph.invoke({"messages": "q5"}, speaking(session=size))
        assert_valid(model.requests[0])
        assert texts(model.requests[0]) == [*next((t for t in tails if len(t) <= size), tails[-1]), "q5"]
        assert texts(chat.transcript()) == [*tails[0], "q5", "ok"]


@pytest.mark.parametrize("each_step", [True, False])
async def test_a_tool_result_survives_a_restart(url, each_step):
    model = ScriptedModel([calls("reserve", room="B2"), "Booked.", "5817"])
    for text in ("Book B2", "Number?"):
        async with MemoryStore(url) as store:
            await memory_graph(store, model, [reserve], each_step=each_step).ainvoke({"messages": text}, ANN)
    assert texts(model.requests[-1]) == ["Book B2", "", "ticket 5817", "Booked.", "Number?"]
    assert model.requests[-1][1].tool_calls[0]["args"] == {"room": "B2"}


@pytest.mark.parametrize("checkpointed", [True, False])
def test_a_call_without_a_result_is_repaired_on_read_only(store, checkpointed):
    chat, model = store.user("ann").session("s1"), ScriptedModel(["Yes.", "Bye."])
    chat.add_messages([HumanMessage("go"), asking("a", "b"), result("a")])
    before = chat.transcript()
    graph = memory_graph(
        store, model, [reserve], before=["load"], checkpointer=InMemorySaver() if checkpointed else None
    )
    for text in ("still there?", "bye"):
        graph.invoke({"messages": text}, ANN)
        assert_valid(model.requests[-1])
        repair = model.requests[-1][3]
        assert (repair.tool_call_id, repair.status) == ("b", "error") and "unknown" in repair.text
    assert chat.transcript()[:3] == before
    assert texts(chat.transcript()[3:]) == ["still there?", "Yes.", "bye", "Bye."]


@pytest.mark.parametrize(("each_step", "checkpointed"), [(True, False), (True, True), (False, True)])
def test_the_steps_before_a_recursion_limit_are_kept_and_the_next_turn_is_valid(store, each_step, checkpointed):
    model = ScriptedModel(lambda messages: "Stopped." if messages[-1].text == "stop" else calls("reserve", room="B2"))
    saver = InMemorySaver() if checkpointed else None
    graph = memory_graph(store, model, [reserve], before=["load"], each_step=each_step, checkpointer=saver)
    limited = ANN | {"recursion_limit": 11 if each_step else 6}  # just after the third call is made
    with pytest.raises(GraphRecursionError):
        graph.invoke({"messages": "poll"}, limited)
    assert graph.invoke({"messages": "stop"}, limited)["messages"][-1].text == "Stopped."
    assert_valid(model.requests[-1])
    steps = ["", "ticket 5817", "", "ticket 5817", ""]
    assert texts(store.user("ann").session("s1").transcript()) == ["poll", *steps, "stop", "Stopped."]


@pytest.mark.parametrize("provider", ["openai_server", "anthropic_server"])
def test_real_clients_accept_a_summary_recall_and_tool_calls(request, provider, sqlite_url):
    server = request.getfixturevalue(provider)
    server.script([reply for _ in range(4) for reply in (calls("reserve", room="B2"), "Booked.")])
    with MemoryStore(sqlite_url) as store:
        store.user("ann").remember("Ann's usual room is B2")
        strategy = Summary(ScriptedModel(lambda messages: "the gist"), keep=Window(turns=1))
        graph = memory_graph(store, server.chat_model().bind_tools([reserve]), [reserve], strategy=strategy)
        for _ in range(4):
            graph.invoke({"messages": [("system", "Be brief."), ("user", "My usual room")]}, ANN)
    assert server.refusals == []
    assert all(part in str(server.requests[-1]) for part in ("the gist", "usual room is B2", "5817"))
