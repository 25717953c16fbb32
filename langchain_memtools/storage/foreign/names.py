"""Table and column names, made safe to put in SQL."""

from langchain_memtools.errors import InvalidInput


def identifier(name: str) -> str:
    if not isinstance(name, str) or not name or not name.isprintable():
        raise InvalidInput(f"{name!r} cannot be the name of a table or column.")
    return '"' + name.replace('"', '""') + '"'


def table_name(name: str) -> str:
    """`table` or `schema.table`, folded to lower case as Postgres folds the unquoted names that n8n sends."""
    parts = name.split(".")
    if len(parts) > 2:
        raise InvalidInput(f"{name!r} is neither a table nor schema.table.")
    return ".".join(identifier(part[1:-1] if part[:1] == part[-1:] == '"' else part.lower()) for part in parts)
