"""The check that every back end makes before it touches stored data."""

from langchain_memtools.errors import Conflict
from langchain_memtools.storage.contract import FORMAT_VERSION


def check_format(stored: int, where: str) -> None:
    if stored > FORMAT_VERSION:
        raise Conflict(
            f"The store at {where} has format version {stored}, and this release of langchain-memtools reads up to "
            f"version {FORMAT_VERSION}. Upgrade with: pip install --upgrade langchain-memtools"
        )
