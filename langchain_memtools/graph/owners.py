"""Which user a namespace of a `GraphStore` belongs to."""

from collections.abc import Callable

from langchain_memtools.checks import Id, key_of
from langchain_memtools.errors import InvalidInput

Namespace = tuple[str, ...]
UserOf = Callable[[Namespace], Id | None]

_ROOTS = ("memories", "users", "user")
_ANY_LABEL = "."  # no namespace has it


def default_user_of(namespace: Namespace) -> str | None:
    """The `id` in `("memories", id, ...)`, `("users", id, ...)`, `("user", id, ...)` and `(id, "memories", ...)`."""
    if len(namespace) < 2:
        return None
    return namespace[1] if namespace[0] in _ROOTS else namespace[0] if namespace[1] == "memories" else None


class NamespaceOwners:
    """An owner is a user's key, or "" for nobody."""

    def __init__(self, user_of: UserOf) -> None:
        if not callable(user_of):
            raise InvalidInput("user_of must be a function that takes a namespace and returns a user id or None.")
        self._user_of = user_of

    def of(self, namespace: Namespace) -> str:
        try:
            user = self._user_of(namespace)
        except IndexError:  # as from `lambda namespace: namespace[1]`, for a short one
            return ""
        return "" if user is None else key_of(user, "The result of user_of")

    def for_writing(self, namespace: Namespace) -> str:
        """Refuses an item that a search of a shorter prefix would miss."""
        owner = self.of(namespace)
        for prefix in (namespace[:length] for length in range(len(namespace))):
            if (owners := self.under(prefix)) and owner not in owners:
                raise InvalidInput(f"user_of gives {prefix} to one user, so it must give {namespace} to that user too.")
        return owner

    def under(self, prefix: Namespace) -> set[str] | None:
        """Who may own something under a prefix. None means anyone."""
        if self._user_of is default_user_of and prefix and (len(prefix) > 1 or prefix[0] not in _ROOTS):
            return {self.of(prefix), self.of((*prefix, "memories"))}
        owner = self.of(prefix)
        return {owner} if owner and owner == self.of((*prefix, _ANY_LABEL)) else None
