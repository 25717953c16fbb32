"""Which scope a namespace of a `GraphStore` belongs to."""

import re
from collections.abc import Callable
from typing import Literal

from langchain_memtools.checks import Id, key_of
from langchain_memtools.errors import InvalidInput
from langchain_memtools.storage.scope_keys import beside, is_user, shared_key
from langchain_memtools.store import MemoryStore, Scope, Tenant
from langchain_memtools.store.internals import user_key_of
from langchain_memtools.turns.identity import current_identity, key_for

Namespace = tuple[str, ...]
UserOf = Callable[[Namespace], Id | None]

_ROOTS = ("memories", "users", "user")
_ANY_LABEL = "."  # no namespace has it


def default_user_of(namespace: Namespace) -> str | None:
    """The `id` in `("memories", id, ...)`, `("users", id, ...)`, `("user", id, ...)` and `(id, "memories", ...)`."""
    if len(namespace) < 2:
        return None
    return namespace[1] if namespace[0] in _ROOTS else namespace[0] if namespace[1] == "memories" else None


def names(user_id: str, namespace: Namespace, key: str) -> bool:
    """Whether the id is a label or the key, or a whole word of one, as in "user:bob"."""
    word = re.compile(rf"(?<![^\W_]){re.escape(user_id)}(?![^\W_])")
    return any(word.search(part) for part in (*namespace, key))


class NamespaceOwners:
    """An owner is the key of a scope. Unless the store was given a tenant or a scope, the tenant is the run's."""

    def __init__(self, place: MemoryStore | Tenant | Scope, user_of: UserOf | Literal["run"]) -> None:
        if not callable(user_of) and user_of != "run":
            raise InvalidInput('user_of must be "run", or a function from a namespace to a user id or None.')
        self._place = place
        self._user_of = user_of

    def shared(self) -> str:
        """The tenant's shared scope, which has the items that belong to no user."""
        if isinstance(self._place, MemoryStore):
            return shared_key(key_for(current_identity()))
        return shared_key(user_key_of(self._place.shared if isinstance(self._place, Tenant) else self._place))

    def of(self, namespace: Namespace) -> str:
        if isinstance(self._place, Scope):
            return user_key_of(self._place)
        if not callable(self._user_of):
            return beside(self.shared(), key_of(current_identity().user_id, 'With user_of="run", the user_id'))
        try:
            user = self._user_of(namespace)
        except IndexError:  # as from `lambda namespace: namespace[1]`, for a short one
            user = None
        return beside(self.shared(), "" if user is None else key_of(user, "The result of user_of"))

    def for_writing(self, namespace: Namespace) -> str:
        """Refuses an item that a search of a shorter prefix would miss."""
        owner = self.of(namespace)
        for prefix in (namespace[:length] for length in range(len(namespace))):
            if (owners := self.under(prefix)) and owner not in owners:
                raise InvalidInput(f"user_of gives {prefix} to one user, so it must give {namespace} to that user too.")
        return owner

    def under(self, prefix: Namespace) -> set[str] | None:
        """Who may own something under a prefix. None means anyone in the tenant."""
        owner = self.of(prefix)
        if isinstance(self._place, Scope):
            return {owner}
        if self._user_of is default_user_of and prefix and (len(prefix) > 1 or prefix[0] not in _ROOTS):
            return {owner, self.of((*prefix, "memories"))}
        return {owner} if is_user(owner) and owner == self.of((*prefix, _ANY_LABEL)) else None
