"""What the developer sets. Each tool takes its own group, and the toolkit takes them all."""

from typing import Annotated, Any, Literal, Self

from langchain_core.vectorstores import VectorStore
from pydantic import BaseModel, ConfigDict, Field, ValidationError, ValidationInfo, field_validator, model_validator

from langchain_memtools import limits
from langchain_memtools.checks import Id, checked_id
from langchain_memtools.errors import InvalidInput
from langchain_memtools.filters import parse_filter
from langchain_memtools.memories.model import DEFAULT_COLLECTION
from langchain_memtools.search.similarity import Metric
from langchain_memtools.store import MemoryStore

UnownedRows = Literal["edit", "read", "hide"]
Name = Annotated[str, Field(min_length=1)]
Similarity = Annotated[float, Field(allow_inf_nan=False)]


def explain(error: ValidationError) -> str:
    """Each fault on one line, without the offending values."""
    faults = (
        (".".join(map(str, fault["loc"])), fault["msg"].removeprefix("Value error, ")) for fault in error.errors()
    )
    return "; ".join(f"{field}: {message}" if field else message for field, message in faults)


class Settings(BaseModel):
    # A misspelt safety setting must not pass unnoticed.
    model_config = ConfigDict(arbitrary_types_allowed=True, extra="forbid")

    def __init__(self, **settings: Any) -> None:
        try:
            super().__init__(**settings)
        except ValidationError as error:
            raise InvalidInput(f"{type(self).__name__}: {explain(error)}") from None


class UserSettings(Settings):
    user_id: Name | None = None
    """Pins the user. By default the user is that of the run."""
    tenant_id: Name | None = None
    """Pins the tenant. By default the tenant is that of the run."""
    shared: bool = False
    """Work on the knowledge that belongs to no user."""

    @field_validator("user_id", "tenant_id", mode="before")
    @classmethod
    def _valid_id(cls, value: Id | None, field: ValidationInfo) -> str | None:
        return None if value is None else checked_id(value, str(field.field_name))

    @model_validator(mode="after")
    def _one_owner(self) -> Self:
        if self.shared and self.user_id is not None:
            raise ValueError("give user_id or shared=True, not both")
        return self


class CollectionSettings(UserSettings):
    store: MemoryStore | None = None
    vectorstore: VectorStore | None = None
    """An existing LangChain vector store, used in place of `store`."""
    collection: Name = DEFAULT_COLLECTION
    writable: bool | None = None
    """Whether entries may be changed. By default a user's own may be, and shared ones may not."""
    metric: Metric | None = None
    """By default cosine, or the metric that the vector store was made with."""
    user_key: Name | None = "user_id"
    """With `vectorstore`: the metadata key that names a row's user. None treats the store as having no users."""
    tenant_key: Name | None = "tenant_id"
    """With `vectorstore`: the metadata key that names a row's tenant. With None, all tenants read the unowned rows."""
    unowned_rows: UnownedRows | None = None
    """With `vectorstore`: what a run may do with the rows that name no user. By default a user may only read them."""

    @property
    def may_write(self) -> bool:
        return not self.shared if self.writable is None else self.writable

    @model_validator(mode="after")
    def _one_store(self) -> Self:
        if (self.store is None) == (self.vectorstore is None):
            raise ValueError("give either store= (a MemoryStore) or vectorstore= (a LangChain vector store)")
        if self.user_key is None and self.user_id is not None:
            raise ValueError("user_id needs a user_key to be stored under")
        return self


class IdSettings(Settings):
    id_hint: str | None = None
    """Tells the model what ids look like, such as "ticket-<number>"."""


class RememberSettings(IdSettings):
    auto_generate_id: bool = True
    """Make up an id when the model gives none. When off, the model is asked for one."""
    update_threshold: Similarity | None = None
    """By default a cosine of 0.7, raised for an embedding model under which unrelated texts score high."""


class ExcerptSettings(Settings):
    max_chars: int = Field(default=2000, ge=1)
    """How much of each result the model is shown."""


class SearchSettings(ExcerptSettings):
    k: int = Field(default=5, ge=1, le=limits.K)


class RecallSettings(SearchSettings):
    min_similarity: Similarity | None = None
    filter: dict[str, Any] | None = None
    """Always applies. The model's own filter can only narrow it."""

    @field_validator("filter")
    @classmethod
    def _valid_filter(cls, value: dict[str, Any] | None) -> dict[str, Any] | None:
        parse_filter(value)
        return value


class ForgetSettings(IdSettings):
    return_deleted: bool = False


class ForgetSimilarSettings(Settings):
    threshold: Similarity | None = None
    """By default a cosine of 0.8, raised for an embedding model under which unrelated texts score high."""
    dry_run: bool = True
    max_deletions: int = Field(default=100, ge=1)
    """When more entries than this match, none is deleted."""


class LookupSettings(IdSettings):
    include_metadata: bool = True
    include_timestamps: bool = True
