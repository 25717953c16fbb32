"""Decides, as a turn begins, whose it is and which of the run's messages are its own."""

import secrets
from collections.abc import Sequence
from typing import Any
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from langchain_core.messages import BaseMessage
from langchain_core.runnables import RunnableConfig

from langchain_memtools import upstream
from langchain_memtools.conversations.codec import wording
from langchain_memtools.conversations.reconcile import Alignment
from langchain_memtools.conversations.writing import digest
from langchain_memtools.errors import InvalidInput
from langchain_memtools.steps import Steps
from langchain_memtools.turns import following
from langchain_memtools.turns.attempts import Attempts
from langchain_memtools.turns.identity import Identity, given_value
from langchain_memtools.turns.state import SPARED, TurnState, live_start, said_in, stored_id
from langchain_memtools.turns.threads import Thread
from langchain_memtools.turns.transcripts import Transcript


def new_turn(
    messages: Sequence[BaseMessage], who: Identity, group: bool, config: RunnableConfig, context: Any = None
) -> TurnState:
    thread, step = Thread.of(config), upstream.root_step(config) if upstream.is_subgraph(config) else None
    # Agents that one step of a graph starts side by side, on the same input, share a turn.
    name = digest(step, messages[-1].id) if step and messages else secrets.token_hex(9)
    turn = TurnState(
        id=(thread.mark if thread else "") + name,
        tenant=who.tenant_id,
        user=who.user_id,
        session=who.session_id,
        group=group,
        extract=given_value("extract", config, context) is not False,
        before=None,
        inputs=[],
        stored=[],
        run=secrets.token_hex(6),
        timezone=_checked_timezone(given_value("timezone", config, context)),
        shared=bool(step),
    )
    begin_at(turn, messages, live_start(messages))
    return turn


def _checked_timezone(given: object) -> str | None:
    try:
        return None if given is None else ZoneInfo(str(given)).key
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise InvalidInput(f'timezone must be a name such as "America/Denver", not {given!r:.60}.') from None


def begin_at(turn: TurnState, messages: Sequence[BaseMessage], start: int) -> None:
    turn["before"] = messages[start - 1].id if start else None
    turn["first"] = [message.id for message in messages[: min(start, SPARED)] if message.id]
    inputs = {m.id: m for m in messages[start:] if m.id and m.type in ("human", "system")}
    turn["inputs"] = list(inputs)
    turn["typed"] = {id: wording(message) for id, message in inputs.items() if message.type == "human"}


def _place_of(messages: Sequence[BaseMessage], message_id: str | None) -> int | None:
    wanted = stored_id(message_id)
    return next((n for n in range(len(messages) - 1, -1, -1) if stored_id(messages[n].id) == wanted), None)


def _bounds(messages: Sequence[BaseMessage], previous: TurnState | None) -> tuple[int, int]:
    """Where the messages begin that no earlier turn on the thread has seen, and where the new turn's input does."""
    start = live_start(messages)
    if previous is None:
        return 0, start
    # The input of a turn that failed is still at the end of the thread, just before the new one.
    while start < len(messages) - 1 and messages[start].id in previous["inputs"]:
        start += 1
    last = _place_of(messages, previous.get("last") or "")
    # What the thread kept of earlier turns was saved at the time. If it has been deleted since, it stays so.
    unseen = start if last is None else last + 1
    if last is None and (brought := previous.get("brought")):  # that turn was stopped before it could save them
        unseen = min((place for place, m in enumerate(messages) if stored_id(m.id) in brought), default=unseen)
    return unseen, max(start, unseen)  # a run may bring no new user message


def catch_up(
    transcript: Transcript,
    messages: Sequence[BaseMessage],
    previous: TurnState | None,
    thread: Thread | None,
    attempts: Attempts,
) -> Steps[tuple[list[BaseMessage], list[BaseMessage]]]:
    """Puts the transcript on the turn's branch. Gives the earlier messages that it lacks, and those an edit ended."""
    turn, obsolete, writer = transcript.turn, [], transcript.branching
    unseen, start = _bounds(messages, previous)
    redone = None
    if writer and thread:
        said = said_in(messages)
        count = len(said_in(messages[:start]))
        yield from following.follow_time_travel(writer, thread, said, count, previous, turn["id"])
        redone = yield from following.follow_updates(writer, thread, said, previous)
    elif previous and not turn["group"] and unseen == len(messages):
        # A history has no branches, but a message that was edited by its id must still be answered.
        redone = next(
            (m for m in following.changed_since(previous.get("seen", ""), messages) if m.type == "human"), None
        )
    if redone and (place := _place_of(messages, redone.id)) is not None:
        unseen = place
        # A user message at the end is no new input if it is the edited one, or that of a turn which failed.
        last = messages[-1]
        if redone.type == "human" and (last.type != "human" or last is redone or transcript.may_hold([last])):
            start, obsolete, messages = place, list(messages[place + 1 :]), messages[: place + 1]
    said = said_in(messages[unseen:])
    found = Alignment(said) if redone else (yield from _aligned(transcript, said, thread))
    if failed := attempts.shown_in(turn, said, {message.id for message in found.unsaved}):
        found = found._replace(unsaved=[message for message in found.unsaved if message.id not in failed])
        turn["unwanted"] += failed
    start = _settle(turn, messages, start, found)
    if thread is None and not found.joined:
        attempts.begun(turn)
    live = {message.id for message in messages[start:]}
    earlier = [message for message in found.unsaved if message.id not in live]
    turn["edited"] = bool(redone) or found.edited
    # A subgraph cannot tell what its parent's thread has yet to save from what has been deleted from the store.
    if earlier and thread and not (thread.is_own or redone) and transcript.may_have_deleted(found):
        return [], obsolete
    return earlier, obsolete


def _aligned(transcript: Transcript, said: list[BaseMessage], thread: Thread | None) -> Steps[Alignment]:
    writer, turn = transcript.branching, transcript.turn
    if len(said) < 2 and not turn.get("shared") and not transcript.may_hold(said):
        return Alignment(said)
    if writer and (shown := said if thread is None or thread.is_own else following.resent_into(writer, said)):
        return (yield from following.follow_client(writer, shown, turn))
    return (yield from transcript.aligned(said))


def _settle(turn: TurnState, messages: Sequence[BaseMessage], start: int, found: Alignment) -> int:
    """Notes where the turn begins and what of it is stored already, and gives the former."""
    unsaved = {message.id for message in found.unsaved}
    if found.joined is None:
        # A user message just before the input may belong to a stored turn, which failed or was never answered.
        known = [
            n for n in range(start, len(messages) - 1) if messages[n].type == "human" and messages[n].id not in unsaved
        ]
        start = max(known, default=start - 1) + 1
    elif found.joined.unanswered:
        turn["id"] = found.joined.rows[0].turn_id  # this run's reply answers it
    else:
        turn["stored"] = [message.id for message in messages[start:] if message.id and message.id not in unsaved]
    begin_at(turn, messages, start)
    return start
