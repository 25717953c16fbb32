"""The ids of the keys that a back end's data is under. They are stored plain, to refuse a wrong key at once."""

import json
from collections.abc import Sequence

from langchain_memtools.checks import to_json
from langchain_memtools.errors import Conflict
from langchain_memtools.storage import spaces
from langchain_memtools.storage.contract import Backend, Record
from langchain_memtools.storage.encryption.keys import Keyring, missing_key
from langchain_memtools.storage.transaction import Transaction, read_one, transact

_PLACE = spaces.KEY_IDS, spaces.ALL, spaces.ALL


def _checked(record: Record | None, keys: Keyring | None) -> list[str]:
    in_use: list[str] = json.loads(record.body) if record else []
    for key_id in in_use:
        if keys is None or key_id not in keys.ids:
            raise missing_key(key_id if keys else None)
    return in_use


def admit(backend: Backend, keys: Keyring | None, read_only: bool, may_encrypt: bool) -> None:
    """Checks that `keys` can read everything, and records the one that will write.

    The first key of a back end that already has data queues the job that encrypts it.
    """
    in_use = _checked(read_one(backend.records, spaces.STORE, *_PLACE), keys)
    if keys is None or read_only or keys.ids[0] in in_use:
        return
    has_plain_data = not in_use and bool(backend.records.users() or backend.sessions.users())
    if has_plain_data and not may_encrypt:
        raise Conflict("This store is not encrypted. Run `memtools encrypt`, or unset MEMTOOLS_ENCRYPTION_KEY.")

    def work(transaction: Transaction) -> None:
        ids = list(dict.fromkeys([keys.ids[0], *_checked(transaction.get(*_PLACE), keys)]))
        transaction.put(*_PLACE, to_json(ids))
        if has_plain_data:
            transaction.enqueue(spaces.ENCRYPT_JOB, "", transaction.now)

    transact(backend.records, spaces.STORE, work)


def retire(backend: Backend, ids: Sequence[str]) -> None:
    """Records that nothing is under those keys any more."""

    def work(transaction: Transaction) -> None:
        if record := transaction.get(*_PLACE):
            transaction.put(*_PLACE, to_json([key_id for key_id in json.loads(record.body) if key_id not in ids]))

    transact(backend.records, spaces.STORE, work)
