"""Checks the fields of a memory, and makes ids."""

import random
import threading
import time
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from langchain_memtools import limits
from langchain_memtools.checks import checked_id, to_json
from langchain_memtools.errors import InvalidInput
from langchain_memtools.filters import plain_json

_SUFFIXES = 36**6
_DIGITS = np.array(list("0123456789abcdefghijklmnopqrstuvwxyz"))
_PLACES = 36 ** np.arange(5, -1, -1, dtype=np.int64)
_random = random.SystemRandom()
_last = threading.local()


def checked_metadata(metadata: object) -> dict[str, Any]:
    if not isinstance(metadata, Mapping):
        raise InvalidInput(f"metadata must be a dict, not {metadata!r:.60}.")
    plain: dict[str, Any] = plain_json(metadata, "metadata")
    if plain and len(to_json(plain).encode()) > limits.METADATA_BYTES:
        raise InvalidInput(f"metadata is larger than the limit of {limits.METADATA_BYTES:,} bytes as JSON.")
    return plain


def checked_topics(topics: object) -> list[str]:
    """One string is one topic. Topics that differ only in case are one."""
    if not isinstance(topics, Iterable):
        raise InvalidInput(f"topics must be a list of strings, not {topics!r:.60}.")
    distinct: dict[str, str] = {}
    for topic in [topics] if isinstance(topics, str) else topics:
        name = checked_id(topic, "A topic")
        distinct.setdefault(name.casefold(), name)
        if len(distinct) > limits.TOPICS:
            raise InvalidInput(f"There are more topics than the limit of {limits.TOPICS}.")
    return list(distinct.values())


def new_id_endings(count: int) -> list[str]:
    """`<epoch ms>-<6 base-36 characters>`, rising within a thread, so that a listing by id is in order of creation."""
    now = time.time_ns() // 1_000_000
    then, used = getattr(_last, "stamp", (0, 0))
    first = (used if now == then else 0) + _random.randrange(_SUFFIXES // 64)
    _last.stamp = now, first + count
    digits = _DIGITS[np.arange(first, first + count)[:, None] // _PLACES % 36]
    return [f"{now}-{suffix}" for suffix in digits.view("<U6").ravel().tolist()]


def new_id(collection: str, ending: str | None = None) -> str:
    return f"{collection[:100]}-{ending or new_id_endings(1)[0]}"
