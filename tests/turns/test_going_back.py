"""The model sees what the user sees, after an edit, a regeneration or time travel."""

import pytest
from langchain.agents.middleware import before_model
from langchain_core.messages import AIMessage, HumanMessage, RemoveMessage
from langgraph.graph.message import REMOVE_ALL_MESSAGES
from langgraph.types import Command, interrupt

from testkit.adapters import AGENTS, GRAPHS, program
from testkit.agents import reserve, texts, without_fillers
from testkit.models import ScriptedModel, calls


def shown(*said):
    """A client's history, without ids."""
    return [("ai" if text.startswith("a") else "human", text) for text in said]


@pytest.fixture(params=GRAPHS)
def kind(request):
    return request.param


@pytest.fixture
def client(kind, memory_store, model):
    running = program(kind, memory_store, model)
    running.say(shown("q1"))
    running.say(shown("q1", "a1", "q2"))
    return running


@pytest.fixture
def thread(kind, memory_store, model):
    running = program(kind, memory_store, model, threads=True)
    for text in ("q1", "q2"):
        running.say([HumanMessage(text, id=text)])
    return running


def sent(model):
    return texts(without_fillers(model.requests[-1]))


@pytest.mark.parametrize("again", ["q2 edited", "q2"])
def test_a_client_edits_or_regenerates(client, chat, model, again):
    client.say(shown("q1", "a1", again))
    assert sent(model) == ["q1", "a1", again]
    assert texts(chat.transcript()) == ["q1", "a1", again, "a3"]
    assert [(e.message.text, e.current) for e in chat.branches(chat.events()[2].id)] == [("q2", False), (again, True)]


def test_a_client_goes_back_to_an_earlier_version(client, chat, model):
    client.say(shown("q1", "a1", "q2"))
    client.say(shown("q1", "a1", "q2", "a2", "q3"))
    assert sent(model) == ["q1", "a1", "q2", "a2", "q3"]
    assert len(chat.branches(chat.events()[2].id)) == 2


def test_a_client_edits_far_back(kind, memory_store, chat, model):
    history = [text for n in range(100) for text in (f"q{n}", f"a for {n}")]
    chat.add_messages(shown(*history))
    program(kind, memory_store, model).say(shown(*history[:6], "q3 edited"))
    assert sent(model) == [*history[:6], "q3 edited"]


@pytest.mark.parametrize(
    "given",
    [["q3"], ["q2"], ["q1"], ["q2", "a2", "q3"], ["a2", "q3"], ["a1", "q3"], ["q2", "a2 (as rendered)", "q3"]],
    ids=" ".join,
)
def test_a_trimmed_history_makes_no_branch(client, chat, model, given):
    client.say(shown(*given))
    assert sent(model) == ["q1", "a1", "q2", "a2", given[-1]]
    assert texts(chat.transcript()) == [*sent(model), "a3"]


def test_a_trimmed_history_of_identical_turns_makes_no_branch(kind, memory_store, chat):
    running, history = program(kind, memory_store, ScriptedModel(lambda messages: "all right")), []
    for _ in range(5):
        running.say(shown(*history[-4:], "go on"))
        history += ["go on", "all right"]
    assert texts(chat.transcript()) == history


@pytest.mark.parametrize("earlier", [[], [HumanMessage("q1", id="q1"), AIMessage("a1")]], ids=["alone", "with history"])
def test_an_id_with_new_words_is_an_edit(kind, memory_store, model, earlier):
    running = program(kind, memory_store, model)
    for text in ("q1", "q2"):
        running.say([HumanMessage(text, id=text)])
    running.say([*earlier, HumanMessage("q2 edited", id="q2")])
    assert sent(model) == ["q1", "a1", "q2 edited"]


def test_alternatives_with_one_id_can_each_be_chosen(kind, memory_store, chat, model):
    running = program(kind, memory_store, model)
    running.say("q1")
    for _ in range(2):
        running.say([*shown("q1", "a1"), HumanMessage("q2", id="q2")])
    chat.switch(chat.branches("q2")[0].id)
    assert texts(chat.transcript()) == ["q1", "a1", "q2", "a2"]


@pytest.mark.parametrize("kind", [*GRAPHS, "agent on a history"])
@pytest.mark.parametrize("failed", [[], ["[unwelcome]"], ["[unwelcome]", "an error occurred"], ["[unwelcome]", "see?"]])
def test_a_client_may_go_on_showing_a_message_that_failed(client, chat, model, failed):
    with pytest.raises(RuntimeError):
        client.say(shown("q1", "a1", "q2", "a2", "[unwelcome]", *(["see?"] if "see?" in failed else [])))
    client.say(shown("q1", "a1", "q2", "a2", *failed, "q3"))
    assert sent(model) == ["q1", "a1", "q2", "a2", "q3"]
    client.say(shown("q1", "a1", "q2", "a2", *failed, "q3", "a4", "q4"))
    assert sent(model) == texts(chat.context())[:-1] == ["q1", "a1", "q2", "a2", "q3", "a4", "q4"]


@pytest.mark.parametrize("kind", [*GRAPHS, "agent on a history"])
@pytest.mark.parametrize("again", ["q1", "q1 edited"])
def test_an_input_of_two_messages_is_whole_when_it_is_tried_again(kind, memory_store, again):
    model = ScriptedModel([OSError(), "a1"])
    running = program(kind, memory_store, model)
    with pytest.raises(OSError):
        running.say(shown("pasted text", "q1"))
    running.say(shown("pasted text", again))
    assert sent(model) == ["pasted text", again]


def test_words_that_failed_once_stay_in_a_turn_that_was_answered(kind, memory_store):
    model = ScriptedModel(["a1", OSError(), "a2"])
    running = program(kind, memory_store, model)
    running.say("yes")
    with pytest.raises(OSError):
        running.say(shown("yes", "a1", "yes"))
    running.say(shown("yes", "a1", "yes", "q2"))
    assert sent(model) == ["yes", "a1", "q2"]


def test_a_failed_message_that_is_sent_again_is_stored_once(kind, memory_store, chat):
    running, question = program(kind, memory_store, ScriptedModel([OSError(), "a1"])), HumanMessage("q1", id="q1")
    with pytest.raises(OSError):
        running.say([question])
    running.say([question])
    assert [(event.message.text, event.unanswered) for event in chat.events()] == [("q1", False), ("a1", False)]


def test_a_client_without_ids_edits_on_a_thread(thread, chat, model):
    thread.say(shown("q1", "a1", "q2 edited"))
    assert sent(model) == ["q1", "a1", "q2 edited"]
    thread.say("q3")
    assert texts(chat.transcript()) == ["q1", "a1", "q2 edited", "a3", "q3", "a4"]


def test_an_edit_on_a_thread(thread, chat, model):
    thread.say([HumanMessage("q2 edited", id="q2")])
    assert sent(model) == ["q1", "a1", "q2 edited"]
    thread.say("q3")
    assert texts(chat.transcript()) == ["q1", "a1", "q2 edited", "a3", "q3", "a4"]


@pytest.mark.parametrize("removed", [["q1"], ["q1", "a1"], ["a1"], ["q2", "a2"], ["q1", "a1", "q2"]], ids=" ".join)
def test_what_update_state_removes_is_not_sent(thread, memory_store, model, removed):
    graph, config = thread.runnable, thread.config()
    held = graph.get_state(config).values["messages"]
    graph.update_state(config, {"messages": [RemoveMessage(m.id) for m in held if m.text in removed]})
    thread.say("q3")
    assert [text for text in sent(model) if "<" not in text] == [
        *(text for text in ("q1", "a1", "q2", "a2") if text not in removed),
        "q3",
    ]
    assert memory_store.user("ann").export()["counts"]["messages"] == 6


@pytest.mark.parametrize("which", ["q1", "a1", "q2", "a2"])
def test_what_update_state_rewords_is_sent_as_it_now_is(thread, model, which):
    graph, config = thread.runnable, thread.config()
    old = next(m for m in graph.get_state(config).values["messages"] if m.text == which)
    graph.update_state(config, {"messages": [old.model_copy(update={"content": "reworded"})]})
    thread.say("q3")
    assert sent(model) == ["reworded" if text == which else text for text in ("q1", "a1", "q2", "a2", "q3")]


def checkpoints(thread, *last):
    """Those at which the thread ends with these messages, oldest first."""
    history = list(thread.runnable.get_state_history(thread.config()))[::-1]
    found = [state for state in history if tuple(texts(state.values.get("messages", []))[-1:]) == last]
    return [{"configurable": thread.config()["configurable"] | state.config["configurable"]} for state in found]


@pytest.mark.parametrize("question", ["q1", "q2"])
def test_a_replay_from_any_checkpoint_before_a_reply_makes_a_branch(thread, chat, model, question):
    before = ["q1", "a1", "q2"][: 1 if question == "q1" else 3]
    for config in checkpoints(thread, question):
        thread.run(None, config)
        assert sent(model) == before
        assert texts(chat.transcript()) == [*before, f"a{len(model.requests)}"]
    reply = f"a{len(model.requests)}"
    thread.say("next")
    assert sent(model) == [*before, reply, "next"]


def test_new_input_at_an_earlier_checkpoint_makes_a_branch_and_a_later_one_brings_the_old_back(thread, chat, model):
    end = checkpoints(thread, "a2")[-1]
    thread.run({"messages": "q2 edited"}, checkpoints(thread, "a1")[-2])
    assert sent(model) == ["q1", "a1", "q2 edited"]
    thread.run({"messages": "q3"}, end)
    assert sent(model) == ["q1", "a1", "q2", "a2", "q3"]
    assert len(chat.branches("q2")) == 2


def test_a_checkpointer_that_has_lost_the_thread_makes_no_branch(thread, model):
    thread.runnable.checkpointer.delete_thread(thread.config()["configurable"]["thread_id"])
    thread.say("q3")
    assert sent(model) == ["q1", "a1", "q2", "a2", "q3"]


def test_a_thread_that_is_trimmed_with_its_input_makes_no_branch(thread, model):
    thread.say([RemoveMessage("q1"), HumanMessage("q3")])
    assert sent(model) == ["q1", "a1", "q2", "a2", "q3"]


def test_a_reply_to_a_message_that_was_edited_meanwhile_joins_its_own_branch(memory_store, chat):
    def slow(messages):
        chat.rewind(messages[-1].id)
        chat.add_messages(shown("q1 edited", "a new one"))
        return "a late one"

    program("agent", memory_store, ScriptedModel([slow])).say([HumanMessage("q1", id="q1")])
    assert texts(chat.transcript()) == ["q1 edited", "a new one"]
    chat.switch("q1")
    assert texts(chat.context()) == ["q1", "a late one"]


def test_an_edit_of_an_input_of_two_messages(client, model):
    client.say(shown("q1", "a1", "q2", "a2", "pasted text", "q3"))
    client.say(shown("q1", "a1", "q2", "a2", "pasted text", "q3 edited"))
    assert sent(model) == ["q1", "a1", "q2", "a2", "pasted text", "q3 edited"]


def test_a_client_edits_a_message_by_its_id_and_keeps_what_follows(kind, memory_store, chat, model):
    running, history = program(kind, memory_store, model), []
    for id, text in enumerate(["q1", "I live in Oslo", "q3", "q4"]):
        if text == "q3":
            history[2] = HumanMessage("I live in Bergen", id="m1")
        history.append(HumanMessage(text, id=f"m{id}"))
        history.append(AIMessage(running.say(history)["messages"][-1].text))
    assert sent(model) == ["q1", "a1", "I live in Bergen", "a2", "q3", "a3", "q4"]
    assert len(chat.branches("m1")) == 2


def test_a_fork_that_edits_a_reply_leaves_the_old_branch_as_it_was(thread, model):
    end, fork = checkpoints(thread, "a2")[-1], checkpoints(thread, "a1")[0]
    reply = thread.runnable.get_state(fork).values["messages"][-1]
    forked = thread.runnable.update_state(fork, {"messages": [AIMessage("edited", id=reply.id)]})
    thread.run(None, {"configurable": fork["configurable"] | forked["configurable"]})
    thread.say("q3")
    assert sent(model) == ["q1", "edited", "q3"]
    thread.run({"messages": "q4"}, end)
    assert sent(model) == ["q1", "a1", "q2", "a2", "q4"]


@pytest.mark.parametrize("kind", [*AGENTS, "agent on a history"])
def test_trimming_that_spares_the_first_message_does_not_save_it_again(kind, memory_store, chat):
    @before_model
    def trim(state, runtime):
        first, *rest = state["messages"]
        return {"messages": [RemoveMessage(REMOVE_ALL_MESSAGES), first, *rest[-2:]]}

    model = ScriptedModel(["a1", calls("reserve", room="B2"), "a2"])
    running = program(kind, memory_store, model, [reserve], middleware=[trim], threads=True)
    running.say("q1")
    running.say("q2")
    assert texts(chat.transcript()) == ["q1", "a1", "q2", "", "ticket 5817 for B2", "a2"]


def remove(thread, *removed):
    held = thread.runnable.get_state(thread.config()).values["messages"]
    thread.runnable.update_state(
        thread.config(), {"messages": [RemoveMessage(m.id) for m in held if m.text in removed]}
    )


def test_what_is_removed_after_a_failed_turn_is_not_sent(thread, model):
    with pytest.raises(RuntimeError):
        thread.say("[unwelcome]")
    remove(thread, "q1", "a1")
    thread.say("q3")
    assert sent(model) == ["q2", "a2", "q3"]


@pytest.mark.parametrize("kind", AGENTS)
def test_an_edit_on_a_thread_after_a_failed_turn(thread, model):
    with pytest.raises(RuntimeError):
        thread.say("[unwelcome]")
    thread.say([HumanMessage("q2 edited", id="q2")])
    assert sent(model) == ["q1", "a1", "q2 edited"]


def test_what_is_removed_during_a_pause_is_not_sent_in_later_turns(kind, memory_store):
    def ask() -> str:
        """Waits for a person."""
        return interrupt("Go on?")

    model = ScriptedModel(["a1", calls("ask"), "a2", "a3"])
    thread = program(kind, memory_store, model, [ask], threads=True)
    thread.say("q1")
    thread.say("q2")
    remove(thread, "q1", "a1")
    thread.run(Command(resume="yes"), thread.config())
    thread.say("q3")
    assert not {"q1", "a1"} & set(sent(model))


def test_time_travel_to_before_a_turn_that_failed_after_a_tool(kind, memory_store):
    model = ScriptedModel(["a1", calls("reserve", room="B2"), OSError(), "a2"])
    thread = program(kind, memory_store, model, [reserve], threads=True)
    thread.say("q1")
    end = checkpoints(thread, "a1")[-1]
    with pytest.raises(OSError):
        thread.say("q2")
    thread.run({"messages": "q2 edited"}, end)
    assert sent(model) == ["q1", "a1", "q2 edited"]


@pytest.mark.parametrize("before", [[], ["q1", "a1"]], ids=["trimmed", "whole"])
def test_a_client_keeps_the_old_reply_when_regenerating_fails(client, kind, memory_store, model, before):
    with pytest.raises(OSError):
        program(kind, memory_store, ScriptedModel([OSError()])).say(shown("q1", "a1", "q2"))
    client.say(shown(*before, "q2", "a2", "q3"))
    assert sent(model) == ["q1", "a1", "q2", "a2", "q3"]


@pytest.fixture
def moved(kind, memory_store, chat, model):
    """Sends a stored history again, with other words in the place of one message."""

    def resend(stored, given, place=2):
        history = ["q1", "a1", "q2", "a2", "q3", "a3"]
        history[place] = stored
        chat.add_messages(shown(*history))
        program(kind, memory_store, model).say(shown(*history[:place], given, *history[place + 1 :], "q4"))
        return sent(model)

    return resend


@pytest.mark.parametrize("place", [0, 2, 4])
def test_a_client_without_ids_edits_a_message_and_keeps_what_follows(moved, chat, place):
    expected = ["q1", "a1", "q2", "a2", "q3", "a3", "q4"]
    expected[place] = "I live in Bergen"
    assert moved("I live in Oslo", "I live in Bergen", place) == expected
    assert len(chat.branches(chat.events()[place].id)) == 2


@pytest.mark.parametrize(
    ("stored", "given"),
    [
        ("Mail <EMAIL> today", "Mail ann@example.com today"),
        ("Some context. Where is it?", "Where is it?"),
        ("Here is the whole long text", "Here is the [truncated]"),
    ],
)
def test_a_message_that_a_program_changed_is_no_edit(moved, stored, given):
    assert moved(stored, given) == ["q1", "a1", stored, "a2", "q3", "a3", "q4"]


@pytest.mark.parametrize("threads", [False, True])
def test_an_edit_of_only_the_image(kind, memory_store, chat, model, threads):
    def asking(name):
        image = {"type": "image", "url": f"https://example.com/{name}.png"}
        return [HumanMessage([{"type": "text", "text": "What is this?"}, image], id="q1")]

    running = program(kind, memory_store, model, threads=threads)
    running.say(asking("cat"))
    running.say(asking("dog"))
    assert sent(model) == ["What is this?"]
    assert "dog.png" in repr(model.requests[-1])
    assert len(chat.branches("q1")) == 2


def test_an_edit_by_an_id_that_langchain_made_up(kind, memory_store, model):
    running, first = program(kind, memory_store, model), HumanMessage("I live in Oslo")
    running.say([first])
    running.say([HumanMessage("I live in Bergen", id=first.id)])
    assert sent(model) == ["I live in Bergen"]
