"""Anthropic's memory tool, with its files in the user's scope."""

import posixpath
from typing import Any, Literal
from urllib.parse import quote

from langchain_core.tools import ArgsSchema
from pydantic import BaseModel, Field

from langchain_memtools import limits
from langchain_memtools.errors import Conflict, InvalidInput, NotFound
from langchain_memtools.graph.items import ItemBody, StoredItem, collection_of, place_of, put_item
from langchain_memtools.steps import Steps, done
from langchain_memtools.storage import spaces
from langchain_memtools.storage.contract import Record
from langchain_memtools.storage.graph_items import delete_item
from langchain_memtools.storage.transaction import Transaction, walk
from langchain_memtools.store import MemoryStore
from langchain_memtools.store.internals import runtime_of, user_key_of
from langchain_memtools.tools.base import MemoryTool, Reply
from langchain_memtools.turns.identity import current_collection

_ROOT = "/memories"
Files = dict[str, str]  # the text at each path


class FileCommand(BaseModel):
    command: Literal["view", "create", "str_replace", "insert", "delete", "rename"]
    path: str | None = Field(None, description=f"A file or folder in {_ROOT}.")
    view_range: list[int] | None = Field(None, min_length=2, max_length=2, description="view: the first and last line.")
    file_text: str | None = Field(None, description="create: the whole text.")
    old_str: str | None = Field(None, description="str_replace: text that the file has exactly once.")
    new_str: str = Field("", description="str_replace: what takes its place.")
    insert_line: int | None = Field(None, description="insert: the line to insert after, or 0.")
    insert_text: str | None = None
    old_path: str | None = Field(None, description="rename: the file or folder.")
    new_path: str | None = None

    def need(self, name: str) -> Any:
        if (value := getattr(self, name)) is None:
            raise InvalidInput(f"{self.command} needs {name}.")
        return value

    def checked_path(self, name: str = "path") -> str:
        path: str = posixpath.normpath(self.need(name))
        if not _is_within(path, _ROOT) or (path == _ROOT and self.command != "view"):
            raise InvalidInput(f"{name} must be a path inside {_ROOT}, not {path!r:.200}.")
        return path


class MemoryFilesTool(MemoryTool):
    """Claude is offered its built-in `memory` tool, and other models a function with the same commands.

    The files are graph items of the user, in the namespace `("memory_files",)`, so `export` and `erase` cover them.
    """

    store: MemoryStore
    args_schema: ArgsSchema | None = FileCommand
    extras: dict[str, Any] | None = {"provider_tool_definition": {"type": "memory_20250818", "name": "memory"}}  # noqa: RUF012

    def _default_name(self) -> str:
        return "memory"

    def _default_description(self) -> str:
        return f"Read and write files in {_ROOT}, which last between conversations. View that folder first."

    def _answer(self, **arguments: Any) -> Steps[Reply]:
        return (yield from done((self._carry_out(FileCommand(**arguments)), None)))

    def _carry_out(self, asked: FileCommand) -> str:
        scope, collection = self._scope(self.store), current_collection()
        runtime, user = runtime_of(scope), user_key_of(scope)
        namespace = ("memory_files", *([quote(collection).replace(".", "%2E")] if collection else []))

        def read(records: list[Record]) -> dict[str, ItemBody]:
            return {(body := StoredItem.of(user, record).body)["key"]: body for record in records}

        def edit(transaction: Transaction) -> str:
            items = read(list(transaction.walk(spaces.GRAPH_ITEM, collection_of(namespace))))
            before, now = _files(items), transaction.now
            after = before.copy()
            reply = _edit(after, asked)
            for path in before.keys() - after.keys():
                delete_item(transaction, place_of(namespace, path))
            for path, text in after.items() - before.items():
                born = items[path]["created_at"] if path in items else now
                body = ItemBody(
                    namespace=list(namespace),
                    key=path,
                    value={"content": text},
                    created_at=born,
                    updated_at=now,
                    serial=0,
                    ttl=None,
                    fields=[],
                )
                put_item(transaction, place_of(namespace, path), body, None, ())
            return reply

        if asked.command != "view":
            return runtime.transact(user, edit)  # as one step, since calls may run side by side
        files = _files(read(list(walk(runtime.records, user, spaces.GRAPH_ITEM, collection_of(namespace)))))
        return _view(files, asked)


def _files(items: dict[str, ItemBody]) -> Files:
    return {path: str(body["value"].get("content", "")) for path, body in items.items()}


def _is_within(path: str, folder: str) -> bool:
    return f"{path}/".startswith(f"{folder}/")


def _under(files: Files, path: str) -> list[str]:
    found = sorted(one for one in files if _is_within(one, path))
    if not found and path != _ROOT:
        raise NotFound(f"The path {path} does not exist.")
    return found


def _view(files: Files, asked: FileCommand) -> str:
    path = asked.checked_path()
    if path not in files:
        listed = [f"{len(files[one]):,} characters\t{one}" for one in _under(files, path)]
        return "\n".join([f"The files in {path}:", *listed]) if listed else f"{path} is empty."
    first, last = asked.view_range or (1, -1)
    lines = enumerate(files[path].split("\n"), 1)
    return "\n".join([f"{path}:", *(f"{n:6}\t{line}" for n, line in lines if first <= n and (last < 0 or n <= last))])


def _edit(files: Files, asked: FileCommand) -> str:
    if asked.command == "rename":
        old, new = asked.checked_path("old_path"), asked.checked_path("new_path")
        _check_free(files, new)
        files |= {new + one.removeprefix(old): files.pop(one) for one in _under(files, old)}
        return f"Renamed {old} to {new}."
    path = asked.checked_path()
    if asked.command == "delete":
        for one in _under(files, path):
            del files[one]
        return f"Deleted {path}."
    if path not in files:
        if asked.command != "create":
            raise NotFound(f"There is no file {path}.")
        _check_free(files, path)
    files[path] = asked.need("file_text") if asked.command == "create" else _changed(files[path], asked)
    if len(files[path]) > limits.MEMORY_CHARACTERS:
        raise InvalidInput(f"Nothing was saved: a file holds at most {limits.MEMORY_CHARACTERS:,} characters.")
    return f"Saved {path}."


def _check_free(files: Files, path: str) -> None:
    if taken := next((one for one in files if _is_within(one, path) or _is_within(path, one)), None):
        raise Conflict(f"{taken} already exists.")


def _changed(text: str, asked: FileCommand) -> str:
    if asked.command == "str_replace":
        if (count := text.count(asked.need("old_str"))) != 1:
            raise InvalidInput(f"Nothing was changed: old_str must be in the file once, and is there {count} times.")
        return text.replace(asked.need("old_str"), asked.new_str)
    lines, after = text.split("\n") if text else [], asked.need("insert_line")
    if not 0 <= after <= len(lines):
        raise InvalidInput(f"insert_line must be from 0 to {len(lines)}.")
    return "\n".join([*lines[:after], asked.need("insert_text").removesuffix("\n"), *lines[after:]])
