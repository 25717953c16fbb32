import operator
from typing import Annotated, TypedDict

import pytest
from langchain_core.messages import AIMessage, AnyMessage, HumanMessage, SystemMessage
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.errors import InvalidUpdateError
from langgraph.graph import START, MessagesState, StateGraph, add_messages
from pydantic import BaseModel

from langchain_memtools import Conflict, InvalidInput, MemoryStore, Summary, Window, create_memory_agent
from langchain_memtools.graph import load_context, recall_memories, save_messages
from testkit.agents import texts, without_fillers
from testkit.embeddings import FixedEmbeddings
from testkit.graphs import memory_graph, speaking
from testkit.models import ScriptedModel, calls
from testkit.validity import assert_valid

ANN = speaking()


class Appending(TypedDict):
    messages: Annotated[list, operator.add]


@tool
def pay(amount: int) -> str:
    """Pay."""
    return f"paid {amount}"


def echo():
    return ScriptedModel(lambda messages: f"re {messages[-1].text}")


def stored(store, user="ann", session="s1"):
    return texts(store.user(user).session(session).transcript())


def chain(*nodes, state=MessagesState, **options):
    builder = StateGraph(state).add_sequence([(f"step{n}", node) for n, node in enumerate(nodes)])
    return builder.add_edge(START, "step0").compile(**options)


def answering(model):
    return lambda state: {"messages": model.invoke(state["messages"])}


@pytest.mark.parametrize("before", [("load", "recall"), ("recall", "load")])
@pytest.mark.parametrize("sync", [True, False])
async def test_history_then_recall_then_input_and_nothing_piles_up(store, checkpointer, before, sync):
    store.user("ann").remember("Ann drinks green tea")
    model = echo()
    graph = memory_graph(store, model, before=before, strategy=Window(turns=2), checkpointer=checkpointer)
    for n in range(5):
        given = {"messages": [SystemMessage(f"Rules {n}"), HumanMessage(f"tea {n}")]}
        result = graph.invoke(given, ANN) if sync else await graph.ainvoke(given, ANN)

    *earlier, recalled, newest = texts(without_fillers(model.requests[-1]))
    assert (earlier, newest) == (["Rules 4", "tea 2", "re tea 2", "tea 3", "re tea 3"], "tea 4")
    assert recalled.startswith("<recalled_memory>") and "green tea" in recalled
    assert stored(store) == [text for n in range(5) for text in (f"tea {n}", f"re tea {n}")]
    assert list(result) == ["messages"]
    assert texts(result["messages"]) == [*earlier, "tea 4", "re tea 4"]


def test_users_with_one_session_id_share_nothing(store):
    store.user("ann").remember("Ann drinks green tea")
    model = echo()
    graph = memory_graph(store, model)
    graph.invoke({"messages": "tea?"}, ANN)
    graph.invoke({"messages": "tea?"}, speaking("bob"))
    assert texts(model.requests[-1]) == ["tea?"]


def test_recall_searches_the_turns_outside_the_window_only(store, checkpointer):
    model = ScriptedModel(lambda messages: "Noted.")
    graph = memory_graph(store, model, strategy=Window(turns=1), checkpointer=checkpointer)
    for text in ["my locker is 41", "the locker key is blue", "which locker?"]:
        store.flush()
        graph.invoke({"messages": text}, ANN)
    recalled = model.requests[-1][-3].text
    assert "41" in recalled and "blue" not in recalled


def test_recall_alone_needs_no_session_and_replaces_the_last_turns(store):
    store.user("ann").remember("Ann drinks green tea")
    store.shared.remember("The tea room closes at five", collection="handbook")
    model = echo()
    nodes = recall_memories(store, knowledge="handbook"), answering(model)
    chain(*nodes).invoke({"messages": "tea?"}, {"configurable": {"user_id": "ann"}})
    assert "green" in model.requests[0][0].text and "five" in model.requests[0][0].text

    graph = chain(*nodes, checkpointer=InMemorySaver())
    for _ in range(3):
        graph.invoke({"messages": "tea?"}, ANN)
    assert ["<recalled" in text for text in texts(model.requests[-1])] == [False] * 4 + [True, False, False]


def test_a_turn_goes_on_when_recall_fails(caplog):
    with MemoryStore(":memory:", embeddings=FixedEmbeddings({"fact": [1, 0]}), index_messages=False) as store:
        store.user("ann").remember("fact")
        assert memory_graph(store, echo()).invoke({"messages": "tea"}, ANN)["messages"][-1].text == "re tea"
    assert "without recalled memories" in caplog.text


@pytest.mark.parametrize("before", [(), ("load",)])
def test_the_same_words_and_the_same_message_object_are_new_turns(store, before):
    graph, message = memory_graph(store, echo(), before=before), HumanMessage("yes")
    for given in (message, message, "yes"):
        graph.invoke({"messages": [given]}, ANN)
    assert stored(store) == ["yes", "re yes"] * 3


@pytest.mark.parametrize("before", [(), ("load", "recall")])
@pytest.mark.parametrize("ids_kept", [True, False])
def test_a_client_may_send_the_conversation_back(store, checkpointer, before, ids_kept):
    store.user("ann").session("s1").add_messages([HumanMessage("old"), AIMessage("re old")])
    graph, messages = memory_graph(store, echo(), before=before, checkpointer=checkpointer), []
    for text in "abc":
        reply = graph.invoke({"messages": [*messages, text]}, ANN)["messages"]
        messages = reply if ids_kept else [(m.type, m.text) for m in reply[-2:]]
    assert stored(store) == ["old", "re old", "a", "re a", "b", "re b", "c", "re c"]


def test_a_thread_from_before_the_nodes_were_added_is_kept(store):
    saver, model = InMemorySaver(), echo()
    chain(answering(model), checkpointer=saver).invoke({"messages": "a"}, ANN)
    memory_graph(store, model, checkpointer=saver).invoke({"messages": "b"}, ANN)
    assert texts(model.requests[-1]) == ["a", "re a", "b"]
    assert stored(store) == ["a", "re a", "b", "re b"]


def test_a_deleted_conversation_does_not_come_back_from_the_checkpointer(store):
    model = echo()
    graph = memory_graph(store, model, checkpointer=InMemorySaver())
    graph.invoke({"messages": "secret"}, ANN)
    store.user("ann").session("s1").delete()
    graph.invoke({"messages": "hi"}, ANN)
    assert (texts(model.requests[-1]), stored(store)) == (["hi"], ["hi", "re hi"])


def test_erase_reaches_the_thread(store):
    saver, config = InMemorySaver(), {"configurable": {"user_id": "ann", "session_id": "s1", "thread_id": "t"}}
    memory_graph(store, echo(), checkpointer=saver).invoke({"messages": "secret"}, config)
    assert store.user("ann").erase(saver)["threads"] == 1
    assert saver.get_tuple(config) is None


def test_another_user_cannot_speak_on_a_thread(store):
    model = echo()
    graph = memory_graph(store, model, checkpointer=InMemorySaver())
    graph.invoke({"messages": "a"}, ANN)
    with pytest.raises(Conflict, match="another user"):
        graph.invoke({"messages": "from bob"}, speaking("bob"))
    graph.invoke({"messages": "b"}, ANN)
    assert texts(model.requests[-1]) == ["a", "re a", "b"]
    assert (stored(store), stored(store, "bob")) == (["a", "re a", "b", "re b"], [])


@pytest.mark.parametrize("approver", [{"user_id": "boss"}, {}])
def test_an_approved_and_edited_call_is_saved_once_for_the_user_who_asked(store, approver):
    model = ScriptedModel([calls("pay", amount=900), "Paid."])
    graph = memory_graph(store, model, [pay], each_step=True, checkpointer=InMemorySaver(), interrupt_before=["tools"])
    asked = graph.invoke({"messages": "pay"}, ANN)["messages"][-1]
    asked.tool_calls[0]["args"] = {"amount": 90}
    graph.update_state(ANN, {"messages": [asked]})
    graph.invoke(None, {"configurable": {"thread_id": "s1", **approver}})
    transcript = store.user("ann").session("s1").transcript()
    assert texts(transcript) == ["pay", "", "paid 90", "Paid."]
    assert transcript[1].tool_calls[0]["args"] == {"amount": 90}
    assert store.users() == ["ann"]


def test_loading_again_inside_a_turn_repeats_nothing(store, checkpointer):
    store.user("ann").remember("b is a letter")
    model = echo()
    load, recall, save = load_context(store), recall_memories(store), save_messages(store)
    graph = chain(load, recall, save, load, recall, answering(model), save, checkpointer=checkpointer)
    for text in "ab":
        graph.invoke({"messages": text}, ANN)
    assert [text[:9] for text in texts(without_fillers(model.requests[-1]))] == ["a", "re a", "<recalled", "b"]
    assert stored(store) == ["a", "re a", "b", "re b"]


def test_a_user_message_added_by_a_node_is_saved_in_its_place(store, checkpointer):
    reply = answering(echo())
    nodes = load_context(store), reply, lambda _: {"messages": "again"}, reply, save_messages(store)
    graph = chain(*nodes, checkpointer=checkpointer)
    for text in "ab":
        graph.invoke({"messages": text}, ANN)
    assert stored(store) == ["a", "re a", "again", "re again", "b", "re b", "again", "re again"]


def test_tool_calls_can_be_left_out(store, checkpointer):
    def steps(state):
        asked = calls("pay", amount=1)
        return {"messages": [asked, pay.invoke(asked.tool_calls[0]), AIMessage("Paid.")]}

    graph = chain(load_context(store), steps, save_messages(store, save_tool_calls=False), checkpointer=checkpointer)
    for text in "ab":
        graph.invoke({"messages": text}, ANN)
    assert stored(store) == ["a", "Paid.", "b", "Paid."]


def test_a_summary_is_sent_and_neither_saved_nor_streamed(store, checkpointer):
    model, strategy = echo(), Summary(ScriptedModel(lambda messages: "the gist"), keep=Window(turns=1))
    graph = memory_graph(store, model, strategy=strategy, checkpointer=checkpointer)
    store.user("ann").remember("d is a letter")
    for text in "abcd":
        streamed = [chunk for chunk, _ in graph.stream({"messages": text}, ANN, stream_mode="messages")]
        assert "".join(texts(streamed)) == f"re {text}"
        assert {chunk.type for chunk in streamed} == {"AIMessageChunk"}
    summary, *rest = texts(without_fillers(model.requests[-1]))
    assert "the gist" in summary and rest[:2] == ["c", "re c"]
    assert len(stored(store)) == 8


def test_an_agent_between_the_nodes_is_not_saved_twice(store, checkpointer):
    model = echo()
    agent = create_memory_agent(model, store=store, system_prompt="")
    nodes = save_messages(store), agent, lambda _: {"messages": AIMessage("bye")}, save_messages(store)
    graph = chain(*nodes, checkpointer=checkpointer)
    for text in "ab":
        graph.invoke({"messages": text}, ANN)
    assert texts(without_fillers(model.requests[-1])) == ["a", "re a\n\nbye", "b"]
    assert stored(store) == ["a", "re a", "bye", "b", "re b", "bye"]


def test_an_agent_does_not_save_what_the_nodes_loaded_or_recalled(store, checkpointer):
    store.user("ann").remember("Ann drinks green tea")
    agent = create_memory_agent(echo(), store=store)
    graph = chain(load_context(store), recall_memories(store), agent, save_messages(store), checkpointer=checkpointer)
    for text in ("tea", "more tea"):
        graph.invoke({"messages": text}, ANN)
    assert stored(store) == ["tea", "re tea", "more tea", "re more tea"]


def test_as_a_subgraph_it_hands_back_only_the_new_messages(store, checkpointer):
    store.user("ann").session("s1").add_messages([HumanMessage("old"), AIMessage("re old")])
    model = echo()
    parent = chain(memory_graph(store, model), checkpointer=checkpointer)
    results = [parent.invoke({"messages": text}, ANN) for text in "ab"]
    assert texts(model.requests[-1]) == ["old", "re old", "a", "re a", "b"]
    assert texts(results[-1]["messages"]) == (["a", "re a"] if checkpointer else []) + ["b", "re b"]
    assert stored(store) == ["old", "re old", "a", "re a", "b", "re b"]


def test_inside_a_tool_it_leaves_the_conversation_alone(store):
    inner_model = echo()
    inner = memory_graph(store, inner_model)

    @tool
    def ask() -> str:
        """Ask."""
        return inner.invoke({"messages": "inner"})["messages"][-1].text

    create_memory_agent(ScriptedModel([calls("ask"), "Done."]), [ask], store=store).invoke({"messages": "go"}, ANN)
    assert (texts(inner_model.requests[0]), stored(store)) == (["inner"], ["go", "", "re inner", "Done."])


def test_a_pydantic_state_and_ids_in_the_runtime_context(store):
    class State(BaseModel):
        messages: Annotated[list[AnyMessage], add_messages]

    model = echo()
    graph = memory_graph(store, model, state=State)
    for text in "ab":
        graph.invoke({"messages": [HumanMessage(text)]}, context={"user_id": "ann", "session_id": "s1"})
    assert texts(model.requests[-1]) == ["a", "re a", "b"]
    assert_valid(store.user("ann").session("s1").transcript())


def test_a_state_that_only_appends(store, checkpointer):
    store.user("ann").remember("Ann drinks green tea")
    model = ScriptedModel([calls("pay", amount=1), "Paid."] * 2)
    graph = memory_graph(store, model, [pay], state=Appending, each_step=True, checkpointer=checkpointer)
    for _ in range(2):
        result = graph.invoke({"messages": [HumanMessage("tea")]}, ANN)
    assert "green" in model.requests[-1][4].text
    assert texts(result["messages"]) == stored(store) == ["tea", "", "paid 1", "Paid."] * 2


def test_a_node_names_itself(store):
    builder = StateGraph(MessagesState).add_sequence(
        [load_context(store), recall_memories(store), save_messages(store)]
    )
    assert list(builder.nodes) == ["load_context", "recall_memories", "save_messages"]


def test_mistakes_are_named(store):
    with pytest.raises(InvalidInput, match="no session id"):
        memory_graph(store, echo()).invoke({"messages": "hi"})
    with pytest.raises(InvalidInput, match="add_messages"):
        chain(load_context(store), state=Appending).invoke({"messages": ["hi"]}, ANN)
    with pytest.raises(InvalidInput, match="MemoryStore"):
        load_context("memory.db")
    side_by_side = StateGraph(MessagesState).add_node(load_context(store)).add_node(recall_memories(store))
    with pytest.raises(InvalidUpdateError):
        side_by_side.add_edge(START, "load_context").add_edge(START, "recall_memories").compile().invoke(
            {"messages": "hi"}, ANN
        )
