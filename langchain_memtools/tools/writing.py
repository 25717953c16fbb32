"""The tools that store and delete entries."""

from typing import ClassVar

from langchain_core.tools import ArgsSchema, ToolException

from langchain_memtools.search.calibration import TO_FORGET, TO_UPDATE
from langchain_memtools.steps import Steps
from langchain_memtools.tools.arguments import ConceptArguments, IdArguments, RememberArguments
from langchain_memtools.tools.base import CollectionTool, Reply
from langchain_memtools.tools.entries import Json
from langchain_memtools.tools.settings import ForgetSettings, ForgetSimilarSettings, RememberSettings
from langchain_memtools.tools.wording import count, exact, excerpt, heading, preview

_OUTCOMES = {"stored": "Stored successfully.", "updated": "Updated successfully.", "known": "Already stored."}
_PREVIEW_ENTRIES = 10
_PREVIEW_CHARS = 200


class RememberTool(RememberSettings, CollectionTool):
    """Stores an entry, or replaces one found by id or by meaning. The artifact is the stored entry."""

    operation: ClassVar[str] = "remember"
    writes: ClassVar[bool] = True
    args_schema: ArgsSchema | None = RememberArguments

    def _default_description(self) -> str:
        new = "For a new entry, give only the content." if self.auto_generate_id else "A new entry needs an id."
        return (
            f"Save something in {self._place(self.collection)}, for later conversations. {new} "
            "To correct an entry, give its id or, if you do not know that, update_similar."
        )

    def _answer(
        self,
        content: str,
        id: str | None = None,
        update_similar: str | bool | None = None,
        metadata: Json | None = None,
    ) -> Steps[Reply]:
        if id is None and update_similar:
            concept = content if update_similar is True else update_similar
            return (yield from self._replace_closest(concept, content, metadata))
        if id is None and not self.auto_generate_id:
            raise ToolException(f"Nothing was stored. Call again with an id. {self.id_hint or ''}".rstrip())
        entry, outcome = yield from self._entries().remember(content, id, metadata)
        return f"{_OUTCOMES[outcome]} {heading(entry)}", entry

    def _replace_closest(self, concept: str, content: str, metadata: Json | None) -> Steps[Reply]:
        entries, threshold = yield from self._with_threshold(self.update_threshold, TO_UPDATE)
        entry, replaced = yield from entries.update_similar(concept, content, metadata, threshold)
        if entry is None:
            raise ToolException("Nothing was stored: there is no entry to update. Call again without update_similar.")
        if replaced is None:
            raise ToolException(
                f"Nothing was stored: the closest entry is not similar enough (threshold: {threshold.value}).\n"
                f"{preview(entry, _PREVIEW_CHARS)}\n"
                "Call again with that id to replace it, or without update_similar to add a new entry."
            )
        return f"Updated successfully. {heading(entry)}\nIt replaced: {excerpt(replaced, _PREVIEW_CHARS)}", entry


class ForgetTool(ForgetSettings, CollectionTool):
    """Deletes one entry by its id. The artifact is its id and collection, or with `return_deleted` the entry."""

    operation: ClassVar[str] = "forget"
    writes: ClassVar[bool] = True
    args_schema: ArgsSchema | None = IdArguments

    def _default_description(self) -> str:
        return f"Permanently delete one entry of {self._place(self.collection)} by its id, which a search gives."

    def _answer(self, id: str) -> Steps[Reply]:
        entry = yield from self._entries().forget(id)
        deleted = f"Deleted the entry with ID {exact(entry['id'])}."
        if self.return_deleted:
            return f"{deleted} Content was: {excerpt(entry['text'], _PREVIEW_CHARS)}", entry
        # An artifact is saved with the conversation, where it would keep a copy of the forgotten text.
        return deleted, {"id": entry["id"], "collection": entry["collection"]}


class ForgetSimilarTool(ForgetSimilarSettings, CollectionTool):
    """Deletes the entries close to a concept, or by default only lists them. The artifact is those entries."""

    operation: ClassVar[str] = "forget_similar"
    writes: ClassVar[bool] = True
    args_schema: ArgsSchema | None = ConceptArguments

    def _default_description(self) -> str:
        if self.dry_run:
            return f"Preview which entries of {self._place(self.collection)} match a concept. This deletes nothing."
        return f"Permanently delete every entry of {self._place(self.collection)} that closely matches a concept."

    def _answer(self, concept: str) -> Steps[Reply]:
        place, threshold = yield from self._with_threshold(self.threshold, TO_FORGET)
        entries = yield from place.forget_similar(concept, threshold, self.dry_run, self.max_deletions)
        if not entries:
            return f"No entries are that similar (threshold: {threshold.value}). Nothing was deleted.", []
        total, shown = count(len(entries), "entry", "entries"), entries[:_PREVIEW_ENTRIES]
        if self.dry_run:
            lines = [f"DRY RUN: nothing was deleted. Would delete {total}; to delete one, forget it by its id."]
            lines += [preview(entry, _PREVIEW_CHARS) for entry in shown]
        else:
            lines = [f"Deleted {total}.", *map(heading, shown)]
        if len(entries) > len(shown):
            lines.append(f"...and {len(entries) - len(shown)} more")
        return "\n".join(lines), entries
