"""What `ToolAwareMemory` writes, and its options."""

import subprocess
import sys

import pytest
from langchain_classic.agents import AgentExecutor, create_tool_calling_agent
from langchain_classic.memory import (
    ConversationBufferMemory,
    ConversationBufferWindowMemory,
    ConversationSummaryMemory,
)
from langchain_classic.memory.chat_memory import BaseChatMemory
from langchain_core.messages import AIMessage
from langchain_core.prompts import ChatPromptTemplate

from langchain_memtools import ChatMessageHistory, InvalidInput, Summary, ToolAwareMemory, Window
from testkit.agents import poll, texts, types, without_fillers
from testkit.classic import QUIET, WAYS, RewritingMemory, calling, drive, load, said, save, step
from testkit.models import ScriptedModel
from testkit.validity import assert_valid

pytestmark = pytest.mark.filterwarnings(QUIET)
STEPS = [step("search", {"q": "thé", "n": 2}, "two hits"), step("clock", {}, {"hour": 9})]
SEARCH = 'tool call: search({"q":"thé","n":2}) => two hits'
CLOCK = 'tool call: clock({}) => {"hour":9}'


def stored(steps, *arguments, **options):
    memory = ToolAwareMemory(ConversationBufferMemory(), *arguments, **options)
    save(memory, 1, steps=steps)
    return memory.chat_memory.messages


@pytest.mark.parametrize(
    ("options", "reply"),
    [
        ({}, f"{SEARCH}\n\n{CLOCK}\n\na1"),
        ({"position": "append"}, f"a1\n\n{SEARCH}\n\n{CLOCK}"),
        ({"position": "replace"}, f"{SEARCH}\n\n{CLOCK}"),
        ({"joiner": "\n--\n"}, f"{SEARCH}\n\n{CLOCK}\n--\na1"),
        ({"include_tools": ["clock"]}, f"{CLOCK}\n\na1"),
        ({"exclude_tools": ["clock"]}, f"{SEARCH}\n\na1"),
        ({"include_tools": []}, "a1"),
        ({"max_result_length": 3, "exclude_tools": ["clock"]}, f"{SEARCH[:-5]} …[truncated]\n\na1"),
    ],
)
def test_the_text_format(options, reply):
    assert texts(stored(STEPS, **options)) == ["q1", reply]


@pytest.mark.parametrize("tool_format", ["text", "messages"])
def test_results_are_cut_at_4000_by_default(tool_format):
    text = "".join(texts(stored([step("fetch", "report", "x" * 5000)], tool_format)))
    assert text.count("x") == 4000
    assert "x …[truncated]" in text


def test_steps_parsed_from_text_become_valid_native_calls():
    messages = stored([step("search", "tea", "hit"), *STEPS], "messages", exclude_tools=["clock"])
    assert_valid(messages)
    assert texts(messages) == ["q1", "", "hit", "", "two hits", "a1"]
    assert messages[1].tool_calls[0]["args"] == {"input": "tea"}


def test_native_calls_show_in_a_history_loaded_as_a_string():
    memory = ToolAwareMemory(ConversationBufferMemory(ai_prefix="Bot"), "messages")
    save(memory, 1, steps=STEPS)
    assert load(memory) == f"Human: q1\nBot: {SEARCH}\n\n{CLOCK}\n\na1"


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("tool_format", ["text", "messages"])
def test_it_serves_a_plain_agent_executor(way, tool_format):
    model = ScriptedModel([calling("a", "b"), "Both pending.", calling("a"), "Still."])
    prompt = ChatPromptTemplate(
        [("placeholder", "{past}"), ("human", "{input}"), ("placeholder", "{agent_scratchpad}")]
    )
    memory = ToolAwareMemory(ConversationBufferMemory(memory_key="past", return_messages=True), tool_format)
    agent = create_tool_calling_agent(model, [poll], prompt)
    executor = AgentExecutor(agent=agent, tools=[poll], memory=memory, return_intermediate_steps=True)
    assert [drive(way, executor, {"input": "Check"})["output"] for _ in range(2)] == ["Both pending.", "Still."]
    assert isinstance(executor.memory, BaseChatMemory)
    steps = ["ai", "tool", "tool"] if tool_format == "messages" else []
    assert types(model.requests[2]) == ["human", *steps, "ai", "human"]
    assert_valid(load(memory))


def test_it_follows_the_keys_of_the_wrapped_memory():
    memory = ToolAwareMemory(ConversationBufferMemory(input_key="question", output_key="answer"))
    outputs = {"answer": AIMessage("Nine."), "sources": [], "intermediate_steps": STEPS[1:]}
    memory.save_context({"question": "When?", "locale": "en"}, outputs)
    assert load(memory) == f"Human: When?\nAI: {CLOCK}\n\nNine."
    assert outputs["answer"].text == "Nine."


def test_the_strategy_of_a_history_applies_under_the_memory(memory_store):
    strategy = Summary(ScriptedModel(lambda _: "so far"), keep=Window(turns=2), every=1)
    history = ChatMessageHistory(memory_store, "s", strategy=strategy)
    memory = ToolAwareMemory(ConversationBufferMemory(chat_memory=history, return_messages=True))
    for number in range(1, 5):
        save(memory, number)
    summary, *recent = texts(without_fillers(load(memory)))
    assert "so far" in summary
    assert recent == said(3, 4)
    narrower = ConversationBufferWindowMemory(k=1, chat_memory=history, return_messages=True)
    assert texts(load(ToolAwareMemory(narrower))) == said(4, 4)


def test_a_summary_is_stored_with_our_conversation_and_deleted_with_it(memory_store):
    def memory():
        history = ChatMessageHistory(memory_store, "s", "ann")
        return ToolAwareMemory(ConversationSummaryMemory(llm=ScriptedModel(["so far"]), chat_memory=history))

    save(first := memory(), 1)
    assert load(memory()) == first.memory.buffer == "so far"
    memory_store.user("ann").erase()
    assert load(first) == ""


def test_a_turn_is_stored_when_the_memory_fails_after_adding_it():
    class Failing(RewritingMemory):
        def save_context(self, inputs, outputs):
            super().save_context(inputs, outputs)
            raise RuntimeError("rate limit")

    memory = ToolAwareMemory(Failing(how="clear"))
    with pytest.raises(RuntimeError, match="rate limit"):
        save(memory, 1)
    assert texts(memory.chat_memory.messages) == said(1, 1)


@pytest.mark.parametrize(
    ("build", "cause"),
    [
        (lambda: ToolAwareMemory("buffer"), "chat memory"),
        (lambda: ToolAwareMemory(ConversationBufferMemory(), "xml"), "tool_format"),
        (lambda: ToolAwareMemory(ConversationBufferMemory(), position="middle"), "position"),
        (lambda: ToolAwareMemory(ConversationBufferMemory()).save_context({"q": ""}, {"a": "", "b": ""}), "output_key"),
        (lambda: ChatMessageHistory(None, "s"), "MemoryStore"),
        (lambda: ChatMessageHistory(":memory:", ""), "session_id"),
        (lambda: ChatMessageHistory(":memory:", "s", user_id=""), "user_id"),
        (lambda: ChatMessageHistory(":memory:", "s", strategy=5), "strategy"),
    ],
)
def test_bad_arguments_are_named(build, cause):
    with pytest.raises(InvalidInput, match=cause):
        build()


def test_a_history_does_not_import_langchain_classic():
    program = (
        "import sys; from langchain_memtools import ChatMessageHistory as History\n"
        "History(':memory:', 's').add_user_message('Hi'); assert len(History(':memory:', 's').messages) == 1\n"
        "assert 'langchain_classic' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", program], check=True)


def test_the_wrapped_memorys_settings_show_through():
    memory = ToolAwareMemory(ConversationBufferWindowMemory(k=3, memory_key="chat_history"))
    assert (memory.k, memory.memory_key) == (3, "chat_history")
    assert not hasattr(memory, "max_token_limit")
