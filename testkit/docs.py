"""Runs the Python blocks of a Markdown page, in order, in one namespace."""

import ast
import asyncio
import inspect
import json
import re
import sys
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

from langchain_core.messages import AIMessage
from markdown_it import MarkdownIt

from testkit.models import calls

NOT_RUN = re.compile(r"<!--\s*not run:\s*\w.*-->", re.DOTALL)
SERVER_URL = re.compile(r"(postgres(ql)?|rediss?)(\+\w+)?://\S")
# The URLs that a page may use, and the fixture whose address replaces each.
STAND_INS = {
    "postgres_url": re.compile(r"(?P<scheme>postgresql(\+\w+)?)://localhost/app\b"),
    "redis_url": re.compile(r"(?P<scheme>redis)://localhost:6379(/\d+)?"),
}


@dataclass(frozen=True)
class Block:
    page: Path
    line: int
    text: str
    runs: bool

    def compile(self, text: str) -> CodeType:
        padded = "\n" * self.line + text  # so that a traceback shows the page's own lines
        return compile(padded, str(self.page), "exec", flags=ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, dont_inherit=True)


def python_blocks(page: Path) -> list[Block]:
    tokens = MarkdownIt().parse(page.read_text(encoding="utf-8"))
    return [
        Block(page, token.map[0] + 1, token.content, runs=not (before and NOT_RUN.match(before.content.strip())))
        for before, token in zip([None, *tokens], tokens, strict=False)
        if token.type == "fence" and token.info.split()[:1] in (["python"], ["py"])
    ]


def run_page(page: Path, fixture: Callable[[str], str]) -> dict[str, Any]:
    """Returns the page's namespace. `fixture` is asked for a server only if a block names one."""
    module = ModuleType("documentation")
    with ExitStack() as stack:
        sys.modules[module.__name__] = module  # pydantic and dataclasses resolve annotations there
        stack.callback(sys.modules.pop, module.__name__)
        loop = stack.enter_context(asyncio.Runner())
        opened: dict[int, Any] = {}
        stack.callback(lambda: [value.close() for value in opened.values()])
        for block in python_blocks(page):
            block.compile(block.text)
            if block.runs:
                _refuse_other_servers(block)
                code = block.compile(_with_test_servers(block.text, fixture))
                if inspect.iscoroutine(pending := eval(code, vars(module))):
                    loop.run(pending)
                opened |= {id(value): value for value in vars(module).values() if _needs_closing(value)}
    return vars(module)


def brief_reply(body: dict[str, Any]) -> str | AIMessage:
    """A sentence; or, when an OpenAI request demands structured output, the least that fits its schema."""
    if wanted := body.get("response_format", {}).get("json_schema"):
        return json.dumps(_least(wanted["schema"], wanted["schema"]))
    if body.get("tool_choice", "auto") not in ("auto", "none"):
        function = body["tools"][-1]["function"]  # an agent's output tool comes after its own
        return calls(function["name"], **_least(function["parameters"], function["parameters"]))
    return "Here is a short answer."


def _least(schema: dict[str, Any], root: dict[str, Any]) -> Any:
    if "$ref" in schema:
        return _least(root["$defs"][schema["$ref"].rpartition("/")[2]], root)
    if "anyOf" in schema:
        return _least(schema["anyOf"][-1], root)
    if "enum" in schema:
        return schema["enum"][0]
    if schema.get("type") == "object":
        return {name: _least(schema["properties"][name], root) for name in schema.get("required", ())}
    return {"string": "text", "integer": 1, "number": 1, "boolean": False, "array": []}.get(schema.get("type"))


def _with_test_servers(text: str, fixture: Callable[[str], str]) -> str:
    for name, pattern in STAND_INS.items():
        if pattern.search(text):
            text = pattern.sub(rf"\g<scheme>://{fixture(name).partition('://')[2]}", text)
    return text


def _refuse_other_servers(block: Block) -> None:
    """Any other URL would reach whatever the developer has running there."""
    for node in ast.walk(ast.parse(block.text)):
        text = node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else ""
        if SERVER_URL.match(text) and not any(pattern.match(text) for pattern in STAND_INS.values()):
            raise AssertionError(
                f"{block.page.name}:{block.line + node.lineno} names {text}. Use postgresql://localhost/app or "
                "redis://localhost:6379, or put <!-- not run: reason --> before the block."
            )


def _needs_closing(value: object) -> bool:
    return type(value).__module__.startswith("langchain_memtools") and hasattr(value, "close")
