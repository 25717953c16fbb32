"""Whose rows another program's store holds. Most have no users, so the person importing has to say."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from langchain_memtools.checks import Id, checked_id, key_of
from langchain_memtools.errors import InvalidInput
from langchain_memtools.storage.scope_keys import beside, scope_key, shared_key, user_part

_USUAL_KEYS = ("user_id", "userId", "owner_id", "ownerId")


class Part:
    """What an export, or the import of one, is limited to. With no argument, it is the whole store."""

    def __init__(self, tenant_id: Id | None, user_id: Id | None, shared: bool) -> None:
        self.tenant = None if tenant_id is None else scope_key(tenant_id)
        self.scopes = [scope_key(tenant_id)] * shared + ([] if user_id is None else [scope_key(tenant_id, user_id)])
        self.is_everything = self.tenant is None and not self.scopes

    def has(self, key: str) -> bool:
        return key in self.scopes if self.scopes else self.tenant in (None, shared_key(key))


class Owners:
    """A rule, one owner for everything, or a rule with an owner for the rows that it does not cover.

    Args:
        user_id: This user owns the rows.
        shared: No user does: they become shared knowledge, or anonymous conversations.
        tenant_id: The tenant that they all go to.
        metadata_key: The key that names the user in a vector row's metadata, or in that of a LangGraph thread's runs.
        session_pattern: For histories, a regular expression that matches a whole session id. Its group `user` is the
            user, and its group `session`, if it has one, is the new session id.
    """

    def __init__(
        self,
        user_id: Id | None = None,
        *,
        shared: bool = False,
        tenant_id: Id | None = None,
        metadata_key: str | None = None,
        session_pattern: str | None = None,
    ) -> None:
        if shared and user_id is not None:
            raise InvalidInput("Give a user or shared, not both.")
        self.tenant_id = tenant_id
        self._shared = scope_key(tenant_id)
        self._default = scope_key(tenant_id, user_id) if shared or user_id is not None else None
        self._key = metadata_key
        try:
            self._pattern = None if session_pattern is None else re.compile(session_pattern, re.DOTALL)
        except re.error as error:
            raise InvalidInput(f"The session pattern is not a regular expression: {error}.") from None
        if self._pattern and "user" not in self._pattern.groupindex:
            raise InvalidInput("The session pattern needs a group called user, as in '(?P<user>[^:]+):.*'.")

    def _user(self, id: object, name: str) -> str:
        return beside(self._shared, key_of(id, name))

    def check_covers_sessions(self) -> None:
        if self._key is not None or (self._default is None and self._pattern is None):
            raise InvalidInput("Say whose conversations these are, with --user, --shared or --session-pattern.")

    def check_covers_entries(self) -> None:
        if self._pattern or (self._default is None and self._key is None):
            raise InvalidInput("Say whose memories these are, with --user, --shared or --user-key.")

    def check_has_no_rule(self) -> None:
        if self._pattern or self._key is not None:
            raise InvalidInput("A PostgresStore's users are found in its namespaces, by --user-label (user_of=).")

    def of_session(self, session_id: str, runs: Sequence[Mapping[str, Any]] = ()) -> tuple[str, str]:
        """The keys of the user and the conversation. `runs` has the metadata of each run of a LangGraph thread."""
        match = self._pattern.fullmatch(session_id) if self._pattern else None
        key = self._key or "user_id"
        if match and match["user"]:
            user, session_id = self._user(match["user"], "its user"), match.groupdict().get("session") or session_id
        elif (named := _named_by(runs, key, "user")) is not None:
            user = self._user(named, f"its {key}")
        elif self._default is not None:
            user = self._default
        elif self._pattern:
            raise InvalidInput("its session id does not match the pattern, so it has no user")
        else:
            raise InvalidInput(
                f"its runs have no {key!r}, so it has no user; give --user-key, --session-pattern or --user"
            )
        if (tenant := _named_by(runs, "tenant_id", "tenant")) is not None:
            if self._shared not in ("", scope_key(tenant)):
                raise InvalidInput(f"its runs name another tenant, {tenant!r}")
            user = beside(scope_key(tenant), user_part(user))
        return user, key_of(session_id, "its session id")

    def of_entry(self, metadata: Mapping[str, Any], user_id: object = None) -> str:
        """`user_id` is the row's user in a program that has users."""
        if self._key is not None and metadata.get(self._key) not in (None, ""):
            return self._user(metadata[self._key], f"its {self._key}")
        if user_id not in (None, ""):
            return self._user(user_id, "its user")
        if self._default is None and self._key is None:
            raise InvalidInput("it has no user; --user or --shared takes such rows")
        if self._default is None:
            raise InvalidInput(f"its metadata has no {self._key!r}, so it has no user")
        for key in _USUAL_KEYS:
            if metadata.get(key) not in (None, "") and self._user(metadata[key], f"its {key}") != self._default:
                raise InvalidInput(f"its {key} is {metadata[key]!r}; give --user-key {key} to keep users apart")
        return self._default


def _named_by(runs: Sequence[Mapping[str, Any]], key: str, what: str) -> str | None:
    named = {checked_id(run[key], f"its {key}") for run in runs if run.get(key) not in (None, "")}
    if len(named) > 1:
        raise InvalidInput(f"its runs name more than one {what}, such as {min(named)!r} and {max(named)!r}")
    return next(iter(named), None)
