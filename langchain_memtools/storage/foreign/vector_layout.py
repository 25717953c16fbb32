"""Where a pgvector table that another program owns keeps each part of an entry."""

from collections.abc import Collection
from dataclasses import dataclass, replace

from langchain_memtools.errors import InvalidInput

OPTIONAL_COLUMNS = ("metadata", "collection", "external_id", "created_at", "updated_at")


@dataclass(frozen=True)
class Layout:
    table: str
    """Quoted, as is `collection_table`. Column names are not."""
    id: str
    content: str
    embedding: str
    metadata: str | None
    collection: str | None = None
    """The column that holds a collection's name or, with `collection_table`, its uuid."""
    collection_table: str | None = None
    collection_name: str | None = None
    """With None, the rows that are in no collection."""
    external_id: str | None = None
    """The id that callers see, unique in a collection. Where it is null they see `id`."""
    created_at: str | None = None
    updated_at: str | None = None
    metadata_columns: tuple[str, ...] = ()
    """Metadata keys that have a column of their own."""
    text_search: tuple[str, str] | None = None
    """A tsvector column made from the content, and its language."""
    may_lack: frozenset[str] = frozenset()
    """The fields above whose columns are used only if the table has them."""

    def fitted(self, present: Collection[str]) -> "Layout":
        """This layout on a table that has those columns."""
        absent = [role for role in ("id", "content", "embedding", *OPTIONAL_COLUMNS) if self._lacks(role, present)]
        for role in absent:
            if role not in self.may_lack:
                raise InvalidInput(
                    f"The table {self.table} has no {role} column {getattr(self, role)!r}. "
                    f"Its columns are: {', '.join(present)}."
                )
        return replace(self, **dict.fromkeys(absent))  # type: ignore[arg-type]

    def _lacks(self, role: str, present: Collection[str]) -> bool:
        column = getattr(self, role)
        return column is not None and column not in present
