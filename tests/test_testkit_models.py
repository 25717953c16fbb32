import math
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import reduce
from operator import add

import pytest
from langchain.agents import create_agent
from langchain_core.messages import AIMessage, HumanMessage, SystemMessage, ToolMessage
from langchain_core.tools import tool
from pydantic import BaseModel

from testkit.embeddings import FixedEmbeddings, WordEmbeddings
from testkit.models import ScriptedModel, calls
from testkit.validity import assert_valid


@tool
def greet(name: str) -> str:
    """Greet someone."""
    return f"Hello, {name}"


def test_replies_come_in_order_until_the_script_runs_out():
    model = ScriptedModel(["one", AIMessage("two"), ValueError("three"), lambda messages: messages[-1].text.upper()])
    assert [model.invoke("hi").text for _ in range(2)] == ["one", "two"]
    with pytest.raises(ValueError, match="three"):
        model.invoke("hi")
    assert model.invoke("four").text == "FOUR"
    with pytest.raises(AssertionError, match="more often"):
        model.invoke("hi")


async def test_an_agent_runs_on_the_model_and_each_call_is_recorded():
    model = ScriptedModel([calls("greet", name="Ann"), "Done.", "Plain."])
    await create_agent(model, [greet]).ainvoke({"messages": "Greet Ann"})
    model.invoke("No tools now")
    assert [message.text for message in model.requests[1]] == ["Greet Ann", "", "Hello, Ann"]
    assert model.bound_tools == [["greet"], ["greet"], []]


def test_structured_output():
    class Room(BaseModel):
        number: int

    assert ScriptedModel([calls("Room", number=7)]).with_structured_output(Room).invoke("Which?") == Room(number=7)


def test_chunks_add_up_to_the_reply():
    reply = AIMessage(" Two  calls:\n", tool_calls=calls("greet", name="Ann").tool_calls + calls("greet").tool_calls)
    chunks = list(ScriptedModel([reply]).stream("hi"))
    whole = reduce(add, chunks)
    assert (whole.content, whole.tool_calls) == (reply.content, reply.tool_calls)
    assert sum(bool(chunk.content) for chunk in chunks) == 3
    assert sum(len(chunk.tool_call_chunks) for chunk in chunks) == 4


def test_threads_each_get_a_reply_of_their_own():
    replies = [str(number) for number in range(200)]
    model = ScriptedModel(replies)
    with ThreadPoolExecutor(8) as pool:
        assert sorted(reply.text for reply in pool.map(model.invoke, replies)) == sorted(replies)
    assert len(model.requests) == 200


def test_word_vectors_are_unit_length_and_close_when_words_are_shared():
    embeddings = WordEmbeddings()
    tea, same, near, far, blank = embeddings.embed_documents(["green tea", "Tea, green!", "black tea", "a bus", ""])
    assert tea == same
    assert math.dist(tea, near) < math.dist(tea, far)
    assert [math.hypot(*vector) for vector in (tea, blank)] == pytest.approx([1, 1])
    assert embeddings.embed_query("green tea") == tea != WordEmbeddings(model="other").embed_query("green tea")
    assert (embeddings.calls, len(embeddings.texts)) == (2, 6)


def test_another_process_in_another_folder_gets_the_same_vectors(tmp_path):
    program = "from testkit.embeddings import WordEmbeddings; print(WordEmbeddings().vector('green tea'))"
    output = subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path, text=True)
    assert output.strip() == str(WordEmbeddings().vector("green tea"))


def test_fixed_vectors():
    assert FixedEmbeddings({"tea": [3, 4]}, [0, 1]).embed_documents(["tea", "bus"]) == [[3, 4], [0, 1]]
    with pytest.raises(KeyError, match="bus"):
        FixedEmbeddings({"tea": [3, 4]}).embed_query("bus")


def call(*ids):
    return AIMessage("", tool_calls=[{"name": "greet", "args": {}, "id": id} for id in ids])


def result(id):
    return ToolMessage("", tool_call_id=id)


SYSTEM, USER, ANSWER = SystemMessage("Be brief."), HumanMessage("Hi"), AIMessage("Hello")
PICTURE = HumanMessage([{"type": "image", "base64": "AAAA", "mime_type": "image/png"}])
UNPARSED = AIMessage("", invalid_tool_calls=[{"name": "greet", "args": "{", "id": "a"}])


@pytest.mark.parametrize(
    "messages",
    [[], [SYSTEM], [SYSTEM, SYSTEM, USER, PICTURE], [USER, call("a", "b"), result("b"), result("a"), ANSWER]],
)
def test_valid_lists_pass(messages):
    assert_valid(messages)


@pytest.mark.parametrize(
    ("messages", "problem"),
    [
        ([SYSTEM, ANSWER], "open with a user message"),
        ([USER, result("a")], "result without its call"),
        ([USER, call("a"), result("a"), result("a")], "result without its call"),
        ([USER, call("a", "b"), result("a")], "have no result"),
        ([USER, UNPARSED], "have no result"),
        ([USER, call("a"), USER, result("a")], "no result before message 2"),
        ([USER, call("a"), result("a"), call("a"), result("a")], "repeats the call id"),
        ([USER, call(None)], "without an id"),
        ([USER, SYSTEM], "system message inside"),
        ([USER, AIMessage(" "), USER], "message 1 is empty"),
    ],
)
def test_invalid_lists_fail_with_the_reason(messages, problem):
    with pytest.raises(AssertionError, match=problem):
        assert_valid(messages)
