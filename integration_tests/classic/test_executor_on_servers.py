"""`create_agent_executor` on each back end, run in each of the four ways."""

import asyncio
import threading

import pytest
from langchain_classic.memory import ConversationBufferWindowMemory

from langchain_memtools import ChatMessageHistory, JobOptions, MemoryStore, RememberTool, create_agent_executor
from testkit.agents import all_text, ids, poll, reserve, texts, types
from testkit.classic import QUIET, WAYS, crashed_turn, drive, tool_turns
from testkit.models import ScriptedModel, calls
from testkit.validity import assert_valid

pytestmark = [pytest.mark.filterwarnings(QUIET), pytest.mark.parametrize("way", WAYS)]


@pytest.fixture
def store(url):
    with MemoryStore(url, jobs=JobOptions(thread=False)) as store:
        yield store


def executor_on(store, model, tools, **options):
    return create_agent_executor(
        model, tools, lambda user, session: ChatMessageHistory(store, session, user), **options
    )


def stored(store, user="ann"):
    return store.user(user).session("s").transcript()


def test_native_calls_survive_a_restart_and_no_reply_holds_a_log(url, way):
    model = ScriptedModel([calls("reserve", room="B2"), "Booked.", "It is 5817."])
    for question in ("Book B2", "Which ticket?"):
        with MemoryStore(url) as store:
            executor = executor_on(store, model, [reserve], tool_format="messages", return_intermediate_steps=False)
            result = drive(way, executor, {"input": question}, ids("ann", "s"))
    _, *sent = model.requests[-1]
    assert_valid(sent)
    assert texts(sent) == ["Book B2", "", reserve.invoke({"room": "B2"}), "Booked.", "Which ticket?"]
    assert sent[1].tool_calls[0]["args"] == {"room": "B2"}
    assert (result["output"], result["stop_reason"]) == ("It is 5817.", "done")
    assert "intermediate_steps" not in result


def test_text_is_stored_with_the_call_and_the_caller_gets_the_plain_answer(store, way):
    model = ScriptedModel([calls("reserve", room="B2"), "Booked.", "It is 5817."])
    executor = executor_on(store, model, [reserve])
    result = drive(way, executor, "Book B2", ids("ann", "s"))
    assert (result["output"], len(result["intermediate_steps"])) == ("Booked.", 1)
    drive(way, executor, "Which ticket?", ids("ann", "s"))
    folded = f'tool call: reserve({{"room":"B2"}}) => {reserve.invoke({"room": "B2"})}\n\nBooked.'
    assert texts(stored(store)) == ["Book B2", folded, "Which ticket?", "It is 5817."]
    assert model.requests[-1][2].text == folded


def test_a_window_sends_whole_turns(store, way):
    turns, history, model = tool_turns(), ChatMessageHistory(store, "s"), ScriptedModel(["Fine."])
    history.add_messages([message for turn in turns for message in turn])
    memory = ConversationBufferWindowMemory(k=2, chat_memory=history, return_messages=True)
    drive(way, create_agent_executor(model, [poll], memory), "And?")
    assert model.requests[0][1:-1] == turns[2] + turns[3]


def test_an_interrupted_call_is_reported_and_not_run_again(store, way):
    store.user("ann").session("s").add_messages(crashed_turn())
    model = ScriptedModel(["Yes."])
    result = drive(way, executor_on(store, model, [poll]), "still there?", ids("ann", "s"))
    assert_valid(model.requests[0])
    assert "unknown" in model.requests[0][-3].text
    assert result["intermediate_steps"] == []
    assert stored(store)[:-2] == crashed_turn()


@pytest.mark.parametrize("tool_format", ["text", "messages"])
def test_the_limit_is_reported_the_steps_are_saved_and_the_count_starts_again(store, way, tool_format):
    model = ScriptedModel(lambda messages: calls("poll"))
    executor = executor_on(store, model, [poll], max_iterations=3, tool_format=tool_format)
    for turn in (1, 2):
        result = drive(way, executor, "Wait for it", ids("ann", "s"))
        assert (result["stop_reason"], len(result["intermediate_steps"])) == ("max_iterations", 3)
        assert all_text(stored(store)).count(poll.invoke({})) == len(model.requests) == 3 * turn
    for request in model.requests:
        assert_valid(request)


def test_a_tool_that_ran_is_saved_when_the_model_then_fails(store, way):
    model = ScriptedModel([calls("reserve", room="B2"), RuntimeError("overloaded")])
    with pytest.raises(RuntimeError, match="overloaded"):
        drive(way, executor_on(store, model, [reserve], tool_format="messages"), "Book B2", ids("ann", "s"))
    assert types(stored(store)) == ["human", "ai", "tool"]


def test_users_who_run_at_once_reach_only_their_own_memory(store, way):
    users = ["ann", "bob", "cy"]
    together = threading.Barrier(len(users), timeout=30)

    def answer(messages):
        if messages[-1].type == "tool":
            return "Saved."
        together.wait()
        return calls("remember_knowledge", content=messages[-1].text)

    model = ScriptedModel(answer)
    executor = executor_on(store, model, [RememberTool(store=store)])

    async def ask(user, text):
        if way == "ainvoke":
            return await executor.ainvoke(text, ids(user, "s"))
        if way == "astream":
            return [chunk async for chunk in executor.astream(text, ids(user, "s"))]
        return await asyncio.to_thread(drive, way, executor, text, ids(user, "s"))

    async def everyone(number):
        await asyncio.gather(*(ask(user, f"secret-of-{user} {number}") for user in users))

    for number in (1, 2):
        asyncio.run(everyone(number))
    for user in users:
        own = [f"secret-of-{user} 1", f"secret-of-{user} 2"]
        assert sorted(memory.text for memory in store.user(user).list()) == own
        assert texts(stored(store, user))[::2] == own
    for request in model.requests:
        assert sum(f"secret-of-{user}" in all_text(request) for user in users) == 1
