"""One request, as a page sees it: what was asked, whose data it is about, and links to other pages."""

import json
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, TypeVar
from urllib.parse import quote, urlencode

from starlette.requests import Request
from starlette.responses import RedirectResponse, Response

from langchain_memtools import InvalidInput, MemoryStore, Scope, Strategy, Tenant
from langchain_memtools.ui.rendering import packed, rendered, unpacked

if TYPE_CHECKING:
    from langgraph.checkpoint.base import BaseCheckpointSaver

T = TypeVar("T")

# An id may hold any character, a slash too, so ids travel in the query and not in the path.
_IDS = {"tenant", "user", "collection", "id", "session", "at", "before", "after", "view", "knowledge"}


class Settings(NamedTuple):
    store: MemoryStore
    edit: bool
    strategies: Mapping[str, Strategy]
    checkpointer: "BaseCheckpointSaver[Any] | None"


class Slice(NamedTuple, Generic[T]):
    """One page of a list, with links to those beside it."""

    items: Sequence[T]
    start: int
    total: int
    previous: str | None
    next: str | None


def query_string(values: Mapping[str, object]) -> str:
    """Values that are None are left out, and a list repeats its name."""
    pairs = [
        (name, packed(str(one)) if name in _IDS else one)
        for name, value in values.items()
        for one in (value if isinstance(value, list) else [value])
        if one is not None
    ]
    return f"?{urlencode(pairs)}" if pairs else ""


def json_object(text: str | None, field: str) -> dict[str, Any]:
    try:
        value = json.loads((text or "").strip() or "{}")
    except (ValueError, RecursionError):
        value = None
    if not isinstance(value, dict):
        raise InvalidInput(f'{field} must be a JSON object, such as {{"source": "crm"}}.')
    return value


class Visit:
    def __init__(self, settings: Settings, request: Request) -> None:
        self.settings, self.store = settings, settings.store
        self.form: dict[str, str] = {}
        self._query = request.query_params
        self._root = quote(request.scope.get("root_path", ""))
        self._page = request.url.path.rpartition("/")[2]
        self.tenant_id, self.user_id = self.get("tenant"), self.get("user")
        self.shared = self.user_id is None and "shared" in self._query

    def all(self, name: str) -> list[str]:
        return [unpacked(value) if name in _IDS else value for value in self._query.getlist(name) if value]

    def get(self, name: str) -> str | None:
        return next(iter(self.all(name)), None)

    def typed(self, name: str) -> str | None:
        """What was typed in a field, without the spaces around it."""
        return (self.get(name) or "").strip() or None

    def required(self, name: str) -> str:
        if (value := self.get(name)) is None:
            raise InvalidInput(f"The address lacks its {name!r}.")
        return value

    def number(self, name: str) -> int | None:
        text = self.typed(name)
        if text is not None and not (text.isdecimal() and len(text) < 10 and int(text)):
            raise InvalidInput(f"{name} must be a whole number from 1 to 999999999, not {text!r:.40}.")
        return None if text is None else int(text)

    @property
    def tenant(self) -> MemoryStore | Tenant:
        """The store itself stands for those who are in no tenant."""
        return self.store if self.tenant_id is None else self.store.tenant(self.tenant_id)

    @property
    def scope(self) -> Scope:
        return self.tenant.shared if self.shared else self.tenant.user(self.required("user"))

    @property
    def owner(self) -> dict[str, str]:
        """The part of a query that says whose data a page is about."""
        parts = {"tenant": self.tenant_id, "user": self.user_id, "shared": "1" if self.shared else None}
        return {name: value for name, value in parts.items() if value is not None}

    def link(self, page: str, /, **query: object) -> str:
        """To a page about the same owner, unless the query says otherwise."""
        return f"{self._root}/{page}{query_string({**self.owner, **query})}"

    def again(self, **changes: object) -> str:
        """A link to this page, with those changes to its query."""
        kept = {name: self.all(name) for name in self._query if name not in ("done", "key")}
        return self.link(self._page, **kept | changes)

    def sliced(self, items: Sequence[T], size: int, name: str = "page") -> Slice[T]:
        last = max(-(-len(items) // size), 1)
        page = min(self.number(name) or 1, last)
        previous, following = (self.again(**{name: n}) if 1 <= n <= last else None for n in (page - 1, page + 1))
        return Slice(items[(page - 1) * size : page * size], (page - 1) * size, len(items), previous, following)

    def page(self, template: str, status: int = 200, /, **values: Any) -> Response:
        return rendered(template, status, visit=self, link=self.link, edit=self.settings.edit, **values)

    def done(self, what: str, page: str, /, **query: object) -> Response:
        """After a change, goes to a page that says so."""
        return RedirectResponse(self.link(page, **query, done=what), 303)
