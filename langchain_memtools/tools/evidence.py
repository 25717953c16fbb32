"""Read-only tools over past conversations, the sources of a memory, and a summary view."""

from langchain_core.messages import BaseMessage
from langchain_core.tools import ArgsSchema, ToolException

from langchain_memtools.checks import key_of
from langchain_memtools.memories.model import DEFAULT_COLLECTION, Source
from langchain_memtools.memories.withheld import quotable_sources
from langchain_memtools.steps import Steps, call
from langchain_memtools.store import MemoryStore
from langchain_memtools.store.internals import runtime_of, user_key_of
from langchain_memtools.tools.arguments import IdArguments, NoArguments, QueryArguments
from langchain_memtools.tools.base import MemoryTool, Reply
from langchain_memtools.tools.entries import Json
from langchain_memtools.tools.names import tool_name
from langchain_memtools.tools.settings import ExcerptSettings, Name, SearchSettings
from langchain_memtools.tools.wording import DATA_NOTICE, count, exact, excerpt, inline, shown
from langchain_memtools.turns.identity import current_collection
from langchain_memtools.turns.past_messages import MessageHit

_ROLES = {"human": "user", "ai": "assistant", "tool": "result of the tool"}


def _said(message: BaseMessage, text: str, max_chars: int) -> str:
    role = _ROLES.get(message.type, message.type)
    return f"{role}{f' {inline(message.name)}' if message.name else ''}: {excerpt(text, max_chars)}"


class RecallMessagesTool(SearchSettings, MemoryTool):
    """Searches the user's past conversations. The artifact is the list of messages, best first."""

    store: MemoryStore
    collection: Name | None = None
    """By default its agent's collection or, if that has none, all."""
    args_schema: ArgsSchema | None = QueryArguments

    def _default_name(self) -> str:
        return "recall_messages"

    def _default_description(self) -> str:
        return "Search what was said in the user's past conversations. Gives the closest messages, with their dates."

    def _answer(self, query: str) -> Steps[Reply]:
        scope = self._scope(self.store)
        hits = yield from call(
            scope.recall_messages,
            scope.arecall_messages,
            query,
            k=self.k,
            collection=self.collection or current_collection(),
        )
        if not hits:
            return "No messages found.", []
        said = (f"{hit.at:%Y-%m-%d} {_said(hit.message, hit.passage, self.max_chars)}" for hit in hits)
        lines = (f"[{number}] {line}" for number, line in enumerate(said, 1))
        text = "\n".join([f"Found {count(len(hits), 'message', 'messages')} ({DATA_NOTICE}):", *lines])
        return text, [*map(_message_record, hits)]


def _message_record(hit: MessageHit) -> Json:
    return {
        "id": hit.id,
        "session_id": hit.session_id,
        "type": hit.message.type,
        "name": hit.message.name,
        "text": hit.passage,
        "at": hit.at.isoformat(),
        "author": hit.author,
        "score": hit.score,
    }


class SourcesTool(ExcerptSettings, MemoryTool):
    """Says which messages or documents a memory came from. The artifact is the list of sources."""

    store: MemoryStore
    collection: Name = DEFAULT_COLLECTION
    args_schema: ArgsSchema | None = IdArguments

    def _default_name(self) -> str:
        return tool_name("sources", self.collection)

    def _default_description(self) -> str:
        return (
            f"Show the messages or the document that an entry of {self._place(self.collection)} came from, by its id."
        )

    def _answer(self, id: str) -> Steps[Reply]:
        scope = self._scope(self.store)
        place = key_of(self._collection(self.collection), "collection"), key_of(id, "id")
        sources = yield from quotable_sources(runtime_of(scope), user_key_of(scope), *place)
        if not sources:
            return f"The entry {exact(id)} was stored directly, with no source.", []
        head = f"{count(len(sources), 'source', 'sources')} of {exact(id)} ({DATA_NOTICE}):"
        return "\n".join([head, *map(self._block, sources)]), [source.to_dict() for source in sources]

    def _block(self, source: Source) -> str:
        day = f"{source.said_at or source.captured_at:%Y-%m-%d}"
        if source.kind == "document":
            return f"The document {inline(source.document_id)}, {day}."
        said = [f"- {_said(message, str(message.text), self.max_chars)}" for message in source.messages]
        return "\n".join([f"The conversation {inline(source.session_id)}, {day}:", *(said or ["(since deleted)"])])


class ViewTool(MemoryTool):
    """Reads the user's stored result of a summary view, and calls no model. The artifact is that result."""

    store: MemoryStore
    view: Name
    group: dict[str, str] = {}  # noqa: RUF012  (pydantic copies it)
    """For a view that is grouped by more than the user: its `session_id`, `collection` or `kind`."""
    args_schema: ArgsSchema | None = NoArguments

    def _default_name(self) -> str:
        return tool_name("view", self.view)

    def _default_description(self) -> str:
        subject = "the shared knowledge" if self.shared else "the user. Use it when asked what you know about them"
        return f'Read the stored summary "{self.view}" of {subject}.'

    def _answer(self) -> Steps[Reply]:
        scope = self._scope(self.store)
        result = yield from call(scope.view, scope.aview, self.view, **self.group)
        if summary := shown(result.text) if result.text else result.data is not None and inline(result.data):
            age = "; newer memories may be missing" if result.stale else ""
            return f"Summary ({DATA_NOTICE}{age}):\n{summary}", result.to_dict()
        if result.status == "failed":
            raise ToolException(f"The summary could not be written ({result.error_code}). Search the memory instead.")
        if result.status == "empty":
            return "There are no memories to summarise.", result.to_dict()
        return f"The summary is not written yet ({result.status}). Search the memory instead.", result.to_dict()
