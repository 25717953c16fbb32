"""Who a client is, and the file of bearer keys."""

import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel, ConfigDict, ValidationError

from langchain_memtools.checks import checked_id
from langchain_memtools.errors import InvalidInput
from langchain_memtools.http_server import checked_key
from langchain_memtools.storage.scope_keys import checked_tenant
from langchain_memtools.tools.settings import explain


@dataclass(frozen=True)
class Access:
    user_id: str | None
    """None is the knowledge that belongs to no user."""
    read_only: bool = False
    tenant_id: str | None = None

    def __post_init__(self) -> None:
        if self.user_id is not None:
            checked_id(self.user_id, "user")
        if self.tenant_id is not None:
            checked_tenant(self.tenant_id)


def checked_keys(keys: Mapping[str, Access]) -> dict[str, Access]:
    if not keys:
        raise InvalidInput("HTTP always needs a key, and none was given.")
    return {checked_key(key): access for key, access in keys.items()}


class _KeyEntry(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)  # a misspelt read_only must not grant writing

    key: str
    user: str | int | None = None
    tenant: str | int | None = None
    shared: bool = False
    read_only: bool = False


class _File(BaseModel):
    keys: list[_KeyEntry]


def read_keys(path: Path) -> dict[str, Access]:
    """Each `[[keys]]` table has a `key`, a `user` or `shared = true`, and may have `tenant` and `read_only`."""
    try:
        entries = _File.model_validate(tomllib.loads(path.read_text("utf-8-sig"))).keys
    except ValidationError as error:
        raise InvalidInput(f"{path}: {explain(error)}") from None
    except ValueError as error:
        raise InvalidInput(f"{path} is not TOML: {error}") from None
    keys: dict[str, Access] = {}
    for number, entry in enumerate(entries, 1):
        if entry.shared == (entry.user is not None):
            raise InvalidInput(f"{path}: key {number} needs either a user or shared = true.")
        if entry.key in keys:
            raise InvalidInput(f"{path}: key {number} is the same as an earlier one.")
        tenant = None if entry.tenant is None else str(entry.tenant)
        keys[entry.key] = Access(None if entry.shared else str(entry.user), entry.read_only, tenant)
    return checked_keys(keys)
