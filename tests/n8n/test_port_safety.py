"""A workflow's text stays text, and its secrets stay out of the program."""

import copy

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from langchain_memtools.errors import InvalidInput
from langchain_memtools.n8n import port
from testkit.workflows import agent, ask, export, load, node, ruff_complaints, step, tools_of

PIECES = [
    '"""',
    '"',
    "'",
    "\\",
    "\n",
    "\r",
    " ",
    "\t",
    "{",
    "}",
    "# noqa",
    "\0",
    "\x1b[2J",
    "\u202e",
    "漢" * 30,
    "x" * 50,
]
TEXTS = st.lists(st.sampled_from(PIECES) | st.text(max_size=5), max_size=12).map("".join)


@settings(max_examples=30, deadline=None)
@given(TEXTS)
@example('"""\nraise SystemExit\n"""')
@example("ends with a quote\n\\ " + '"')
def test_any_text_arrives_unchanged_in_a_clean_program(text):
    text = f"A{text}"
    tool = node("toolCode", f"{text} tool", 1.2, description=text)
    program = load(export(agent(tool, name=text, options={"systemMessage": text})))
    assert ask(program)[0] == text
    assert [each["description"] for each in tools_of(program).values()] == [text]
    assert ruff_complaints(program.ported.code) == ""
    assert all(line.isprintable() for line in (program.ported.code + str(program.ported.report)).split("\n"))


@pytest.mark.parametrize("name", ["run", "class", "n8n", "item", "str", "1", "Window", "os", "model", "query"])
def test_no_node_name_shadows_what_the_program_uses(name):
    tool = node("toolWorkflow", name, 2.2, workflowInputs={"value": {"a": f"={{{{ $fromAI('{name}') }}}}"}})
    program = load(export(agent(tool)))
    assert tools_of(program)[name]["parameters"]["required"] == [name]
    assert ruff_complaints(program.ported.code) == ""


SECRET = "Zq7TyPed0Secret9Value4Xk2Lm8Np3Rs6"


def request(**parameters):
    return node("n8n-nodes-base.httpRequestTool", "API", 4.2, **{"url": "https://example.com/", **parameters})


def header(name, value):
    return request(sendHeaders=True, headerParameters={"parameters": [{"name": name, "value": value}]})


@pytest.mark.parametrize(
    "holder",
    [
        header("X-API-Key", SECRET),
        header("X-Tenant", SECRET),
        header("Authorization", f"={{{{ $json.token || '{SECRET}' }}}}"),
        header("Authorization", f"=Basic {{{{ 'ann:{SECRET}'.base64Encode() }}}}"),
        request(url=f"https://ann:{SECRET}@example.com/"),
        request(url=f"=https://example.com/?q={{{{ $fromAI('q') }}}}&access_token={SECRET}"),
        request(url=f"https://example.com/bot123456789:{SECRET}/send"),
        request(sendBody=True, specifyBody="json", jsonBody=f'{{"login": {{"password": "{SECRET}"}}}}'),
        request(sendBody=True, specifyBody="json", jsonBody=f"={{{{ {{ apiKey: '{SECRET}' }} }}}}"),
        request(url=f"=https://example.com/{{{{ sign($json.id, '{SECRET}') }}}}"),
        request(toolDescription=f"Use the key sk-{SECRET} for this."),
        node("toolThink", "Think", 1.1, description=f"The admin password is {SECRET}."),
        node("toolCode", "Code", 1.2, jsCode=f"const k = '{SECRET}'"),
        node("mcpClientTool", "MCP", 1, sseEndpoint=f"https://example.com/s/{SECRET}/sse"),
        node("lmChatOpenAi", "GPT", options={"baseURL": f"https://example.com/v1?key={SECRET}"}),
        step("set", "Set", assignments={"assignments": [{"name": "apiKey", "value": SECRET, "type": "string"}]}),
    ],
    ids=range(16),
)
def test_a_typed_secret_reaches_neither_the_program_nor_the_report(holder):
    result = port(export(agent(holder, options={"systemMessage": "=Key: {{ $json.apiKey }}"})))
    assert SECRET[:12] not in str(result.to_dict())
    assert ruff_complaints(result.code) == ""


def places(value):
    for key in list(value) if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from places(value[key])


EMBEDDINGS = node("embeddingsOpenAi", "Embeddings", options={"dimensions": 8})
FULL = export(
    agent(
        node("lmChatOpenAi", "GPT", model="gpt-4o", options={"temperature": 1, "timeout": 5, "baseURL": "http://x/"}),
        node("memoryRedisChat", "Memory", 1.6, sessionIdType="customKey", sessionKey="k", sessionTTL=9),
        node("outputParserStructured", "Parser", 1.2, schemaType="manual", inputSchema='{"type": "object"}'),
        node("vectorStorePGVector", "Docs", 1.3, EMBEDDINGS, topK=2, tableName="t", toolDescription="d"),
        node("pgVectorStoreTool", "Facts", 1, EMBEDDINGS, operation="recall", topK=2, collection="c"),
        node("toolHttpRequest", "Old", url="http://x/{a}", sendBody=True, parametersBody={"values": [{"name": "b"}]}),
        node("mcpClientTool", "MCP", endpointUrl="http://x/", include="selected", includeTools=["a"]),
        node("redisAgentMemoryTool", "Search", query="q", ownerId="o", limit=3),
        request(method="POST", sendBody=True, specifyBody="json", jsonBody='{"a": 1}'),
        hasOutputParser=True,
        promptType="define",
        text="={{ $json.text }}",
        options={"systemMessage": "Hi", "maxIterations": 3},
    ),
    settings={"timezone": "UTC"},
)
ODD_VALUES = [
    None,
    True,
    -1,
    1e400,
    "",
    "=",
    "={{ }}",
    "={{ $now }}",
    "={{ f( }}",
    "\ud800",
    [],
    [None],
    {},
    {"a": [1]},
]


@settings(max_examples=40, deadline=None)
@given(st.lists(st.tuples(st.integers(0, 10_000), st.sampled_from(ODD_VALUES)), min_size=1, max_size=12), st.booleans())
def test_a_damaged_export_gives_a_program_that_imports_or_a_clear_error(changes, bridge):
    source = copy.deepcopy(FULL)
    every = list(places(source))
    for place, value in changes:
        holder, key = every[place % len(every)]
        holder[key] = value
    try:
        program = load(source, bridge=bridge)
    except InvalidInput as error:
        assert "workflow" in str(error)
    else:
        assert ruff_complaints(program.ported.code) == ""
