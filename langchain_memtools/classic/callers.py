"""Recognises the two LangChain callers that treat a history as a list which only they can change.

Neither says who it is, so the call stack is the only evidence. A caller that is not recognised gets plain reads and
writes, as from any other database-backed history.
"""

import inspect
from collections import OrderedDict
from collections.abc import Sequence
from types import FrameType

from langchain_core.messages import BaseMessage

_SAVING = frozenset(("save_context", "asave_context", "prune", "aprune"))
_RUN_STARTS = frozenset(("_enter_history", "_aenter_history"))
_RUN_ENDS = frozenset(("_exit_history", "_aexit_history"))
_OPEN_RUNS = 64  # a run that fails never ends, so its entry has to age out


def saving_memory(history: object) -> FrameType | None:
    """The call under way in which a classic memory saves a turn to this history, or prunes it."""
    frame = inspect.currentframe()
    while frame:
        if frame.f_code.co_name in _SAVING and getattr(frame.f_locals.get("self"), "chat_memory", None) is history:
            return frame
        frame = frame.f_back
    return None


class OpenRuns:
    """What each run of `RunnableWithMessageHistory` was given.

    To find its new input, a run reads the history again as it ends and skips that many messages. If the length has
    changed, by another run, a new summary or expiry, it would drop its input or save old messages again.
    """

    def __init__(self) -> None:
        self._given: OrderedDict[int, list[BaseMessage]] = OrderedDict()

    def note(self, caller: FrameType, messages: list[BaseMessage]) -> None:
        if caller.f_code.co_name not in _RUN_STARTS:
            return
        # With that key, the history is kept apart from the input and is not read again.
        if not getattr(caller.f_locals.get("self"), "history_messages_key", None):
            self._given[id(messages)] = messages
            if len(self._given) > _OPEN_RUNS:
                self._given.popitem(last=False)

    def given_to(self, caller: FrameType) -> list[BaseMessage] | None:
        """If the caller is a run that is ending, the messages that it began with."""
        if caller.f_code.co_name not in _RUN_ENDS:
            return None
        sent = caller.f_locals.get("input_messages", ())
        given = max((one for one in list(self._given.values()) if _leads(one, sent)), key=len, default=None)
        self._given.pop(id(given), None)
        return given


def _leads(given: Sequence[BaseMessage], sent: Sequence[BaseMessage]) -> bool:
    # By value, since a traced run's messages have been serialised and loaded again.
    return len(given) <= len(sent) and all(
        (one.type, one.text) == (other.type, other.text) for one, other in zip(given, sent, strict=False)
    )
