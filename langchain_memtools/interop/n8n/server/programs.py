"""Loads a ported program, and runs its agents without blocking the event loop."""

import asyncio
import importlib.util
import os
import sys
import traceback
import uuid
from collections.abc import Callable, Sequence
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import ModuleType
from typing import Any, TypeAlias

from langchain_core.messages import BaseMessage

from langchain_memtools.errors import InvalidInput
from langchain_memtools.interop.n8n.runtime.agents import AgentRun, Served
from langchain_memtools.interop.n8n.runtime.items import Item
from langchain_memtools.interop.n8n.runtime.values import FILES, entries, get, text
from langchain_memtools.threads import in_own_thread

ProgramSource: TypeAlias = str | os.PathLike[str] | ModuleType


def load(source: ProgramSource) -> ModuleType:
    if isinstance(source, ModuleType):
        return source
    path = Path(source)
    if not path.is_file() or path.suffix == ".json":
        raise InvalidInput(f"{path} is not a Python program. `memtools port` writes one.")
    loader = SourceFileLoader(f"memtools_program_{uuid.uuid4().hex}", str(path))
    spec = importlib.util.spec_from_file_location(loader.name, path, loader=loader)
    assert spec is not None
    module = sys.modules[loader.name] = importlib.util.module_from_spec(spec)
    try:
        loader.exec_module(module)
    except Exception as error:
        lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(path)]
        where = f"{path}, line {lines[-1]}" if lines else path
        raise InvalidInput(f"Cannot load {where}: {type(error).__name__}: {error}") from error
    return module


def _with_message(item: Item) -> Item:
    """The chat widget sends a file without any text, but providers refuse an empty message."""
    files = entries(item.get(FILES))
    if not files or "chatInput" not in item or text(item["chatInput"]).strip():
        return item
    names = ", ".join(text(get(file, "fileName")) or "a file" for file in files)
    return {**item, "chatInput": f"(Attached: {names})"}


class LoadedProgram:
    """`replacements` are the `model` and `store` to pass to the program's functions."""

    def __init__(self, module: ModuleType, replacements: dict[str, Any]) -> None:
        self._module = module
        self._replacements = replacements
        self.served: Served | None = getattr(module, "SERVED", None)
        if not isinstance(self.served, Served) and (self.served or not callable(getattr(module, "run", None))):
            raise InvalidInput("The program has neither the SERVED that `memtools port` writes nor a run(item).")

    async def answer(
        self, item: Item, on_text: Callable[[str], None] | None = None, prepare: Callable[..., AgentRun] | None = None
    ) -> Any:
        """`prepare` picks an agent other than the main one."""
        item = _with_message(item)
        if self.served is None:
            result = await in_own_thread(self._module.run, item, **self._replacements)
            return await result if asyncio.iscoroutine(result) else result
        # Building an agent may list an MCP server's tools, which blocks.
        ready = await in_own_thread(prepare or self.served.prepare, item, **self._replacements)
        return await ready.aresult(on_text)

    async def previous_session(self, item: Item) -> Sequence[BaseMessage]:
        read = self.served and self.served.previous_session
        return await in_own_thread(read, item, **self._replacements) if read else []
