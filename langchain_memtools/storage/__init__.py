"""Storage. Only this package imports database drivers, and only the one that a URL asks for."""

from langchain_memtools.errors import needs_extra
from langchain_memtools.storage.contract import Backend
from langchain_memtools.storage.urls import kind_of


def open_backend(url: str, *, schema: str | None, read_only: bool, timeout: float) -> Backend:
    """The back end for a URL. It connects on first use."""
    match kind_of(url):
        case "sqlite":
            from langchain_memtools.storage.sql.sqlite import open_sqlite

            return open_sqlite(url, read_only, timeout)
        case "postgres":
            with needs_extra("postgres"):
                from langchain_memtools.storage.sql.postgres import open_postgres

            return open_postgres(url, schema, read_only, timeout)
        case "redis":
            with needs_extra("redis"):
                from langchain_memtools.storage.redis.backend import open_redis

            return open_redis(url, read_only, timeout)
