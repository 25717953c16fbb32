"""Tool names that every provider accepts and that differ whenever their subjects do."""

import hashlib
import re

_LONGEST = 64
_REFUSED = re.compile(r"[^A-Za-z0-9_-]+")
# Names that another operation produces: forgetting in "similar_x" is not forget_similar in "x".
_TAKEN = {"forget": re.compile(r"similar_.*"), "recall": re.compile(r"messages")}


def tool_name(operation: str, subject: str) -> str:
    """`<operation>_<subject>`, ending in a digest of the subject when that had to be altered."""
    name = f"{operation}_{subject}"
    taken = operation in _TAKEN and _TAKEN[operation].fullmatch(subject)
    if len(name) <= _LONGEST and not _REFUSED.search(name) and not taken:
        return name
    digest = hashlib.sha256(ascii((operation, subject)).encode()).hexdigest()[:8]
    return f"{_REFUSED.sub('_', name)[: _LONGEST - len(digest) - 1].rstrip('_')}_{digest}"
