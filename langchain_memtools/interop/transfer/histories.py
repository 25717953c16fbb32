"""Copies conversations from the chat histories of n8n, LangChain's packages and LangGraph's PostgresSaver."""

import itertools
from collections.abc import Mapping
from typing import NamedTuple

from langchain_core.messages import BaseMessage

from langchain_memtools.conversations.codec import decode, draft_of, is_from_user
from langchain_memtools.conversations.stored import state_of
from langchain_memtools.conversations.writing import Stamp, Writer, digest
from langchain_memtools.errors import InvalidInput
from langchain_memtools.interop.n8n.rows import decode_row
from langchain_memtools.interop.tables.history_rows import History
from langchain_memtools.interop.tables.history_source import read_histories
from langchain_memtools.interop.transfer.owners import Owners
from langchain_memtools.interop.transfer.report import Note, Progress, Report, no_progress
from langchain_memtools.interop.transfer.target import Target
from langchain_memtools.storage.contract import Draft
from langchain_memtools.store import MemoryStore
from langchain_memtools.store.internals import runtime_of


class _Message(NamedTuple):
    where: str
    turn_id: str
    at: float | None
    draft: Draft
    id: str | None  # if a graph gave it one


def import_history(
    store: MemoryStore,
    url: str,
    owners: Owners | None = None,
    *,
    table: str | None = None,
    key_prefix: str | None = None,
    columns: Mapping[str, str] | None = None,
    dry_run: bool = False,
    progress: Progress = no_progress,
) -> Report:
    """Copies every conversation of a Postgres or SQLite table, or of Redis lists. A later run adds what is new.

    The source is only read. `columns` names the `id`, `session`, `message` or `created_at` column where it is unusual.
    For a `PostgresSaver`, the table is `checkpoints`, `message` is the key in the state, and a thread belongs to the
    `user_id` that its runs were configured with.
    """
    owners = owners or Owners()
    total, histories, have_runs = read_histories(url, table, key_prefix, columns or {})
    if not have_runs:
        owners.check_covers_sessions()
    target = Target(store, dry_run)
    for done, history in enumerate(histories, 1):
        try:
            if history.problem:
                raise InvalidInput(history.problem)
            user, session = owners.of_session(history.session_id, history.runs)
        except InvalidInput as error:
            where = f"Conversation {history.session_id!r} ({len(history.rows)} rows)"
            target.report.unreadable.append(Note(where, str(error)))
        else:
            writer = Writer(runtime_of(store), user, session, history.ttl or None)
            if messages := _messages(history, target.report):
                _copy(target, writer, messages)
        progress(done, total)
    return target.report


def _messages(history: History, report: Report) -> list[_Message]:
    """Each is keyed by its row, and each turn by its first row, which is how a later run knows them."""
    messages: list[_Message] = []
    key = ""
    for position, row in enumerate(history.rows, 1):
        where = f"Conversation {history.session_id!r}, row {position}" + ("" if row.id is None else f" (id {row.id})")
        # A Redis row has no id, and its list may have expired and begun again, so it is known by all before it.
        # A graph may change a message and keep its id.
        content = None if isinstance(row.message, BaseMessage) else ascii(row.message)
        key = digest(history.session_id, key if row.id is None else row.id, content)
        try:
            draft = draft_of(key, row.message if isinstance(row.message, BaseMessage) else decode_row(row.message))
        except InvalidInput as error:
            report.unreadable.append(Note(where, str(error)))
            continue
        turn_id = key if is_from_user(draft.body) or not messages else messages[-1].turn_id
        messages.append(_Message(where, turn_id, row.at, draft, row.id if isinstance(row.id, str) else None))
    return messages


def _copy(target: Target, writer: Writer, messages: list[_Message]) -> None:
    report, place = target.report, (writer.user, writer.session)
    state = state_of(target.runtime, *place)
    exists = state is not None
    turn_ids = {message.turn_id for message in messages} if exists else ()
    stored = {key for turn_id in turn_ids for key in target.runtime.sessions.seqs(*place, turn_id)}
    if exists and any(message.id and message.draft.key not in stored for message in messages):
        # An agent that has both the store and the checkpointer saves these messages itself.
        ids = {decode(row.body).id for row in writer.conversation().rows(every_branch=True)}
        stored |= {message.draft.key for message in messages if message.id and message.id in ids}
    start = max((count for count, message in enumerate(messages, 1) if message.draft.key in stored), default=0)
    for message in messages[:start]:
        if message.draft.key in stored:
            report.unchanged["messages"] += 1
        else:
            report.kept.append(Note(message.where, "it is left out, as the store has deleted it or gone past it"))
    new = messages[start:]
    report.added["messages"] += len(new)
    (report.added if not exists else report.updated if new else report.unchanged)["conversations"] += 1
    if not target.dry_run:
        for (turn_id, at), together in itertools.groupby(new, lambda message: (message.turn_id, message.at)):
            # Listings then show when it was last spoken in. A lifetime, if it has one, starts with the import.
            backdated = at is not None and (state is None or (state.expires_at is None and state.updated_at <= at))
            writer.append(turn_id, [one.draft for one in together], Stamp(at), complete=True, backdated=backdated)
