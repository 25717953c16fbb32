"""The key under which storage keeps a scope: its tenant, if it has one, and then its user, if it has one.

`to_key` writes U+0001 only before four hex digits, so no id can imitate the marks around a tenant. Inside a scope,
other users (a message's author, a guest) are named without the tenant, and so can only be of the same one.
With `STORE` in a user's place, a key holds what is made from all of a tenant's users.
"""

from collections.abc import Iterable

from langchain_memtools import limits
from langchain_memtools.checks import Id, checked_id, from_key, key_of, to_key
from langchain_memtools.errors import InvalidInput
from langchain_memtools.storage.handle import Storage
from langchain_memtools.storage.spaces import STORE

_OPENING, _CLOSING = "\x01<", "\x01>"


def checked_tenant(tenant_id: object) -> str:
    id = checked_id(tenant_id, "tenant_id")
    if len(to_key(id).encode()) > limits.TENANT_BYTES:
        raise InvalidInput(f"tenant_id is longer than the limit of {limits.TENANT_BYTES} bytes.")
    return id


def scope_key(tenant_id: Id | None, user_id: Id | None = None) -> str:
    """With no user it is the shared scope, which also holds anonymous and group conversations."""
    prefix = "" if tenant_id is None else f"{_OPENING}{to_key(checked_tenant(tenant_id))}{_CLOSING}"
    return prefix if user_id is None else prefix + key_of(user_id, "user_id")


def user_part(key: str) -> str:
    """The key without its tenant. It is empty for a shared scope."""
    return key.rpartition(_CLOSING)[2]


def shared_key(key: str) -> str:
    """The shared scope of the same tenant."""
    return key.removesuffix(user_part(key))


def beside(key: str, user: str) -> str:
    """The scope in the same tenant whose `user_part` is `user`."""
    return shared_key(key) + user


def is_user(key: str) -> bool:
    return user_part(key) not in ("", STORE)


def user_id_of(key: str) -> str | None:
    return from_key(user_part(key)) if is_user(key) else None


def tenant_id_of(key: str) -> str | None:
    return from_key(shared_key(key).removeprefix(_OPENING).removesuffix(_CLOSING)) or None


def scopes_among(keys: Iterable[str], like: str | None = None) -> list[str]:
    """The users' and shared scopes, in order. With `like`, only those of the same tenant as that key."""
    scopes = {key for key in keys if user_part(key) != STORE}
    return sorted(key for key in scopes if like is None or shared_key(key) == shared_key(like))


def stored_scopes(storage: Storage, like: str | None = None) -> list[str]:
    """Those that hold a record or a conversation."""
    return scopes_among([*storage.records.users(), *storage.sessions.users()], like)
