"""The forms that a key takes, and that the layer which encrypts knows all of the storage contract."""

import base64
import dataclasses
import inspect
import re
import secrets
import typing

import pytest

from langchain_memtools import InvalidInput, MemoryStore
from langchain_memtools.storage import additions, contract
from langchain_memtools.storage.encryption import backend
from langchain_memtools.storage.encryption.keys import Keyring

KEY = secrets.token_urlsafe(32)
WRAPPERS = {
    contract.Reader: backend.EncryptedReader,
    contract.Records: backend.EncryptedRecords,
    contract.Sessions: backend.EncryptedSessions,
    contract.Queue: backend.EncryptedQueue,
    contract.VectorEngine: backend.EncryptedVectorEngine,
    additions.Additions: backend.EncryptedAdditions,
}
# Each field of the contract that can hold text, or rows that do. Decide whether a new one must be encrypted.
REVIEWED = {
    "Append": "turn_id drafts author jobs epoch reads",
    "Appended": "state",
    "Backend": "connection records sessions queue rewriter vectors",
    "Commit": "head deletes inserts jobs",
    "Draft": "key body",
    "JobRequest": "kind key",
    "JobRow": "user kind key state",
    "MessageRow": "author body turn_id",
    "Stretch": "state rows",
    "Overview": "session state details last_body",
    "Record": "space collection id body terms",
    "Revision": "state inserts updates summary jobs",
    "SessionRow": "epoch",
}
CLASSES = [one for one in vars(contract).values() if inspect.isclass(one) and one.__module__ == contract.__name__]


def methods(cls):
    found = inspect.getmembers(cls, inspect.isfunction)
    return {name: list(inspect.signature(method).parameters) for name, method in found if not name.startswith("_")}


@pytest.mark.parametrize("part", WRAPPERS, ids=lambda part: part.__name__)
def test_the_layer_has_every_method_of_the_contract(part):
    assert methods(part).items() <= methods(WRAPPERS[part]).items()
    assert not inspect.isabstract(WRAPPERS[part]) and not hasattr(WRAPPERS[part], "__getattr__")


def test_the_layer_knows_every_part_and_field_of_the_contract():
    rows = [cls for cls in CLASSES if issubclass(cls, tuple) or dataclasses.is_dataclass(cls)]
    assert set(CLASSES) - {*rows, *WRAPPERS} == {contract.Connection, contract.Rewriter}
    may_hold_text = re.compile(r"\b(str|bytes|contract)\b")
    fields = {
        cls.__name__: " ".join(
            name for name, kind in typing.get_type_hints(cls).items() if may_hold_text.search(str(kind))
        )
        for cls in rows
    }
    assert {name: some for name, some in fields.items() if some} == REVIEWED


@pytest.mark.parametrize("same", [f"{KEY}=", f"{KEY}=".encode(), f" {KEY}\r\n", [KEY], (KEY, KEY)], ids=range(5))
def test_a_key_is_the_same_however_it_was_saved(same):
    assert Keyring(same).ids == Keyring(KEY).ids


@pytest.mark.parametrize(
    "key",
    ["", "hunter2", KEY[:-1], KEY + "A", secrets.token_hex(32), b"\xff" * 32, "é" * 43, [], [KEY, None], 7],
    ids=range(10),
)
def test_a_malformed_key_is_refused_by_name_and_not_shown(key):
    with pytest.raises(InvalidInput, match=r"encryption_key(\[1\])? must be 32 random bytes") as caught:
        MemoryStore(":memory:", encryption_key=key)
    assert KEY[:-1] not in str(caught.value) and "hunter2" not in str(caught.value)


def test_what_is_stored_stays_readable():
    keys = Keyring(base64.urlsafe_b64encode(bytes(range(32))))
    assert keys.decrypt("6e3xQUVTwXmRs1bfbCUbAiMoaFTYDST7yA21ny3euBit", ("ann", "message", "s1")) == "hello"
