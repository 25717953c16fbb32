"""A table that another program owns, opened to be read whole."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, cast

from langchain_memtools.errors import InvalidInput, NotFound, needs_extra
from langchain_memtools.limits import DEFAULT_TIMEOUT
from langchain_memtools.storage.foreign.names import identifier, table_name
from langchain_memtools.storage.sql.database import Database, Row
from langchain_memtools.storage.urls import kind_of

PAGE = 500
_POSTGRES_COLUMNS = (
    "SELECT attname::text, atttypid::regtype::text FROM pg_attribute "
    "WHERE attrelid = to_regclass($1) AND attnum > 0 AND NOT attisdropped ORDER BY attnum"
)


class SourceTable:
    """With no `name`, it is the only one of the `usual` tables that the database has, or failing those of `others`."""

    def __init__(self, url: str, name: str | None, usual: Sequence[str], others: Sequence[str] = ()) -> None:
        self.is_postgres = kind_of(url) == "postgres"
        self.db = _database(url)
        found = self._among(usual) or self._among(others) if name is None else self._among([name])
        if not found:
            wanted = f"none of the tables {', '.join([*usual, *others])}" if name is None else f"no table {name!r}"
            raise NotFound(f"{self.db.where} has {wanted}. Name one with --table.")
        if len(found) > 1:
            raise InvalidInput(f"{self.db.where} has the tables {', '.join(found)}. Choose one with --table.")
        ((self.name, (self.quoted, self.types)),) = found.items()

    def _among(self, names: Sequence[str]) -> dict[str, tuple[str, dict[str, str]]]:
        return {name: table for name in names if (table := self._find(name))}

    def _find(self, name: str) -> tuple[str, dict[str, str]] | None:
        if not self.is_postgres:
            types: dict[str, str] = dict(self.db.rows("SELECT name, lower(type) FROM pragma_table_info($1)", (name,)))
            return (identifier(name), types) if types else None
        # langchain-postgres keeps the capitals of a name, and n8n folds them.
        for quoted in (".".join(map(identifier, name.split(".", 1))), table_name(name)):
            if types := dict(self.db.rows(_POSTGRES_COLUMNS, (quoted,))):
                return quoted, types
        return None

    def has(self, *columns: str) -> bool:
        return all(column in self.types for column in columns)

    @property
    def vector_columns(self) -> list[str]:
        return [name for name, type in self.types.items() if type.endswith(("vector", "vec")) and type != "tsvector"]

    def columns(
        self, usual: Mapping[str, Sequence[str]], given: Mapping[str, str], required: Sequence[str]
    ) -> dict[str, str]:
        """The column for each role that the table has."""
        if unknown := sorted(given.keys() - usual.keys()):
            raise InvalidInput(f"{unknown[0]!r} is not a kind of column here. They are: {', '.join(usual)}.")
        found = {}
        for role, names in usual.items():
            if present := [name for name in ([given[role]] if role in given else names) if name in self.types]:
                found[role] = present[0]
            elif role in required or role in given:
                raise InvalidInput(
                    f"The table {self.name} has no {role} column. Name it with --column {role}=NAME. "
                    f"Its columns are: {', '.join(self.types)}."
                )
        return found

    def text(self, column: str | None) -> str:
        return "NULL" if column is None else f"CAST(t.{identifier(column)} AS text)"

    def epoch_seconds(self, column: str | None) -> str:
        if column is None or not (self.is_postgres and self.types[column].startswith("timestamp")):
            return "NULL"
        return f"CASE WHEN isfinite(t.{identifier(column)}) THEN extract(epoch FROM t.{identifier(column)})::float8 END"

    def pages(self, key: str, selected: Sequence[str]) -> Iterator[Row]:
        """Every row in order of `key`, which comes first in each. The table is `t`."""
        column = f"t.{identifier(key)}"
        after: Sequence[Any] = ()
        while True:
            where = f"{column} > $1" if after else f"{column} IS NOT NULL"
            sql = f"SELECT {column}, {', '.join(selected)} FROM {self.quoted} t WHERE {where}"
            rows = self.db.rows(f"{sql} ORDER BY {column} LIMIT {PAGE}", after)
            yield from rows
            if len(rows) < PAGE:
                return
            after = rows[-1][:1]


def _database(url: str) -> Database:
    match kind_of(url):
        case "postgres":
            with needs_extra("postgres"):
                from langchain_memtools.storage.sql.postgres_database import shared_postgres

            return shared_postgres(url)
        case "sqlite":
            from langchain_memtools.storage.sql.sqlite import open_sqlite

            return cast(Database, open_sqlite(url, True, DEFAULT_TIMEOUT).connection)
    raise InvalidInput("Redis has no tables. Its conversations are found by --key-prefix.")
