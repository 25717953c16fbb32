"""The versions of what is stored, and the check that every back end makes before it touches any."""

import functools
import importlib.metadata

from langchain_memtools.errors import Conflict
from langchain_memtools.storage.contract import FORMAT_VERSION

_TERM_RULES = 1  # raise it with any change to how search/terms.py turns a text into terms


@functools.cache
def terms_version() -> str:
    """How this process makes search terms: our rules, then the release of the stemmer."""
    return f"{_TERM_RULES}.{importlib.metadata.version('pystemmer')}"


def check_format(stored: str, where: str) -> None:
    if not stored.isdecimal() or int(stored) < 1:
        raise Conflict(
            f"The store at {where} is marked as format version {stored!r}, which no release of langchain-memtools "
            "has written. It was left as it is."
        )
    if int(stored) > FORMAT_VERSION:
        raise Conflict(
            f"The store at {where} has format version {stored}, and this release of langchain-memtools reads up to "
            f"version {FORMAT_VERSION}. Upgrade with: pip install --upgrade langchain-memtools"
        )
