"""A conversation's title and metadata."""

import json
from typing import Any

from langchain_memtools.checks import to_json
from langchain_memtools.conversations.stored import state_of
from langchain_memtools.conversations.writing import Writer


def details_in(stored: str | None) -> dict[str, Any]:
    details: dict[str, Any] = json.loads(stored or "{}")
    return details


def update_details(writer: Writer, changes: dict[str, Any]) -> None:
    """An empty value removes its field. A conversation that does not exist is made, with no messages."""
    runtime = writer.runtime
    runtime.check_writable()
    while True:
        state = state_of(runtime, writer.user, writer.session)
        if state is None:
            writer.append("details", ())
            continue
        old = runtime.sessions.note(writer.user, writer.session, "details")
        new = to_json({name: value for name, value in (details_in(old) | changes).items() if value})
        if runtime.sessions.swap_note(writer.user, writer.session, "details", state, old, new):
            return
