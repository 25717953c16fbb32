"""The words in which SQLite and Postgres differ, and the names of the tables."""

import sqlite3
from dataclasses import dataclass
from typing import Literal

TABLES = ("meta", "heads", "records", "sessions", "messages", "jobs")


def quote(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


@dataclass(frozen=True)
class Dialect:
    name: Literal["sqlite", "postgres"]
    key: str  # the type of text that sorts by its bytes
    blob: str
    least: str
    character: str  # the function that gives the character of a code point
    one_of_text: str  # templates that test a column against a JSON array in parameter {0}
    one_of_integers: str
    records_options: str
    joined: str  # the aggregate that joins texts
    size: str  # the function that gives the size of a text, if possible without reading it
    schema: str | None = None

    def table(self, name: str) -> str:
        table = quote(f"memtools_{name}")
        return f"{quote(self.schema)}.{table}" if self.schema else table


def sqlite_dialect() -> Dialect:
    one_of = "IN (SELECT value FROM json_each({0}))"
    size = "octet_length" if sqlite3.sqlite_version_info >= (3, 43) else "length"
    return Dialect("sqlite", "text", "blob", "min", "char", one_of, one_of, "", "group_concat", size)


def postgres_dialect(schema: str | None) -> Dialect:
    return Dialect(
        name="postgres",
        key='text COLLATE "C"',
        blob="bytea",
        least="least",
        character="chr",
        one_of_text="= ANY(ARRAY(SELECT json_array_elements_text({0}::json)))",
        one_of_integers="= ANY(ARRAY(SELECT json_array_elements_text({0}::json)::bigint))",
        # Keeps a vector of up to about 1,900 dimensions in its row, where a scan reads it several times faster.
        records_options=" WITH (toast_tuple_target = 8160)",
        joined="string_agg",
        size="octet_length",
        schema=schema,
    )
