"""The program being written: its names, constants and functions, and the report on them."""

import builtins
import keyword
import re
from collections.abc import Callable, Collection, Iterable, Sequence
from copy import copy, deepcopy
from dataclasses import dataclass, replace
from textwrap import indent

from pydantic import BaseModel

from langchain_memtools.interop.n8n.porter.bridge import Bridge
from langchain_memtools.interop.n8n.porter.report import NodeNote, Ported, PortReport, printable
from langchain_memtools.interop.n8n.porter.secrets import Secrets
from langchain_memtools.interop.n8n.porter.source import (
    WIDTH,
    block,
    call,
    docstring,
    names_in,
    quoted,
    snake_case,
    tidy,
    unused_name,
    width,
)
from langchain_memtools.interop.n8n.porter.workflow import N8nNode, Workflow

# Everything that a program may use; ruff drops the rest. The split suits projects that sort this package either way.
_IMPORTS = """
import os
from datetime import UTC, timedelta
from functools import cache
from typing import Annotated, Any
from uuid import uuid4
from zoneinfo import ZoneInfo

from langchain.agents.middleware import ModelFallbackMiddleware
from langchain.chat_models import init_chat_model
from langchain.embeddings import init_embeddings
from langchain_core.embeddings import Embeddings
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import BaseMessage
from langchain_core.runnables import Runnable
from langchain_core.tools import BaseTool
from langchain_core.vectorstores import VectorStore
from pydantic import Field

# isort: split
from langchain_memtools import Everything, MemoryStore, Summary, Window, create_memory_agent
from langchain_memtools import ForgetSimilarTool, ForgetTool, LookupTool, RecallTool, RememberTool
from langchain_memtools.n8n import N8nChatHistory, N8nVectorStore
from langchain_memtools.n8n import runtime as n8n
"""
CONTEXT = {"item": "n8n.Item", "model": "BaseChatModel | None", "store": "MemoryStore | None"}
OPTIONAL_CONTEXT = [f"{name}: {type}" + ("" if name == "item" else " = None") for name, type in CONTEXT.items()]
_OWN_NAMES = ("run", "prepare", "SERVED", "session_id", "user", "l", "self")
_RESERVED = {*keyword.kwlist, *_IMPORTS.replace(",", " ").split(), *CONTEXT, *_OWN_NAMES}
_USED_BUILTINS = {"str", "int", "float", "bool", "list", "dict", "len", "isinstance", "abs", "min", "max"}
_LONGEST_INLINE = 72


@dataclass(frozen=True)
class Function:
    name: str
    context: tuple[str, ...]
    """Which of `item`, `model` and `store` it takes."""

    def call(self, *arguments: str) -> str:
        return call(self.name, *self.context, *arguments)


class Program:
    def __init__(self, workflow: Workflow, bridge: bool = False) -> None:
        self.bridge = Bridge(workflow) if bridge else None
        self.workflow = workflow
        self.report = PortReport()
        self.secrets = Secrets([node.parameters for node in workflow.nodes.values()])
        self.summary: list[str] = []
        self._globals: set[str] = set()
        self._locals: set[str] = set()
        self._constants: dict[str, str] = {}
        self._kept: set[str] = set()
        self._functions: list[str] = []
        self._variables: dict[object, str] = {}
        self._read_elsewhere: set[str] = set()
        self._made: dict[object, Function] = {}

    def checkpoint(self) -> Callable[[], None]:
        """Returns a function that takes back all that is written from now on."""
        saved = {name: copy(value) for name, value in vars(self).items() if isinstance(value, dict | list | set)}
        report, bridge = deepcopy(self.report), self.bridge
        if bridge is not None:
            bridge = replace(bridge, names=copy(bridge.names), needs=copy(bridge.needs), tools=copy(bridge.tools))
        return lambda: vars(self).update(saved, report=report, bridge=bridge)

    def ported(self, node: N8nNode, text: str) -> None:
        self.note(self.report.ported, node, text)

    def hazard(self, node: N8nNode, text: str) -> None:
        self.note(self.report.hazards, node, text)

    def ignored(self, node: N8nNode, text: str) -> None:
        """A setting that the program does not follow."""
        self.hazard(node, text)
        self.note(self.report.ignored, node, text)

    def ignore(self, node: N8nNode, path: str, advice: str = "") -> None:
        """Reports that parameter, if it is set."""
        if node.get(path) not in (None, "", {}, []):
            self.ignored(node, f"the option {path.rpartition('.')[2]} is not carried over{advice and f'; {advice}'}")

    def ignore_options(self, node: N8nNode, but: Collection[str]) -> None:
        for option in node.options:
            if option not in but:
                self.ignore(node, f"options.{option}")

    def note(self, notes: list[NodeNote], node: N8nNode, text: str) -> None:
        note = NodeNote(printable(node.name.strip()), printable("<secret>".join(self.secrets.split(text)[::2])))
        if note not in notes:
            notes.append(note)

    def needs(self, package: str, *variables: str) -> None:
        """A package, and the environment variables that it reads by itself."""
        for name in variables:
            self.reads(name, f"read by {package}")
        if package not in self.report.packages:
            self.report.packages.append(package)

    def reads(self, variable: str, holds: str) -> None:
        """An environment variable that the program reads through the runtime."""
        self._read_elsewhere.add(variable)
        self.variable(variable, holds)

    def name(self, wanted: str) -> str:
        """An unused name at the top of the module."""
        name = unused_name(wanted, {*_RESERVED, *dir(builtins), *self._globals, *self._locals})
        self._globals.add(name)
        return name

    def name_for(self, node: N8nNode, pattern: str = "{}") -> str:
        return self.name(pattern.format(label(node)))

    def local_name(self, wanted: str, taken: Iterable[str]) -> str:
        """A name for a parameter. Those of tools become Pydantic fields."""
        unusable = {*_RESERVED, *_USED_BUILTINS, *dir(BaseModel), *self._globals, *taken}
        name = unused_name(snake_case(wanted) or "value", unusable)
        self._locals.add(name)
        return name

    def constant(self, wanted: str, source: str, keep: bool = False) -> str:
        """With `keep`, it stays in the program even if no code uses it."""
        if source not in self._constants:
            self._constants[source] = self.name(wanted.upper())
        if keep:
            self._kept.add(self._constants[source])
        return self._constants[source]

    def string(self, text: str, wanted: str, named: bool = False) -> str:
        """A literal, or the name of a constant if the text is long or must be `named`."""
        literal = quoted(text)
        if width(literal) <= _LONGEST_INLINE and not (named and text):
            return literal
        fits = width(literal) + len(wanted) + 6 <= WIDTH and "\n" not in text
        return self.constant(wanted, literal if fits else block(text))

    def variable(self, wanted: str, holds: str, identity: object = None) -> str:
        """The quoted name of an environment variable. Different identities never share one."""
        key = identity or wanted
        if key not in self._variables:
            name = self._variables[key] = unused_name(wanted, self.report.environment)
            self.report.environment[name] = printable(holds)
        return quoted(self._variables[key])

    def env(self, wanted: str, holds: str, identity: object = None) -> str:
        return call("n8n.env", self.variable(wanted, holds, identity))

    def database_url(self, node: N8nNode, database: str) -> str:
        """Nodes with different credentials may be on different servers, so each credential has its own variable."""
        self.needs(f"langchain-memtools[{database.lower()}]")
        credential = node.credential()
        holds = f"the URL of n8n's {database} database" + (f' (credential "{credential}")' if credential else "")
        return self.env(f"N8N_{database.upper()}_URL", holds, (database, credential))

    def once(self, key: object, make: Callable[[], Function]) -> Function:
        """One function for a node, however many others it feeds."""
        if key not in self._made:
            self._made[key] = make()
        return self._made[key]

    def write(self, name: str, parameters: Sequence[str], returns: str, body: str, decorator: str = "") -> None:
        self._functions.append(f"{decorator}\ndef {call(name, *parameters)} -> {returns}:\n{indent(body, '    ')}")

    def statement(self, source: str) -> None:
        self._functions.append(source)

    def function(
        self, name: str, returns: str, body: str, parameters: Sequence[str] = (), cached: bool = False
    ) -> Function:
        """Writes a function that takes whichever of `item`, `model` and `store` its body uses."""
        used = names_in(body)
        context = tuple(each for each in CONTEXT if each in used)
        decorator = "@cache" if cached and not context else ""
        self.write(name, [*(f"{each}: {CONTEXT[each]}" for each in context), *parameters], returns, body, decorator)
        return Function(name, context)

    def stub(
        self,
        node: N8nNode,
        name: str,
        returns: str,
        task: str,
        parameters: Sequence[str] = (),
        takes_item: bool = False,
    ) -> Function:
        """Writes a function for the user to fill in."""
        self.note(self.report.todo, node, f"fill in {name}(): {task}")
        message = f"Fill in {name}() for the n8n node '{printable(node.name.strip())}'."
        if width(quoted(message)) > 105:
            message = f"Fill in {name}()."
        body = f"{docstring(f'TODO: {task}')}\nraise NotImplementedError({quoted(message)})"
        context = ("item",) if takes_item else ()
        self.write(name, [*(f"{each}: {CONTEXT[each]}" for each in context), *parameters], returns, body)
        return Function(name, context)

    def finish(self) -> Ported:
        # An expression that was given up halfway may have left constants and variables that nothing uses.
        functions = "\n\n".join(self._functions)
        used = names_in(functions) | self._kept
        for source, name in reversed(self._constants.items()):
            if name in used:
                used |= names_in(source)
        constants = "\n\n".join(f"{name} = {source}" for source, name in self._constants.items() if name in used)
        variables = self.report.environment.items()
        self.report.environment = {
            name: holds for name, holds in variables if name in self._read_elsewhere or quoted(name) in functions
        }
        reads = f"Environment variables: {', '.join(self.report.environment)}." if self.report.environment else ""
        code = tidy("\n\n".join([docstring(*self.summary, reads), _IMPORTS, constants, functions]))
        # A prompt keeps the lines that it was typed with, however long, and the spaces at their ends.
        rules = {"E501": r".{121}", "W291": r"\S +\n", "W293": r"\n +\n"}
        broken = ", ".join(rule for rule, pattern in rules.items() if re.search(pattern, code))
        return Ported(f"# ruff: noqa: {broken}, RUF100\n{code}" if broken else code, self.report)


def label(node: N8nNode) -> str:
    """A node's name as part of a Python name."""
    return snake_case(node.name) or snake_case(node.kind) or "node"
