"""Turns the marks that format 1 left of a forgotten memory into tombstones.

A mark is a time, and 12 bits of the hash of each word of the memory.
"""

import json
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from langchain_memtools.checks import to_json
from langchain_memtools.conversations.codec import is_from_user
from langchain_memtools.conversations.writing import digest
from langchain_memtools.memories.sentences import Sentence, every_message, replies_to, sentences_of
from langchain_memtools.memories.tombstones import Tombstone, tombstone_of
from langchain_memtools.runtime import Runtime
from langchain_memtools.search.terms import query_terms
from langchain_memtools.steps import Steps, done
from langchain_memtools.storage import spaces
from langchain_memtools.storage.contract import Record
from langchain_memtools.storage.transaction import Transaction, walk

_SUBJECT = query_terms("user")  # the one word that marks left out
_REPLY_DELAY = 60  # the reply to "forget that" was saved a moment after the mark


def is_mark(body: str) -> bool:
    return not body.startswith("{")


def _bits(text: str) -> list[int]:
    return sorted({term & 0xFFF for term in query_terms(text) if term not in _SUBJECT})


def _bits_in(mark: Record) -> list[int]:
    bits: list[int] = np.frombuffer(mark.terms, "<u4").tolist()
    return bits


def names_in(record: Record) -> list[tuple[str, float]]:
    """The names in a tombstone or a mark, each with its time if it has one."""
    stored = json.loads(record.body)
    if is_mark(record.body):
        return [(digest(_bits_in(record)), stored)]
    return [(name, stored.get("at", 0)) for name in stored.get("names", ())]


def name_by_words(text: str) -> str:
    """The name of the mark that format 1 would have left of that text."""
    return digest(_bits(text))


def settled_marks(runtime: Runtime, user: str) -> list[Tombstone]:
    """Replaces the user's marks, unless the store is read-only, and gives the tombstones that stand for them."""
    marks = [record for record in walk(runtime.records, user, spaces.FORGOTTEN) if is_mark(record.body)]
    tombstones = _tombstones_for(runtime, user, marks) if marks else []

    def work(transaction: Transaction) -> None:
        transaction.load(spaces.FORGOTTEN, spaces.ALL, [mark.id for mark in marks])
        for mark, tombstone in zip(marks, tombstones, strict=True):
            if transaction.get(*mark[:3]) == mark:
                transaction.put(*mark[:3], to_json(tombstone))

    if marks and not runtime.read_only:
        runtime.transact(user, work)
    return tombstones


def settle(runtime: Runtime, user: str) -> Steps[None]:
    settled_marks(runtime, user)
    return done(None)


def _tombstones_for(runtime: Runtime, user: str, marks: Sequence[Record]) -> list[Tombstone]:
    """Withholds each earlier sentence with most of a mark's words, and what alludes to it in the replies."""
    words, times = [_bits_in(mark) for mark in marks], [json.loads(mark.body) for mark in marks]
    holders = defaultdict(list)
    for number, bits in enumerate(words):
        for bit in bits:
            holders[bit].append(number)
    found: list[list[Sentence]] = [[] for _ in marks]
    for message in every_message(runtime, user):
        from_user = is_from_user(message.row.body)
        said_at = message.row.at - (0 if from_user else _REPLY_DELAY)
        for sentence in sentences_of(message):
            held = set(_bits(sentence.text))
            for number in {number for bit in held for number in holders.get(bit, ())}:
                if said_at <= times[number] and 2 * len(held.intersection(words[number])) > len(words[number]):
                    replies = replies_to(runtime, user, message) if from_user else []
                    around = (one for reply in replies for one in sentences_of(reply))
                    found[number] += [sentence, *(one for one in around if {*words[number]} & {*_bits(one.text)})]
    return [
        {**tombstone_of(some), "names": [digest(bits)], "at": at}
        for bits, some, at in zip(words, found, times, strict=True)
    ]
