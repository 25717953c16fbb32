"""Keeps what was forgotten from coming back out of the conversation that it was said in.

Forgetting leaves a time and 12 bits of the hash of each word: enough to notice the same fact again. The text cannot
be read back from that, but a guess at it can be checked.
"""

import json
import secrets
from collections.abc import Sequence

import numpy as np

from langchain_memtools.checks import to_json
from langchain_memtools.runtime import Runtime
from langchain_memtools.search.index import Index
from langchain_memtools.search.terms import query_terms
from langchain_memtools.storage import spaces
from langchain_memtools.storage.transaction import Head, Transaction

_MASK = 0xFFF
_SUBJECT = frozenset(query_terms("user"))  # facts are worded as "The user ...", and messages are not


def _marks(text: str) -> list[int]:
    return sorted({term & _MASK for term in query_terms(text) if term not in _SUBJECT})


def marks_of(text: str) -> bytes:
    """What forgetting that text leaves behind."""
    return np.array(_marks(text), "<u4").tobytes()


def note_forgotten(transaction: Transaction, texts: Sequence[str]) -> None:
    ids = [secrets.token_hex(8) for _ in texts]
    transaction.load(spaces.FORGOTTEN, spaces.ALL, ids)
    for id, text in zip(ids, texts, strict=True):
        transaction.put(spaces.FORGOTTEN, spaces.ALL, id, to_json(transaction.now), terms=marks_of(text))


def were_forgotten(runtime: Runtime, user: str, head: Head, said: Sequence[tuple[str, float]]) -> list[bool]:
    """For each (text, when it was said): whether it holds half the words of a memory that was forgotten later."""

    def resembles(index: Index, text: str, at: float) -> bool:
        shared = np.bincount(index.keywords.matches(_marks(text))[1], minlength=len(index))
        alike = (shared > 0) & (2 * shared >= index.keywords.lengths)
        return any(json.loads(index.bodies[row]) >= at for row in alike.nonzero()[0])

    def check(index: Index) -> list[bool]:
        return [bool(len(index)) and resembles(index, text, at) for text, at in said]

    if not said or spaces.MEMORY not in head.removals:
        return [False] * len(said)
    return runtime.indexes.use(runtime.main, user, spaces.FORGOTTEN, head, check)
