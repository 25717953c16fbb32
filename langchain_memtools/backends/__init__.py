"""Storage. Only this package imports database drivers, and only the one that a URL asks for."""

from langchain_memtools.backends.contract import Backend
from langchain_memtools.backends.urls import kind_of
from langchain_memtools.errors import needs_extra


def open_backend(url: str, *, schema: str | None, read_only: bool, timeout: float) -> Backend:
    """The back end for a URL. It connects on first use."""
    match kind_of(url):
        case "sqlite":
            from langchain_memtools.backends.sql.sqlite import open_sqlite

            return open_sqlite(url, read_only, timeout)
        case "postgres":
            with needs_extra("postgres"):
                from langchain_memtools.backends.sql.postgres import open_postgres

            return open_postgres(url, schema, read_only, timeout)
        case "redis":
            with needs_extra("redis"):
                from langchain_memtools.backends.redis.backend import open_redis

            return open_redis(url, read_only, timeout)
