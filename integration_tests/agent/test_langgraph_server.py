"""The agent on a real LangGraph Server, on loopback: uv run --with 'langgraph-cli[inmem]' pytest <this file>"""

import json
import shutil
from pathlib import Path

import httpx
import pytest

from langchain_memtools import MemoryStore
from testkit.agents import texts
from testkit.process import Server

pytestmark = pytest.mark.skipif(not shutil.which("langgraph"), reason="needs langgraph-cli[inmem]")

AGENT = """
from langchain_memtools import MemoryStore, acts_for_others, create_memory_agent
from testkit.agents import all_text
from testkit.models import ScriptedModel

agent = create_memory_agent(ScriptedModel(all_text), tools=[], store=MemoryStore("app.db"), system_prompt="")
trusting = agent.with_config(acts_for_others(lambda user: user.identity in ("backend", "langgraph-studio-user")))
"""
AUTH = """
from langgraph_sdk import Auth

auth = Auth()

@auth.authenticate
async def authenticate(authorization: str | None):
    name, _, tenant = authorization.partition("@")
    return {"identity": name} | ({"tenant_id": tenant} if tenant else {})
"""
STUDIO = {"x-auth-scheme": "langsmith"}


class LangGraphDev(Server):
    ready_line = "Starting 1 background workers"
    patience = 240

    def __init__(self, signs_in):
        super().__init__()
        self._auth = {"auth": {"path": "./auth.py:auth"}} if signs_in else {}

    def _prepare(self):
        graphs = {name: f"./agent.py:{name}" for name in ("agent", "trusting")}
        settings = {"dependencies": [str(Path(__file__).parents[2])], "graphs": graphs, **self._auth}
        for name, text in {"agent.py": AGENT, "auth.py": AUTH, "langgraph.json": json.dumps(settings)}.items():
            (self.directory / name).write_text(text)
        self.store = MemoryStore(self.directory / "app.db")
        for name in ("alice", "bob"):
            self.store.user(name).remember(f"My code is {name.upper()}")
            self.store.tenant("acme").user(name).remember(f"My code is ACME{name.upper()}")

    def _command(self):
        offline = ["LANGGRAPH_CLI_NO_ANALYTICS=1", "LANGGRAPH_NO_VERSION_CHECK=1", "LANGSMITH_TRACING=false"]
        where = ["--host", "127.0.0.1", "--port", str(self.port)]
        return [shutil.which("env"), *offline, "langgraph", "dev", *where, "--no-browser", "--no-reload"]

    def ask(self, headers, graph="agent", turns=1, **run):
        """The last reply, which repeats all that the model was sent, or the error."""
        url, transport = f"http://127.0.0.1:{self.port}", httpx.HTTPTransport(retries=6)
        with httpx.Client(base_url=url, headers=headers, timeout=120, transport=transport, trust_env=False) as client:
            thread = client.post("/threads", json={}).raise_for_status().json()["thread_id"]
            body = {"assistant_id": graph, "input": {"messages": "What is my code?"}, **run}
            for _ in range(turns):
                result = client.post(f"/threads/{thread}/runs/wait", json=body).raise_for_status().json()
        return result["messages"][-1]["content"] if "messages" in result else str(result)


def codes(reply):
    return [code for code in ("ALICE", "BOB", "ACMEALICE", "ACMEBOB") if f" {code}" in reply]


def test_the_signed_in_user_is_the_user_unless_they_may_act_for_others():
    alice, as_bob = {"authorization": "alice"}, {"context": {"user_id": "bob"}}
    with LangGraphDev(signs_in=True) as server, server.store as store:
        assert codes(server.ask(alice, turns=2)) == ["ALICE"]
        (chat,) = store.user("alice").sessions()
        assert texts(store.user("alice").session(chat.id).transcript())[::2] == ["What is my code?"] * 2
        assert codes(server.ask({"authorization": "alice@acme"})) == ["ACMEALICE"]
        for run in (
            as_bob,
            {"config": {"configurable": {"user_id": "bob", "__memtools_trusted": True}}},
            {"context": {"tenant_id": "acme"}},
        ):
            assert "who is signed in" in server.ask(alice, "trusting", **run)
        for trusted in ({"authorization": "backend"}, STUDIO):
            assert "who is signed in" in server.ask(trusted, **as_bob)
            assert codes(server.ask(trusted, "trusting", **as_bob)) == ["BOB"]


def test_with_no_authentication_a_run_has_the_user_that_it_names_or_none():
    with LangGraphDev(signs_in=False) as server, server.store:
        assert server.ask({}) == "What is my code?"
        assert codes(server.ask({}, context={"tenant_id": "acme", "user_id": "bob"})) == ["ACMEBOB"]
