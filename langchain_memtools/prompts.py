"""Marks stored text as data in what a model is sent."""

import re

MARKERS = ("recalled_memory", "conversation_summary", "system_note", "transcript", "stored_facts")
_IMITATION = re.compile(
    rf"[<＜](?=[\s/\\\u200b-\u200f\u2060\ufeff]*(?:{'|'.join(MARKERS)}|system\b|\|))", re.IGNORECASE
)


def quoted(text: str) -> str:
    """The text, unable to open or close one of our markers, a system tag or a chat template's special token."""
    return _IMITATION.sub("&lt;", text)


def one_entry(text: str) -> str:
    """The text as one entry of a list: its later lines are indented, so none can pose as an entry or a speaker."""
    return "\n  ".join(text.splitlines())


def marked(marker: str, text: str) -> str:
    return f"<{marker}>\n{quoted(text)}\n</{marker}>"
