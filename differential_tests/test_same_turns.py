"""The same turns, sent to n8n and to the served port of the same workflow."""

import base64
import json
import subprocess
import sys
import threading
from contextlib import ExitStack

import httpx
import pytest
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage

from langchain_memtools.n8n import N8nChatHistory, N8nVectorStore, asgi_app
from testkit.models import calls
from testkit.provider_rules import HttpError
from testkit.web import recording_server, serving
from testkit.workflows import agent, chat_trigger, export, load, node, pairs

MEMORY = node("memoryPostgresChat", "Memory", 1.3, contextWindowLength=20)
CALCULATOR = node("toolCalculator", "Calculator")
MODEL = node("lmChatOpenAi", "Model", 1, model="gpt-4.1-mini", options={"maxRetries": 0})


class Side:
    def __init__(self, url, model):
        self.url, self.model = url, model

    def post(self, **request):
        return httpx.post(self.url, timeout=120, **request)

    def say(self, text, *replies, session="s1"):
        self.model.script(replies)
        return self.post(json={"action": "sendMessage", "sessionId": session, "chatInput": text})

    def tool_result(self, name, **arguments):
        assert self.say("Go", calls(name, **arguments), "Done.").json() == {"output": "Done."}
        return self.model.requests[-1]["messages"][-1]["content"]


@pytest.fixture
def both(n8n, openai_server):
    """Gives n8n's side and Python's side of a chat agent with these inputs."""
    with ExitStack() as stack:

        def start(*inputs, trigger=None, model=MODEL, version=3.1, settings=None, **parameters):
            trigger = trigger or chat_trigger()
            workflow = export({**agent(trigger, model, *inputs, version=version, **parameters), **(settings or {})})
            n8n.publish(workflow)
            program = load(workflow)
            urls = n8n.editor.url, stack.enter_context(serving(asgi_app(program)))
            sides = [Side(f"{url}/webhook/{trigger['webhookId']}/chat", openai_server) for url in urls]
            sides[1].program = program
            return sides

        yield start
    assert openai_server.refusals == []


def said(request):
    return [
        (each["role"], each["content"])
        for each in request["messages"]
        if each["role"] == "user" or (each["role"] == "assistant" and not each.get("tool_calls"))
    ]


def rows(postgres_url, session="s1"):
    return N8nChatHistory(postgres_url, session).messages


@pytest.mark.parametrize(
    ("memory", "version"),
    [
        (node("memoryPostgresChat", "M 😀", 1.4, contextWindowLength=20), 3.1),
        (node("memoryRedisChat", "M 😀", 1.6, contextWindowLength=20), 3.1),
        (MEMORY, 2.2),
    ],
    ids=["postgres", "redis", "agent 2"],
)
def test_turns_alternate_on_one_conversation(both, memory, version, openai_server):
    sides, expected = both(memory, CALCULATOR, version=version), []
    for turn in range(4):
        reply = sides[turn % 2].say(f"Question {turn}", calls("Calculator", input=f"{turn}+1"), f"Answer {turn}")
        assert reply.json() == {"output": f"Answer {turn}"}
        expected.append(("user", f"Question {turn}"))
        assert said(openai_server.requests[-1]) == expected
        results = sum(each["role"] == "tool" for each in openai_server.requests[-1]["messages"])
        assert results == (turn + 1 if version >= 3 else 1)
        expected.append(("assistant", f"Answer {turn}"))


def test_a_failing_tool_is_told_to_the_model_and_the_conversation_goes_on(both):
    failing = node("toolCode", "Shout", 1.3, description="Shouts", jsCode="throw new Error('CRM is down')")
    theirs, ours = both(MEMORY, failing)
    assert "CRM is down" in theirs.tool_result("Shout", input="a")
    assert "Fill in shout()" in ours.tool_result("Shout", input="a")
    assert theirs.say("Still there?", "Yes.").json() == {"output": "Yes."}


def test_a_turn_that_fails_before_a_reply_stores_nothing(both, postgres_url):
    for side in both(MEMORY):
        assert side.say("Hello", HttpError(401, "no")).status_code == 500
        assert rows(postgres_url) == []


def test_n8n_goes_on_after_a_turn_that_failed_after_a_tool(both):
    theirs, ours = both(MEMORY, CALCULATOR)
    assert ours.say("Hello", calls("Calculator", input="1+1"), HttpError(401, "no")).status_code == 500
    assert theirs.say("Still there?", "Yes.").json() == {"output": "Yes."}


def test_n8n_goes_on_after_python_is_killed_in_the_middle_of_a_turn(both, openai_server, tmp_path):
    theirs, ours = both(MEMORY, CALCULATOR)
    theirs.say("First", "One.")
    reached, killed = threading.Event(), threading.Event()
    openai_server.script([calls("Calculator", input="1+1"), lambda _: reached.set() or (killed.wait() and "Late.")])
    (tmp_path / "agent.py").write_text(ours.program.ported.code + 'run({"sessionId": "s1", "chatInput": "Second"})')
    with subprocess.Popen([sys.executable, tmp_path / "agent.py"]) as process:
        assert reached.wait(200)
        process.kill()
    killed.set()
    assert theirs.say("Third", "Three.").json() == {"output": "Three."}
    assert [text for _, text in said(openai_server.requests[-1])] == ["First", "One.", "Third"]


def test_n8n_goes_on_from_whatever_is_added_to_its_history(both, postgres_url, openai_server):
    theirs, _ = both(MEMORY, CALCULATOR)
    history = N8nChatHistory(postgres_url, "s1")
    reasoned = [{"type": "reasoning", "id": "rs_1", "summary": []}, {"type": "text", "text": "Hm.", "id": "msg_1"}]
    malformed = AIMessage("", invalid_tool_calls=[{"id": "c9", "name": "Calculator", "args": "{", "error": None}])
    history.add_messages([HumanMessage("One"), calls("Calculator", input="1"), HumanMessage("Two")])
    history.add_messages([ToolMessage("2", tool_call_id="lost"), AIMessage(reasoned), HumanMessage("Three")])
    history.add_messages([malformed, ToolMessage("Not run.", tool_call_id="c9"), AIMessage("")])
    assert theirs.say("Still there?", "Yes.").json() == {"output": "Yes."}
    assert all(isinstance(each["content"], str) and each["content"] for each in openai_server.requests[-1]["messages"])


def test_json_mode_works_with_a_tool(both, openai_server):
    model = node("lmChatOpenAi", "Model", 1, model="gpt-4.1-mini", options={"responseFormat": "json_object"})
    for side in both(CALCULATOR, model=model, version=2.2):
        assert side.say("In JSON, please", '{"a": 1}').json() == {"output": '{"a": 1}'}
        assert openai_server.requests[-1]["response_format"] == {"type": "json_object"}


def test_the_newest_openai_node_uses_the_responses_api(both, openai_server):
    seen = []

    def responses(body):
        seen.append(body["model"])
        raise HttpError(401, "no")

    openai_server.routes["/v1/responses"] = responses
    model = node("lmChatOpenAi", "Model", 1.3, model={"__rl": True, "mode": "list", "value": "gpt-5-mini"})
    for side in both(model=model):
        side.say("Hello")
    assert seen == ["gpt-5-mini"] * 2


def test_the_calculator_agrees(both):
    theirs, ours = both(CALCULATOR, version=2.2)
    for sum in ("log(100)", "0.1+0.2", "5!", "007+1", "sin(30)", "asin(1)", "2(3+4)", "2pi", "1/3", "10 Mod 3", "-2^2"):
        assert ours.tool_result("Calculator", input=sum) == theirs.tool_result("Calculator", input=sum), sum


def test_a_vector_filter_compares_as_text(both, postgres_url, openai_server):
    years = [{"year": year} for year in (2024, "2024", 2023)]
    N8nVectorStore(postgres_url, openai_server.embeddings()).add_texts(["we open", "we open late", "we shut"], years)
    options = {"metadata": {"metadataValues": [{"name": "year", "value": "2024"}]}}
    embeddings = node("embeddingsOpenAi", "Embeddings", 1.2)
    docs = node(
        "vectorStorePGVector",
        "Docs",
        1.3,
        embeddings,
        mode="retrieve-as-tool",
        toolDescription="Facts",
        options=options,
    )
    theirs, ours = (
        [json.loads(each["text"]) for each in json.loads(side.tool_result("Docs", input="we open"))]
        for side in both(docs, version=2.2)
    )
    assert ours == theirs
    assert len(ours) == 2


def test_http_tools_send_and_show_the_same(both):
    def tool(name, version=4.2, **parameters):
        url = parameters.pop("url", f"{api.url}/{name}")
        return node("n8n-nodes-base.httpRequestTool", name, version, url=url, toolDescription=name, **parameters)

    with recording_server() as api:
        order = json.dumps({"data": [{"id": 7, "note": "secret", "user": {"name": "Ann", "card": 1}}]})
        api.pages |= dict.fromkeys(("/except", "/only"), ("application/json", order))
        api.pages["/page"] = "text/html", "<p>Tea <b>and</b>\n cake</p><div>Hidden</div><p>Milk</p>"
        body = pairs(("user.name", "={{ $fromAI('x') }}"), ("tags[0]", "a"), none="={{ $json.nothing }}")
        query = pairs(("tag", "a"), ("tag", "b"), limit="={{ $fromAI('x') }}")
        optimised = {"optimizeResponse": True, "dataField": "data", "fields": "note, user.card"}
        theirs, ours = both(
            tool("dotted", method="POST", sendBody=True, bodyParameters=body),
            tool("query", url=f"{api.url}/q?limit=5", sendQuery=True, queryParameters=query),
            tool("except", fieldsToInclude="except", **optimised),
            tool("only", fieldsToInclude="selected", **optimised),
            tool("page", optimizeResponse=True, responseType="html", cssSelector="p", onlyContent=True),
            version=2.2,
        )
        for name in ("dotted", "query"):
            for side in (theirs, ours):
                side.tool_result(name, x="9")
            first, second = ((each.query_text, each.body) for each in api.requests[-2:])
            assert first == second
        for name in ("except", "only"):
            assert json.loads(ours.tool_result(name)) == json.loads(theirs.tool_result(name))
        assert json.loads(ours.tool_result("page")) == ["Tea and cake", "Milk"]
        assert "Tea and cake" in theirs.tool_result("page")


def test_the_model_is_offered_the_same_tools(both, openai_server):
    sql = "select {{ $fromAI('n', 'A number', 'number') }} as n"
    sides = both(
        node("toolCode", "Shout", 1.3, description="Shouts", jsCode="return query"),
        node("n8n-nodes-base.postgresTool", "SQL", 2.5, operation="executeQuery", query=sql),
        node("n8n-nodes-base.dateTimeTool", "Date & Time", 2),
    )
    offered = []
    for side in sides:
        side.say("Hello", "Hi.")
        tools = [each["function"] for each in openai_server.requests[-1]["tools"]]
        offered.append({each["name"]: (each["description"], [*each["parameters"]["properties"]]) for each in tools})
    assert offered[0] == offered[1]


def test_a_structured_answer_is_returned_and_stored_alike(both, postgres_url):
    parser = node("outputParserStructured", "Parser", 1.3, jsonSchemaExample='{"city": "Paris", "days": 2}')
    reply = 'Here it is.\n```json\n{"output": {"city": "Rome", "days": 3, "extra": 1}}\n```'
    for session, side in zip("ab", both(MEMORY, parser, version=2.2, hasOutputParser=True), strict=True):
        assert side.say("Plan", reply, session=session).json() == {"output": {"city": "Rome", "days": 3}}
    assert rows(postgres_url, "a")[-1].text == rows(postgres_url, "b")[-1].text


def test_a_failed_turn_is_tried_again(both):
    for side in both(version=2.2, settings={"retryOnFail": True, "maxTries": 2, "waitBetweenTries": 10}):
        assert side.say("Hello", HttpError(401, "no"), "Hi.").json() == {"output": "Hi."}


def test_malformed_arguments_fail_the_turn_and_store_nothing(both, openai_server, postgres_url):
    chat = openai_server.routes["/v1/chat/completions"]

    def garbled(body):
        response = chat(body)
        response["choices"][0]["message"]["tool_calls"][0]["function"]["arguments"] = "{not json"
        return response

    openai_server.routes["/v1/chat/completions"] = garbled
    for side in both(MEMORY, CALCULATOR, version=2.2):
        assert side.say("Hello", calls("Calculator", input="1")).status_code == 500
        assert rows(postgres_url) == []


def test_streams_have_the_same_form(both):
    theirs, ours = (
        [json.loads(line) for line in side.say("Hello", "Hi there, Ann.").text.splitlines()]
        for side in both(trigger=chat_trigger(responseMode="streaming"))
    )
    for lines in (theirs, ours):
        assert [lines[0]["type"], lines[-1]["type"]] == ["begin", "end"]
        assert "".join(line["content"] for line in lines[1:-1]) == "Hi there, Ann."
    assert ours[1]["metadata"].keys() == theirs[1]["metadata"].keys()


def test_uploads_reach_the_model_alike_and_are_not_stored(both, openai_server, postgres_url):
    files = [("files", ("dot.png", b"\x89PNG", "image/png")), ("files", ("list.txt", "thé".encode(), "text/plain"))]
    for session, side in zip("ab", both(MEMORY, trigger=chat_trigger(allowFileUploads=True)), strict=True):
        side.post(data={"action": "sendMessage", "sessionId": session, "chatInput": "See"}, files=files)
        assert [message.content for message in rows(postgres_url, session)] == ["See", "OK."]
    theirs, ours = (request["messages"] for request in openai_server.requests)
    assert ours == theirs
    assert base64.b64encode(b"\x89PNG").decode() in str(ours)


def test_a_previous_session_loads_alike(both):
    sides = both(MEMORY, trigger=chat_trigger(MEMORY, loadPreviousSession="memory"))
    for side in sides:
        side.say("Hello", "Hi.")
    theirs, ours = (
        [(each["id"], each["kwargs"]["content"]) for each in reply.json()["data"]]
        for reply in (side.post(json={"action": "loadPreviousSession", "sessionId": "s1"}) for side in sides)
    )
    assert ours == theirs
    assert len(ours) == 4
