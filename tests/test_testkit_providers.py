from functools import reduce
from operator import add

import anthropic
import openai
import pytest
from langchain.agents import create_agent
from langchain.chat_models import init_chat_model
from langchain.embeddings import init_embeddings
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from langchain_core.tools import tool
from pydantic import BaseModel

from testkit.embeddings import WordEmbeddings
from testkit.models import calls
from testkit.providers import HttpError

REFUSED = (openai.BadRequestError, anthropic.BadRequestError)
USER = HumanMessage("Hi")


@pytest.fixture(params=["openai", "anthropic"])
def server(request):
    return request.getfixturevalue(f"{request.param}_server")


@tool
def greet(name: str) -> str:
    """Greet someone."""
    return f"Hello, {name}"


def call(*ids):
    return AIMessage("", tool_calls=[{"name": "greet", "args": {"name": id}, "id": id} for id in ids])


def result(id):
    return ToolMessage("Hello", tool_call_id=id)


def closed(**properties):
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}


def test_a_real_client_runs_an_agent(server):
    server.script([calls("greet", name="Ann"), lambda body: f"I saw {len(body['messages'])} messages."])
    state = create_agent(server.chat_model(), [greet]).invoke({"messages": "Greet Ann"})
    assert [message.text for message in state["messages"]] == ["Greet Ann", "", "Hello, Ann", "I saw 3 messages."]
    assert "Hello, Ann" in str(server.requests[1]["messages"][-1])
    assert server.refusals == []


async def test_a_real_client_streams_text_and_calls(server):
    reply = AIMessage("One moment, please.", tool_calls=call("a", "b").tool_calls)
    server.script([reply])
    chunks = [chunk async for chunk in server.chat_model(stream_usage=True).bind_tools([greet]).astream("Hi")]
    whole = reduce(add, chunks)
    assert [chunk.text for chunk in chunks if chunk.text] == ["One ", "moment, ", "please."]
    assert whole.tool_calls == reply.tool_calls
    assert whole.usage_metadata["output_tokens"] > 0


def test_model_strings_reach_the_servers(openai_server, anthropic_server):
    for name, server in [("openai:gpt-5-mini", openai_server), ("anthropic:claude-haiku-4-5", anthropic_server)]:
        assert init_chat_model(name).invoke("Hi").text == "OK."
        assert len(server.requests) == 1
    assert len(init_embeddings("openai:text-embedding-3-small").embed_query("tea")) == 1536


def test_scripted_failures_reach_the_client(server):
    server.script([HttpError(429), "Recovered."])
    model = server.chat_model()
    with pytest.raises((openai.RateLimitError, anthropic.RateLimitError)):
        model.invoke("Hi")
    assert model.invoke("Hi").text == "Recovered."
    with pytest.raises((openai.InternalServerError, anthropic.InternalServerError), match="more often"):
        model.invoke("Hi")


@pytest.mark.parametrize(
    ("messages", "problem"),
    [
        ([USER, result("a")], "result without its call"),
        ([USER, call("a"), result("a"), result("a")], "result without its call"),
        ([USER, call("a")], "without a result"),
        ([USER, call("a", "b"), result("a")], "without a result"),
        ([USER, call("a", "b"), result("a"), AIMessage("Done"), USER], "without a result"),
        ([USER, call("a"), USER, result("a")], "without a result"),
    ],
)
def test_both_refuse_unpaired_calls_and_results(server, messages, problem):
    with pytest.raises(REFUSED, match=problem):
        server.chat_model().bind_tools([greet]).invoke(messages)
    assert len(server.refusals) == 1


def test_both_accept_results_in_any_order_and_strict_tools(server):
    model = server.chat_model().bind_tools([greet], strict=True)
    assert model.invoke([USER, call("a", "b"), result("b"), result("a"), USER]).text == "OK."


@pytest.mark.parametrize("name", ["recall notes", "recall_заметки", "recall\n", "x" * 129])
def test_both_refuse_bad_tool_names(server, name):
    with pytest.raises(REFUSED, match="invalid tool name"):
        server.chat_model().bind_tools([greet.model_copy(update={"name": name})]).invoke("Hi")


@pytest.mark.parametrize(
    ("schema", "problem"),
    [
        ({"type": "object"}, "open object"),
        (closed(metadata={"anyOf": [{"type": "object"}, {"type": "null"}]}), "open object"),
        (closed(rows={"type": "array", "items": {"type": ["object", "null"]}}), "open object"),
        ({**closed(text={"type": "string"}), "required": []}, "as required"),
        (closed(anything={}), "must have a type"),
        (closed(text={"type": "string", "not": {"const": ""}}), "not permitted"),
    ],
)
def test_openai_refuses_loose_schemas_only_when_strict(openai_server, schema, problem):
    def offer(strict):
        function = {"name": "save", "parameters": schema, "strict": strict}
        return openai_server.chat_model().invoke("Hi", tools=[{"type": "function", "function": function}])

    assert offer(strict=False).text == "OK."
    with pytest.raises(openai.BadRequestError, match=problem):
        offer(strict=True)


@pytest.mark.parametrize(
    ("fields", "problem"),
    [
        ({"messages": []}, "messages is empty"),
        ({"messages": [{"role": "assistant", "content": None}]}, "no content"),
        ({"messages": [{"role": "assistant", "content": "Hi", "tool_calls": []}]}, "empty array"),
        ({"messages": [{"role": "user", "content": "Hi", "name": "Ann Lee"}]}, "invalid message name"),
        ({"messages": [{"role": "user", "content": [{"type": "thinking"}]}]}, "unexpected content type"),
        ({"tools": []}, "1 to 128"),
        ({"tool_choice": "none"}, "only allowed with tools"),
    ],
)
def test_openai_refuses_malformed_requests(openai_server, fields, problem):
    request = {"model": "gpt-5-mini", "messages": [{"role": "user", "content": "Hi"}], **fields}
    with pytest.raises(openai.BadRequestError, match=problem):
        openai.OpenAI().chat.completions.create(**request)


def test_openai_structured_output(openai_server):
    class Room(BaseModel):
        number: int

    openai_server.script(['{"number": 7}'])
    assert openai_server.chat_model().with_structured_output(Room).invoke("Which?") == Room(number=7)


def test_anthropic_refuses_a_call_id_from_an_earlier_turn(anthropic_server):
    with pytest.raises(anthropic.BadRequestError, match="must be unique"):
        anthropic_server.chat_model().invoke([USER, call("a"), result("a"), call("a"), result("a")])


@pytest.mark.parametrize(
    ("fields", "problem"),
    [
        ({"messages": [{"role": "user", "content": ""}]}, "empty content"),
        ({"messages": [{"role": "user", "content": [{"type": "text", "text": " "}]}]}, "more than whitespace"),
        ({"messages": [{"role": "assistant", "content": "Hi"}]}, "first message"),
        ({"system": [{"type": "text", "text": "Hi", "cache_control": {"type": "ephemeral"}}] * 5}, "cache_control"),
        ({"tools": [{"name": "save", "input_schema": closed()}] * 2}, "names must be unique"),
        ({"tools": [{"name": "save", "input_schema": closed(**{"$or": {}})}]}, "invalid property key"),
        ({"tools": [{"name": "save", "input_schema": {"type": "object"}, "strict": True}]}, "open object"),
    ],
)
def test_anthropic_refuses_malformed_requests(anthropic_server, fields, problem):
    request = {"model": "claude-haiku-4-5", "max_tokens": 9, "messages": [{"role": "user", "content": "Hi"}], **fields}
    with pytest.raises(anthropic.BadRequestError, match=problem):
        anthropic.Anthropic().messages.create(**request)


@pytest.mark.parametrize("as_tokens", [True, False])
@pytest.mark.parametrize("encoding", ["base64", "float"])
def test_embeddings_are_the_same_however_they_travel(openai_server, as_tokens, encoding):
    options = {"model_kwargs": {"encoding_format": "float"}} if encoding == "float" else {}
    embeddings = openai_server.embeddings(dimensions=16, check_embedding_ctx_length=as_tokens, **options)
    texts = ["green tea", "зелёный чай"]
    expected = WordEmbeddings(16, "text-embedding-3-small").embed_documents(texts)
    assert embeddings.embed_documents(texts) == [pytest.approx(vector) for vector in expected]
    [request] = openai_server.embedding_requests
    assert (request["encoding_format"], isinstance(request["input"][0], list)) == (encoding, as_tokens)


@pytest.mark.parametrize(
    ("given", "problem"), [("", "is empty"), (["a"] * 2049, "1 to 2048"), ([97] * 8193, "longer than")]
)
def test_embedding_inputs_are_limited(openai_server, given, problem):
    with pytest.raises(openai.BadRequestError, match=problem):
        openai.OpenAI().embeddings.create(model="text-embedding-3-small", input=given)


def test_an_embedding_request_can_be_made_to_fail(openai_server):
    openai_server.embedding_failures.append(HttpError(429))
    with pytest.raises(openai.RateLimitError):
        openai_server.embeddings().embed_query("tea")
    assert len(openai_server.embeddings().embed_query("tea")) == 1536
