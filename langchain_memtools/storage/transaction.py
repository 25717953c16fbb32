"""Changes to one user's records, made as one step."""

import contextlib
import functools
import json
import secrets
import time
import zlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, TypeVar

from langchain_memtools.checks import to_json
from langchain_memtools.storage import spaces
from langchain_memtools.storage.additions import MOST_KEYS, Additions, Key, NeedsLock, Snapshot
from langchain_memtools.storage.contract import Commit, JobRequest, Reader, Record, Records, Vector
from langchain_memtools.storage.format import terms_version

T = TypeVar("T")

# Each commit that removes indexed records leaves a numbered notice, in a ring of this many. A process that has
# missed more than that loads its index again.
REMOVAL_NOTICES = 256
NOTICE_COLLECTION = ""
UNDER_WAY = "?"  # follows the version in `Head.terms` while a job brings the user's terms to it
_PAGE = 1000


class Head(NamedTuple):
    epoch: str  # differs after the user is erased
    rev: int
    model: str  # the tag of the embedding model behind the user's vectors
    removals: dict[str, int]  # for each space, the number of commits that have removed or replaced records in it
    terms: str = ""  # the version of all of the user's search terms; "" if they are mixed or of unknown make
    stamp: str = ""  # differs for each commit, even one that takes the rev of a commit lost in a restore


class Notice(NamedTuple):
    number: int
    revs: list[int]
    newest: int = 0  # the fingerprint of the removed record with the highest rev
    stamp: str = ""


def fingerprint(record: Record) -> int:
    """Tells a record from another that has taken its rev after a restore."""
    return zlib.crc32(f"{record.collection}\0{record.id}\0{record.body}".encode())


@functools.lru_cache(maxsize=1024)
def parse_head(text: str) -> Head:
    return Head(*json.loads(text))


def read_head(reader: Reader, user: str) -> Head | None:
    text = reader.head(user)
    return parse_head(text) if text else None


def is_live(record: Record, now: float) -> bool:
    return record.expires_at is None or record.expires_at > now


def deletes_for_good(commit: Commit) -> bool:
    """Whether a commit deletes a record that it does not put back."""
    return bool(commit.deletes) and not {one[:3] for one in commit.deletes} <= {one[:3] for one in commit.inserts}


def read_one(reader: Reader, user: str, space: str, collection: str, id: str) -> Record | None:
    found = reader.get(user, space, collection, [id])
    return found[0] if found else None


def walk(
    reader: Reader,
    user: str,
    space: str,
    collection: str | None = None,
    *,
    after: tuple[str, str] | None = None,
    page: int = _PAGE,
    vectors: bool = False,
) -> Iterator[Record]:
    """The records of a space or of one collection, in order of key, expired ones too."""
    after = after or (collection or "\x01", "")
    while True:
        records = reader.scan(user, space, after, page, vectors)
        for record in records:
            if collection is not None and record.collection != collection:
                return
            yield record
        if len(records) < page:
            return
        after, page = (records[-1].collection, records[-1].id), min(4 * page, max(page, _PAGE))


class Transaction:
    """`get` sees the transaction's own writes; `walk` sees only what was stored before it."""

    def __init__(self, reader: Reader, user: str, head: str | None) -> None:
        self.user = user
        self.now = time.time()
        self.head = parse_head(head) if head else None
        self.model = self.head.model if self.head else ""
        self.terms = self.head.terms if self.head else terms_version()
        self.keep_head: bool | None = None  # True makes a head though nothing is written; False drops an unused one
        self._reader = reader
        self._rev = self.head.rev if self.head else 0
        self._stored: dict[Key, Record | None] = {}
        self._written: dict[Key, Record | None] = {}
        self._jobs: dict[tuple[str, str], float] = {}

    def load(self, space: str, collection: str, ids: Sequence[str], vectors: bool = False) -> None:
        """Reads many records at once, ahead of `get`, `put` or `delete`."""
        wanted = [id for id in ids if vectors or (space, collection, id) not in self._stored]
        if wanted:
            self._stored.update(dict.fromkeys([(space, collection, id) for id in wanted]))
            for record in self._reader.get(self.user, space, collection, wanted, vectors) if self.head else ():
                self._stored[record[:3]] = record

    def get(self, space: str, collection: str, id: str, vectors: bool = False) -> Record | None:
        key = (space, collection, id)
        if key in self._written:
            return self._written[key]
        if vectors or key not in self._stored:
            self.load(space, collection, [id], vectors)
        return self._stored[key]

    def walk(self, space: str, collection: str | None = None, **options: Any) -> Iterator[Record]:
        for record in walk(self._reader, self.user, space, collection, **options):
            self._stored[record[:3]] = record
            yield record

    def expiring(self, limit: int) -> list[Record]:
        return self._reader.expiring(self.user, limit)

    def put(
        self,
        space: str,
        collection: str,
        id: str,
        body: str,
        expires_at: float | None = None,
        terms: bytes = b"",
        vector: Vector | None = None,
    ) -> None:
        key = (space, collection, id)
        if key not in self._stored:
            self.load(space, collection, [id])
        self._rev += 1
        self._written[key] = Record(space, collection, id, self._rev, body, expires_at, terms, vector)
        if terms and self.terms.removesuffix(UNDER_WAY) != terms_version():
            self.distrust_terms()
        if expires_at is not None:
            self.enqueue(spaces.EXPIRE_RECORDS_JOB, "", expires_at)

    def distrust_terms(self) -> None:
        """For when the user's search terms may not all have been made in the same way."""
        self.terms = ""
        self.enqueue(spaces.TERMS_JOB, "", self.now)

    def delete(self, space: str, collection: str, id: str) -> None:
        if self.get(space, collection, id):
            self._rev += 1
            self._written[space, collection, id] = None

    def enqueue(self, kind: str, key: str, due_at: float) -> None:
        self._jobs[kind, key] = min(due_at, self._jobs.get((kind, key), due_at))

    def commit(self) -> Commit | None:
        head = self.head
        before = (head.model, head.terms) if head else ("", self.terms)
        if not (self._written or self._jobs or (self.model, self.terms) != before):
            if self.keep_head is False and head and not head.rev:
                return Commit(None, (), (), ())
            if head or not self.keep_head:
                return None
        removals, stamp = dict(head.removals) if head else {}, secrets.token_hex(4)
        replaced = self._replaced()
        for space in sorted({record.space for record in replaced}):
            number = removals[space] = removals.get(space, 0) + 1
            if space in spaces.INDEXED:
                gone = sorted((record for record in replaced if record.space == space), key=lambda record: record.rev)
                notice = Notice(number, [record.rev for record in gone], fingerprint(gone[-1]), stamp)
                self.put(space, NOTICE_COLLECTION, str(number % REMOVAL_NOTICES), to_json(notice))
        epoch = head.epoch if head else secrets.token_hex(8)
        return Commit(
            to_json(Head(epoch, self._rev, self.model, removals, self.terms, stamp)),
            self._replaced(),
            [record for record in self._written.values() if record],
            [JobRequest(kind, key, due_at) for (kind, key), due_at in self._jobs.items()],
        )

    def _replaced(self) -> list[Record]:
        return [record for key in self._written if (record := self._stored[key])]


def transact(records: Records, user: str, work: Callable[[Transaction], T], reads: Sequence[Key] = ()) -> T:
    """Runs `work` and commits what it did. It may run again after a clash, so it must have no other effect.

    Work that will probably only add a few records can name in `reads` each key that it gets or puts, to be quicker.
    It must then not depend on the head's rev, nor on anything that it reads outside the transaction.
    """

    def attempt(reader: Reader, head: str | None) -> tuple[Commit | None, T]:
        transaction = Transaction(reader, user, head)
        result = work(transaction)
        return transaction.commit(), result

    if 0 < len(reads) <= MOST_KEYS and isinstance(records, Additions):
        head, found = records.snapshot(user, reads)
        snapshot = Snapshot(reads, found)
        with contextlib.suppress(NeedsLock):
            commit, result = attempt(snapshot, head)
            if commit is None or (snapshot.is_addition(commit) and records.add(user, head, commit)):
                return result
    return records.transact(user, attempt)
