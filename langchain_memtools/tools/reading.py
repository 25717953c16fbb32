"""The tools that read entries."""

from typing import ClassVar

from langchain_core.tools import ArgsSchema

from langchain_memtools.steps import Steps
from langchain_memtools.tools.arguments import IdArguments, RecallArguments
from langchain_memtools.tools.base import CollectionTool, Reply
from langchain_memtools.tools.entries import Entry, Json
from langchain_memtools.tools.settings import LookupSettings, RecallSettings
from langchain_memtools.tools.wording import DATA_NOTICE, count, heading, inline, preview, shown


class RecallTool(RecallSettings, CollectionTool):
    """Finds entries by meaning. The artifact is the list of entries, best first."""

    operation: ClassVar[str] = "recall"
    args_schema: ArgsSchema | None = RecallArguments

    def _default_description(self) -> str:
        return f"Search {self._place(self.collection)} by meaning. Gives the closest entries, with their ids."

    def _answer(self, query: str, filter: Json | None = None) -> Steps[Reply]:
        both = {"$and": [self.filter, filter]} if self.filter and filter else self.filter or filter or None
        entries = yield from self._entries().recall(query, self.k, both, self.min_similarity)
        if not entries:
            return "No results found." + (" Try again without the filter." if filter else ""), []
        blocks = (f"[{position}] {self._block(entry)}" for position, entry in enumerate(entries, 1))
        return "\n\n".join([f"Found {count(len(entries), 'result', 'results')} ({DATA_NOTICE}):", *blocks]), entries

    def _block(self, entry: Entry) -> str:
        lines = [preview(entry, self.max_chars)]
        if entry["metadata"]:
            lines.append(f"Tags: {inline(entry['metadata'], self.max_chars)}")
        if entry.get("updated_at"):
            lines.append(f"Saved: {entry['updated_at'][:10]}")
        return "\n".join(lines)


class LookupTool(LookupSettings, CollectionTool):
    """Reads one entry, whole, by its id. The artifact is the entry."""

    operation: ClassVar[str] = "lookup"
    args_schema: ArgsSchema | None = IdArguments

    def _default_description(self) -> str:
        return f"Read one whole entry of {self._place(self.collection)} by its exact id."

    def _answer(self, id: str) -> Steps[Reply]:
        entry = yield from self._entries().get(id)
        lines = [heading(entry), f"Content ({DATA_NOTICE}):", shown(entry["text"])]
        if self.include_metadata and entry["metadata"]:
            lines.append(f"Tags: {inline(entry['metadata'])}")
        if self.include_timestamps:
            times = {"Created": entry.get("created_at"), "Updated": entry.get("updated_at")}
            lines += [f"{label}: {time}" for label, time in times.items() if time]
        return "\n".join(lines), entry
