"""A turn that was blocked, refused or left paused harms no later one."""

import pytest
from langchain.agents.middleware import HumanInTheLoopMiddleware, PIIMiddleware, after_model, before_agent, before_model
from langchain.agents.middleware.pii import PIIDetectionError
from langchain_core.messages import AIMessage

from testkit.adapters import AGENTS, program
from testkit.agents import reserve, texts, without_fillers
from testkit.models import ScriptedModel, calls

pytestmark = pytest.mark.parametrize("kind", [*AGENTS, "agent on a history"])


def sent(model):
    return texts(without_fillers(model.requests[-1]))


@pytest.mark.parametrize("sync", [True, False])
def test_blocked_input_leaves_the_thread(memory_store, chat, model, kind, sync):
    guard = PIIMiddleware("email", strategy="block")
    running = program(kind, memory_store, model, middleware=[guard], threads=True, sync=sync)
    running.say("q1")
    for _ in range(2):
        with pytest.raises(PIIDetectionError):
            running.say("I am ann@example.com")
    running.say("q2")
    assert texts(running.say("q3")["messages"]) == texts(chat.transcript()) == ["q1", "a1", "q2", "a2", "q3", "a3"]


def test_a_blocked_reply_leaves_the_thread(memory_store, kind):
    @after_model
    def guard(state, runtime):
        if any("@" in message.text for message in state["messages"]):
            raise PermissionError

    running = program(kind, memory_store, ScriptedModel(["bob@example.com", "a2"]), middleware=[guard], threads=True)
    with pytest.raises(PermissionError):
        running.say("q1")
    assert "bob@example.com" not in texts(running.say("q2")["messages"])


def test_two_refused_messages_in_a_row_are_not_sent_again(memory_store, model, kind):
    running = program(kind, memory_store, model, threads=True)
    running.say("q1")
    for text in ("[unwelcome]", "[unwelcome] again"):
        with pytest.raises(RuntimeError):
            running.say(text)
    running.say("q2")
    assert sent(model) == ["q1", "a1", "q2"]


def test_a_user_who_writes_instead_of_approving_is_understood(memory_store, kind):
    model = ScriptedModel([calls("reserve", room="B2"), "a2", "a3"])
    approval = HumanInTheLoopMiddleware({"reserve": True})
    running = program(kind, memory_store, model, [reserve], middleware=[approval], threads=True)
    for text in ("Book B2 for Monday", "No, B3", "Thanks"):
        running.say(text)
    assert sent(model) == ["Book B2 for Monday", "No, B3", "a2", "Thanks"]


@pytest.mark.parametrize("threads", [False, True])
@pytest.mark.parametrize("hook", [before_agent, before_model])
def test_input_that_a_guardrail_answers_itself_never_reaches_the_model(memory_store, model, kind, hook, threads):
    @hook(can_jump_to=["end"])
    def refuse(state, runtime):
        if "[unwelcome]" in state["messages"][-1].text:
            return {"messages": [AIMessage("I cannot help with that.")], "jump_to": "end"}
        return None

    running = program(kind, memory_store, model, middleware=[refuse], threads=threads)
    running.say("q1")
    assert running.say("[unwelcome]")["messages"][-1].text == "I cannot help with that."
    running.say("q2")
    running.say("q3")
    assert sent(model) == ["q1", "a1", "q2", "a2", "q3"]


def test_a_client_may_go_on_showing_a_message_that_was_blocked(memory_store, chat, model, kind):
    running = program(kind, memory_store, model, middleware=[PIIMiddleware("email", strategy="block")])
    history = [("human", "I am ann@example.com")]
    with pytest.raises(PIIDetectionError):
        running.say(history)
    for text in ("q1", "q2"):
        history += [("human", text), running.say([*history, ("human", text)])["messages"][-1]]
    assert texts(chat.transcript()) == [*sent(model), "a2"] == ["q1", "a1", "q2", "a2"]
