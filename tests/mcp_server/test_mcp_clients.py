"""The SDK's own client against `memtools mcp`, over both transports."""

import contextlib
import re
import subprocess
import sys

import httpx2
import pytest
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client
from typer.testing import CliRunner

from langchain_memtools.cli import app
from langchain_memtools.mcp import Access, Offer, user_server
from testkit.filled_store import filled_store, open_store

ANN, BOB, READER = "ann-0123456789abcdef", "bob-0123456789abcdef", "reader-0123456789abcdef"
KEYS = f"""keys = [
  {{key = "{ANN}", user = "ann"}},
  {{key = "{BOB}", user = "bob"}},
  {{key = "{READER}", user = "ann", read_only = true}},
]"""
READING = {"recall_knowledge", "lookup_knowledge", "sources_knowledge", "recall_messages"}
WRITING = {"remember_knowledge", "forget_knowledge", "forget_similar_knowledge"}


def arguments(folder, *more):
    return ["-m", "langchain_memtools", "mcp", "--url", str(folder / "a.db"), "--embeddings", "none", *more]


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mcp")
    (folder / "keys.toml").write_text(KEYS)
    command = [sys.executable, *arguments(folder, "--http", "--port", "0", "--keys", str(folder / "keys.toml"))]
    command += ["--origin", "https://App.example/"]  # as copied from an address bar
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            yield re.search(r"http://127\.0\.0\.1:\d+/mcp", server.stderr.readline())[0]
        finally:
            server.terminate()


@contextlib.asynccontextmanager
async def connected(address, key, **options):
    async with (
        httpx2.AsyncClient(headers={"Authorization": f"Bearer {key}"}, trust_env=False, timeout=60) as http,
        Client(streamable_http_client(address, http_client=http), **options) as client,
    ):
        yield client


async def call(client, tool, **given):
    result = await client.call_tool(tool, given)
    return ("ERROR " if result.is_error else "") + result.content[0].text


async def names(client):
    return {tool.name for tool in (await client.list_tools()).tools}


async def test_over_stdio_the_flag_fixes_the_user(tmp_path):
    async with Client(StdioServerParameters(command=sys.executable, args=arguments(tmp_path, "-u", "ann"))) as client:
        tools = (await client.list_tools()).tools
        assert {tool.name for tool in tools} == READING | WRITING
        assert not [name for tool in tools for name in tool.input_schema["properties"] if "user" in name]
        assert {tool.name for tool in tools if tool.annotations.destructive_hint} == WRITING - {
            "forget_similar_knowledge"
        }
        await call(client, "remember_knowledge", content="Likes tea", metadata={"n": 1}, user_id="bob")
        assert "Likes tea" in await call(client, "recall_knowledge", query="tea")
        assert (await call(client, "recall_knowledge")).startswith("ERROR")
    with open_store(tmp_path / "a.db", embeddings=None) as store:
        assert store.users() == ["ann"]


@pytest.mark.parametrize("mode", ["auto", "legacy"])
async def test_one_key_cannot_reach_anothers_data(address, mode):
    async with connected(address, ANN, mode=mode) as ann, connected(address, BOB, mode=mode) as bob:
        assert await names(ann) == READING | WRITING
        await call(ann, "remember_knowledge", content="Gate code ZEBRA", id="gate")
        assert await call(bob, "recall_knowledge", query="gate code", user_id="ann") == "No results found."
        assert (await call(bob, "lookup_knowledge", id="gate")).startswith("ERROR")
        assert (await call(bob, "forget_knowledge", id="gate")).startswith("ERROR")
        assert "ZEBRA" in await call(ann, "lookup_knowledge", id="gate")


async def test_a_read_only_key(address):
    async with connected(address, ANN) as ann, connected(address, READER) as reader:
        await call(ann, "remember_knowledge", content="Likes tea", id="tea")
        assert await names(reader) == READING
        assert (await call(reader, "forget_knowledge", id="tea")).startswith("ERROR")
        assert "Likes tea" in await call(reader, "lookup_knowledge", id="tea")


@pytest.mark.parametrize("headers", [{}, {"Authorization": "Bearer"}, {"Authorization": f"Bearer {ANN}x"}])
def test_no_key_no_answer(address, headers):
    request = {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}
    assert httpx2.post(address, json=request, headers=headers, trust_env=False).status_code == 401


@pytest.mark.parametrize(
    ("origin", "allowed"),
    [
        ("https://app.example", True),
        ("http://localhost:6274", True),
        ("https://other.example", False),
        ("http://localhost.other.example", False),
        ("null", False),
    ],
)
def test_a_web_page_needs_an_allowed_origin_as_well_as_a_key(address, origin, allowed):
    headers = {"Authorization": f"Bearer {ANN}", "Origin": origin, "Accept": "application/json, text/event-stream"}
    request = {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}
    assert httpx2.post(address, json=request, headers=headers, trust_env=False).status_code == (200 if allowed else 403)


async def test_shared_knowledge_and_views_are_offered_to_read():
    with filled_store() as store:
        server = user_server(store, Access("ann"), Offer(knowledge=["knowledge"], views=["profile"]))
        async with Client(server) as client:
            more = {"shared_recall_knowledge", "shared_lookup_knowledge", "view_profile"}
            assert await names(client) == READING | WRITING | more
            assert "opens at nine" in await call(client, "shared_recall_knowledge", query="office")
            assert "A short summary." in await call(client, "view_profile")
            assert "Room C4" in await call(client, "lookup_knowledge", id="room")
            assert "DRY RUN" in await call(client, "forget_similar_knowledge", concept="Room C4")


@pytest.mark.parametrize(
    ("options", "keys", "cause"),
    [
        ("", "", "--user"),
        ("--http -u ann", "", "always needs a key"),
        ("--http -u ann --key secret", "", "at least 16"),
        (f"--http --key {ANN}", "", "--user"),
        ("--keys keys.toml", KEYS, "--keys is for --http"),
        ("--http --keys keys.toml", "keys = []", "always needs a key"),
        ("--http --keys keys.toml", KEYS.replace("read_only", "readonly"), "readonly"),
        ("--http --keys keys.toml", KEYS.replace(BOB, ANN), "same as an earlier"),
        ("--http --keys keys.toml", KEYS.replace(', user = "bob"', ""), "key 2 needs"),
        ("--http --keys keys.toml", KEYS[:-1], "not TOML"),
    ],
)
def test_it_does_not_start_without_knowing_who_may_do_what(options, keys, cause, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "keys.toml").write_text(keys)
    result = CliRunner().invoke(app, ["mcp", "--port", "0", *options.split()])
    assert (result.exit_code, cause in result.stderr, ANN in result.stderr) == (2, True, False)
    assert not (tmp_path / "memtools.db").exists()
