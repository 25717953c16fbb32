"""The errors that the package raises. No driver's own error escapes it."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, ClassVar


class MemtoolsError(Exception):
    """Base of every error here. `status` is the HTTP status that fits it."""

    status: ClassVar[int] = 500
    title: ClassVar[str] = "Unexpected error"
    slug: ClassVar[str] = "unexpected-error"

    def to_problem(self) -> dict[str, Any]:
        """The error as an RFC 9457 problem document."""
        return {"type": f"/errors/{self.slug}", "title": self.title, "status": self.status, "detail": str(self)}


class InvalidInput(MemtoolsError, ValueError):
    """An argument is wrong or past a limit. Nothing was changed."""

    status, title, slug = 400, "Invalid input", "invalid-data"


class ReadOnly(MemtoolsError):
    """A write was asked of something that may only read."""

    status, title, slug = 403, "Read-only", "insufficient-permissions"


class NotFound(MemtoolsError, LookupError):
    """The memory, collection, message or view does not exist, or has expired."""

    status, title, slug = 404, "Not found", "resource-not-found"


class Conflict(MemtoolsError):
    """The request clashes with what is stored."""

    status, title, slug = 409, "Conflict", "conflict"


class Unavailable(MemtoolsError):
    """A database or model could not be reached or used. Trying again is safe."""

    status, title, slug = 503, "Unavailable", "resource-unavailable"


class MissingExtra(MemtoolsError, ImportError):
    """An optional dependency is not installed."""

    title, slug = "Missing dependency", "missing-dependency"


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Wraps the import of an optional dependency, so that its absence names the install command."""
    try:
        yield
    except ImportError as error:
        command = f"pip install 'langchain-memtools[{extra}]'"
        raise MissingExtra(f"This needs the {extra!r} extra ({error}). Install it with: {command}") from error
