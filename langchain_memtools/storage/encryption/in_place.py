"""Brings all that a back end holds under the first key, while the store is in use.

Only the stored form changes: no rev, clock or cache moves. A value that is already under that key is not written, so
a run that was cut short goes on where it stopped.
"""

import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import get_args

from langchain_memtools.storage import spaces
from langchain_memtools.storage.contract import Backend, Note
from langchain_memtools.storage.encryption.backend import (
    decrypt_record,
    encrypt_record,
    job_context,
    message_context,
    note_context,
)
from langchain_memtools.storage.encryption.keys import Keyring
from langchain_memtools.storage.transaction import walk

_PAGE = 200
_ANY_TIME, _ANY_NUMBER = 1e299, 10**9


def encrypt_in_place(
    backend: Backend, keys: Keyring, job_kinds: Sequence[str], progress: Callable[[int], None] | None = None
) -> int:
    """Counts the values that were rewritten."""
    total = 0
    for count in itertools.chain(_records(backend, keys), _sessions(backend, keys), _jobs(backend, keys, job_kinds)):
        total += count
        if progress and count:
            progress(count)
    backend.rewriter.compact()
    return total


def _records(backend: Backend, keys: Keyring) -> Iterator[int]:
    for user in backend.records.users():
        for space in set(backend.rewriter.spaces(user)) - {spaces.KEY_IDS}:
            records = walk(backend.records, user, space, after=("", ""))
            while page := list(itertools.islice(records, _PAGE)):
                renewed = ((old, encrypt_record(keys, user, decrypt_record(keys, user, old))) for old in page)
                if changes := [(old, new) for old, new in renewed if new != old]:
                    backend.rewriter.rewrite_records(user, changes)
                    yield len(changes)


def _sessions(backend: Backend, keys: Keyring) -> Iterator[int]:
    for user in backend.sessions.users():
        for session, state in backend.sessions.all(user).items():
            context = message_context(user, session)
            for last in range(state.last_seq, 0, -_PAGE):
                _, rows = backend.sessions.read(user, session, last, _PAGE, every_branch=True)
                renewed = ((row, keys.renewed(row.body, context)) for row in rows)
                if changes := [(row, body) for row, body in renewed if body != row.body]:
                    backend.rewriter.rewrite_messages(user, session, changes)
                    yield len(changes)
            for name in get_args(Note):
                yield _note(backend, keys, user, session, name)


def _note(backend: Backend, keys: Keyring, user: str, session: str, name: Note) -> bool:
    while old := backend.sessions.note(user, session, name):
        new = keys.renewed(old, note_context(user, session, name))
        if new == old or not (state := backend.sessions.read(user, session, None, 0)[0]):
            break
        if backend.sessions.swap_note(user, session, name, state, old, new):
            return True
    return False


def _jobs(backend: Backend, keys: Keyring, kinds: Sequence[str]) -> Iterator[int]:
    for listed in backend.queue.due(kinds, _ANY_TIME, _ANY_NUMBER):
        job = listed if listed.state else None
        while job and (state := keys.renewed(job.state, job_context(job))) != job.state:
            if backend.queue.swap(job, job._replace(state=state)):
                yield 1
                break
            job = backend.queue.get(job.user, job.kind, job.key)
