"""Makes stored search terms again after the stemmer, or our own rules, have changed. Nothing is embedded again.

The store records the version of its terms. Each user's head says whether all of their terms are of one version, and
a write that mixes versions queues this job for that user.
"""

import itertools
import json
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial

from langchain_memtools.checks import to_json
from langchain_memtools.conversations.search_entries import terms_of_entries
from langchain_memtools.memories.model import body_of
from langchain_memtools.runtime import Runtime
from langchain_memtools.search.embedder import check_settled
from langchain_memtools.search.terms import terms
from langchain_memtools.steps import Steps, done
from langchain_memtools.storage import spaces
from langchain_memtools.storage.contract import Record
from langchain_memtools.storage.format import terms_version
from langchain_memtools.storage.transaction import UNDER_WAY, Transaction, read_head, walk

_SETTING = "terms"
_BATCH = 200
_ABANDONED = 3600  # seconds


def _numbers(version: str) -> list[int]:
    return [int(part) for part in version.split(".") if part.isdecimal()]


def adopt_our_terms(runtime: Runtime) -> bool:
    """Whether the store's version is this process's. Of two, the newer wins, so they do not undo each other's work.

    After a downgrade no newer worker is left, which shows as a job that nobody has taken for an hour.
    """
    seen = runtime.settings().get(_SETTING, {}).get(_SETTING)
    version, since = seen or ("", 0)
    if version == terms_version():
        return True
    if _numbers(version) > _numbers(terms_version()):
        long_ago = time.time() - _ABANDONED
        if since > long_ago or not runtime.main.queue.due([spaces.TERMS_JOB], long_ago, 1):
            return False

    def work(transaction: Transaction) -> bool:
        stored = transaction.get(spaces.SETTING, _SETTING, _SETTING)
        if (stored and json.loads(stored.body)) != seen:
            return False  # another process got there first
        transaction.put(spaces.SETTING, _SETTING, _SETTING, to_json([terms_version(), transaction.now]))
        transaction.enqueue(spaces.TERMS_JOB, "", transaction.now)
        return True

    return runtime.transact(spaces.STORE, work)


def refresh_terms(runtime: Runtime, user: str, key: str) -> Steps[None]:
    """As the store's job, it queues one for each user who needs it."""
    for owner in set(runtime.records.users()) - {spaces.STORE} if user == spaces.STORE else [user]:
        head = read_head(runtime.records, owner)
        if head is None or head.terms == terms_version():
            continue
        if user == spaces.STORE:
            runtime.enqueue(owner, spaces.TERMS_JOB, "")
        else:
            _refresh_user(runtime, user)
    return done(None)


def _refresh_user(runtime: Runtime, user: str) -> None:
    def begin(transaction: Transaction) -> None:
        if transaction.head:
            transaction.terms = terms_version() + UNDER_WAY

    def end(transaction: Transaction) -> None:
        if transaction.terms == terms_version() + UNDER_WAY:  # or else another version was written meanwhile
            transaction.terms = terms_version()

    runtime.transact(user, begin)
    _refresh_space(runtime, user, spaces.MEMORY, lambda memories: [terms(body_of(one)["text"]) for one in memories])
    _refresh_space(runtime, user, spaces.MESSAGE, partial(terms_of_entries, runtime, user))
    runtime.transact(user, end)


def _refresh_space(runtime: Runtime, user: str, space: str, make: Callable[[Sequence[Record]], list[bytes]]) -> None:
    records = walk(runtime.records, user, space)
    while batch := list(itertools.islice(records, _BATCH)):
        pairs = zip(batch, make(batch), strict=True)
        if changed := [record._replace(terms=made) for record, made in pairs if made != record.terms]:
            runtime.transact(user, partial(_replace_terms, changed))


def _replace_terms(records: Sequence[Record], transaction: Transaction) -> None:
    check_settled(transaction)
    ids = defaultdict(list)
    for record in records:
        ids[record.space, record.collection].append(record.id)
    for place, some in ids.items():
        transaction.load(*place, some, vectors=bool(transaction.model))
    for record in records:
        if (stored := transaction.get(*record[:3])) and stored.body == record.body:
            transaction.put(*record[:3], stored.body, stored.expires_at, record.terms, stored.vector)
