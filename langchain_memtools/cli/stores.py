"""Opens the store that the options name. Only commands that add data may create one."""

import os
from typing import TYPE_CHECKING, Any

from langchain_memtools.cli.options import Common
from langchain_memtools.errors import InvalidInput, NotFound

if TYPE_CHECKING:
    from langchain_memtools.store import MemoryStore, Scope, Tenant

DEFAULT_URL = "memtools.db"
KEYWORDS_ONLY = "none"


def url_of(common: Common) -> str:
    return DEFAULT_URL if common.url is None else common.url


def encryption_keys() -> list[str] | None:
    """There is no option for them, as other users of a machine can see a command's arguments."""
    keys = os.environ.get("MEMTOOLS_ENCRYPTION_KEY")
    return keys.split(",") if keys else None


def opened(common: Common, *, thread: bool = False, **options: Any) -> "MemoryStore":
    """With the model that was named, or else the store's own. It is created on first use."""
    from langchain_memtools.jobs.options import JobOptions
    from langchain_memtools.store import MemoryStore
    from langchain_memtools.store.internals import runtime_of

    options.setdefault("embeddings", None if common.embeddings == KEYWORDS_ONLY else common.embeddings)
    jobs = JobOptions(thread=thread)
    options |= {"sessions_url": common.sessions_url, "schema": common.schema, "encryption_key": encryption_keys()}
    store = MemoryStore(url_of(common), jobs=jobs, **options)
    # A variable that was set for one store must not lock another store's programs out of it.
    runtime_of(store).may_encrypt = False
    return store


def for_reading(common: Common) -> "MemoryStore":
    from langchain_memtools.storage.urls import redacted
    from langchain_memtools.store.internals import runtime_of

    store = opened(common, read_only=True)
    try:
        runtime_of(store).settings()
    except NotFound:
        store.close()
        where = redacted(url_of(common))
        raise NotFound(f"There is no store at {where}. Check --url, or make one with `memtools setup`.") from None
    return store


def for_changing(common: Common, **options: Any) -> "MemoryStore":
    for_reading(common).close()
    return opened(common, **options)


def for_adding(common: Common, **options: Any) -> "MemoryStore":
    """A store that has no model yet gets the local one."""
    from langchain_memtools.search.embedder import recorded_in
    from langchain_memtools.store.internals import runtime_of

    store = opened(common, **options)
    if common.embeddings is None and recorded_in(runtime_of(store).settings()) is None:
        store.close()
        return opened(common, embeddings="local", **options)
    return store


def for_rehearsal(common: Common) -> "MemoryStore":
    """For a dry run: the store, or an empty one in memory if there is none."""
    try:
        return for_reading(common)
    except NotFound:
        return opened(Common(":memory:", embeddings=common.embeddings))


def check_owner(common: Common) -> None:
    if common.user is None and not common.shared:
        raise InvalidInput("Say whose data this is, with --user ID, or --shared for what belongs to no user.")


def scope_of(store: "MemoryStore", common: Common) -> "Scope":
    from langchain_memtools.store import internals

    return internals.scope_of(store, common.tenant, common.user)


def place_of(store: "MemoryStore", common: Common) -> "MemoryStore | Tenant":
    from langchain_memtools.store import internals

    return internals.within(store, common.tenant)
