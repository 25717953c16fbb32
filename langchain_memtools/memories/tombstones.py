"""The tombstone that a forgotten memory leaves: where it was said, and nothing of what it said."""

import secrets
from collections.abc import Iterable
from typing import NotRequired, TypedDict

from langchain_memtools.checks import to_json
from langchain_memtools.conversations.writing import digest
from langchain_memtools.memories.sentences import Sentence
from langchain_memtools.memories.words import Word
from langchain_memtools.redaction import Span
from langchain_memtools.storage import spaces
from langchain_memtools.storage.transaction import Transaction


class Tombstone(TypedDict):
    # Session, epoch, seq, the length of the message's text, and the parts of that text.
    passages: list[tuple[str, str, int, int, list[Span]]]
    # Session, turn id and a seq: what is saved to that turn later, such as the reply to "forget that".
    turns: list[tuple[str, str, int]]
    # The place of one of the passages, and where the memory's own words are in that message.
    keywords: NotRequired[list[tuple[int, list[Span]]]]
    # Names of the memory, so that an import does not bring it back.
    names: NotRequired[list[str]]
    at: NotRequired[float]  # only on one that was a mark of format 1


def tombstone_of(found: Iterable[Sentence], keywords: Iterable[tuple[Sentence, list[Word]]] = ()) -> Tombstone:
    spans: dict[tuple[str, str, int, int], set[Span]] = {}
    for sentence in found:
        spans.setdefault((*sentence.message.key, sentence.length), set()).add(sentence.span)
    places = {message[:3]: place for place, message in enumerate(spans)}
    tombstone: Tombstone = {"passages": [(*message, sorted(parts)) for message, parts in spans.items()], "turns": []}
    if pointers := [(places[one.message.key], _runs(words, one.span[0])) for one, words in keywords]:
        tombstone["keywords"] = pointers
    return tombstone


def _runs(words: Iterable[Word], offset: int) -> list[Span]:
    """Words that touch, as the characters of a Chinese word do, share a span."""
    runs: list[Span] = []
    for word in words:
        start, end = (offset + edge for edge in word.span)
        runs.append((runs.pop()[0] if runs and runs[-1][1] == start else start, end))
    return runs


def name_by_place(collection: str, id: str) -> str:
    return digest(collection, id)


def name_by_birth(id: str, created_at: float) -> str:
    """The same after a move, and different for a new memory that takes the id."""
    return digest(id, float(created_at))


def put_tombstones(transaction: Transaction, tombstones: Iterable[Tombstone]) -> None:
    by_id = {secrets.token_hex(8): tombstone for tombstone in tombstones if any(tombstone.values())}
    transaction.load(spaces.FORGOTTEN, spaces.ALL, [*by_id])
    for id, tombstone in by_id.items():
        transaction.put(spaces.FORGOTTEN, spaces.ALL, id, to_json(tombstone))
