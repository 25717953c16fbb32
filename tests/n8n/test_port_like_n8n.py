"""Behaviour that differential_tests established on a real n8n, kept here so that it is checked without one."""

import json

import pytest
from langchain_core.messages import AIMessage

from langchain_memtools import MemoryStore
from langchain_memtools.errors import Unavailable
from langchain_memtools.n8n import port
from langchain_memtools.n8n import runtime as n8n
from testkit.models import ScriptedModel, calls
from testkit.web import recording_server
from testkit.workflows import ITEM, agent, export, load, node, pairs, tools_of, use_tool

CALCULATOR = node("toolCalculator", "Calculator")


@pytest.mark.parametrize(
    ("sum", "result"),
    {
        "log(100)": "2",
        "ln(e)": "1",
        "0.1+0.2": "0.3",
        "1/3": "0.333333333333333",
        "5!": "120",
        "2*(1+2)!^2": "72",
        "007+1.05": "8.05",
        "sin(30)": "0.5",
        "asin(1)": "90",
        "2(3+4)(1+1)": "28",
        "2pi": "6.283185307179586",
        "10 Mod 3": "1",
        "1e3 + log10(100)": "1002",
    }.items(),
)
def test_the_calculator_reads_a_calculators_notation(sum, result):
    assert n8n.calculator(sum) == result


def test_a_plain_list_among_text_is_joined_with_commas():
    assert n8n.concat("?ids=", [1, "b"]) == n8n.render("?ids={{ ids }}", ids=[1, "b"]) == "?ids=1,b"
    assert n8n.concat("Rows: ", [{"id": 1}]) == 'Rows: [{"id":1}]'


def test_a_tool_that_raises_is_told_to_the_model(monkeypatch):
    def shout(input: str) -> str:
        raise ConnectionError("CRM is down")

    program = load(export(agent(node("toolCode", "Shout", 1.3))))
    monkeypatch.setattr(program, "shout", shout)
    assert use_tool(program, "Shout", {"input": "a"}) == "ConnectionError: CRM is down"


def test_json_mode_works_with_a_tool(openai_server):
    model = node("lmChatOpenAi", "GPT", 1.2, options={"responseFormat": "json_object"})
    openai_server.script(['{"a": 1}'])
    assert load(export(agent(model, CALCULATOR))).run({"chatInput": "In JSON"}) == {"output": '{"a": 1}'}
    assert openai_server.requests[0]["response_format"] == {"type": "json_object"}


def test_models_follow_their_nodes_defaults():
    def code(*parts):
        return port(export(agent(*parts))).code

    assert "use_responses_api=True" in code(node("lmChatOpenAi", "GPT", 1.3))
    assert "use_responses_api" not in code(node("lmChatOpenAi", "GPT", 1.3, responsesApiEnabled=False))
    assert "gemini-embedding-001" in code(node("vectorStorePGVector", "Docs", 1.3, node("embeddingsGoogleGemini", "E")))


def test_a_failed_call_is_tried_again_without_running_tools_twice():
    settings = {"retryOnFail": True, "maxTries": 2, "waitBetweenTries": 1}
    program = load(export({**agent(CALCULATOR), **settings}))
    model = ScriptedModel([calls("Calculator", input="1"), RuntimeError("down"), "One."])
    assert program.run(ITEM, model=model) == {"output": "One."}
    assert model.requests[1] == model.requests[2]
    with pytest.raises(RuntimeError, match="still"):
        program.run(ITEM, model=ScriptedModel([RuntimeError("down"), RuntimeError("still down")]))


def test_malformed_arguments_fail_the_turn_and_store_no_reply():
    malformed = AIMessage("", invalid_tool_calls=[{"id": "c1", "name": "Calculator", "args": "{", "error": None}])
    program = load(export(agent(CALCULATOR, node("memoryBufferWindow", "Memory", 1.3), version=3)))
    with MemoryStore(":memory:") as store:
        with pytest.raises(Unavailable, match="Calculator with arguments that are not valid JSON"):
            program.run(ITEM, model=ScriptedModel([malformed]), store=store)
        assert "ai" not in [message.type for message in store.session("s1").transcript()]


def test_intermediate_steps_are_returned_when_asked_for():
    program = load(export(agent(CALCULATOR, options={"returnIntermediateSteps": True})))
    [step] = program.run(ITEM, model=ScriptedModel([calls("Calculator", input="2+2"), "Four."]))["intermediateSteps"]
    assert (step["action"]["tool"], step["action"]["toolInput"], step["observation"]) == (
        "Calculator",
        {"input": "2+2"},
        "4",
    )


@pytest.mark.parametrize(
    "schema",
    [
        {"jsonSchemaExample": '{"stops": [{"city": "Paris"}]}'},
        {"jsonSchemaExample": "={{ JSON.stringify($json.example) }}"},
        {
            "schemaType": "manual",
            "inputSchema": '{"type": "object", "properties": {"stops": {"required": true, "items": '
            '{"properties": {"city": {"type": "String"}}}}}}',
        },
    ],
    ids=["example", "computed", "sloppy"],
)
def test_fenced_json_after_a_sentence_is_the_answer_without_undeclared_keys(schema):
    program = load(export(agent(node("outputParserStructured", "Parser", 1.3, **schema), hasOutputParser=True)))
    reply = 'Here it is.\r\n```json\r\n{"stops": [{"city": "Rome", "extra": 1}], "more": 2}\r\n```\r\nEnjoy!'
    item = {**ITEM, "example": {"stops": [{"city": "Paris"}]}}
    assert program.run(item, model=ScriptedModel([reply])) == {"output": {"stops": [{"city": "Rome"}]}}


def test_http_tools_send_and_show_what_n8n_does():
    def tool(name, version=4.2, **parameters):
        return node("n8n-nodes-base.httpRequestTool", name, version, url=f"{api.url}/{name}?limit=5", **parameters)

    with recording_server() as api:
        order = json.dumps({"data": [{"id": 7, "note": "secret", "user": {"name": "Ann", "card": 1}}]})
        api.pages |= dict.fromkeys(("/except", "/only"), ("application/json", order))
        api.pages["/page"] = "text/html", "<p>Tea <b>and</b>\n cake<i>ad</i></p><div>Hidden</div><p>Milk</p>"
        body = pairs(("user.name", "={{ $fromAI('x') }}"), ("tags[1]", "a"), none="={{ $json.nothing }}")
        query = {"sendQuery": True, "queryParameters": pairs(("tag", "a"), ("tag", "b"), limit="={{ $fromAI('x') }}")}
        optimised = {"optimizeResponse": True, "dataField": "data", "fields": "note, user.card"}
        html = {"optimizeResponse": True, "responseType": "html", "cssSelector": "p", "onlyContent": True}
        tools = [
            tool("dotted", method="POST", sendBody=True, bodyParameters=body),
            tool("query", **query),
            tool("newer", 4.3, **query),
            tool("except", fieldsToInclude="except", **optimised),
            tool("only", fieldsToInclude="selected", **optimised),
            tool("page", elementsToOmit="i", **html),
        ]
        program = load(export(agent(*tools)))
        shown = [use_tool(program, each["name"], {"x": "9"}) for each in tools]
    assert json.loads(api.requests[0].body) == {"user": {"name": "9"}, "tags": [None, "a"]}
    assert [each.query_text for each in api.requests[1:3]] == ["limit=5&tag=b&limit=9", "limit=5&tag=a&tag=b&limit=9"]
    assert list(map(json.loads, shown[3:])) == [
        [{"id": 7, "user": {"name": "Ann"}}],
        [{"note": "secret", "user": {"card": 1}}],
        ["Tea and cake", "Milk"],
    ]


def test_tools_have_the_arguments_and_descriptions_that_n8n_gives_them():
    sql = "select {{ $fromAI('n', 'A (whole) number', 'number') }} as n"
    program = load(
        export(
            agent(
                node("toolCode", "Shout", 1.3, description="Shouts"),
                node("n8n-nodes-base.postgresTool", "SQL", 2.5, operation="executeQuery", query=sql),
                node("n8n-nodes-base.googleCalendarTool", "Agenda", 1.3, operation="getAll"),
                node("n8n-nodes-base.trelloTool", "Card", resource="card", operation="create"),
                node("n8n-nodes-base.notionTool", "Search a page in Notion1"),
            )
        )
    )
    offered = {
        name: (each["description"], [*each["parameters"]["properties"]]) for name, each in tools_of(program).items()
    }
    assert offered == {
        "Shout": ("Shouts", ["input"]),
        "SQL": ("Execute a SQL query in Postgres", ["n"]),
        "Agenda": ("Get many events in Google Calendar", []),
        "Card": ("Create a card in Trello", []),
        "Search_a_page_in_Notion1": ("Search a page in Notion", []),
    }
