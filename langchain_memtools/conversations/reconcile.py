"""Lines up the messages that a run was given with those that are stored, so that none is saved twice or dropped.

A run may be given only its new input, a history that a client sent again (whole or trimmed, with or without ids), or
the turn of another agent in the same graph. Turns are matched by their user message, as clients often reword replies
or leave out tool calls.
"""

import difflib
import itertools
import re
from collections.abc import Iterable, Iterator, Sequence, Set
from functools import cached_property
from typing import NamedTuple

from langchain_core.messages import BaseMessage

from langchain_memtools.conversations.codec import decode, typed_wording, wording
from langchain_memtools.conversations.conversation import split_turns
from langchain_memtools.conversations.stored import rows_by_turn
from langchain_memtools.storage.contract import PENDING, SAID, MessageRow

_GIVEN_COMPARED = 12  # turns
_RECENT = 32  # stored turns that are tried before the whole conversation is
_SURE_RUN = 3  # this many turns in a row are no coincidence
# How well two turns match. The same question counts one more for the same reply, and one more for the same id.
_NO_MATCH, _REWORDED, _SAME_QUESTION, _SAME_EXCHANGE = range(4)
_LEFT_OUT = re.compile(r"\[[^][]*]|<[^<>]*>|\*{3}|█|…|\.{3}")  # how programs mark what they redact or cut


class Exchange:
    """A user message and its replies. `rows` are theirs, if they come from a store."""

    def __init__(self, messages: Sequence[BaseMessage], rows: Sequence[MessageRow] = ()) -> None:
        self.first, *self.replies = messages
        self.rows = rows
        self.unanswered = bool(rows) and rows[0].status != SAID

    @cached_property
    def wordings(self) -> set[int]:
        """Of the user's message: as stored, and as typed if a guardrail changed it."""
        typed = typed_wording(self.rows[0].body) if self.rows else None
        return {wording(self.first)} if typed is None else {wording(self.first), typed}

    @cached_property
    def _reply_marks(self) -> set[object]:
        return {mark for reply in self.replies for mark in _marks(reply)}

    def holds(self, reply: BaseMessage) -> bool:
        return not self._reply_marks.isdisjoint(_marks(reply))

    def match(self, given: "Exchange") -> int:
        answered = any(map(self.holds, given.replies))
        if self.first.type != given.first.type:
            return _NO_MATCH
        if self.wordings & given.wordings:
            return _SAME_QUESTION + answered + _same_id(self.first, given.first)
        if not answered:
            return _NO_MATCH
        # The message may have been redacted or added to, in a place that keeps no record of how it was typed.
        if not _is_by_hand(self.first.text, given.first.text):
            return _REWORDED
        ours, theirs = (message.text.split()[:200] for message in (self.first, given.first))
        return _REWORDED if difflib.SequenceMatcher(None, ours, theirs).ratio() >= 0.5 else _NO_MATCH


def _marks(reply: BaseMessage) -> list[object]:
    return [*([reply.id] if reply.id else []), *([wording(reply)] if reply.text.strip() else [])]


def _same_id(stored: BaseMessage, given: BaseMessage) -> bool:
    return stored.id is not None and stored.id == given.id


def stored_exchanges(newest_first: Iterable[MessageRow]) -> Iterator[Exchange]:
    return (Exchange([decode(row.body) for row in rows], rows) for rows in rows_by_turn(newest_first))


def listed_exchanges(messages: Sequence[BaseMessage]) -> Iterator[Exchange]:
    return (Exchange(turn.messages) for turn in split_turns(messages))


class Alignment(NamedTuple):
    unsaved: list[BaseMessage]
    """The given messages that are new, in order."""
    joined: Exchange | None = None
    """The stored turn, if the newest given turn is that very turn and not another in the same words."""
    dropped: Exchange | None = None
    """The first stored turn that comes after all that the sender shows, if the sender has surely gone back."""
    fit: tuple[int, int] = (-_GIVEN_COMPARED, _NO_MATCH)
    """Higher for a better match: how near the end of the given turns it is, and how close."""
    edited: bool = False
    """The unsaved messages begin with an edit of a stored one."""

    @property
    def anchored(self) -> bool:
        return self.fit[1] != _NO_MATCH

    @property
    def exact(self) -> bool:
        return self.fit >= (0, _SAME_EXCHANGE)


def align(
    messages: Sequence[BaseMessage], stored: Iterator[Exchange], turn_id: str | None = None, unguarded: bool = False
) -> Alignment:
    """`stored` comes newest first. `turn_id` names the turn under way, which another agent may have begun to save.

    With `unguarded`, a reply that was never saved was not blocked either: its user stopped it, and it counts.
    """
    given = list(listed_exchanges(messages))
    held = list(itertools.islice(stored, _RECENT))
    if not given or not held:
        return Alignment(list(messages))
    newest, *earlier = given
    if joined := _joined(newest, held, turn_id):
        return joined
    shown = {mark for turn in earlier if not (unguarded and _was_stopped(turn, held)) for mark in turn.wordings}
    failed = given_up(_attempts(held), shown)
    # If it is only another try at that turn which failed, the reply that the sender shows is on another branch.
    passed_over = any(turn.replies and _failed_before(turn, held, failed) for turn in earlier[:1])
    earlier = [turn for turn in earlier if not _failed_before(turn, held, failed) and not _is_stray_reply(turn, held)]
    anchor = _anchor(earlier, held)
    if any(turn.replies for turn in earlier) and not (anchor and anchor.sure):
        anchor = _anchor(earlier, [*held, *stored])
    if anchor is None:
        return Alignment(_messages_of([newest, *earlier]))
    unsaved = _new_replies(anchor.exchange, earlier[anchor.age]) + _messages_of([newest, *earlier[: anchor.age]])
    return Alignment(unsaved, None, anchor.following, (-anchor.age - passed_over, anchor.match))


def _joined(newest: Exchange, held: Sequence[Exchange], turn_id: str | None) -> Alignment | None:
    """The same message object may be sent again as a new turn, so its id alone does not make it the stored turn."""
    for age, exchange in enumerate(held):
        if _same_id(exchange.first, newest.first) and exchange.wordings & newest.wordings:
            ids = {reply.id for reply in exchange.replies} - {None}
            known = max((count for count, reply in enumerate(newest.replies, 1) if reply.id in ids), default=0)
            if known or not (age or exchange.replies) or any(row.turn_id == turn_id for row in exchange.rows):
                return Alignment(newest.replies[known:], exchange, fit=(0, _SAME_EXCHANGE))
    return None


def given_up(attempts: Iterable[Sequence[int]], shown: Set[int]) -> set[int]:
    """Of the wordings of inputs that got no reply, those that the sender has moved on from and shows as history.

    An input may be several messages. Until the last of them is history, the others are being tried again.
    """
    return {mark for attempt in attempts if not shown.isdisjoint(attempt[-1:]) for mark in attempt}


def _attempts(held: Sequence[Exchange]) -> Iterator[list[int]]:
    """Each input that got no reply, both as it is stored and as it was typed."""
    unanswered = (one for one in reversed(held) if one.unanswered)
    for _, group in itertools.groupby(unanswered, lambda one: one.rows[0].turn_id):
        *others, last = group
        yield from ([*(mark for one in others for mark in one.wordings), ending] for ending in last.wordings)


def _was_stopped(turn: Exchange, held: Sequence[Exchange]) -> bool:
    """Whether the sender shows the start of a reply to a message on which nothing is known to have failed."""
    tries = [one.rows[0].status for one in held if one.unanswered and one.wordings & turn.wordings]
    return bool(turn.replies) and tries[:1] == [PENDING]


def _failed_before(turn: Exchange, held: Sequence[Exchange], failed: set[int]) -> bool:
    """A client may go on showing a message that got no reply, perhaps with an error message of its own."""
    if not turn.wordings & failed:
        return False
    return not (turn.replies and any(one.wordings & turn.wordings and not one.unanswered for one in held))


def _is_stray_reply(turn: Exchange, held: Sequence[Exchange]) -> bool:
    """A trimmed history may begin in the middle of a stored turn."""
    return turn.first.type != "human" and any(e.holds(m) for e in held for m in (turn.first, *turn.replies))


class _Anchor(NamedTuple):
    """The newest given turn that is stored."""

    age: int
    exchange: Exchange
    match: int
    following: Exchange | None
    sure: bool


def _anchor(given: Sequence[Exchange], stored: Sequence[Exchange]) -> _Anchor | None:
    answered = [exchange for exchange in stored if not exchange.unanswered]
    for age, turn in enumerate(given[:_GIVEN_COMPARED]):
        best: tuple[int, _Anchor] | None = None
        for place, exchange in enumerate(answered):
            pairs = zip(answered[place : place + _GIVEN_COMPARED], given[age:], strict=False)
            run = list(itertools.takewhile(bool, (held.match(one) for held, one in pairs)))
            if not run:
                continue
            from_start = age + len(run) == len(given) and place + len(run) == len(answered)
            # Short messages recur, so further back than the newest turn it takes more than the same question.
            convincing = run[0] >= _SAME_EXCHANGE or (run[0] == _SAME_QUESTION and (len(run) > 1 or from_start))
            # A trimmed history ends on the newest turn, so among equal matches the newest wins.
            if (convincing or not place) and (best is None or sum(run) > best[0]):
                # A sender that leaves out replies shows nothing. An input of two messages has none to its first.
                shown = given[age : age + (1 if exchange.replies else len(run))]
                went_back = place and turn.first.type == "human" and any(one.replies for one in shown)
                sure = len(run) >= _SURE_RUN or not place
                best = sum(run), _Anchor(age, exchange, run[0], answered[place - 1] if went_back else None, sure)
        if best:
            return best[1]
    return None


def _new_replies(stored: Exchange, given: Exchange) -> list[BaseMessage]:
    """What the sender has after the stored turn's last reply. Another wording of that reply is not new."""
    if not stored.replies:
        return given.replies
    last = set(_marks(stored.replies[-1]))
    end = max((count for count, reply in enumerate(given.replies, 1) if last.intersection(_marks(reply))), default=None)
    # Agents side by side store their steps in another order than their graph lists them in.
    ids = {reply.id for reply in stored.replies} - {None}
    return [] if end is None else [reply for reply in given.replies[end:] if reply.id not in ids]


class Edit(NamedTuple):
    place: int  # of the edited message, in the history
    stored: Exchange


def edited_in_place(history: Sequence[BaseMessage], newest_first: Iterable[Exchange]) -> Edit | None:
    """The first user message of a history that has taken the place of a stored one, while its reply has stayed."""
    stored = list(newest_first)
    # Some clients number messages by their place in the request, so there the same id may be another message.
    said_before = {mark for exchange in stored for mark in exchange.wordings}
    held = [exchange for exchange in reversed(stored) if exchange.first.type == "human" and not exchange.unanswered]
    turns = list(itertools.islice(split_turns(history), 2 * len(stored)))[::-1]
    given = [Exchange(turn.messages) for turn in turns]

    def has_same_neighbour(n: int, place: int) -> bool:
        beside = [
            (held[place + by], given[n + by])
            for by in (-1, 1)
            if 0 <= n + by < len(given) and 0 <= place + by < len(held)
        ]
        return any(ours.match(theirs) >= _SAME_EXCHANGE for ours, theirs in beside)

    for n, turn in enumerate(given):
        if turn.first.type != "human" or turn.wordings & said_before:
            continue
        for place, exchange in enumerate(held):
            if _same_id(exchange.first, turn.first) or (
                any(map(exchange.holds, turn.replies))
                and has_same_neighbour(n, place)
                and _is_by_hand(exchange.first.text, turn.first.text)
            ):
                return Edit(turns[n].position[0] - 1, exchange)
    return None


def _is_by_hand(stored: str, given: str) -> bool:
    """Not if a program has cut, added to or redacted one of the two."""
    return given.strip() not in stored and _LEFT_OUT.findall(stored) == _LEFT_OUT.findall(given)


def _messages_of(newest_first: Sequence[Exchange]) -> list[BaseMessage]:
    return [message for turn in reversed(newest_first) for message in (turn.first, *turn.replies)]
