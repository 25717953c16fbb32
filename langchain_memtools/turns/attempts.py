"""Inputs that began a turn and got no reply.

A hand-built graph stores nothing before its save node, a history nothing before the reply, and no adapter stores what
a guardrail blocks. This is then the only sign that a message which a client sends again as history has failed, and
would fail the new turn too. Only checksums are kept. A checkpointer's thread has them in its state too.
"""

import threading
from collections import OrderedDict
from collections.abc import Collection, Sequence
from weakref import WeakKeyDictionary

from langchain_core.messages import BaseMessage

from langchain_memtools.conversations.codec import wording
from langchain_memtools.conversations.conversation import split_turns
from langchain_memtools.conversations.reconcile import given_up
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

    def passed(self, turn: TurnState) -> None:
        place, typed = _attempt(turn)
        if failed := turn.get("failed"):
            turn["failed"] = [one for one in failed if tuple(one[-1:]) != typed[-1:]]
        with self._lock:
            self._saves_replies = True
            if others := [one for one in self._open.pop(place, ()) if one[-1:] != typed[-1:]]:
                self._open[place] = others

    def failed_on_thread(self, turn: TurnState, previous: TurnState | None, inputs: Sequence[BaseMessage]) -> None:
        """A thread's checkpoints tell whether its last turn failed on those inputs, or was only paused."""
        if inputs:
            typed = previous.get("typed", {}) if previous else {}
            self.begun(turn | {"typed": {str(m.id): typed.get(str(m.id), wording(m)) for m in inputs}})
        known = [*map(tuple, previous.get("failed", ()) if previous else ()), *self._open.get(_attempt(turn)[0], ())]
        if known:
            turn["failed"] = [*map(list, dict.fromkeys(known))][-_INPUTS:]

    def shown_in(self, turn: TurnState, said: Sequence[BaseMessage], unsaved: Collection[str | None]) -> list[str]:
        """The ids of the failed inputs before the newest message, with any error that the client shows as a reply."""
        attempts: Sequence[Sequence[int]] = turn.get("failed") or self._open.get(_attempt(turn)[0]) or ()
        earlier = [one.messages for one in split_turns(said)][1:] if attempts else []
        # Until a reply has been saved, the program may be one that saves none, and a reply may well be real.
        is_sure = self._saves_replies or "failed" in turn
        suspects = [one for one in earlier if len(one) == 1 or (is_sure and one[0].id in unsaved)]
        failed = given_up(attempts, {wording(one[0]) for one in suspects})
        return [str(message.id) for one in suspects if wording(one[0]) in failed for message in one]


def _attempt(turn: TurnState) -> tuple[tuple[object, ...], tuple[int, ...]]:
    return (turn.get("tenant"), turn["user"], turn["session"]), tuple(turn.get("typed", {}).values())


_of_store: WeakKeyDictionary[Runtime, Attempts] = WeakKeyDictionary()


def attempts_on(runtime: Runtime) -> Attempts:
    return _of_store.get(runtime) or _of_store.setdefault(runtime, Attempts())
