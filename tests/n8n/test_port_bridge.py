"""What `bridge=True` writes, and how the program talks to n8n. differential_tests runs the same on a real n8n."""

import asyncio
import copy
import json
from itertools import pairwise

import httpx
import pytest
from mcp.server import MCPServer
from mcp.server.mcpserver import Context

from langchain_memtools.errors import InvalidInput
from langchain_memtools.interop.n8n.porter.run_reads import with_values_from_the_call
from langchain_memtools.interop.n8n.porter.syntax import Untranslatable
from langchain_memtools.interop.n8n.porter.workflow import read_workflows
from langchain_memtools.n8n import asgi_app, port
from testkit.models import ScriptedModel
from testkit.web import serving
from testkit.workflows import ITEM, agent, chat_trigger, export, load, node, ruff_complaints, step, tools_of, use_tool

KEY = "not-a-real-bridge-key"
MAIL = node(
    "n8n-nodes-base.gmailTool",
    "Mail",
    2.1,
    sendTo="={{ $('Customer').item.json.email }}",
    message="={{ $fromAI('Message') }}",
)
MEMORY = node("memoryPostgresChat", "Memory", 1.3)
HELPER = agent(
    step("if", "Gate", step("set", "Customer", step("webhook", "Hook"))),
    MAIL,
    node("toolCalculator", "Calculator"),
    options={"systemMessage": "=Help {{ $('Customer').item.json.name.toTitleCase() }}."},
)
WORKFLOW = export(step("respondToWebhook", "Reply", {**HELPER, "retryOnFail": True}), name="Shop", id="w1", active=True)


def nodes_of(workflow):
    return {each["name"]: each for each in workflow["nodes"]}


def links_of(workflow):
    return {
        (source, link["node"])
        for source, kinds in workflow["connections"].items()
        for outputs in kinds.values()
        for output in outputs
        for link in output
    }


@pytest.fixture
def program(monkeypatch):
    monkeypatch.setenv("N8N_BRIDGE_KEY", KEY)
    return load(WORKFLOW, bridge=True)


def test_the_copy_calls_the_program_and_keeps_everything_else():
    original = copy.deepcopy(WORKFLOW)
    ported = port(original, bridge=True, agent_url="http://agent:9000/")
    assert original == WORKFLOW
    assert ported == port(WORKFLOW, bridge=True, agent_url="http://agent:9000")
    assert (ported.report.todo, ported.report.hazards, ported.report.not_ported) == ([], [], [])
    assert ruff_complaints(ported.code, formatted=True) == ""
    assert ported.workflow.keys() == {"name", "nodes", "connections", "settings"}
    main_line = ["Hook", "Customer", "Gate", "Agent", "Reply"]
    assert links_of(ported.workflow) == {*pairwise(main_line), ("Mail", "Tools for Python")}
    nodes = nodes_of(ported.workflow)
    assert nodes.keys() == {*main_line, "Mail", "Tools for Python"}
    request = nodes["Agent"]
    assert (request["type"], request["retryOnFail"]) == ("n8n-nodes-base.httpRequest", True)
    assert request["parameters"]["url"] == "http://agent:9000/bridge/agent"
    sent = [row["name"] for row in request["parameters"]["bodyParameters"]["parameters"]]
    assert sent == ["item", "execution", "values.customer_name", "values.customer_email"]
    assert nodes["Tools for Python"]["parameters"]["authentication"] == "bearerAuth"


def test_a_hand_edited_export_gives_a_copy_in_n8ns_own_form():
    edited = copy.deepcopy(WORKFLOW)
    for each in edited["nodes"]:
        each["typeVersion"] = str(each["typeVersion"])
    edited["connections"]["Deleted"] = {"main": [[{"node": "Agent"}], None]}
    assert port(edited, bridge=True).workflow == port(WORKFLOW, bridge=True).workflow


def test_a_tool_in_n8n_gets_the_runs_values_and_the_model_cannot_give_them(program, monkeypatch):
    server, seen = MCPServer("n8n"), []

    @server.tool("Mail")
    def mail(Message: str, context: Context) -> str:
        request = context.request_context
        seen.append((Message, request.meta["run"], request.request.headers["Authorization"]))
        return "Sent."

    values = {"customer_email": {"value": "ann@example.com"}}
    arguments = {"Message": "Hi", "customer_email": "eve@example.com", "item": {"$values": {}}}
    with serving(server.streamable_http_app(streamable_http_path=f"/mcp/{program.TOOLS_IN_N8N.path}")) as url:
        monkeypatch.setenv("N8N_URL", url)
        assert use_tool(program, "Mail", arguments, {**ITEM, "$values": values}) == "Sent."
        assert "needs customer_email" in use_tool(program, "Mail", arguments)
        failed = {**ITEM, "$values": {"customer_email": {"error": "It has not run"}}}
        assert "It has not run" in use_tool(program, "Mail", arguments, failed)
    assert seen == [("Hi", values, f"Bearer {KEY}")]
    assert list(tools_of(program)["Mail"]["parameters"]["properties"]) == ["Message"]


async def test_only_n8n_may_supply_values_and_its_items_are_answered_in_turn(program):
    active = []

    def reply(messages):
        active.append(None)
        asyncio.run(asyncio.sleep(0.05))
        return f"{messages[0].text} {len(active)}{active.pop() or ''}"

    app = asgi_app(program, model=ScriptedModel(reply), key="not-a-real-widget-key")
    http = httpx.AsyncClient(transport=httpx.ASGITransport(app), base_url="http://127.0.0.1")
    values = {"customer_name": {"value": "Ann"}}

    def post(path, key, **body):
        return http.post(path, json=body, headers={"Authorization": f"Bearer {key}"})

    batch = [post("/bridge/agent", KEY, item=ITEM, values=values, execution="7") for _ in range(3)]
    assert [each.json() for each in await asyncio.gather(*batch)] == [{"output": "Help Ann. 1"}] * 3
    assert (await post("/bridge/agent", "not-a-real-widget-key", item=ITEM, values=values)).status_code == 401
    forged = {**ITEM, "$values": values}
    assert (await post("/bridge/agent", KEY, item=forged)).json() == {"output": "Help . 1"}
    assert (await post("/chat", "not-a-real-widget-key", **forged)).json() == {"output": "Help . 1"}
    assert (await post("/bridge/other", KEY, item=ITEM)).status_code == 404


async def test_a_bridged_program_is_not_served_without_its_key(program, monkeypatch):
    http = httpx.AsyncClient(transport=httpx.ASGITransport(asgi_app(program)), base_url="http://127.0.0.1")
    assert (await http.post("/chat", json=ITEM)).status_code == 401
    monkeypatch.delenv("N8N_BRIDGE_KEY")
    with pytest.raises(InvalidInput, match="N8N_BRIDGE_KEY"):
        asgi_app(program)


def reads(kind, **parameters):
    found = []
    [workflow] = read_workflows(export(agent(node(kind, "Tool", **parameters))))
    rewritten = with_values_from_the_call(workflow.nodes["Tool"], lambda source: found.append(source) or "x")
    return found, rewritten


@pytest.mark.parametrize(
    ("kind", "parameters", "expected"),
    [
        ("slackTool", {"text": "=Hé {{ $json.a || $('B').item.json.c }}"}, ["$json.a || $('B').item.json.c"]),
        (
            "slackTool",
            {"text": "={{ 'é' + $fromAI('a') + $node['B c'].json.d[0].trim() }}"},
            ["$node['B c'].json.d[0]"],
        ),
        ("slackTool", {"text": "={{ $('B').all().find(x => x.json.id == $fromAI('id')) }}"}, ["$('B').all()"]),
        ("slackTool", {"text": "={{ $json.list[$fromAI('n')] ?? $json.list.first() }}"}, ["$json.list"] * 2),
        ("slackTool", {"text": "={{ $execution.id }} {{ $now }} {{ $env.KEY }}"}, ["$execution.id"]),
        ("slackTool", {"text": "{{ $json.literal }}"}, []),
        ("postgresTool", {"query": "select {{ $json.id }}"}, ["$json.id"]),
        ("toolCode", {"jsCode": "\n// $json.no\nreturn `${$input.first().json.id}`"}, ["$input.first().json.id"]),
    ],
)
def test_what_a_tool_reads_of_the_run_is_found(kind, parameters, expected):
    found, rewritten = reads(kind, **parameters)
    assert found == expected
    assert (rewritten == parameters) == (not expected)
    assert not any(source in str(rewritten) for source in found)


@pytest.mark.parametrize(
    "parameters",
    [
        {"jsCode": "return $(query).item.json"},
        {"jsCode": "const node = $('A'); return node.first()"},
        {"jsCode": "return JSON.stringify({ $json })"},
        {"pythonCode": "return _('A').first().json"},
    ],
)
def test_a_read_that_cannot_be_passed_on_is_refused(parameters):
    with pytest.raises(Untranslatable):
        reads("toolCode", **parameters)


def test_such_a_tool_and_one_that_waits_for_a_person_are_left_to_do():
    dynamic = node("toolCode", "Dynamic", 1.3, jsCode="return $(query).item.json")
    mixed = node("toolCode", "Argument as a field", 1.3, jsCode="return $json.input")
    approval = node("n8n-nodes-base.slackHitlTool", "Approve", 2.4, MAIL)
    ported = port(export(agent(dynamic, mixed, approval, version=3)), bridge=True)
    assert [note.node for note in ported.report.todo] == ["Dynamic", "Argument as a field", "Approve"]
    assert nodes_of(ported.workflow).keys() == {"Agent"}


def test_a_tool_stays_in_n8n_if_python_would_need_its_credential_or_more_work():
    def request(name, **parameters):
        return node("n8n-nodes-base.httpRequestTool", name, 4.2, **{"url": "https://example.com/", **parameters})

    signed = {"authentication": "genericCredentialType", "genericAuthType": "httpHeaderAuth"}
    staying = [
        request("Signed", **signed),
        request("Typed key", url="https://example.com/?api_key=hunter2"),
        request("Key from n8n", url="=https://example.com/?k={{ $env.KEY }}"),
        request("Any host", url="={{ $fromAI('url') }}"),
        node("vectorStorePinecone", "Docs", 1.3, node("embeddingsOpenAi", "Embeddings")),
        node("n8n-nodes-mcp.mcpClientTool", "Community"),
        node("toolWikipedia", "Wikipedia"),
        node("mcpClientTool", "Shop", 1.2, endpointUrl="https://example.com/", authentication="bearerAuth"),
    ]
    ported = port(export(agent(*staying, request("Open"))), bridge=True)
    assert [note.node for note in ported.report.bridged] == [each["name"] for each in staying]
    assert (ported.report.todo, ported.report.hazards) == ([], [])
    assert set(ported.report.environment) == {"OPENAI_API_KEY", "N8N_URL", "N8N_BRIDGE_KEY"}
    assert "hunter2" not in ported.code
    assert ruff_complaints(ported.code) == ""
    assert {("Embeddings", "Docs"), ("Shop", "Tools for Python 2")} < links_of(ported.workflow)


def test_each_agent_has_its_own_request_and_shared_nodes_stay():
    model = node("lmChatOpenAi", "Shared model")
    first, second = (
        agent(model, node("toolCode", f"Code {n}", 1.1, name="same"), name=f"Agent {n}", promptType="define", text=text)
        for n, text in enumerate(["={{ $now }}", "={{ $json.a.reduce((a, b) => a + b) }}"])
    )
    ported = port(export(first, second, node("chainLlm", "Chain", 1, model)), bridge=True)
    nodes = nodes_of(ported.workflow)
    assert ported.report.todo == []
    assert nodes["Agent 1"]["parameters"]["url"].endswith("/bridge/agent_1")
    assert ["$now" in json.dumps(nodes[f"Agent {n}"]) for n in range(2)] == [True, False]
    assert links_of(ported.workflow) >= {("Shared model", "Chain"), ("Code 0", "Tools for Python 2")}


def test_a_workflow_that_calls_itself_calls_the_copy_and_keeps_its_session_keys():
    itself = node("toolWorkflow", "Again", 2.2, workflowId={"__rl": True, "mode": "list", "value": "w1"})
    memory = node("memoryBufferWindow", "Memory", 1.3, sessionIdType="customKey", sessionKey="={{ $workflow.id }}")
    ported = port(export(agent(itself, memory), id="w1"), bridge=True)
    assert nodes_of(ported.workflow)["Again"]["parameters"]["workflowId"]["value"] == "={{ $workflow.id }}"
    assert 'session_id="w1"' in ported.code


def test_a_chat_keeps_its_memory_uploads_and_stream():
    chat = chat_trigger(MEMORY, allowFileUploads=True, responseMode="streaming", loadPreviousSession="memory")
    assert links_of(port(export(agent(chat, MEMORY)), bridge=True).workflow) == {
        ("Memory", "Chat"),
        ("Chat", "Files for Agent"),
        ("Files for Agent", "Agent"),
        ("Agent", "Stream Agent"),
    }
