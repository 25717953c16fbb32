"""A back end that encrypts what it passes to another, and decrypts what it gets back.

Each method of the contract is written out, so that a new one cannot pass text through unnoticed.
"""

from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from langchain_memtools.storage.additions import Additions, Key
from langchain_memtools.storage.contract import (
    SURVEYED_TERMS,
    Append,
    Appended,
    Backend,
    Commit,
    IndexedField,
    JobRequest,
    JobRow,
    MessageRow,
    Metric,
    Note,
    Overview,
    Queue,
    Reader,
    Record,
    Records,
    Revision,
    Revs,
    Scanned,
    SessionRow,
    Sessions,
    Stretch,
    Survey,
    Vector,
    VectorEngine,
)
from langchain_memtools.storage.encryption.keys import Context, Keyring

T = TypeVar("T")


def message_context(user: str, session: str) -> Context:
    return user, "message", session


def note_context(user: str, session: str, name: Note) -> Context:
    return user, name, session


def job_context(job: JobRow) -> Context:
    return job.user, "job", job.kind, job.key


def _terms_context(user: str, space: str) -> Context:
    return user, "terms", space  # a vector scan returns terms without their records' ids


def _record_context(user: str, record: Record) -> Context:
    return user, "record", record.space, record.collection, record.id


def encrypt_record(keys: Keyring, user: str, record: Record) -> Record:
    terms = keys.encrypt_bytes(record.terms, _terms_context(user, record.space))
    return record._replace(body=keys.encrypt(record.body, _record_context(user, record)), terms=terms)


def decrypt_record(keys: Keyring, user: str, record: Record) -> Record:
    terms = keys.decrypt_bytes(record.terms, _terms_context(user, record.space))
    return record._replace(body=keys.decrypt(record.body, _record_context(user, record)), terms=terms)


class EncryptedReader:
    def __init__(self, reader: Reader, keys: Keyring) -> None:
        self._reader = reader
        self._keys = keys

    def _decrypted(self, user: str, records: list[Record]) -> list[Record]:
        return [decrypt_record(self._keys, user, record) for record in records]

    def head(self, user: str) -> str | None:
        return self._reader.head(user)

    def get(self, user: str, space: str, collection: str, ids: Sequence[str], vectors: bool = False) -> list[Record]:
        return self._decrypted(user, self._reader.get(user, space, collection, ids, vectors))

    def scan(self, user: str, space: str, after: tuple[str, str], limit: int, vectors: bool = False) -> list[Record]:
        return self._decrypted(user, self._reader.scan(user, space, after, limit, vectors))

    def changes(self, user: str, space: str, since: int, limit: int, vectors: bool = False) -> list[Record]:
        return self._decrypted(user, self._reader.changes(user, space, since, limit, vectors))

    def expiring(self, user: str, limit: int) -> list[Record]:
        return self._decrypted(user, self._reader.expiring(user, limit))


class EncryptedRecords(EncryptedReader):
    def __init__(self, records: Records, keys: Keyring) -> None:
        super().__init__(records, keys)
        self._records = records

    def _encrypted(self, user: str, commit: Commit) -> Commit:
        return commit._replace(
            deletes=[record._replace(body="", terms=b"") for record in commit.deletes],
            inserts=[encrypt_record(self._keys, user, record) for record in commit.inserts],
        )

    def transact(self, user: str, work: Callable[[Reader, str | None], tuple[Commit | None, T]]) -> T:
        def encrypting(reader: Reader, head: str | None) -> tuple[Commit | None, T]:
            commit, result = work(EncryptedReader(reader, self._keys), head)
            return commit and self._encrypted(user, commit), result

        return self._records.transact(user, encrypting)

    def erase(self, user: str) -> None:
        self._records.erase(user)

    def users(self) -> list[str]:
        return self._records.users()


class EncryptedAdditions(EncryptedRecords, Additions):
    def __init__(self, records: Records, keys: Keyring) -> None:
        super().__init__(records, keys)
        assert isinstance(records, Additions)
        self._additions: Additions = records

    def snapshot(self, user: str, keys: Sequence[Key]) -> tuple[str | None, list[Record]]:
        head, records = self._additions.snapshot(user, keys)
        return head, self._decrypted(user, records)

    def add(self, user: str, seen: str | None, commit: Commit) -> bool:
        return self._additions.add(user, seen, self._encrypted(user, commit))


class EncryptedVectorEngine:
    """Vectors stay as they are, for the database to compare."""

    def __init__(self, engine: VectorEngine, keys: Keyring) -> None:
        self._engine = engine
        self._keys = keys

    def enable(self) -> None:
        self._engine.enable()

    def scan(self, user: str, space: str, collection: str | None, query: Vector, metric: Metric, now: float) -> Scanned:
        scanned = self._engine.scan(user, space, collection, query, metric, now)
        stored, context, sizes = scanned.terms.tobytes(), _terms_context(user, space), 4 * scanned.term_counts
        spans = zip(sizes.cumsum().tolist(), sizes.tolist(), strict=True)
        terms = [self._keys.decrypt_bytes(stored[end - size : end], context) for end, size in spans]
        counts = np.array([len(one) // 4 for one in terms], np.int64)
        return scanned._replace(terms=np.frombuffer(b"".join(terms), "<u4"), term_counts=counts)

    def survey(self, user: str, space: str, collection: str | None, query: Vector, terms: Sequence[int]) -> Survey:
        """The database cannot see the terms, so all of them are read."""
        revs, distances, stored, counts = self.scan(user, space, collection, query, "cosine", 0)
        rows = np.arange(len(revs)).repeat(counts)
        held = np.zeros((len(revs), min(len(terms), SURVEYED_TERMS)), bool)
        for place, term in enumerate(terms[:SURVEYED_TERMS]):
            held[rows[stored == term], place] = True
        return Survey(revs, distances, held, counts)

    def fetch(self, user: str, space: str, revs: Sequence[int]) -> list[Record]:
        return [decrypt_record(self._keys, user, record) for record in self._engine.fetch(user, space, revs)]

    def exact(
        self, user: str, space: str, revs: Revs | None, query: Vector, metric: Metric
    ) -> tuple[Revs, NDArray[np.float64]]:
        return self._engine.exact(user, space, revs, query, metric)

    def nearest(self, user: str, space: str, query: Vector, count: int) -> tuple[Revs, NDArray[np.float64]] | None:
        return self._engine.nearest(user, space, query, count)

    def build_index(self, user: str, space: str, dimensions: int) -> None:
        self._engine.build_index(user, space, dimensions)


class EncryptedSessions:
    def __init__(self, sessions: Sessions, keys: Keyring) -> None:
        self._sessions = sessions
        self._keys = keys

    def _decrypted(self, user: str, session: str, row: MessageRow) -> MessageRow:
        return row._replace(body=self._keys.decrypt(row.body, message_context(user, session)))

    def _as_stored(self, user: str, session: str, name: Note, expected: str | None) -> str | None:
        """What to compare a note with. The stored one may be under an older key, or under none."""
        if not expected:
            return expected
        stored, context = self._sessions.note(user, session, name), note_context(user, session, name)
        same = stored and self._keys.decrypt(stored, context) == expected
        return stored if same else self._keys.encrypt(expected, context)

    def append(self, user: str, session: str, batch: Append) -> Appended | None:
        context = message_context(user, session)
        drafts = [draft._replace(body=self._keys.encrypt(draft.body, context)) for draft in batch.drafts]
        return self._sessions.append(user, session, batch._replace(drafts=drafts))

    def revise(self, user: str, session: str, seen: SessionRow | None, revision: Revision) -> bool:
        context = message_context(user, session)
        revision = revision._replace(
            inserts=[row._replace(body=self._keys.encrypt(row.body, context)) for row in revision.inserts],
            updates=[row._replace(body="") for row in revision.updates],
            summary=self._as_stored(user, session, "summary", revision.summary),
        )
        return self._sessions.revise(user, session, seen, revision)

    def read(
        self, user: str, session: str, last: int | None, span: int, every_branch: bool = False
    ) -> tuple[SessionRow | None, list[MessageRow]]:
        state, rows = self._sessions.read(user, session, last, span, every_branch)
        return state, [self._decrypted(user, session, row) for row in rows]

    def read_on(self, user: str, session: str, after: int, span: int, most_bytes: int) -> Stretch | None:
        found = self._sessions.read_on(user, session, after, span, most_bytes)
        return found and found._replace(rows=[self._decrypted(user, session, row) for row in found.rows])

    def current_seqs(self, user: str, session: str) -> tuple[SessionRow | None, list[int]]:
        return self._sessions.current_seqs(user, session)

    def find(self, user: str, session: str, field: IndexedField, lowest: int, highest: int) -> list[MessageRow]:
        rows = self._sessions.find(user, session, field, lowest, highest)
        return [self._decrypted(user, session, row) for row in rows]

    def pick(self, user: str, wanted: Sequence[tuple[str, int]]) -> list[tuple[str, SessionRow, MessageRow]]:
        found = self._sessions.pick(user, wanted)
        return [(session, state, self._decrypted(user, session, row)) for session, state, row in found]

    def seqs(self, user: str, session: str, turn_id: str) -> dict[str, int]:
        return self._sessions.seqs(user, session, turn_id)

    def note(self, user: str, session: str, name: Note) -> str | None:
        stored = self._sessions.note(user, session, name)
        return stored and self._keys.decrypt(stored, note_context(user, session, name))

    def notes(self, user: str, sessions: Sequence[str], name: Note) -> dict[str, str]:
        stored = self._sessions.notes(user, sessions, name)
        return {one: self._keys.decrypt(note, note_context(user, one, name)) for one, note in stored.items()}

    def swap_note(self, user: str, session: str, name: Note, seen: SessionRow, old: str | None, new: str) -> bool:
        old, new = self._as_stored(user, session, name, old), self._keys.encrypt(new, note_context(user, session, name))
        return self._sessions.swap_note(user, session, name, seen, old, new)

    def delete(self, user: str, session: str, jobs: Sequence[JobRequest], expired_by: float | None = None) -> None:
        self._sessions.delete(user, session, jobs, expired_by)

    def erase(self, user: str, sessions: Sequence[str]) -> dict[str, int]:
        return self._sessions.erase(user, sessions)

    def all(self, user: str, among: Sequence[str] | None = None) -> dict[str, SessionRow]:
        return self._sessions.all(user, among)

    def recent(self, user: str, before: tuple[float, str], limit: int, now: float) -> list[Overview]:
        decrypt = self._keys.decrypt
        return [
            one._replace(
                details=one.details and decrypt(one.details, note_context(user, one.session, "details")),
                last_body=one.last_body and decrypt(one.last_body, message_context(user, one.session)),
            )
            for one in self._sessions.recent(user, before, limit, now)
        ]

    def users(self) -> list[str]:
        return self._sessions.users()


class EncryptedQueue:
    """A job's state holds its last error, which may quote a user."""

    def __init__(self, queue: Queue, keys: Keyring) -> None:
        self._queue = queue
        self._keys = keys

    def _decrypted(self, job: JobRow) -> JobRow:
        return job._replace(state=self._keys.decrypt(job.state, job_context(job)))

    def _encrypted(self, job: JobRow) -> JobRow:
        return job._replace(state=self._keys.encrypt(job.state, job_context(job)))

    def due(self, kinds: Sequence[str], by: float, limit: int, user: str | None = None) -> list[JobRow]:
        return [self._decrypted(job) for job in self._queue.due(kinds, by, limit, user)]

    def swap(self, old: JobRow, new: JobRow | None) -> bool:
        new = new and self._encrypted(new)
        if self._queue.swap(self._encrypted(old), new):
            return True
        stored = self._queue.get(old.user, old.kind, old.key)  # its state may be under an older key, or under none
        if stored is None or self._decrypted(stored).state != old.state:
            return False
        return self._queue.swap(old._replace(state=stored.state), new)

    def get(self, user: str, kind: str, key: str) -> JobRow | None:
        job = self._queue.get(user, kind, key)
        return job and self._decrypted(job)

    def clear(self, user: str, kinds: Sequence[str]) -> int:
        return self._queue.clear(user, kinds)


def encrypting(backend: Backend, keys: Keyring) -> Backend:
    records = EncryptedAdditions if isinstance(backend.records, Additions) else EncryptedRecords
    return Backend(
        backend.connection,
        records(backend.records, keys),
        EncryptedSessions(backend.sessions, keys),
        EncryptedQueue(backend.queue, keys),
        backend.rewriter,
        backend.vectors and EncryptedVectorEngine(backend.vectors, keys),
    )
