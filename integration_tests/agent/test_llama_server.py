"""The agent on a real llama.cpp server. Put `llama-server` on the PATH, and name a ChatML model's GGUF file:

MEMTOOLS_TEST_GGUF=smollm2.gguf uv run pytest integration_tests/agent/test_llama_server.py
"""

import os
import shutil
from pathlib import Path

import pytest
from langchain_core.messages import AIMessage, HumanMessage

from langchain_memtools import JobOptions, MemoryStore, Summary, Window, create_memory_agent
from langchain_memtools.turns.request import closing_messages
from testkit.agents import exchange, ids
from testkit.models import ScriptedModel

pytestmark = [
    pytest.mark.skipif("MEMTOOLS_TEST_GGUF" not in os.environ, reason="needs a model in MEMTOOLS_TEST_GGUF"),
    pytest.mark.timeout(900),
]


@pytest.fixture(scope="module")
def model():
    from testkit.provider_llama import LlamaServer

    program = shutil.which("llama-server") or pytest.fail("llama-server is not on the PATH.")
    with LlamaServer(program, Path(os.environ["MEMTOOLS_TEST_GGUF"])) as server:
        yield server.chat_model()


@pytest.fixture
def store():
    with MemoryStore(":memory:", jobs=JobOptions(thread=False)) as store:
        store.user("ann").remember("The user's dog is called Rex")
        yield store


def ask(model, store, text, **options):
    agent = create_memory_agent(model, store=store, memory_tools=False, system_prompt="Answer briefly.", **options)
    return agent.invoke({"messages": text}, ids())["messages"][-1]


def test_the_template_refuses_two_user_messages_in_a_row(model):
    with pytest.raises(Exception, match="must alternate"):
        model.invoke([HumanMessage("one"), HumanMessage("two")])


def test_turns_with_recall_are_answered_and_reuse_the_servers_cache(model, store):
    replies = [ask(model, store, text) for text in ("What is my dog called?", "Greet my dog.", "Praise my dog.")]
    assert all(reply.text for reply in replies)
    first, second = (reply.usage_metadata["input_token_details"]["cache_read"] for reply in replies[1:])
    assert 0 < first < second


@pytest.mark.parametrize("strategy", [None, Summary(ScriptedModel(lambda messages: "Small talk."), Window(turns=1))])
def test_a_broken_history_and_a_summary_are_accepted(model, store, strategy):
    chat = store.user("ann").session("s1")
    chat.add_messages([AIMessage("Hi."), AIMessage("Ask."), HumanMessage("one"), HumanMessage("two"), *exchange("a")])
    for _ in range(2):
        assert ask(model, store, "What is my dog called?", strategy=strategy).text


def test_the_closing_call_is_accepted(model):
    assert model.invoke(closing_messages([HumanMessage("Do the work."), *exchange("a")])).text
