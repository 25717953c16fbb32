"""Builds small n8n exports, and loads the programs ported from them."""

import subprocess
import sys
import uuid
from pathlib import Path
from types import ModuleType
from typing import Any

from langchain_memtools import MemoryStore
from langchain_memtools.n8n import port
from testkit.models import ScriptedModel, calls

ITEM = {"chatInput": "Hello", "sessionId": "s1"}
_CONNECTIONS = {
    "lmChat": "ai_languageModel",
    "memory": "ai_memory",
    "redisAgentChat": "ai_memory",
    "outputParser": "ai_outputParser",
    "embeddings": "ai_embedding",
}


def node(kind: str, name: str, version: float = 1, /, *inputs: dict, via: str = "", **parameters: Any) -> dict:
    """A node with the nodes connected into it. `via` is how it connects onward, if its kind does not say."""
    usual = next((connection for start, connection in _CONNECTIONS.items() if kind.startswith(start)), "ai_tool")
    type = kind if "." in kind else f"@n8n/n8n-nodes-langchain.{kind}"
    entry = {"name": name, "type": type, "typeVersion": version, "parameters": parameters}
    return {**entry, "inputs": inputs, "via": via or usual}


def step(kind: str, name: str, /, *inputs: dict, **parameters: Any) -> dict:
    """A node on the main line."""
    return node(f"n8n-nodes-base.{kind}", name, 1, *inputs, via="main", **parameters)


def chat_trigger(*inputs: dict, **options: Any) -> dict:
    entry = node("chatTrigger", "Chat", 1.3, *inputs, via="main", public=True, options=options)
    return {**entry, "webhookId": str(uuid.uuid4())}


def pairs(*rows: tuple[str, Any], **values: Any) -> dict:
    """The query, headers or body of an HTTP tool."""
    return {"parameters": [{"name": name, "value": value} for name, value in [*rows, *values.items()]]}


def agent(*inputs: dict, name: str = "Agent", version: float = 2.2, **parameters: Any) -> dict:
    """An agent, with an OpenAI model unless it is given another."""
    if not any(each["via"] == "ai_languageModel" for each in inputs):
        inputs = (*inputs, node("lmChatOpenAi", f"{name} model", model="gpt-5-mini"))
    return node("agent", name, version, *inputs, via="main", **parameters)


def export(*roots: dict, **fields: Any) -> dict:
    nodes: dict[str, dict] = {}
    connections: dict[str, dict] = {}
    waiting = list(roots)
    for target in waiting:
        if target["name"] in nodes:
            continue
        fields_of_node = {key: value for key, value in target.items() if key not in ("inputs", "via")}
        nodes[target["name"]] = {"position": [200 * len(nodes), 0], **fields_of_node}
        for source in target["inputs"]:
            index = [each["name"] for each in target["inputs"] if each["via"] == source["via"]].index(source["name"])
            links = connections.setdefault(source["name"], {}).setdefault(source["via"], [[]])[0]
            links.append({"node": target["name"], "type": source["via"], "index": index})
            waiting.append(source)
    return {"nodes": list(nodes.values()), "connections": connections, **fields}


def load(source: Any, **options: Any) -> ModuleType:
    """Ports an export and imports the program. Its `ported` is what `port` returned."""
    module = ModuleType("ported_agent")
    module.ported = port(source, **options)
    exec(compile(module.ported.code, "ported_agent.py", "exec"), vars(module))
    return module


def ask(program: ModuleType, item: dict = ITEM, store: MemoryStore | None = None) -> list[str]:
    """The text of each message that the model is sent for an item."""
    model = ScriptedModel(["Noted."])
    program.run(item, model=model, store=store)
    return [message.text for message in model.requests[0]]


def use_tool(program: ModuleType, name: str, arguments: dict, item: dict = ITEM, store: Any = None) -> str:
    """What the model is told when it calls a tool."""
    model = ScriptedModel([calls(name, **arguments), "Done."])
    program.run(item, model=model, store=store)
    return model.requests[-1][-1].text


def tools_of(program: ModuleType, store: MemoryStore | None = None) -> dict[str, dict]:
    """The tools that the model is offered, by name."""
    model = ScriptedModel(["Noted."])
    program.run(ITEM, model=model, store=store)
    return {tool["function"]["name"]: tool["function"] for tool in model.options[0].get("tools", ())}


def ruff_complaints(code: str, formatted: bool = False) -> str:
    """What ruff says of a program, under its own defaults and under this project's rules."""
    commands = [("check",), ("format", "--diff")] if formatted else [("check",)]
    settings = [("--isolated",), ("--config", str(Path(__file__).parent.parent / "pyproject.toml"))]
    runs = [
        subprocess.run(
            [sys.executable, "-m", "ruff", *command, *setting, "--no-cache", "--stdin-filename", "agent.py"],
            input=code,
            capture_output=True,
            encoding="utf-8",
        )
        for command in commands
        for setting in settings
    ]
    return "".join(run.stdout + run.stderr for run in runs if run.returncode)
