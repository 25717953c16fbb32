"""`store.views`."""

import dataclasses
import json
import secrets
from typing import Unpack

from langchain_memtools.checks import Id, key_of, to_json
from langchain_memtools.errors import Conflict, InvalidInput, NotFound
from langchain_memtools.memories.views import building
from langchain_memtools.memories.views.definition import View, ViewChanges, ViewOptions, defined, view_named, views_in
from langchain_memtools.memories.views.partitions import owner_of, owners_of
from langchain_memtools.memories.views.results import ViewResult, checked_group, read_result
from langchain_memtools.runtime import Runtime
from langchain_memtools.steps import Steps
from langchain_memtools.storage import spaces
from langchain_memtools.storage.scope_keys import (
    is_user,
    scope_key,
)
from langchain_memtools.storage.settings import VIEWS
from langchain_memtools.storage.transaction import Transaction
from langchain_memtools.twins import ViewsTwins, twinned

# Changing one of these leaves a result as good as it was.
_INCIDENTAL = frozenset(("description", "enabled", "refresh"))


class Views(ViewsTwins):
    """Views are defined for the whole store. Each user has results of their own or, across users, each tenant."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime

    @twinned
    def create(self, name: str, instructions: str | None = None, **options: Unpack[ViewOptions]) -> View:
        """Defines a view. The options are the fields of `View`. `schema` may be a Pydantic model."""
        view = dataclasses.replace(
            defined(name, {**options, "instructions": instructions}), revision=secrets.token_hex(4)
        )

        def work(transaction: Transaction) -> View:
            if transaction.get(spaces.SETTING, VIEWS, key_of(name, "name")):
                raise Conflict(f"There is already a view {name!r}.")
            return _save(transaction, view)

        return self._runtime.transact(spaces.STORE, work)

    @twinned
    def get(self, name: str) -> View:
        """The view of this name. Raises `NotFound` if there is none."""
        return view_named(self._runtime.settings(), name)

    @twinned
    def update(self, name: str, /, **options: Unpack[ViewChanges]) -> View:
        """Changes the options given. None sets one back to its default."""
        if not options:
            raise InvalidInput("There is nothing to update.")

        def work(transaction: Transaction) -> View:
            old = _stored(transaction, name)
            kept = {field: value for field, value in vars(old).items() if field not in ("name", "revision")}
            view = defined(name, {**kept, **options})
            if view.across_users != old.across_users:
                raise Conflict("across_users cannot be changed. Create another view.")
            revision = old.revision if options.keys() <= _INCIDENTAL else secrets.token_hex(4)
            return _save(transaction, dataclasses.replace(view, revision=revision))

        return self._runtime.transact(spaces.STORE, work)

    @twinned
    def delete(self, name: str) -> None:
        """Deletes a view and every result of it."""
        key = key_of(name, "name")

        def drop_results(transaction: Transaction) -> None:
            for result in list(transaction.walk(spaces.VIEW, key)):
                transaction.delete(*result[:3])

        # The definition goes last, so that a deletion which was cut short can be run again.
        self.update(name, enabled=False)
        for owner in self._runtime.records.users():
            self._runtime.transact(owner, drop_results)
        self._runtime.transact(spaces.STORE, lambda transaction: transaction.delete(spaces.SETTING, VIEWS, key))

    @twinned
    def _refresh(
        self,
        name: str,
        user_id: Id | None = None,
        *,
        tenant_id: Id | None = None,
        wait: bool = True,
        session_id: str | None = None,
        collection: str | None = None,
        kind: str | None = None,
    ) -> Steps[None]:
        """Writes the stale results of one user, one tenant or everyone. A failure shows in the result, unraised.

        The keys of one group narrow it to that group. With `wait=False` it only queues a refresh of every group.
        """
        self._runtime.check_writable()
        view = self.get(name)
        if not view.enabled:
            raise Conflict(f"The view {name!r} is disabled.")
        key = scope_key(tenant_id, user_id)
        narrowed = (session_id, collection, kind) != (None, None, None)
        only = checked_group(view, session_id, collection, kind) if narrowed else None
        if not (wait or key):
            self._runtime.enqueue(spaces.STORE, spaces.VIEW_JOB, key_of(name, "name"))
            return
        owners = {owner_of(view, key): key} if is_user(key) else owners_of(self._runtime, view, key or None)
        for owner, scope in owners.items():
            if wait:
                yield from building.refresh(self._runtime, view, owner, only)
            else:
                self._runtime.enqueue(scope, spaces.VIEW_JOB, key_of(name, "name"))

    @twinned
    def result(
        self,
        name: str,
        user_id: Id | None = None,
        *,
        tenant_id: Id | None = None,
        session_id: str | None = None,
        collection: str | None = None,
        kind: str | None = None,
    ) -> ViewResult:
        """The stored result for one group. Give exactly the keys that the view is grouped by."""
        view = self.get(name)
        if (user_id is None) != view.across_users:
            raise InvalidInput(f"The view {name!r} {'takes no' if view.across_users else 'needs a'} user_id.")
        owner = owner_of(view, scope_key(tenant_id, user_id))
        return read_result(self._runtime, view, owner, checked_group(view, session_id, collection, kind))

    @twinned
    def list(self) -> list[View]:
        """Every view that is defined."""
        return [*views_in(self._runtime.settings()).values()]


def _stored(transaction: Transaction, name: str) -> View:
    record = transaction.get(spaces.SETTING, VIEWS, key_of(name, "name"))
    if record is None:
        raise NotFound(f"There is no view {name!r}.")
    return View(**json.loads(record.body))


def _save(transaction: Transaction, view: View) -> View:
    key = key_of(view.name, "name")
    transaction.put(spaces.SETTING, VIEWS, key, to_json(vars(view)))
    if view.enabled and view.refresh == "continuous":
        transaction.enqueue(spaces.VIEW_JOB, key, transaction.now)
    return view
