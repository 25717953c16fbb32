"""Each provider's real client drives the agent, against a loopback server that refuses what the provider refuses."""

import contextlib
import itertools

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware, ModelFallbackMiddleware
from langchain_anthropic.middleware import AnthropicPromptCachingMiddleware
from langchain_aws.middleware.prompt_caching import BedrockPromptCachingMiddleware
from langchain_core.messages import AIMessage, HumanMessage, SystemMessage, ToolMessage
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from langchain_memtools import MemoryMiddleware, Summary, Window, create_memory_agent
from testkit.agents import exchange, ids, poll, reserve
from testkit.models import ScriptedModel, calls
from testkit.provider_bedrock import BedrockServer
from testkit.provider_files import pdf, photo
from testkit.provider_gemini import SIGNATURE, GeminiServer
from testkit.provider_mistral import MistralServer
from testkit.provider_responses import ResponsesServer
from testkit.provider_rules import anthropic_prompt
from testkit.providers import AnthropicServer, HttpError, OpenAIServer

# Bedrock's client says so when it writes calls as text for a request without tools.
pytestmark = pytest.mark.filterwarnings("ignore:Tool messages were passed without toolConfig")

SERVERS = [OpenAIServer, ResponsesServer, AnthropicServer, GeminiServer, BedrockServer, MistralServer]
MARK = {"cache_control": {"type": "ephemeral"}}


@pytest.fixture
def serve():
    with contextlib.ExitStack() as stack:

        def start(kind):
            server = stack.enter_context(kind())
            server.thinks = server.alternates = True
            return server

        yield start


@pytest.fixture(params=SERVERS)
def server(request, serve):
    return serve(request.param)


@pytest.fixture
def store(memory_store):
    """Every turn that mentions tea recalls something."""
    memory_store.user("ann").remember("likes green tea")
    return memory_store


def poll_then_answer(times=1):
    script = itertools.cycle([True] * times + [False])
    return lambda body: calls("poll") if next(script) else "Done."


def say(agent, content, **more):
    return agent.invoke({"messages": [HumanMessage(content)]}, ids(**more))


def summary():
    return Summary(ScriptedModel(lambda messages: "the gist"), keep=Window(turns=1))


@pytest.mark.parametrize("strategy", [lambda: None, lambda: Window(turns=2), summary], ids=["default", "window", "sum"])
def test_turns_with_recall_and_reasoning_are_accepted_while_old_ones_leave(server, store, strategy):
    server.script(poll_then_answer())
    agent = create_memory_agent(server.chat_model(), [poll], store=store, strategy=strategy(), name="Weather Agent")
    for number in range(4):
        assert say(agent, f"tea {number}")["messages"][-1].text == "Done."
    assert all("likes green tea" in str(request) for request in server.requests)


def test_the_closing_call_and_the_turn_after_it_are_accepted(server, store):
    server.script([calls("poll"), calls("poll"), "Still waiting.", "Done."])
    agent = create_memory_agent(server.chat_model(), [poll], store=store, max_iterations=2)
    assert [say(agent, text)["stop_reason"] for text in ("tea?", "and?")] == ["max_iterations", "done"]
    assert "limit on tool calls" in str(server.requests[2])


def test_an_outage_in_the_middle_of_a_turn_fails_no_later_one(server, store):
    # No client retries a 403. A 400 would say that the provider refuses the result itself.
    server.script([calls("poll"), HttpError(403, "outage"), HttpError(403, "outage"), "Done."])
    agent = create_memory_agent(server.chat_model(), [poll], store=store)
    for _ in range(2):
        with pytest.raises(Exception, match="outage"):
            say(agent, "tea?")
    assert say(agent, "tea, again")["messages"][-1].text == "Done."
    assert "not yet" in str(server.requests[-1])


def test_a_conversation_goes_on_with_each_provider_after_all_the_others(serve, store):
    servers = [serve(kind) for kind in SERVERS]
    for server in servers * 2:
        server.searches = True
        server.script(poll_then_answer())
        result = say(create_memory_agent(server.chat_model(), [poll], store=store), "tea?")
        assert result["messages"][-1].text == "Done."
    stored = str(store.user("ann").session("s1").transcript())
    assert all(kind in stored for kind in ("web_search_call", "server_tool_use", "reasoning_content", "signature"))


def test_whatever_is_stored_is_accepted(server, store):
    document = {"type": "document", "source": {"type": "base64", "media_type": "application/pdf", "data": "JVBERg=="}}
    replies = [
        [{"type": "thinking", "thinking": "unsigned"}, {"type": "text", "text": "one"}],
        [{"type": "redacted_thinking", "data": "opaque"}, {"type": "text", "text": "two", **MARK}],
        [{"type": "reasoning", "id": "rs_1", "summary": []}],
        [photo(), {"type": "text", "text": "drawn", "id": "msg_1", "annotations": []}],
    ]
    stored = [AIMessage("Welcome!"), AIMessage("Ask away.")]
    for reply in replies:
        stored += [HumanMessage([{"type": "text", "text": "hi", **MARK}] * 2, name="Ann Lee"), AIMessage(reply)]
    stored += [HumanMessage([document]), *exchange("id/" * 30), SystemMessage("The user logged in."), HumanMessage("")]
    stored += [AIMessage("", invalid_tool_calls=[{"name": "a.b", "args": "{oops", "id": "m", "error": "bad"}])]
    stored += [exchange("e")[0], ToolMessage("", tool_call_id="e", status="error")]
    stored += [exchange("s")[0], ToolMessage([photo(), {"type": "json", "json": {"k": "kept"}}], tool_call_id="s")]
    chat = store.user("ann").session("s1")
    chat.add_messages(stored)
    assert say(create_memory_agent(server.chat_model(), [poll], store=store), "tea?")["messages"][-1].text == "OK."
    assert all(text in str(server.requests[0]) for text in ("Welcome!", "two", "drawn", "logged in", "kept"))
    assert chat.transcript()[: len(stored)] == stored


def test_a_fallback_model_gets_earlier_turns_that_it_accepts(serve, store):
    claude, fallback = serve(AnthropicServer), serve(OpenAIServer)
    claude.searches = True
    claude.script(["First.", HttpError(529)])
    middleware = [ModelFallbackMiddleware(fallback.chat_model()), AnthropicPromptCachingMiddleware()]
    agent = create_memory_agent(claude.chat_model(), store=store, middleware=middleware)
    say(agent, "tea?")
    with pytest.warns(UserWarning, match="only supports Anthropic"):
        assert say(agent, "more tea?")["messages"][-1].text == "OK."
    assert "cache_control" not in str(fallback.requests)


@pytest.mark.parametrize(
    ("kind", "reasoning"),
    [
        (AnthropicServer, "signature"),
        (BedrockServer, "signature"),
        (GeminiServer, SIGNATURE),
        (ResponsesServer, "'rs_"),
    ],
)
def test_reasoning_is_sent_back_within_its_turn(serve, store, kind, reasoning):
    server = serve(kind)
    server.script(poll_then_answer(times=2))
    agent = create_memory_agent(server.chat_model(), [poll], store=store)
    for _ in range(2):
        say(agent, "tea?")
    counts = [str(request).count(reasoning) for request in server.requests]
    assert [count - counts[3] for count in counts[3:]] == counts[:3] == [0, 1, 2]


async def test_streamed_thinking_is_accepted(serve, store):
    server = serve(AnthropicServer)
    server.script(poll_then_answer(times=2))
    agent = create_memory_agent(server.chat_model(), [poll], store=store)
    for _ in range(2):
        chunks = [chunk async for chunk, _ in agent.astream({"messages": "tea?"}, ids(), stream_mode="messages")]
        assert "".join(chunk.text for chunk in chunks if chunk.type != "tool") == "Done."
    assert str(server.requests[-1]).count("signature") == 2


@pytest.mark.parametrize("kind", [AnthropicServer, BedrockServer, ResponsesServer])
@pytest.mark.parametrize("window", [None, Window(tokens=3000)], ids=repr)
def test_cutting_results_in_the_middle_of_a_turn_is_accepted(serve, store, kind, window):
    @tool
    def read() -> str:
        """Reads a page."""
        return "word " * 800

    server = serve(kind)
    server.script([*(calls("read") for _ in range(8)), "Done."])
    model = server.chat_model(profile={"max_input_tokens": 8000})
    assert say(create_memory_agent(model, [read], store=store, strategy=window), "tea?")["stop_reason"] == "done"
    assert "truncated" in str(server.requests[-1])


@pytest.mark.parametrize("recall_changes", [False, True])
def test_a_turn_resumed_elsewhere_keeps_only_the_thinking_that_still_fits(serve, store, recall_changes):
    server, saver = serve(AnthropicServer), InMemorySaver()
    server.script([calls("poll"), calls("reserve", room="B2"), calls("poll"), "Booked."])

    def new_agent():
        approval = [HumanInTheLoopMiddleware({"reserve": True})]
        options = {"store": store, "middleware": approval, "checkpointer": saver}
        return create_memory_agent(server.chat_model(), [poll, reserve], **options)

    say(new_agent(), "a room for tea", thread_id="t")
    if recall_changes:
        store.user("ann").remember("takes tea in room B2")
    result = new_agent().invoke(Command(resume={"decisions": [{"type": "approve"}]}), ids(thread_id="t"))
    assert result["messages"][-1].text == "Booked."
    assert str(server.requests[-1]).count("signature") == (1 if recall_changes else 3)


def test_with_previous_response_ids_each_turn_starts_from_our_copy(serve, store):
    server = serve(ResponsesServer)
    server.script(poll_then_answer())
    agent = create_memory_agent(server.chat_model(use_previous_response_id=True), [poll], store=store)
    for text in ("tea, first", "tea, second"):
        say(agent, text)
    assert ["previous_response_id" in request for request in server.requests] == [False, True, False, True]
    assert "tea, first" in str(server.requests[2]["input"])


@pytest.mark.parametrize("ttl", ["5m", "1h"])
@pytest.mark.parametrize("order", [1, -1], ids=["after ours", "before ours"])
def test_anthropics_cache_is_read_up_to_the_last_turn(serve, store, ttl, order):
    server = serve(AnthropicServer)
    middleware = [MemoryMiddleware(store), AnthropicPromptCachingMiddleware(ttl=ttl)][::order]
    agent = create_agent(server.chat_model(), [poll], system_prompt="Be brief.", middleware=middleware)
    for number in range(5):
        say(agent, f"tea {number}")
    # The tool and the system prompt, then two blocks for each turn but the last one.
    assert server.cache_reads == [0, 2, 4, 6, 8]
    assert "cache_control" not in str(store.user("ann").session("s1").transcript())


def test_no_cache_mark_is_added_unasked_or_past_the_limit(serve, store):
    server = serve(AnthropicServer)
    prompt = SystemMessage([{"type": "text", "text": "Be brief.", **MARK}, {"type": "text", "text": "Be kind."}])
    for middleware, marks in (([], 1), ([AnthropicPromptCachingMiddleware()], 4)):
        agent = create_memory_agent(server.chat_model(), store=store, system_prompt=prompt, middleware=middleware)
        for _ in range(2):
            say(agent, "tea?")
        assert sum("cache_control" in block for block in anthropic_prompt(server.requests[-1])) == marks


def test_bedrock_gets_a_cache_point_before_the_recalled_text(serve, store):
    server = serve(BedrockServer)
    server.script(poll_then_answer())
    agent = create_memory_agent(server.chat_model(), [poll], store=store, middleware=[BedrockPromptCachingMiddleware()])
    for _ in range(2):
        say(agent, "tea?")
    last_reply, recalled = server.requests[-1]["messages"][3:5]
    assert last_reply["content"] == [{"text": "Done."}, {"cachePoint": {"type": "default"}}]
    assert "likes green tea" in str(recalled)


@pytest.mark.parametrize(
    ("kind", "attach"),
    [
        (GeminiServer, lambda n: [photo(3, seed=n)]),
        (MistralServer, lambda n: [photo(seed=n), photo(seed=-n)]),
        (BedrockServer, lambda n: [pdf(pages=1, kilobytes=1, seed=n)]),
    ],
    ids=["bytes", "images", "documents"],
)
def test_old_attachments_leave_before_a_providers_limit(serve, memory_store, kind, attach):
    server = serve(kind)
    agent = create_memory_agent(server.chat_model(), store=memory_store)
    for number in range(1, 7):
        say(agent, [*attach(number), {"type": "text", "text": "And this?"}])
    assert "left out]" in str(server.requests[-1])
    assert "left out]" not in str(server.requests[3])
