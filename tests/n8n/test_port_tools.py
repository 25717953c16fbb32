"""Ported tools, called as a model calls them. HTTP and MCP servers run on loopback."""

import json
from contextlib import contextmanager
from urllib.parse import parse_qsl

import pytest
from mcp.server import MCPServer

from testkit.web import recording_server, serving
from testkit.workflows import ITEM, agent, export, load, node, pairs, ruff_complaints, tools_of, use_tool

AWKWARD = '", "admin": true, "x": "\\ &a=b#/../ é {id}'


@pytest.fixture
def api():
    with recording_server() as server:
        yield server


def with_tools(*tools):
    program = load(export(agent(*tools)))
    assert ruff_complaints(program.ported.code) == ""
    return program


def http_tool(**parameters):
    return with_tools(node("n8n-nodes-base.httpRequestTool", "API", 4.2, **parameters))


@pytest.mark.parametrize(
    ("expression", "result"),
    [
        ("(2 + 3) * 4^2", "80"),
        ("sqrt(2.25) % 1", "0.5"),
        ("1/0", "Cannot"),
        ("9^9^9", "Cannot"),
        ("open('x')", "Cannot"),
    ],
)
def test_the_calculator_does_arithmetic_and_nothing_else(expression, result):
    assert use_tool(with_tools(node("toolCalculator", "Sums")), "Sums", {"input": expression}).split()[0] == result


def test_tools_are_named_as_in_n8n():
    program = with_tools(
        node("toolThink", "Think", 1),
        node("toolCode", "Old code", 1.1, name="by_parameter"),
        node("toolCode", "New: code!", 1.2, name="ignored"),
        node("toolCalculator", "计算"),
        node("toolThink", "思考", 1.1),
        node("toolWikipedia", "W" * 70),
    )
    assert list(tools_of(program)) == ["thinking_tool", "by_parameter", "New_code_", "_", "__5", "W" * 64]
    assert use_tool(program, "thinking_tool", {"input": "Hmm"}) == "Hmm"


def test_another_tool_is_a_typed_function_that_fails_until_it_is_filled_in():
    mail = node(
        "n8n-nodes-base.gmailTool",
        "Send mail",
        2.1,
        toolDescription="Sends mail",
        sendTo="={{ /*n8n-auto-generated-fromAI-override*/ $fromAI('To', `Who's it for?`, 'string') }}",
        options={"copies": '={{ [1].reduce(() => $fromai("class", "", "number", 1)) }}'},
    )
    program = with_tools(mail)
    tool = tools_of(program)["Send_mail"]
    assert tool["description"] == "Sends mail"
    assert tool["parameters"]["required"] == ["To"]
    assert tool["parameters"]["properties"]["To"]["description"] == "Who's it for?"
    assert tool["parameters"]["properties"]["class"]["type"] == "number"
    assert use_tool(program, "Send_mail", {"class": "many"}).startswith("Invalid arguments. To: Field required; class:")
    assert "Fill in send_mail()" in use_tool(program, "Send_mail", {"To": "ann"})


def test_a_code_tool_takes_the_arguments_of_its_schema():
    code = node("toolCode", "Price", 1.3, specifyInputSchema=True, jsonSchemaExample='{"sku": "a", "count": 1}')
    assert tools_of(with_tools(code))["Price"]["parameters"]["required"] == ["sku", "count"]


def test_a_models_values_stay_in_their_places(api):
    program = http_tool(
        method="POST",
        url=f"={api.url}/orders/{{{{ $fromAI('id') }}}}?v=1&note={{{{ encodeURIComponent($fromAI('note')) }}}}",
        sendQuery=True,
        queryParameters=pairs(user="={{ $json.sessionId }}", config="={{ $fromAI('config', '', 'boolean') }}"),
        sendBody=True,
        specifyBody="json",
        jsonBody='={"say": "Note: {{ $fromAI("note") }}", "raw": {{ $fromAI("note") }}, '
        '"more": {"n": {{ $fromAI("n", "", "number") }}, "tags": {{ JSON.stringify($fromAI("tags", "", "json")) }}}}',
    )
    arguments = {"id": "../a/b?c", "note": AWKWARD, "n": 3, "tags": ["x"], "config": True}
    assert use_tool(program, "API", arguments) == "POST done"
    [request] = api.requests
    assert request.path == "/orders/..%2Fa%2Fb%3Fc"
    assert request.query == {"v": "1", "note": AWKWARD, "user": "s1", "config": "true"}
    assert json.loads(request.body) == {"say": f"Note: {AWKWARD}", "raw": AWKWARD, "more": {"n": 3, "tags": ["x"]}}
    assert '"n":3,' in request.body
    assert request.headers["Content-Type"] == "application/json"
    assert "cannot be part of the URL's path" in use_tool(program, "API", {**arguments, "id": ".."})
    assert len(api.requests) == 1


def test_the_older_tool_fills_placeholders(api):
    fields = [
        {"name": "needed"},
        {"name": "extra", "valueProvider": "modelOptional"},
        {"name": "fixed", "valueProvider": "fieldValue", "value": "in {city}"},
    ]
    tool = node(
        "toolHttpRequest",
        "Weather",
        1.1,
        method="POST",
        url=f"{api.url}/cities/{{city}}",
        placeholderDefinitions={"values": [{"name": "city", "description": "A city", "type": "string"}]},
        sendBody=True,
        parametersBody={"values": fields},
        sendQuery=True,
        specifyQuery="json",
        jsonQuery='{"near": "{city}"}',
    )
    program = with_tools(tool)
    assert tools_of(program)["Weather"]["parameters"]["required"] == ["city", "needed"]
    use_tool(program, "Weather", {"city": "São/Paulo", "needed": AWKWARD})
    [request] = api.requests
    assert (request.path, request.query) == ("/cities/S%C3%A3o%2FPaulo", {"near": "São/Paulo"})
    assert json.loads(request.body) == {"needed": AWKWARD, "fixed": "in São/Paulo"}


@pytest.mark.parametrize(
    "url",
    [
        "={{ $fromAI('x') }}",
        "=URL{{ $fromAI('x') }}",
        "=http://{{ $fromAI('x') }}/path",
        "={{ 'URL' + $fromAI('x') }}",
        "={{ $json.base }}{{ $fromAI('x') }}",
        "={{ $json.scheme }}://{{ $fromAI('x') }}",
    ],
)
def test_a_host_that_the_model_would_choose_is_left_to_fill_in(url, api):
    program = http_tool(url=url.replace("URL", api.url))
    assert "the model chooses the host" in program.ported.report.todo[0].text
    assert "Fill in api_url()" in use_tool(program, "API", {"x": api.url})
    assert api.requests == []


def test_json_that_javascript_pastes_together_is_still_only_values(api):
    pasted = """'{"say": "' + $fromAI('say') + '"}'"""
    request = {"method": "POST", "url": api.url, "sendBody": True, "specifyBody": "json"}
    use_tool(http_tool(**request, jsonBody=f"={{{{ {pasted} }}}}"), "API", {"say": AWKWARD})
    assert json.loads(api.requests[0].body) == {"say": AWKWARD}
    for unsafe in (f"JSON.parse({pasted})", f"$json.loud ? {pasted} : '[]'"):
        assert "Fill in" in use_tool(http_tool(**request, jsonBody=f"={{{{ {unsafe} }}}}"), "API", {"say": AWKWARD})


def test_redirects_and_headers_cannot_change_the_host(api):
    program = http_tool(
        url=f"={api.url}/?status=302&to={{{{ $fromAI('to') }}}}",
        sendHeaders=True,
        specifyHeaders="json",
        jsonHeaders="={{ $fromAI('headers', '', 'json') }}",
    )
    assert use_tool(program, "API", {"to": "/here", "headers": {}}) == "GET done"
    with recording_server() as other:
        assert "not followed" in use_tool(program, "API", {"to": other.url, "headers": {}})
        assert "Host header" in use_tool(program, "API", {"to": "/", "headers": {"HOST": other.url[7:]}})
    assert other.requests == []
    assert [request.path for request in api.requests] == ["/", "/here", "/"]


def test_a_failed_request_is_told_to_the_model(api):
    assert use_tool(http_tool(url=f"{api.url}/?status=404"), "API", {}) == "HTTP 404: GET done"


def test_a_form_is_encoded(api):
    form = {"sendBody": True, "contentType": "form-urlencoded", "bodyParameters": pairs(q="={{ $fromAI('q') }}")}
    use_tool(http_tool(method="POST", url=api.url, **form), "API", {"q": AWKWARD})
    assert parse_qsl(api.requests[0].body) == [("q", AWKWARD)]


def test_secrets_and_credentials_are_read_from_the_environment_when_the_tool_is_called(api, monkeypatch):
    program = http_tool(
        url=f"{api.url}/?appid=typed-one",
        sendHeaders=True,
        headerParameters=pairs(Authorization="Bearer typed-two"),
        authentication="genericCredentialType",
        genericAuthType="httpHeaderAuth",
    )
    assert "typed-" not in str(program.ported.to_dict())
    assert "API" in tools_of(program)
    values = {"API_APPID": "1", "API_AUTHORIZATION": "2", "API_HEADER_NAME": "X-Key", "API_HEADER_VALUE": "3"}
    assert set(values) < set(program.ported.report.environment)
    for name, value in values.items():
        monkeypatch.setenv(name, value)
    use_tool(program, "API", {})
    [request] = api.requests
    assert (request.query, request.headers["Authorization"], request.headers["X-Key"]) == (
        {"appid": "1"},
        "Bearer 2",
        "3",
    )


def test_a_tool_does_not_take_another_nodes_field_from_the_item(api):
    program = http_tool(url=f"={api.url}/users/{{{{ $('Find user').item.json.id }}}}")
    assert "needs the output of the node 'Find user'" in use_tool(program, "API", {}, {**ITEM, "id": 1})
    use_tool(program, "API", {}, {**ITEM, "id": 1, "$nodes": {"Find user": {"id": 2}}})
    assert [request.path for request in api.requests] == ["/users/2"]


@contextmanager
def mcp_server(transport):
    server = MCPServer("shop")
    server.tool("price")(lambda sku: f"{sku} costs 3")
    server.tool("refund")(lambda order: "refunded")
    app = server.sse_app() if transport == "sse" else server.streamable_http_app()
    keys = []

    async def recording(scope, receive, send):
        keys.extend(value for name, value in scope.get("headers", ()) if name == b"authorization")
        await app(scope, receive, send)

    with serving(recording) as url:
        yield f"{url}/{'sse' if transport == 'sse' else 'mcp'}", keys


@pytest.mark.parametrize("transport", ["sse", "httpStreamable"])
def test_an_mcp_servers_tools_are_listed_chosen_and_called(transport, monkeypatch):
    with mcp_server(transport) as (url, keys):
        settings = {"authentication": "bearerAuth", "include": "except", "excludeTools": ["refund"]}
        program = with_tools(node("mcpClientTool", "Shop", 1.2, endpointUrl=url, serverTransport=transport, **settings))
        monkeypatch.delenv("SHOP_TOKEN", raising=False)
        assert "Set the environment variable SHOP_TOKEN" in use_tool(program, "Shop", {})
        monkeypatch.setenv("SHOP_TOKEN", "key")
        assert list(tools_of(program)) == ["Shop_price"]
        assert use_tool(program, "Shop_price", {"sku": "tea"}) == "tea costs 3"
    assert set(keys) == {b"Bearer key"}


def test_an_agent_answers_though_its_mcp_server_does_not_work(api, caplog):
    program = with_tools(node("mcpClientTool", "Shop", 1.2, endpointUrl=f"{api.url}/?status=500"))
    assert "The MCP server could not be used" in use_tool(program, "Shop", {})
    assert "The tools of Shop are unavailable" in caplog.text


def test_an_mcp_server_left_to_fill_in_fails_only_when_it_is_called(caplog):
    program = with_tools(node("mcpClientTool", "Shop"))
    assert list(tools_of(program)) == ["Shop"]
    assert "Fill in shop()" in caplog.text
    assert "Fill in shop()" in use_tool(program, "Shop", {})
