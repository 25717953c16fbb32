"""Inputs that began a turn in this process and got no reply.

A hand-built graph stores nothing before its save node, a history nothing before the reply, and no adapter stores what
a guardrail blocks. Without a checkpointer, this is then the only sign that a message which a client sends again as
history has failed, and would fail the new turn too. Only checksums are kept.
"""

import threading
from collections import OrderedDict
from collections.abc import Collection, Sequence
from weakref import WeakKeyDictionary

from langchain_core.messages import BaseMessage

from langchain_memtools.conversations.codec import wording
from langchain_memtools.conversations.conversation import split_turns
from langchain_memtools.forks import ForkAware
from langchain_memtools.runtime import Runtime
from langchain_memtools.turns.state import TurnState

_CONVERSATIONS = 10_000
_INPUTS = 32  # of each


class Attempts(ForkAware):
    def __init__(self) -> None:
        super().__init__()
        self._open: OrderedDict[tuple[object, ...], list[tuple[int, ...]]] = OrderedDict()
        self._saves_replies = False
        self._lock = threading.Lock()

    def after_fork(self) -> None:
        self._lock = threading.Lock()

    def begun(self, turn: TurnState) -> None:
        place, typed = _attempt(turn)
        with self._lock:
            self._open[place] = [*(one for one in self._open.pop(place, ()) if one != typed), typed][-_INPUTS:]
            if len(self._open) > _CONVERSATIONS:
                self._open.popitem(last=False)

    def answered(self, turn: TurnState) -> None:
        place, typed = _attempt(turn)
        with self._lock:
            self._saves_replies = True
            if others := [one for one in self._open.pop(place, ()) if one[-1:] != typed[-1:]]:
                self._open[place] = others

    def shown_in(self, turn: TurnState, said: Sequence[BaseMessage], unsaved: Collection[str | None]) -> list[str]:
        """The ids of the failed inputs before the newest message, with any error that the client shows as a reply."""
        attempts = self._open.get(_attempt(turn)[0])
        earlier = [one.messages for one in split_turns(said)][1:] if attempts else []
        # Until a reply has been saved, the program may be one that saves none, and a reply may well be real.
        suspects = [one for one in earlier if len(one) == 1 or (self._saves_replies and one[0].id in unsaved)]
        shown = {wording(one[0]) for one in suspects}
        # An input may be several messages. Until the last of them is history, the others are being tried again.
        failed = {mark for attempt in attempts or () if shown.intersection(attempt[-1:]) for mark in attempt}
        return [str(message.id) for one in suspects if wording(one[0]) in failed for message in one]


def _attempt(turn: TurnState) -> tuple[tuple[object, ...], tuple[int, ...]]:
    return (turn.get("tenant"), turn["user"], turn["session"]), tuple(turn.get("typed", {}).values())


_of_store: WeakKeyDictionary[Runtime, Attempts] = WeakKeyDictionary()


def attempts_on(runtime: Runtime) -> Attempts:
    return _of_store.get(runtime) or _of_store.setdefault(runtime, Attempts())
