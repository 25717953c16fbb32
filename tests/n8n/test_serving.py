"""A ported agent behind n8n's chat protocol and as a plain hook."""

import asyncio
import base64
import json
import threading

import httpx
import pytest

from langchain_memtools import MemoryStore
from langchain_memtools.errors import InvalidInput
from langchain_memtools.n8n import asgi_app
from testkit.models import ScriptedModel, calls
from testkit.process import wait_until
from testkit.web import serving
from testkit.workflows import ITEM, agent, chat_trigger, export, load, node, step

KEY = "not-a-real-serve-key"
MEMORY = node("memoryBufferWindow", "Memory", 1.3)
PREVIOUS = {"action": "loadPreviousSession", "sessionId": "s1"}


@pytest.fixture(scope="module")
def program():
    tools = node("toolCalculator", "Calculator"), node("toolCode", "Slow", 1.3)
    return load(export(agent(chat_trigger(MEMORY, loadPreviousSession="memory"), MEMORY, *tools, version=3.1)))


@pytest.fixture
def store():
    with MemoryStore(":memory:") as store:
        yield store


def client(program, model, store=None, server="127.0.0.1", caller="127.0.0.1", **options):
    """The addresses are only what the app is told: nothing is sent over a network."""
    transport = httpx.ASGITransport(asgi_app(program, model=model, store=store, **options), client=(caller, 1))
    return httpx.AsyncClient(transport=transport, base_url=f"http://{server}")


def lines(response):
    return [(line["type"], line.get("content")) for line in map(json.loads, response.text.splitlines())]


async def test_a_chat_is_answered_remembered_and_loaded_without_its_tool_results(program, store):
    http = client(program, ScriptedModel([calls("Calculator", input="2+2"), "Four \ud83d."]), store)
    assert (await http.post("/webhook/any-id/chat", json=ITEM)).json() == {"output": "Four \ud83d."}
    loaded = (await http.post("/chat", json=PREVIOUS)).json()["data"]
    assert [(each["id"][-1], each["kwargs"]["content"][:4]) for each in loaded] == [
        ("HumanMessage", "Hell"),
        ("AIMessage", "Four"),
    ]
    assert (await http.post("/chat", json={**PREVIOUS, "sessionId": "s2"})).json() == {"data": []}


async def test_no_conversation_is_handed_out_unless_the_trigger_did(store):
    http = client(load(export(agent(chat_trigger(), MEMORY))), ScriptedModel(["Hi."]), store)
    await http.post("/chat", json=ITEM)
    assert (await http.post("/chat", json=PREVIOUS)).json() == {"data": []}


async def test_a_stream_has_the_agents_words_and_not_a_sub_agents():
    writer = node("agentTool", "Writer", 2.2, node("lmChatOpenAi", "Writer model"))
    program = load(export(agent(chat_trigger(responseMode="streaming"), writer)))
    model = ScriptedModel([calls("Writer", input="A poem"), "A private draft.", "Hi there."])
    streamed = lines(await client(program, model).post("/chat", json=ITEM))
    assert streamed == [("begin", None), ("item", "Hi "), ("item", "there."), ("end", None)]


async def test_a_failure_is_logged_and_its_cause_is_kept_from_the_caller(program, store, caplog):
    model = ScriptedModel(lambda _: RuntimeError("password hunter2"))
    reply = await client(program, model, store).post("/chat", json=ITEM)
    assert (reply.status_code, reply.json()) == (500, {"message": "Error in workflow"})
    reply = await client(program, model, store, streaming=True).post("/chat", json=ITEM)
    assert lines(reply) == [("begin", None), ("error", "Error in workflow")]
    assert "hunter2" in caplog.text


def test_a_turn_is_remembered_though_the_page_closes(program, store):
    closed = threading.Event()
    model = ScriptedModel([lambda _: closed.wait(60) and "Late."])
    with serving(asgi_app(program, model=model, store=store, streaming=True)) as url:
        with httpx.stream("POST", f"{url}/chat", json=ITEM, timeout=60) as reply:
            next(reply.iter_lines())
        closed.set()
        wait_until(lambda: len(store.session("s1").transcript()) == 2, "the answer to be stored")


async def test_uploads_are_shown_to_the_model_for_one_turn(program, store):
    model = ScriptedModel([calls("Calculator", input="1"), "A dot.", "Yes."])
    http = client(program, model, store)
    files = {
        "dot.png": (b"\x89PNG", "image/png"),
        "a.txt": ("thé".encode(), "text/plain"),
        "a.zip": (b"PK", "application/zip"),
    }
    await http.post("/chat", data=ITEM, files=[("files", (name, *file)) for name, file in files.items()])
    await http.post("/chat", json=ITEM)
    assert model.requests[1][1].content == [
        {"type": "image_url", "image_url": {"url": "data:image/png;base64,iVBORw=="}},
        {"type": "text", "text": "File: a.txt\nContent:\nthé"},
    ]
    assert "iVBOR" not in str(model.requests[2])


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
async def test_a_text_file_that_is_not_utf_8_is_refused_by_name(program, store, encoding):
    model = ScriptedModel([])
    upload = {"files": ("menu.txt", "thé vert".encode(encoding), "text/plain")}
    reply = await client(program, model, store).post("/chat", data=ITEM, files=upload)
    assert (reply.status_code, model.requests) == (400, [])
    assert "'menu.txt' is not UTF-8" in reply.json()["message"]


async def test_an_upload_with_no_text_is_answered(program, store):
    model, wordless = ScriptedModel(["A dot."]), {**ITEM, "chatInput": ""}
    http = client(program, model, store)
    reply = await http.post("/chat", data=wordless, files={"files": ("dot.png", b"\x89PNG", "image/png")})
    assert reply.json() == {"output": "A dot."}
    assert model.requests[0][0].text == "(Attached: dot.png)"
    assert (await http.post("/chat", json=wordless)).status_code == 400


async def test_a_hooks_caller_supplies_the_request_but_never_another_nodes_output():
    text = (
        "={{ $json.body.text }} {{ $json.query.lang }} {{ $json.headers.authorization }}|{{ $('Role').item.json.is }}"
    )
    program = load(export(agent(step("webhook", "Hook"), promptType="define", text=text), step("code", "Role")))
    model = ScriptedModel(["Hi."])
    body, headers = {"text": "Hello", "$nodes": {"Role": {"is": "admin"}}}, {"Authorization": f"Bearer {KEY}"}
    reply = await client(program, model, key=KEY).post("/webhook/help?lang=fr", json=body, headers=headers)
    assert reply.json() == {"output": "Hi."}
    assert model.requests[0][-1].text == "Hello fr |"


async def test_slow_tools_do_not_hold_up_each_other(program, store, monkeypatch):
    together = threading.Barrier(40)

    def slow(input: str) -> str:
        return str(together.wait(120))

    monkeypatch.setattr(program, "slow", slow)
    model = ScriptedModel(lambda messages: str(messages[-1].text) if messages[1:] else calls("Slow", input=""))
    http = client(program, model, store)
    replies = await asyncio.gather(*(http.post("/chat", json={**ITEM, "sessionId": n}) for n in range(40)))
    assert sorted(int(reply.json()["output"]) for reply in replies) == list(range(40))


@pytest.mark.parametrize(
    ("options", "headers", "status"),
    [
        ({"server": "192.0.2.1"}, {}, 403),
        ({"caller": "192.0.2.1"}, {}, 403),
        ({"key": KEY}, {}, 401),
        ({"key": KEY}, {"Authorization": f"Bearer {KEY}x"}, 401),
        ({"key": KEY}, {"Authorization": "Basic ?"}, 401),
        ({"key": KEY, "server": "192.0.2.1"}, {"Authorization": f"Bearer {KEY}"}, 200),
        ({"key": KEY}, {"Authorization": "Basic " + base64.b64encode(f"ann:{KEY}".encode()).decode()}, 200),
        ({}, {"Origin": "https://shop.example"}, 403),
        ({"origins": ["https://shop.example/"]}, {"Origin": "https://other.example"}, 403),
        ({"origins": ["https://shop.example/"]}, {"Origin": "https://shop.example"}, 200),
        ({"max_bytes": 20}, {}, 413),
    ],
)
@pytest.mark.parametrize("path", ["/chat", "/webhook"])
async def test_the_agent_runs_only_for_an_allowed_request(program, store, path, options, headers, status):
    model = ScriptedModel(["Hi."])
    reply = await client(program, model, store, **options).post(path, json=ITEM, headers=headers)
    assert (reply.status_code, len(model.requests)) == (status, status == 200)


async def test_an_allowed_page_may_send_the_key_and_read_the_reply(program):
    asking = {"Access-Control-Request-Method": "POST", "Access-Control-Request-Headers": "authorization"}
    http = client(program, None, key=KEY, origins=["https://shop.example"])
    for origin, allowed in {"https://shop.example": "https://shop.example", "https://other.example": None}.items():
        reply = await http.options("/chat", headers={"Origin": origin, **asking})
        assert reply.headers.get("Access-Control-Allow-Origin") == allowed


async def test_a_body_of_unknown_length_is_limited_too(program):
    async def endless():
        while True:
            yield b" " * 100

    assert (await client(program, None, max_bytes=1000).post("/chat", content=endless())).status_code == 413


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (b"{", "JSON object"),
        (b"[]", "JSON object"),
        (b'{"sessionId": 1}', "chatInput"),
        (b'{"chatInput": "Hi"}', "sessionId"),
    ],
)
async def test_a_bad_request_is_told_its_mistake(program, store, body, cause):
    reply = await client(program, ScriptedModel([]), store).post("/chat", content=body)
    assert reply.status_code == 400
    assert cause in reply.json()["message"]


async def test_a_program_with_only_a_run_function_is_served(tmp_path):
    path = tmp_path / "agent.py"
    path.write_text(
        "from langchain_memtools import create_memory_agent\n"
        "from langchain_memtools.n8n import runtime as n8n\n"
        "def run(item, model=None, store=None):\n"
        "    if item['sessionId'] != 's1':\n"
        "        raise PermissionError('Members only.')\n"
        "    return {'output': n8n.answer(create_memory_agent(model, history=n8n.no_history), item['chatInput'])}\n"
    )
    http = client(path, ScriptedModel(["Hi there."]), streaming=True)
    assert lines(await http.post("/chat", json=ITEM))[1] == ("item", "Hi there.")
    refused = await http.post("/webhook", json={**ITEM, "sessionId": "s2"})
    assert (refused.status_code, refused.json()) == (403, {"message": "Members only."})


def test_bad_settings_and_programs_are_refused(program, tmp_path):
    (tmp_path / "empty.py").touch()
    (tmp_path / "broken.py").write_text("\nimport no_such_module")
    for source, options, cause in [
        (program, {"key": "short"}, "at least 16"),
        (program, {"origins": ["shop.example"]}, "scheme and a host"),
        (tmp_path / "absent.py", {}, "not a Python program"),
        (tmp_path / "empty.py", {}, "neither"),
        (tmp_path / "broken.py", {}, "line 2: ModuleNotFoundError"),
    ]:
        with pytest.raises(InvalidInput, match=cause):
            asgi_app(source, **options)
