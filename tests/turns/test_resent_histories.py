"""A client that sends its whole history each time, also to a checkpointer's thread, which merges it by id."""

import asyncio

import pytest
from langchain.agents.middleware import PIIMiddleware, after_model, wrap_model_call
from langchain.agents.middleware.pii import PIIDetectionError
from langchain_core.messages import AIMessage, HumanMessage, RemoveMessage
from langgraph.graph.message import REMOVE_ALL_MESSAGES

from testkit.adapters import AGENTS, GRAPHS, program
from testkit.agents import reserve, texts, without_fillers
from testkit.models import ScriptedModel, calls

ON_A_HISTORY = "agent on a history"


def sent(model):
    return texts(without_fillers(model.requests[-1]))


class Client:
    """It shows what was said and the final replies, under ids of its own or without any."""

    def __init__(self, running, ids=True):
        self.running, self.ids, self.history = running, ids, []

    def show(self, role, text):
        self.history.append({"role": role, "content": text, **({"id": f"own {text}"} if self.ids else {})})

    def say(self, text, first=()):
        self.show("user", text)
        self.show("assistant", self.running.say([*first, *self.history])["messages"][-1].text)


@pytest.mark.parametrize("kind", GRAPHS)
@pytest.mark.parametrize("ids", [True, False])
def test_each_message_is_stored_once_on_a_thread(kind, memory_store, chat, model, ids):
    client = Client(program(kind, memory_store, model, threads=True), ids)
    for text in ("q1", "q2", "q3", "q4"):
        client.say(text)
    assert texts(chat.transcript()) == [*sent(model), "a4"] == ["q1", "a1", "q2", "a2", "q3", "a3", "q4", "a4"]


@pytest.mark.parametrize("kind", ["agent", "middleware", "graph"])
@pytest.mark.parametrize("again", ["q2", "q2 edited"])
def test_a_client_with_ids_goes_back_on_a_thread(kind, memory_store, chat, model, again):
    client = Client(program(kind, memory_store, model, threads=True))
    for text in ("q1", "q2", "q3"):
        client.say(text)
    del client.history[2:]
    # Only `create_memory_agent` sees a run's input before LangGraph has merged it into the thread.
    client.say(again, first=[] if kind == "agent" else [RemoveMessage(REMOVE_ALL_MESSAGES)])
    assert sent(model) == ["q1", "a1", again]
    client.say("q4")
    assert texts(chat.transcript()) == ["q1", "a1", again, "a4", "q4", "a5"]


def test_a_client_that_shows_no_tool_calls_and_only_its_last_turn_makes_no_branch(memory_store, chat):
    model = ScriptedModel(["a1", calls("reserve", room="B2"), "a2", "a3"])
    client = Client(program("agent", memory_store, model, [reserve], threads=True))
    for text in ("q1", "q2", "q3"):
        client.say(text)
        del client.history[:-2]
    assert texts(chat.transcript()) == ["q1", "a1", "q2", "", "ticket 5817 for B2", "a2", "q3", "a3"]


@pytest.mark.parametrize("kind", [*AGENTS, ON_A_HISTORY])
@pytest.mark.parametrize("ids", [True, False])
@pytest.mark.parametrize(("text", "error"), [("I am a@example.com", PIIDetectionError), ("[unwelcome]", RuntimeError)])
def test_a_message_that_failed_harms_no_later_turn_on_a_thread(kind, memory_store, model, ids, text, error):
    guard = PIIMiddleware("email", strategy="block")
    client = Client(program(kind, memory_store, model, middleware=[guard], threads=True), ids)
    client.say("q1")
    with pytest.raises(error):
        client.say(text)
    for later in ("q2", "q3", "q4"):
        client.say(later)
    assert [text for text in sent(model) if text[0] != "a"] == ["q1", "q2", "q3", "q4"]


@pytest.mark.parametrize("kind", ["graph", ON_A_HISTORY])
@pytest.mark.parametrize("ids", [True, False])
def test_a_failed_message_is_known_though_it_was_redacted_or_replies_follow_it(kind, memory_store, model, ids):
    client = Client(program(kind, memory_store, model, middleware=[PIIMiddleware("email")], threads=True), ids)
    client.say("q1")
    with pytest.raises(RuntimeError):
        client.say("[unwelcome] from a@example.com")
    client.say("q2")
    assert sent(model) == ["q1", "a1", "q2"]


@pytest.mark.parametrize("kind", ["agent", ON_A_HISTORY])
async def test_a_reply_that_was_stopped_counts_as_far_as_the_client_shows_it(kind, memory_store, model):
    started = asyncio.Event()

    @wrap_model_call
    async def stall(request, handler):
        if request.messages[-1].text == "Write an essay":
            started.set()
            await asyncio.Event().wait()
        return await handler(request)

    running, history = program(kind, memory_store, model, middleware=[stall]), [("human", "Write an essay")]
    run = asyncio.create_task(running.runnable.ainvoke({"messages": history}, running.config()))
    await started.wait()
    run.cancel()
    await asyncio.wait([run])
    history += [("ai", "Once upon"), ("human", "Shorter")]
    await running.runnable.ainvoke({"messages": history}, running.config())
    assert sent(model) == ["Write an essay", "Once upon", "Shorter"]


@pytest.mark.parametrize("kind", [*AGENTS, ON_A_HISTORY])
def test_a_blocked_reply_that_the_client_got_from_the_stream_does_not_count(kind, memory_store):
    @after_model
    def guard(state, runtime):
        if "4111" in state["messages"][-1].text:
            raise PermissionError

    model = ScriptedModel(["a1", "It is 4111", "a3"])
    client = Client(program(kind, memory_store, model, middleware=[guard]), ids=False)
    client.say("q1")
    with pytest.raises(PermissionError):
        client.say("q2")
    client.show("assistant", "It is 4111")
    client.say("q3")
    assert sent(model) == ["q1", "a1", "q3"]


@pytest.mark.parametrize("kind", [*GRAPHS, ON_A_HISTORY])
def test_a_program_may_wrap_the_newest_message_and_send_the_earlier_ones_as_typed(kind, memory_store, chat, model):
    running, history = program(kind, memory_store, model), []
    for text in ("q1", "q2", "q3"):
        reply = running.say([*history, ("human", f"Given these documents, answer: {text}")])["messages"][-1]
        history += [("human", text), ("ai", reply.text)]
    assert [text[-2:] for text in texts(chat.transcript())] == ["q1", "a1", "q2", "a2", "q3", "a3"]


@pytest.mark.parametrize("kind", ["agent", "middleware", "graph", ON_A_HISTORY])
def test_a_reply_by_hand_to_a_message_that_failed_is_kept(kind, memory_store, chat):
    running = program(kind, memory_store, ScriptedModel([OSError(), "a2"]), threads=True)
    with pytest.raises(OSError):
        running.say("Refund order 7")
    running.runnable.update_state(running.config(), {"messages": [AIMessage("Refunded.")]})
    running.say("Thanks")
    assert texts(chat.context()) == ["Refund order 7", "Refunded.", "Thanks", "a2"]


def test_on_a_history_a_message_edited_by_its_id_is_answered(memory_store, model):
    running = program(ON_A_HISTORY, memory_store, model, threads=True)
    for text in ("q1", "q2"):
        running.say([HumanMessage(text, id=text)])
    running.say([HumanMessage("q1 edited", id="q1")])
    assert sent(model) == ["q1", "a1", "q2", "a2", "q1 edited"]
