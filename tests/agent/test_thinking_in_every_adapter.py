"""A model that checks its thinking blocks, and every other provider's rules, accepts each adapter's requests."""

import itertools

import pytest
from langchain_classic.memory import ConversationBufferMemory
from langchain_core.messages import AIMessage, HumanMessage
from langchain_core.tools import tool

from langchain_memtools import (
    CachingWindow,
    ChatMessageHistory,
    Summary,
    ToolAwareMemory,
    Window,
    create_agent_executor,
    create_memory_agent,
)
from testkit.agents import all_text, ids, texts
from testkit.graphs import memory_graph
from testkit.models import ScriptedModel, calls
from testkit.provider_thinking import ThinkingModel, thinking_in
from testkit.validity import assert_accepted_everywhere


@tool
def read() -> str:
    """Reads a page."""
    return "word " * 800


def reading(pages):
    script = itertools.cycle([True] * pages + [False])
    return ThinkingModel(lambda messages: calls("read") if next(script) else "Done.")


def summary():
    return Summary(ScriptedModel(lambda messages: "the gist"), keep=Window(turns=1))


def agent(store, model, strategy):
    built = create_memory_agent(model, [read], store=store, strategy=strategy)
    return lambda text: built.invoke({"messages": text}, ids())


def graph(store, model, strategy):
    built = memory_graph(store, model, [read], strategy=strategy)
    return lambda text: built.invoke({"messages": text}, ids())


def executor(store, model, strategy):
    history = ChatMessageHistory(store, "s1", "ann", strategy)
    built = create_agent_executor(model, [read], history, tool_format="messages")
    return lambda text: built.invoke({"input": text})


@pytest.mark.parametrize("adapter", [agent, graph, executor])
@pytest.mark.parametrize("strategy", [CachingWindow, lambda: Window(turns=1), summary], ids=["default", "one", "sum"])
def test_thinking_stays_within_its_turn_while_old_turns_leave(memory_store, adapter, strategy):
    memory_store.user("ann").remember("likes green tea")
    model = reading(pages=2)
    say = adapter(memory_store, model, strategy())
    for number in range(4):
        say(f"tea {number}")
    assert [len(thinking_in(request)) for request in model.requests] == [0, 1, 2] * 4


@pytest.mark.parametrize("adapter", [agent, executor])
def test_thinking_leaves_when_the_results_before_it_are_cut(memory_store, adapter):
    model = reading(pages=8)
    model.profile = {"max_input_tokens": 8000}
    adapter(memory_store, model, None)("go")
    assert "truncated" in all_text(model.requests[-1])
    assert 0 < len(thinking_in(model.requests[-1])) < 8


def test_a_second_agent_in_a_turn_still_sees_the_question_as_the_last_user_message(memory_store):
    model = ScriptedModel([calls("read"), "Done."])
    said = [HumanMessage("question"), AIMessage("A colleague's answer.")]
    create_memory_agent(model, [read], store=memory_store).invoke({"messages": said}, ids())
    assert_accepted_everywhere(model.requests[-1])
    assert texts(model.requests[-1][1:3]) == texts(said)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_classic_memory_with_a_summary_alternates(memory_store):
    history = ChatMessageHistory(memory_store, "s1", "ann", summary())
    memory = ToolAwareMemory(ConversationBufferMemory(chat_memory=history, return_messages=True))
    for number in range(3):
        memory.save_context({"input": f"question {number}"}, {"output": "ok"})
    loaded = memory.load_memory_variables({})["history"]
    assert "the gist" in loaded[0].text
    assert_accepted_everywhere(loaded)
