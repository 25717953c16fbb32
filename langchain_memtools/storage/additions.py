"""A shorter way to commit a transaction that only adds records, for databases across a network.

Two such transactions can be applied in either order, so neither needs the user's lock while it reads and decides.
That takes two round trips, and many writers to one user do not wait for each other's.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NoReturn

from langchain_memtools.storage.contract import Commit, Record

Key = tuple[str, str, str]  # space, collection and id
MOST_KEYS = 16


class Additions(ABC):
    """An optional ability of `Records`. It relies on the layout of `transaction.Head`."""

    @abstractmethod
    def snapshot(self, user: str, keys: Sequence[Key]) -> tuple[str | None, list[Record]]:
        """The user's head and those records, without vectors, as they were at one moment."""

    @abstractmethod
    def add(self, user: str, seen: str | None, commit: Commit) -> bool:
        """Applies a commit without deletions, if its keys are free and only other additions have followed `seen`.

        Its revs, and that of its head, are moved up past those additions.
        """


class NeedsLock(Exception):
    """The transaction is more than an addition."""


class Snapshot:
    """Reads what `Additions.snapshot` fetched, and refuses any other read."""

    def __init__(self, keys: Sequence[Key], records: Sequence[Record]) -> None:
        self._records: dict[Key, Record | None] = dict.fromkeys(keys) | {record[:3]: record for record in records}

    def get(self, user: str, space: str, collection: str, ids: Sequence[str], vectors: bool = False) -> list[Record]:
        keys = [(space, collection, id) for id in ids]
        if vectors or not all(key in self._records for key in keys):
            raise NeedsLock
        return [record for key in keys if (record := self._records[key])]

    def _refuse(self, *arguments: object, **options: object) -> NoReturn:
        raise NeedsLock

    head = scan = changes = expiring = _refuse

    def is_addition(self, commit: Commit) -> bool:
        """A key that was found free must be one that the commit fills, or nothing would notice it being taken."""
        free = {key for key, record in self._records.items() if record is None}
        return bool(commit.inserts) and not commit.deletes and free == {record[:3] for record in commit.inserts}
