"""`create_agent_executor`: its options, its limits and runs that go wrong."""

import asyncio
import time

import pytest
from langchain_classic.agents import AgentExecutor
from langchain_classic.memory import ConversationBufferMemory
from langchain_core.chat_history import InMemoryChatMessageHistory
from langchain_core.messages import AIMessage
from langchain_core.runnables import RunnableLambda
from langchain_core.tools import tool

from langchain_memtools import (
    ChatMessageHistory,
    Conflict,
    InvalidInput,
    ToolAwareMemory,
    create_agent_executor,
    current_identity,
)
from testkit.agents import all_text, ids, poll, reserve, texts, types
from testkit.classic import QUIET, WAYS, calling, drive
from testkit.models import ScriptedModel, calls
from testkit.validity import assert_valid

pytestmark = pytest.mark.filterwarnings(QUIET)
each_way = pytest.mark.parametrize("way", WAYS)


@pytest.fixture
def history():
    return InMemoryChatMessageHistory()


@tool
def whoami() -> str:
    """Names the user."""
    return f"user {current_identity().user_id}"


@pytest.mark.parametrize("return_messages", [True, False])
def test_it_follows_the_keys_and_form_of_the_memory(return_messages):
    model = ScriptedModel([calls("reserve", room="B2"), "Booked.", "5817."])
    memory = ConversationBufferMemory(memory_key="past", input_key="question", return_messages=return_messages)
    executor = create_agent_executor(model, [reserve], memory, system_prompt="Answer in {json}.")
    executor.invoke({"question": "Book B2", "locale": "en"})
    result = executor.invoke({"question": "Which ticket?"})
    assert isinstance(executor, AgentExecutor)
    assert isinstance(result["past"], list if return_messages else str)
    assert set(result) == {"question", "input", "past", "output", "intermediate_steps", "stop_reason"}
    assert_valid(model.requests[-1])
    assert model.requests[-1][0].text == "Answer in {json}."
    assert "5817" in all_text(model.requests[-1])


def test_a_tool_aware_memory_keeps_its_own_options():
    memory = ToolAwareMemory(ConversationBufferMemory(), "messages", exclude_tools=["reserve"])
    both = AIMessage("", tool_calls=[*calls("reserve", room="B2").tool_calls, *calling("a", "b").tool_calls])
    create_agent_executor(ScriptedModel([both, "Done."]), [poll, reserve], memory).invoke("Go")
    assert_valid(memory.chat_memory.messages)
    assert types(memory.chat_memory.messages) == ["human", "ai", "tool", "tool", "ai"]


@each_way
def test_tool_calls_can_be_left_unsaved(history, way):
    executor = create_agent_executor(ScriptedModel([calls("poll"), "Done."]), [poll], history, save_tool_calls=False)
    assert len(drive(way, executor, "Go")["intermediate_steps"]) == 1
    assert texts(history.messages) == ["Go", "Done."]


@each_way
def test_tools_get_the_user_with_no_memory_and_inside_a_chain(way):
    executor = create_agent_executor(ScriptedModel([calls("whoami"), lambda sent: sent[-1].content]), [whoami])
    chain = RunnableLambda(lambda text: {"input": text}) | executor
    assert drive(way, chain, "Who?", {"configurable": {"user_id": 7}})["output"] == "user 7"


@each_way
def test_the_time_limit_is_reported_and_the_call_is_saved(history, way):
    def slow() -> str:
        """Takes longer than the limit."""
        time.sleep(1.2)
        return "late"

    model = ScriptedModel(lambda sent: calls("slow"))
    executor = create_agent_executor(model, [slow], history, max_execution_time=1)
    assert drive(way, executor, "Go")["stop_reason"] == "max_execution_time"
    assert history.messages[1].text.startswith("tool call: slow({}) => ")


@each_way
@pytest.mark.parametrize("error", [RuntimeError, TimeoutError])
def test_a_tool_that_raises_is_saved_with_an_unknown_outcome(history, way, error):
    def charge() -> str:
        """Fails."""
        raise error

    executor = create_agent_executor(ScriptedModel([calls("charge")]), [charge], history, tool_format="messages")
    with pytest.raises(error):
        drive(way, executor, "Pay")
    assert_valid(history.messages)
    assert (history.messages[-1].status, "unknown" in history.messages[-1].text) == ("error", True)


def test_a_run_that_fails_before_any_tool_saves_nothing(history):
    with pytest.raises(RuntimeError):
        create_agent_executor(ScriptedModel([RuntimeError()]), [], history).invoke("Go")
    assert history.messages == []


def test_a_stream_that_is_abandoned_saves_the_tools_that_ran(history):
    stream = create_agent_executor(ScriptedModel([calls("reserve", room="B2")]), [reserve], history).stream("Go")
    next(chunk for chunk in stream if "steps" in chunk)
    stream.close()
    assert "5817" in history.messages[1].text


async def test_a_cancelled_run_saves_the_tool_that_had_started(history):
    started = asyncio.Event()

    async def wait() -> str:
        """Never ends."""
        started.set()
        return await asyncio.Future()

    task = asyncio.create_task(create_agent_executor(ScriptedModel([calls("wait")]), [wait], history).ainvoke("Go"))
    await started.wait()
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
    assert history.messages[1].text.startswith("tool call: wait({}) => This call was interrupted")


def test_a_model_that_repeats_a_call_id_or_garbles_a_call_is_sent_valid_lists(history):
    garbled = AIMessage("", invalid_tool_calls=[{"name": "poll", "args": "nope", "id": "g", "error": None}])
    model = ScriptedModel([calling("a"), calling("a"), garbled, "Done.", calling("a"), "Done."])
    executor = create_agent_executor(model, [poll], history, tool_format="messages")
    assert [executor.invoke("Go")["output"] for _ in range(2)] == ["Done.", "Done."]
    assert "not valid JSON" in model.requests[3][-1].text
    assert types(history.messages).count("tool") == 3
    for request in model.requests:
        assert_valid(request)


def test_a_tool_that_answers_directly_with_an_object(history):
    @tool(return_direct=True)
    def quote() -> dict:
        """A price."""
        return {"price": 3}

    result = create_agent_executor(ScriptedModel([calls("quote")]), [quote], history).invoke("How much?")
    assert (result["output"], result["stop_reason"]) == ({"price": 3}, "done")
    assert history.messages[1].text.endswith('\n\n{"price":3}')


def test_an_executor_inside_a_tool_keeps_the_user_and_leaves_the_conversation_alone(memory_store):
    def memory(user, session):
        return ChatMessageHistory(memory_store, session, user)

    inner = create_agent_executor(ScriptedModel([calls("whoami"), lambda sent: sent[-1].content]), [whoami], memory)

    def delegate() -> str:
        """Asks another agent."""
        return inner.invoke("Who?")["output"]

    create_agent_executor(ScriptedModel([calls("delegate"), "Done."]), [delegate], memory).invoke("Go", ids("ann", "s"))
    assert texts(memory("ann", "s").messages) == ["Go", "tool call: delegate({}) => user ann\n\nDone."]


def test_one_users_memory_is_refused_to_another(memory_store):
    executor = create_agent_executor(ScriptedModel([]), [], ChatMessageHistory(memory_store, "s", "ann"))
    with pytest.raises(Conflict, match="another user"):
        executor.invoke("Hi", ids("bob", "s"))


def test_a_memory_with_no_owner_serves_only_its_first_user(history):
    executor = create_agent_executor(ScriptedModel(lambda sent: "Hello."), [], history)
    for _ in range(2):
        executor.invoke("Hi", ids("ann"))
    with pytest.raises(Conflict, match="another user"):
        executor.invoke("Hi", ids("bob"))
    assert len(history.messages) == 4


def test_bad_runs_name_their_cause(history):
    model = ScriptedModel([])
    with pytest.raises(InvalidInput, match="session id"):
        create_agent_executor(model, [], lambda *who: history).invoke("Hi")
    with pytest.raises(InvalidInput, match="'input'"):
        create_agent_executor(model, []).invoke({"messages": "Hi"})
    with pytest.raises(InvalidInput, match="chat memory"):
        create_agent_executor(model, [], lambda *who: None).invoke("Hi", ids())
    with pytest.raises(InvalidInput, match="max_iterations"):
        create_agent_executor(model, [], max_iterations=0)


@pytest.mark.parametrize("way", ["invoke", "stream", "async"])
@pytest.mark.parametrize("provider", ["openai", "anthropic"])
def test_real_clients_accept_what_is_sent(request, history, provider, way):
    server = request.getfixturevalue(f"{provider}_server")
    server.script([calling("call_a", "call_b"), "Both pending.", "Still."])
    name = {"openai": "openai:gpt-5-mini", "anthropic": "anthropic:claude-sonnet-4-5"}[provider]
    executor = create_agent_executor(name, [poll], history, tool_format="messages")

    async def twice():
        return [(await executor.ainvoke("Go"))["output"], [c async for c in executor.astream("Go")][-1]["output"]]

    answers = asyncio.run(twice()) if way == "async" else [drive(way, executor, "Go")["output"] for _ in "12"]
    assert answers == ["Both pending.", "Still."]
    assert types(history.messages) == ["human", "ai", "tool", "tool", "ai", "human", "ai"]
    assert server.refusals == []
