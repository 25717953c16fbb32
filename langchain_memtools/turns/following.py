"""Keeps a stored conversation's current branch the one that its user sees, when a client or a thread goes back."""

import itertools
import zlib
from collections.abc import Iterable, Sequence

from langchain_core.messages import BaseMessage

from langchain_memtools.conversations.attachments import attachment_marks
from langchain_memtools.conversations.codec import decode, has_given_id, is_from_user, typed_wording, wording
from langchain_memtools.conversations.reconcile import Alignment, align, edited_in_place, stored_exchanges
from langchain_memtools.conversations.tree import Tree
from langchain_memtools.conversations.writing import Writer
from langchain_memtools.steps import Steps
from langchain_memtools.storage.contract import MessageRow
from langchain_memtools.turns.state import TurnState, is_answer, live_start
from langchain_memtools.turns.threads import Thread
from langchain_memtools.turns.upkeep import change

_SPAN = 128  # messages
_BRANCHES_TRIED = 16
_MARK = 12  # characters for each message in a snapshot


def _mark(message: BaseMessage) -> str:
    said = wording(message) + sum(attachment_marks(message))
    return f"{zlib.crc32(str(message.id).encode('utf-8', 'replace')):08x}{said & 0xFFFF:04x}"


def snapshot(said: Sequence[BaseMessage], at_start: str = "") -> str:
    """It also keeps what has left since the snapshot `at_start`, which `update_state` may have removed in a pause."""
    marks = list(map(_mark, said))
    ids = {mark[:8] for mark in marks}
    return "".join([*(mark for mark in _marks(at_start) if mark[:8] not in ids), *marks])


def _marks(seen: str) -> list[str]:
    return [seen[start : start + _MARK] for start in range(0, len(seen), _MARK)]


def changed_since(seen: str, said: Sequence[BaseMessage]) -> list[BaseMessage]:
    """The messages that kept their id but not their words."""
    marks = set(_marks(seen))
    ids = {mark[:8] for mark in marks}
    return [message for message in said if (mark := _mark(message)) not in marks and mark[:8] in ids]


def _reworded(row: MessageRow, message: BaseMessage) -> bool:
    """Not if a client is only sending again, as it was typed, what a guardrail changed, or has left a file out."""
    stored = decode(row.body)
    if wording(message) == wording(stored):
        return not attachment_marks(message) <= attachment_marks(stored)
    return wording(message) != typed_wording(row.body)


def _row_of(writer: Writer, message_id: str | None) -> MessageRow | None:
    """On the current branch if it is there, else the newest."""
    rows = writer.conversation().rows_with_id(message_id) if message_id else []
    return max(rows, key=lambda row: (row.aside is None, row.seq), default=None)


def _rewind(writer: Writer, row: MessageRow) -> Steps[bool]:
    return change(writer, lambda tree: tree.rewinding(row.seq))


def follow_client(writer: Writer, said: Sequence[BaseMessage], turn: TurnState) -> Steps[Alignment]:
    """Switches or goes back to the branch that a client's history shows."""
    conversation = writer.conversation()
    again: Iterable[MessageRow]
    rows, again = itertools.tee(conversation.rows(_SPAN))
    found = align(said, stored_exchanges(rows), turn["id"], turn.get("unguarded", False))
    if not found.exact and any(message.type == "ai" for message in said) and conversation.state:
        tree = Tree(conversation)
        ends = sorted((rows[-1].seq for rows in tree.branches.values()), reverse=True)[:_BRANCHES_TRIED]
        others = {end: align(said, stored_exchanges(tree.path(end))) for end in ends}
        best = max(others, key=lambda end: others[end].fit, default=None)
        if best and others[best].fit > found.fit:
            yield from change(writer, lambda tree: tree.switching(best))
            found, again = others[best], writer.conversation().rows(_SPAN)
    history = said[: live_start(said)]
    if history and (edit := edited_in_place(history, stored_exchanges(itertools.islice(again, _SPAN)))):
        yield from _rewind(writer, edit.stored.rows[0])
        return Alignment(list(said[edit.place :]), edited=True)
    if found.dropped:
        yield from _rewind(writer, found.dropped.rows[0])
    elif not found.joined:
        yield from _follow_edit(writer, [message for message in found.unsaved if message.type == "human"][-1:])
    return found


def _follow_edit(writer: Writer, inputs: Sequence[BaseMessage]) -> Steps[None]:
    """A user message that has the id of a stored one, and other words, is an edit of it."""
    for message in inputs:
        row = _row_of(writer, message.id) if has_given_id(message) else None
        if row and row.aside is None and _reworded(row, message):
            yield from _rewind(writer, row)


def resent_into(writer: Writer, thread: Sequence[BaseMessage]) -> Sequence[BaseMessage]:
    """A client's whole history, which lacked ids and so was added after the thread's own copy of it. Else nothing."""
    newest = {decode(row.body).id for row in itertools.islice(writer.conversation().rows(8), 8)}
    end = max((count for count, message in enumerate(thread, 1) if message.id in newest), default=0)
    added = thread[end:]
    starts_over = end and len(added) > 2 and added[-1].type == "human" and wording(added[0]) == wording(thread[0])
    return added if starts_over else ()


def follow_time_travel(
    writer: Writer, thread: Thread, said: Sequence[BaseMessage], start: int, previous: TurnState | None, turn_id: str
) -> Steps[None]:
    """If the thread's last stored turn is no longer in its state, ends the conversation where the state does."""
    rows = itertools.islice(writer.conversation().rows(8, every_branch=True), _SPAN)
    on_thread = (row for row in rows if row.turn_id.startswith(thread.mark) and row.turn_id != turn_id)
    if (last := next(on_thread, None)) is None:
        return
    last_id = decode(last.body).id
    if any(message.id == last_id for message in said) or (
        previous and previous.get("last") and previous["id"] == last.turn_id
    ):
        return
    # A checkpointer that has lost the thread, or a parent graph that never got the steps of a failed run, is no sign.
    asked = next((decode(row.body).id for row in on_thread if is_from_user(row.body)), None)
    is_gone = not is_from_user(last.body) and asked and all(message.id != asked for message in said)
    if not (yield from thread.has_held({last_id, asked} if is_gone else {last_id})):
        return
    found = (_row_of(writer, message.id) for message in reversed(said[max(start - _SPAN, 0) : start]))
    if anchor := next(filter(None, found), None):
        yield from change(writer, lambda tree: tree.ending_at(anchor.seq))
    elif previous is None and not start and (thread.is_own or any(_row_of(writer, m.id) for m in said[:1])):
        yield from change(writer, lambda tree: tree.ending_at(0))


def _without_shown_reply(cut_off: list[MessageRow], said: Sequence[BaseMessage]) -> list[MessageRow]:
    """The rows come newest first. The oldest may end a turn whose reply the thread has under a client's own id."""
    later = max((count for count, row in enumerate(cut_off, 1) if is_from_user(row.body)), default=0)
    shown = {wording(message) for message in said[: live_start(said)][-1:] if is_answer(message)}
    return cut_off[:later] if any(wording(decode(row.body)) in shown for row in cut_off[later:][:1]) else cut_off


def follow_updates(
    writer: Writer, thread: Thread, said: Sequence[BaseMessage], previous: TurnState | None
) -> Steps[BaseMessage | None]:
    """Sets aside what was removed from the thread or reworded, and gives the message from which to save it again.

    A graph may trim its own state, so a missing message counts only if `update_state` removed it, or if the thread was
    cut back to an earlier message.
    """
    present = {message.id: message for message in said}
    changed: list[BaseMessage] = []
    cut_off: list[MessageRow] = []
    if previous and "seen" in previous:
        changed = changed_since(previous["seen"], said)
        now = {mark[:8] for mark in map(_mark, said)}
        kept = [mark[:8] in now for mark in _marks(previous["seen"])]
        if all(kept) and not changed:
            return None
        if any(kept) and not kept[-1]:
            ours = (row for row in writer.conversation().rows(_SPAN) if row.turn_id.startswith(thread.mark))
            cut_off = list(itertools.takewhile(lambda row: decode(row.body).id not in present, ours))
            cut_off = _without_shown_reply(cut_off, said)
    elif thread.is_own and (previous is None or "saved" in previous):  # memory nodes may have shortened what it holds
        return None
    else:  # a subgraph keeps no snapshot, nor does a turn that never ended, so the thread is compared with the store
        recent = itertools.islice(writer.conversation().rows(_SPAN), _SPAN)
        stored = [(row, decode(row.body).id) for row in recent if row.visible and thread.may_have_saved(row.turn_id)]
        changed = [present[id] for row, id in reversed(stored) if id in present and _reworded(row, present[id])]
        if not changed and all(id in present for _, id in stored):
            return None
    by_hand = yield from thread.updated_by_hand()
    removed = [row for id in by_hand - present.keys() if (row := _row_of(writer, id)) and row.aside is None] + cut_off
    if removed:
        yield from change(writer, lambda tree: tree.setting_aside([row.seq for row in removed]))
    for message in changed:
        row = _row_of(writer, message.id) if message.type == "human" or message.id in by_hand else None
        if row and row.aside is None and _reworded(row, message):
            yield from _rewind(writer, row)
            return message
    # With its reply removed and nothing new after it, the last user message is being asked again.
    if removed and said and said[-1].type == "human" and (row := _row_of(writer, said[-1].id)) and row.visible:
        yield from _rewind(writer, row)
        return said[-1]
    return None
