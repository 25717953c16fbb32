"""The stored form of a passage in the search index: where it is, and what ranking needs. It holds none of its text."""

from enum import IntEnum
from typing import NamedTuple
from zlib import crc32

from langchain_memtools.checks import from_json


class Role(IntEnum):
    """Format 1 stored whether a user said it, and false and true read as the first two."""

    AI = 0
    HUMAN = 1
    TOOL = 2


class Entry(NamedTuple):
    """Stored as a JSON list. Format 1 stored no field that has a default, and one entry for a whole message."""

    epoch: str
    seq: int
    turn: int
    at: float
    speaker: str | None
    role: int
    traits: int
    start: int = 0
    end: int = 0  # 0 for the end of the message
    parts: int = 1  # how many entries the message has
    revised: int = 0  # as the message's row had it; if that has changed since, the entry is stale
    fingerprint: int = 0
    collection: str = ""  # of the agent that saved the message; not stored if it had none

    @classmethod
    def parse(cls, body: str) -> "Entry":
        return cls(*from_json(body))

    @classmethod
    def parse_all(cls, bodies: list[str]) -> list["Entry"]:
        return [cls(*fields) for fields in from_json(f"[{','.join(bodies)}]")]


def entry_id(seq: int, part: int = 0) -> str:
    return f"{seq:012d}.{part:02d}" if part else f"{seq:012d}"


def fingerprint_of(text: str) -> int:
    """The same for texts that differ only in case, spacing and their last punctuation mark."""
    return crc32(" ".join(text.casefold().split()).rstrip(".!?。！？ ").encode(errors="replace"))
