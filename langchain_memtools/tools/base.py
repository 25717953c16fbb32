"""What all the tools share: naming, finding the user, and turning failures into messages for the model."""

from abc import abstractmethod
from collections.abc import Callable
from functools import cached_property
from typing import Any, ClassVar, Literal

from langchain_core.messages import ToolMessage
from langchain_core.tools import BaseTool, ToolException
from pydantic import ConfigDict, ValidationError

from langchain_memtools.errors import InvalidInput, MemtoolsError
from langchain_memtools.memories.similar import Threshold, threshold_of
from langchain_memtools.search.similarity import Metric
from langchain_memtools.steps import Steps, arun, run
from langchain_memtools.store import MemoryStore, Scope
from langchain_memtools.store.internals import runtime_of, scope_of
from langchain_memtools.tools.entries import Entries, ScopeEntries
from langchain_memtools.tools.names import tool_name
from langchain_memtools.tools.settings import CollectionSettings, UserSettings, explain
from langchain_memtools.tools.vector_entries import VectorEntries
from langchain_memtools.tools.vector_rows import VectorRows, rows_of
from langchain_memtools.turns.identity import current_collection, current_identity

Reply = tuple[str, Any]
"""Short text for the model, and the JSON-ready artifact."""


def _invalid_arguments(error: ValidationError) -> str:
    return f"Nothing was done. Correct the arguments and call again. {explain(error)}"


def _kept_from_recall(result: Any) -> Any:
    """A result quotes what is stored. If it were indexed, that would be recalled twice, and after it is forgotten."""
    if isinstance(result, ToolMessage):
        result.response_metadata["memtools_recall"] = False
    return result


class MemoryTool(UserSettings, BaseTool):
    model_config = ConfigDict(extra="forbid")

    name: str = ""
    description: str = ""
    response_format: Literal["content", "content_and_artifact"] = "content_and_artifact"
    handle_tool_error: bool | str | Callable[[ToolException], Any] | None = True
    handle_validation_error: bool | str | Callable[[Any], str] | None = _invalid_arguments

    def model_post_init(self, context: Any, /) -> None:
        super().model_post_init(context)
        self.name = self.name or self._default_name()
        self.description = self.description or self._default_description()
        if hint := getattr(self, "id_hint", None):
            self.description += f" Ids look like: {hint}"
        if not self.shared:
            self.metadata = {**(self.metadata or {}), "memtools": "personal"}

    @abstractmethod
    def _default_name(self) -> str: ...

    @abstractmethod
    def _default_description(self) -> str: ...

    @abstractmethod
    def _answer(self, *args: Any, **kwargs: Any) -> Steps[Reply]: ...

    def run(self, *args: Any, **kwargs: Any) -> Any:
        return _kept_from_recall(super().run(*args, **kwargs))

    async def arun(self, *args: Any, **kwargs: Any) -> Any:
        return _kept_from_recall(await super().arun(*args, **kwargs))

    def _run(self, *args: Any, **kwargs: Any) -> Reply:
        return run(self._reported(self._answer(*args, **kwargs)))

    async def _arun(self, *args: Any, **kwargs: Any) -> Reply:
        store = getattr(self, "store", None)
        return await arun(self._reported(self._answer(*args, **kwargs)), store and runtime_of(store))

    def _reported(self, steps: Steps[Reply]) -> Steps[Reply]:
        try:
            return (yield from steps)
        except MemtoolsError as error:
            raise ToolException(f"{error.title}: {error}") from error

    def _place(self, collection: str) -> str:
        return f'the shared "{collection}" collection' if self.shared else f'the user\'s "{collection}" memory'

    def _user(self) -> str | None:
        return None if self.shared else self.user_id or current_identity().user_id

    def _collection(self, own: str) -> str:
        """A tool that was given no collection works in that of its agent."""
        return own if self.shared or "collection" in self.model_fields_set else current_collection() or own

    def _tenant(self) -> str | None:
        return self.tenant_id or current_identity().tenant_id

    def _scope(self, store: MemoryStore) -> Scope:
        if (user := self._user()) or self.shared:
            return scope_of(store, self._tenant(), user)
        raise InvalidInput(
            "This run has no user, so there is no long-term memory to use. Go on without it. "
            "(The program sets user_id in the run's configurable or context; it is not an argument.)"
        )


class CollectionTool(CollectionSettings, MemoryTool):
    """A tool on one collection of a `MemoryStore`, or on a vector store."""

    operation: ClassVar[str]
    writes: ClassVar[bool] = False

    def model_post_init(self, context: Any, /) -> None:
        super().model_post_init(context)
        if self.writes and not self.may_write:
            raise ValueError("this tool changes entries, so it needs writable=True here")

    def _default_name(self) -> str:
        return tool_name(self.operation, self.collection)

    @cached_property
    def _vector_rows(self) -> VectorRows:
        assert self.vectorstore is not None
        return rows_of(self.vectorstore, self.collection)

    def _entries(self, metric: Metric | None = None) -> Entries:
        metric = metric or self.metric
        if self.store is not None:
            return ScopeEntries(self._scope(self.store), self._collection(self.collection), metric or "cosine")
        return VectorEntries(self._vector_rows, self, self._tenant(), self._user() if self.user_key else None, metric)

    def _with_threshold(self, given: float | None, default: float) -> Steps[tuple[Entries, Threshold]]:
        entries = self._entries("cosine" if given is None else None)
        return entries, (yield from threshold_of(given, default, entries.scale))
