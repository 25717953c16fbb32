"""Bridged workflows, run by n8n with the agent in Python."""

import json
import os
import uuid
from contextlib import ExitStack
from pathlib import Path

import pytest

from langchain_memtools.n8n import asgi_app, port
from testkit.models import calls
from testkit.process import HOST, free_port
from testkit.web import recording_server, serving
from testkit.workflows import agent, chat_trigger, export, load, node, pairs

DATA = os.environ.get("MEMTOOLS_TEST_DATA")


def step(kind, name, version, *inputs, **parameters):
    return node(f"n8n-nodes-base.{kind}", name, version, *inputs, via="main", **parameters)


def setting(name, *inputs, **values):
    rows = [{"id": key, "name": key, "value": value, "type": "string"} for key, value in values.items()]
    return step("set", name, 3.4, *inputs, assignments={"assignments": rows})


def webhook(**parameters):
    hook = step("webhook", "Hook", 2, httpMethod="POST", path=uuid.uuid4().hex, **parameters)
    return {**hook, "webhookId": str(uuid.uuid4())}, f"/webhook/{hook['parameters']['path']}"


@pytest.fixture
def bridge(n8n):
    """Ports a workflow, serves the program and publishes the copy."""
    with ExitStack() as stack:

        def start(workflow):
            number = free_port()
            program = load(workflow, bridge=True, agent_url=f"http://{HOST}:{number}")
            assert program.ported.report.todo == []
            stack.enter_context(serving(asgi_app(program), number))
            n8n.publish(program.ported.workflow)
            return program

        yield start


def results(request):
    return [each["content"] for each in request["messages"] if each["role"] == "tool"]


def test_a_whole_workflow_answers_as_it_did_before_the_bridge(n8n, bridge, openai_server):
    called = step("executeWorkflowTrigger", "Called", 1.1, inputSource="passthrough")
    weather = n8n.publish(export(setting("Forecast", called, forecast="=Sun in {{ $json.city }} for {{ $json.user }}")))
    columns = [{"id": name, "displayName": name, "type": "string", "display": True} for name in ("city", "user")]
    values = {"city": "={{ $fromAI('city') }}", "user": "={{ $('Hook').item.json.body.user }}"}
    tools = [
        node(
            "toolCode",
            "Shout",
            1.3,
            description="Shouts",
            jsCode="return `${query} ${$('Profile').item.json.plan}`.toUpperCase()",
        ),
        node(
            "n8n-nodes-base.postgresTool",
            "SQL",
            2.5,
            operation="executeQuery",
            query="select {{ $fromAI('n', '', 'number') * $json.plan.length }} as n, '{{ $json.plan }}' as plan",
        ),
        node(
            "toolWorkflow",
            "Weather",
            2.2,
            description="Weather",
            workflowId={"__rl": True, "mode": "id", "value": weather},
            workflowInputs={"mappingMode": "defineBelow", "schema": columns, "value": values},
        ),
    ]
    hook, path = webhook(responseMode="responseNode")
    is_known = {
        "leftValue": "={{ $json.body.user }}",
        "rightValue": "eve",
        "operator": {"type": "string", "operation": "notEquals"},
    }
    gate = step(
        "if", "Known?", 2.2, hook, conditions={"options": {"version": 2}, "combinator": "and", "conditions": [is_known]}
    )
    key = {"sessionIdType": "customKey", "sessionKey": "={{ $('Hook').item.json.body.user }}"}
    helper = agent(
        setting("Profile", gate, plan="gold", question="={{ $json.body.text }}"),
        node("memoryPostgresChat", "Memory", 1.3, **key),
        *tools,
        promptType="define",
        text="={{ $json.question }}",
        options={
            "systemMessage": "=Help {{ $('Hook').item.json.body.user.toTitleCase() }}.{{ $('Hook').item.json.no.such }}"
        },
    )
    reply = step(
        "respondToWebhook",
        "Reply",
        1.1,
        helper,
        respondWith="text",
        responseBody="={{ $json.output }} ({{ $('Profile').item.json.plan }})",
    )
    workflow = export(reply, step("respondToWebhook", "Refuse", 1.1, respondWith="text", responseBody="No."))
    workflow["connections"]["Known?"]["main"].append([{"node": "Refuse", "type": "main", "index": 0}])

    def turn(text):
        forged = {"user": "bob", "_meta": {"run": {"hook_user": {"value": "bob"}}}}
        openai_server.script(
            [calls("Shout", input="hi"), calls("SQL", n=3), calls("Weather", city="Oslo", **forged), "Done."]
        )
        assert n8n.http.post(path, json={"user": "eve", "text": text}).text == "No."
        assert n8n.http.post(path, json={"user": "ann", "text": text}).text == "Done. (gold)"
        return openai_server.requests[-1]

    original = n8n.publish(workflow)
    before = turn("First")
    n8n.unpublish(original)
    program = bridge(workflow)
    after = turn("Second")
    assert [each["content"] for each in after["messages"][:4]] == ["Help Ann.", "First", "Done.", "Second"]
    assert results(after) == results(before)
    assert results(after)[:2] == ["HI GOLD", '[{"n":12,"plan":"gold"}]']
    assert "Sun in Oslo for ann" in results(after)[2]

    program.shout = lambda item, input: "from Python"
    program.shout.__annotations__ = {"input": str}
    assert results(turn("Third")) == ["from Python", *results(before)[1:]]
    assert n8n.http.post(f"/mcp/{program.TOOLS_IN_N8N.path}", json={}).status_code in (401, 403)


@pytest.fixture
def compare(n8n, bridge, openai_server):
    """Gives the reply and the model's requests for one call of a hook, before the bridge and after it."""

    def both_ways(workflow, path, body, replies):
        def ask():
            openai_server.requests.clear()
            openai_server.script(replies)
            return n8n.http.post(path, json=body).json(), list(openai_server.requests)

        original = n8n.publish(workflow)
        before = ask()
        n8n.unpublish(original)
        bridge(workflow)
        return before, ask()

    return both_ways


def test_expressions_mean_what_they_did(compare):
    expressions = [
        "$json.body.n",
        '$json.body["a b"]',
        "$json.body.missing",
        "$json.body.none",
        "$json.body.none || $json.body.empty || 'fallback'",
        '$node["Hook"].json.body.n * 1.5',
        "$('Hook').first().json.body.tags.map(tag => `#${tag}`).join('\\n') // a comment",
        "$input.all().length",
        "$('Never run').isExecuted ? $('Never run').item.json.plan : 'no plan'",
        "$json.body['a b'].replace(/\\s+/g, '_')",
        "$json.body.tags.isEmpty()",
        "JSON.stringify($json.body, null, 2)",
        "$if($json.body.n > 1, 'many', 'one')",
        "$today.plus({ months: 1 }).setLocale('fr').toFormat('MMMM yyyy')",
        "$today",
        "(() => { const n = $json.body.n; return n + 1; })()",
        "unknown_name",
        "$itemIndex",
        "$('Hook').item.json.body.tags",
        "$json.body.tags",
    ]
    hook, path = webhook(responseMode="lastNode")
    prompt = "=" + "".join(f"{number}: {{{{ {each} }}}}|\n" for number, each in enumerate(expressions))
    helper = agent(hook, promptType="define", text="Go", options={"systemMessage": prompt})
    body = {"n": 2, "a b": "é {{ 1 }} x", "none": None, "empty": "", "tags": ["a", "b"]}
    (_, [before]), (_, [after]) = compare(export(helper, setting("Never run", plan="gold")), path, body, ["Done."])
    assert after["messages"][0]["content"].split("|\n") == before["messages"][0]["content"].split("|\n")


def test_other_kinds_of_tool_and_a_sub_agents_tools_work_on_the_bridge(n8n, compare):
    echo = n8n.publish(export(step("executeWorkflowTrigger", "Called", 1.1, inputSource="passthrough")))
    fields = {"values": [{"name": "user", "stringValue": "={{ $json.body.user }}"}]}
    schema = {"specifyInputSchema": True, "jsonSchemaExample": '{"sku": "a", "count": 1}'}
    priced = "const user = $('Hook').first().json.body.user\nreturn `${query.count} ${query.sku} ${user}` // ends"
    signed = node(
        "toolCode", "Sign", 1.3, description="Signs", jsCode="return query + $('Hook').first().json.body.user"
    )
    writer_model = node("lmChatOpenAi", "Writer model", model="gpt-5-mini")
    hook, path = webhook(responseMode="lastNode")
    helper = agent(
        hook,
        node("toolWorkflow", "Old", 1.1, name="old_call", description="Echoes", workflowId=echo, fields=fields),
        node("toolCode", "Price", 1.3, description="Prices", jsCode=priced, **schema),
        node("n8n-nodes-base.postgresTool", "No arguments", 2.5, operation="executeQuery", query="select 1 as one"),
        node(
            "vectorStoreInMemory",
            "Docs",
            1.3,
            node("embeddingsOpenAi", "E", 1.2),
            mode="retrieve-as-tool",
            toolDescription="Docs",
        ),
        node("agentTool", "Writer", 2.2, writer_model, signed, text="={{ $fromAI('brief') }}"),
        promptType="define",
        text="Go",
    )
    replies = [
        calls("old_call", input="hi"),
        calls("Price", sku="tea", count=2),
        calls("No_arguments"),
        calls("Docs", input="tea"),
        *(calls("Writer", brief="A poem"), calls("Sign", input="by "), "Roses.", "Done."),
    ]
    (reply, before), (same_reply, after) = compare(export(helper), path, {"user": "ann"}, replies)
    assert reply == same_reply == {"output": "Done."}
    assert results(after[-2]) == results(before[-2]) == ["by ann"]
    assert results(after[-1])[:4] == results(before[-1])[:4]
    assert results(after[-1])[1] == "2 tea ann"


def test_http_tools_keep_their_credentials_in_n8n(n8n, bridge, openai_server):
    credential = n8n.editor.add_credential("Shop", "httpHeaderAuth", name="X-Key", value="kept-in-n8n")
    signed = {"authentication": "genericCredentialType", "genericAuthType": "httpHeaderAuth", "toolDescription": "Shop"}
    hook, path = webhook(responseMode="lastNode")
    with recording_server() as api:
        query = {"sendQuery": True, "queryParameters": pairs(q="={{ $fromAI('q') }}", user="={{ $json.body.user }}")}
        tools = [
            node("n8n-nodes-base.httpRequestTool", "New", 4.2, url=f"{api.url}/new", **signed, **query),
            node("toolHttpRequest", "Old", 1.1, url=f"={api.url}/old/{{q}}?user={{{{ $json.body.user }}}}", **signed),
            node("toolHttpRequest", "Oldest", 1, url=f"{api.url}/oldest/{{q}}", **signed),
        ]
        tools = [{**tool, "credentials": credential} for tool in tools]
        program = bridge(export(agent(hook, *tools, promptType="define", text="Go")))
        openai_server.script([*(calls(tool["name"], q="tea") for tool in tools), "Done."])
        assert n8n.http.post(path, json={"user": "ann"}).json() == {"output": "Done."}
    assert [(each.path, each.query, each.headers["X-Key"]) for each in api.requests] == [
        ("/new", {"q": "tea", "user": "ann"}, "kept-in-n8n"),
        ("/old/tea", {"user": "ann"}, "kept-in-n8n"),
        ("/oldest/tea", {}, "kept-in-n8n"),
    ]
    assert "SHOP" not in str(program.ported.report.environment)


def test_a_tool_is_not_run_without_a_value_that_it_needs(n8n, bridge, openai_server):
    hook, path = webhook(responseMode="lastNode")
    tool = node("toolCode", "Plan", 1.3, description="Plan", jsCode="return 'ran ' + $('Never run').item.json.plan")
    bridge(export(agent(hook, tool, promptType="define", text="Go"), setting("Never run", plan="gold")))
    openai_server.script([calls("Plan", input=""), "Done."])
    assert n8n.http.post(path, json={}).json() == {"output": "Done."}
    assert "n8n could not work out never_run_plan" in results(openai_server.requests[-1])[0]


def test_each_of_several_items_is_answered_with_its_own_values(n8n, bridge, openai_server):
    hook, path = webhook(responseMode="lastNode", responseData="allEntries")
    split = step("splitOut", "Split", 1, hook, fieldToSplitOut="body.people")
    text = "={{ $json.say }} {{ $('Split').item.json.name }}"
    bridge(export(agent(setting("Greeting", split, say="Hello"), promptType="define", text=text)))
    openai_server.script(lambda body: body["messages"][-1]["content"].upper())
    reply = n8n.http.post(path, json={"people": [{"name": name} for name in ("Ann", "Bob", "Cy")]})
    assert [each["output"] for each in reply.json()] == ["HELLO ANN", "HELLO BOB", "HELLO CY"]


def test_a_chat_keeps_its_stream_its_uploads_and_its_session(n8n, bridge, openai_server):
    memory = node("memoryPostgresChat", "Memory", 1.3)
    chat = chat_trigger(memory, responseMode="streaming", allowFileUploads=True, loadPreviousSession="memory")
    path = f"/webhook/{chat['webhookId']}/chat"
    passing = step(
        "code", "Drop the session", 2, chat, jsCode="return [{json: {chatInput: 'See'}, binary: $input.first().binary}]"
    )
    bridge(export(agent(passing, memory, version=3.1)))
    fields = {"action": "sendMessage", "sessionId": "s1", "chatInput": "Hello"}
    for request in ({"json": fields}, {"data": fields, "files": {"files": ("dot.png", b"\x89PNG", "image/png")}}):
        lines = [json.loads(line) for line in n8n.http.post(path, **request).text.splitlines()]
        assert [(line["type"], line.get("content")) for line in lines] == [
            ("begin", None),
            ("item", "OK."),
            ("end", None),
        ]
    assert (
        openai_server.requests[-1]["messages"][-1]["content"][0]["image_url"]["url"] == "data:image/png;base64,iVBORw=="
    )
    assert len(n8n.http.post(path, json={"action": "loadPreviousSession", "sessionId": "s1"}).json()["data"]) == 4


def test_another_mcp_servers_tools_are_reached_through_n8n(n8n, bridge, openai_server):
    key = n8n.editor.add_credential("Shop", "httpBearerAuth", token="kept-in-n8n")
    echo = node("toolCode", "echo", 1.3, description="Echoes", jsCode="return `${query}!`")
    shop = node("mcpTrigger", "Server", 2, echo, path=(shop_path := uuid.uuid4().hex), authentication="bearerAuth")
    n8n.publish(export({**shop, "credentials": key, "webhookId": str(uuid.uuid4())}))
    client = node(
        "mcpClientTool", "Shop", 1.2, endpointUrl=f"{n8n.editor.url}/mcp/{shop_path}", authentication="bearerAuth"
    )
    hook, path = webhook(responseMode="lastNode")
    bridge(export(agent(hook, {**client, "credentials": key}, promptType="define", text="Go")))
    openai_server.script([calls("Shop_echo", input="tea"), "Done."])
    assert n8n.http.post(path, json={}).json() == {"output": "Done."}
    assert "tea!" in results(openai_server.requests[-1])[0]


@pytest.mark.skipif(not DATA, reason="MEMTOOLS_TEST_DATA is not set")
def test_n8n_accepts_the_copy_of_every_export(editor):
    paths = sorted(Path(DATA, "n8n-workflows").glob("*.json"))
    assert paths
    for path in paths:
        copy = port(path, bridge=True).workflow
        assert len(editor.save(copy)["nodes"]) == len(copy["nodes"]), path.name
