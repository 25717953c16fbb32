"""`memtools port --bridge` and `memtools serve`."""

import json
import re
import subprocess
import sys
from pathlib import Path

import httpx
import pytest
from typer.testing import CliRunner

from langchain_memtools.cli import app
from langchain_memtools.n8n import port
from testkit.workflows import ITEM, agent, chat_trigger, export, node

WORKFLOW = export(agent(chat_trigger(), node("toolCode", "Shout", 1.3)), name="Shop")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("MEMTOOLS_SERVE_KEY", raising=False)
    monkeypatch.setattr(sys, "path", [*sys.path])
    Path("workflow.json").write_text(json.dumps(WORKFLOW))


def run(command):
    return CliRunner().invoke(app, command.split())


def test_the_bridge_writes_a_copy_beside_the_program():
    result = run("port workflow.json --bridge -o agent.py")
    assert result.stdout.startswith("0 functions to fill in, 0 nodes dropped")
    ported = port(WORKFLOW, bridge=True)
    assert Path("agent.py").read_text() == ported.code
    assert json.loads(Path("agent.bridged.json").read_text()) == ported.workflow
    assert json.loads(run("port workflow.json --bridge --json").stdout)["workflow"] == ported.workflow


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("-o workflow.json --force", "never changed"),
        ("--bridge -o agent.py --copy ./workflow.json --force", "never changed"),
        ("--bridge -o agent.py --copy agent.py", "different files"),
        ("--bridge -o agent.py --copy edited.json", "--force"),
        ("--bridge -o agent.py --agent-url agent:8766", "such as http://"),
        ("-o agent.py --copy copy.json", "--bridge"),
    ],
)
def test_nothing_is_written_if_one_file_cannot_be(options, cause):
    Path("edited.json").write_text("{}")
    result = run(f"port workflow.json {options}")
    assert result.exit_code and cause in result.stderr
    assert {path.name: json.loads(path.read_text()) for path in Path().iterdir()} == {
        "workflow.json": WORKFLOW,
        "edited.json": {},
    }


def test_another_address_is_refused_without_a_key(monkeypatch):
    monkeypatch.setattr("langchain_memtools.http_server.listen", lambda *_: pytest.fail("It must not listen."))
    run("port workflow.json -o agent.py")
    assert "needs a key: set MEMTOOLS_SERVE_KEY" in run("serve agent.py --host 0.0.0.0").stderr


def test_a_program_is_served_on_loopback(openai_server):
    run("port workflow.json -o agent.py")
    command = [sys.executable, "-m", "langchain_memtools", "serve", "agent.py", "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            url = re.search(r"http://127\.0\.0\.1:\d+/chat", server.stderr.readline())[0]
            assert httpx.post(url, json=ITEM, timeout=200).json() == {"output": "OK."}
        finally:
            server.terminate()
