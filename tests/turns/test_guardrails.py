"""What a guardrail blocks or removes is nowhere, and harms no later turn."""

import json

import pytest
from langchain.agents.middleware import PIIMiddleware, after_agent, after_model
from langchain.agents.middleware.pii import PIIDetectionError
from langchain_core.messages import AIMessage, HumanMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph

from langchain_memtools import Conflict, Summary, Window, create_memory_agent
from langchain_memtools.graph import load_context, save_messages
from testkit.adapters import AGENTS, program
from testkit.agents import all_text, ids, reserve, texts, without_fillers
from testkit.models import ScriptedModel, calls

CARD = "4111 1111 1111 1111"


def found(store, query):
    store.flush()
    return all_text([hit.message for hit in store.user("ann").recall_messages(query)])


def block_cards(state, runtime=None):
    if CARD in state["messages"][-1].text:
        raise PermissionError("a card number")


@pytest.mark.parametrize("threads", [False, True])
@pytest.mark.parametrize("hook", [after_model, after_agent])
@pytest.mark.parametrize("kind", [*AGENTS, "agent on a history"])
def test_a_blocked_reply_is_nowhere_and_tools_that_ran_stay(memory_store, kind, hook, threads):
    model = ScriptedModel([calls("reserve", room="B2"), f"Paid with {CARD}", "Yes."])
    running = program(kind, memory_store, model, [reserve], middleware=[hook(block_cards)], threads=threads)
    with pytest.raises(PermissionError):
        running.say("Book B2")
    running.say("Booked?")
    assert texts(without_fillers(model.requests[-1])) == ["Book B2", "", "ticket 5817 for B2", "Booked?"]
    assert CARD not in json.dumps(memory_store.user("ann").export()) + found(memory_store, CARD)


def test_a_reply_that_a_node_blocks_is_not_saved_from_the_thread(memory_store, chat):
    model = ScriptedModel([f"It is {CARD}", "Hello."])
    steps = [
        ("load", load_context(memory_store)),
        ("model", lambda state: {"messages": model.invoke(state["messages"])}),
        ("guard", lambda state: block_cards(state)),
        ("save", save_messages(memory_store)),
    ]
    graph = StateGraph(MessagesState).add_sequence(steps).add_edge(START, "load").compile(checkpointer=InMemorySaver())
    with pytest.raises(PermissionError):
        graph.invoke({"messages": "My card?"}, ids(thread_id="t"))
    graph.invoke({"messages": "Hi"}, ids(thread_id="t"))
    assert texts(model.requests[-1]) == ["Hi"]
    assert [(e.message.text, e.unanswered) for e in chat.events()] == [
        ("My card?", True),
        ("Hi", False),
        ("Hello.", False),
    ]


@pytest.mark.parametrize("threads", [False, True])
@pytest.mark.parametrize("with_ids", [False, True])
@pytest.mark.parametrize("typed", ["ann@example.com", "Write to me at ann@example.com please"])
@pytest.mark.parametrize("kind", AGENTS)
def test_a_history_that_is_resent_as_typed_undoes_no_redaction(memory_store, chat, kind, typed, with_ids, threads):
    def history(*said):
        kinds = [HumanMessage, AIMessage] * 3
        return [kinds[n](text, id=f"m{n}" if with_ids else None) for n, text in enumerate(said)]

    model = ScriptedModel([AIMessage("Will do.", id="m1"), AIMessage("Sure.", id="m3"), "Bye."])
    running = program(kind, memory_store, model, middleware=[PIIMiddleware("email")], threads=threads)
    running.say(history(typed))
    running.say(history(typed, "Will do.", "Thanks"))
    running.say(history(typed, "Will do.", "Thanks", "Sure.", "Bye"))
    assert len(chat.transcript()) == 6
    assert "example.com" not in json.dumps(memory_store.user("ann").export()) + repr(model.requests)


def test_a_slow_guardrail_leaves_nothing_in_the_index(memory_store):
    @after_model
    def redact(state, runtime):
        assert "zebra" not in found(memory_store, "zebra")
        return {"messages": [state["messages"][-1].model_copy(update={"content": "[redacted]"})]}

    program("middleware", memory_store, ScriptedModel(["the word is zebra"]), middleware=[redact]).say("The word?")
    assert "zebra" not in found(memory_store, "zebra")


def test_messages_replaced_under_a_key_leave_the_summary_and_the_index(memory_store, chat):
    chat.add_messages([HumanMessage("the word is zebra"), AIMessage("ok"), AIMessage("zebra indeed")], key="k")
    chat.add_messages([HumanMessage("next"), AIMessage("ok")])
    chat.summarize(Summary(ScriptedModel(["About a zebra."]), keep=Window(turns=1)))
    assert "zebra" in found(memory_store, "zebra")
    chat.add_messages([HumanMessage("the word is walrus"), AIMessage("ok")], key="k")
    assert "zebra" not in json.dumps(memory_store.user("ann").export()) + found(memory_store, "zebra")
    assert "walrus" in found(memory_store, "walrus")


@pytest.mark.parametrize("kind", AGENTS)
def test_a_message_that_got_no_reply_stays_in_the_transcript_marked(memory_store, chat, model, kind):
    with pytest.raises(RuntimeError):
        program(kind, memory_store, model).say("My parrot says [unwelcome]")
    assert [(event.message.text, event.unanswered) for event in chat.events()] == [("My parrot says [unwelcome]", True)]
    memory_store.flush()
    program(kind, memory_store, model, recall=True).say("What does my parrot say?", session="s2")
    assert chat.context() == []


@pytest.mark.parametrize("during", ["model", "tool"])
def test_a_user_who_is_erased_during_a_turn_stays_erased(memory_store, during):
    def erasing(reply):
        memory_store.user("ann").erase()
        return reply

    def erase_me() -> str:
        """Erases the user."""
        return erasing("erased")

    remember = calls("remember_knowledge", content="Likes tea")
    script = [lambda messages: erasing(remember)] if during == "model" else [calls("erase_me"), remember]
    agent = create_memory_agent(ScriptedModel([*script, "Done."]), [erase_me], store=memory_store)
    assert agent.invoke({"messages": "I like tea"}, ids())["messages"][-1].text == "Done."
    memory_store.flush()
    assert memory_store.users() == []


def test_another_users_refused_input_leaves_a_thread_that_has_an_agent_node(memory_store, chat, model):
    running = program("agent as a node", memory_store, model, threads=True)
    running.say("mine")
    with pytest.raises(Conflict):
        running.run({"messages": "from bob"}, {"configurable": running.config()["configurable"] | {"user_id": "bob"}})
    result = running.say("mine again")
    assert texts(result["messages"]) == texts(chat.transcript()) == ["mine", "a1", "mine again", "a2"]
    assert "bob" not in repr(model.requests)


@pytest.mark.parametrize("durability", ["async", "exit"])
@pytest.mark.parametrize("intruder", [{"user_id": "bob"}, {"user_id": "ann", "tenant_id": "acme"}, {}])
def test_a_parents_thread_is_one_users_when_the_ids_are_in_the_context(memory_store, model, intruder, durability):
    graph = program("agent as a node", memory_store, model, threads=True).runnable

    def say(text, ids):
        return graph.invoke(
            {"messages": text}, {"configurable": {"thread_id": "t"}}, context=ids, durability=durability
        )

    say("mine", {"user_id": "ann"})
    with pytest.raises(Conflict):
        say("not mine", intruder)
    assert texts(say("mine again", {"user_id": "ann"})["messages"]) == ["mine", "a1", "mine again", "a2"]


@pytest.mark.parametrize("threads", [False, True])
def test_a_reply_with_the_id_of_a_loaded_one_is_kept(memory_store, chat, threads):
    running = program(
        "graph", memory_store, ScriptedModel(lambda messages: AIMessage("pong", id="same")), threads=threads
    )
    for _ in range(3):
        assert running.say("ping")["messages"][-1].text == "pong"
    assert texts(chat.transcript()) == ["ping", "pong"] * 3


@pytest.mark.parametrize("kind", [*AGENTS, "agent on a history"])
def test_a_history_that_is_new_to_the_store_is_saved_as_guardrails_leave_it(memory_store, chat, kind):
    model = ScriptedModel(["Sure.", "Bye."])
    running = program(kind, memory_store, model, middleware=[PIIMiddleware("email")])
    history = [HumanMessage("Write to ann@example.com please", id="m0"), AIMessage("Will do."), HumanMessage("Thanks")]
    running.say(history)
    running.say([*history, AIMessage("Sure."), HumanMessage("Bye")])
    assert len(chat.transcript()) == 6
    assert "example.com" not in json.dumps(memory_store.user("ann").export()) + repr(model.requests)


@pytest.mark.parametrize("kind", [*AGENTS, "agent on a history"])
def test_a_history_that_is_blocked_is_not_saved(memory_store, chat, model, kind):
    running = program(kind, memory_store, model, middleware=[PIIMiddleware("email", strategy="block")])
    with pytest.raises(PIIDetectionError):
        running.say([("human", "I am ann@example.com"), ("ai", "Something went wrong."), ("human", "Hello?")])
    running.say("Hi")
    assert texts(chat.transcript()) == ["Hi", "a1"]


def test_a_history_outlasts_a_first_turn_that_is_blocked_on_its_thread(memory_store, chat, model):
    guard = PIIMiddleware("email", strategy="block")
    running = program("agent", memory_store, model, middleware=[guard], threads=True)
    with pytest.raises(PIIDetectionError):
        running.say([("human", "Old question"), ("ai", "Old answer"), ("human", "I am ann@example.com")])
    running.say("Hi")
    assert texts(chat.transcript()) == ["Old question", "Old answer", "Hi", "a1"]
