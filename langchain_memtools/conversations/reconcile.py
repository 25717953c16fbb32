"""Works out which messages in a run's state are already stored, so that none is saved twice and none is dropped.

State may hold only the new input, a checkpointer's whole thread, a history that the client sent again, or the turn
of another agent in the same graph.
"""

import itertools
from collections.abc import Sequence

from langchain_core.messages import BaseMessage

from langchain_memtools.conversations.conversation import Conversation, split_turns

_TURNS_COMPARED = 12


def _alike(stored: BaseMessage, given: BaseMessage) -> bool:
    # In a group, the stored side carries its speaker's name.
    return stored.type == given.type and (stored.text == given.text or stored.text.endswith(f": {given.text}"))


def stored_count(messages: Sequence[BaseMessage], conversation: Conversation) -> int:
    """How many of the messages, from the first, the conversation already holds."""
    recent = [turn.messages for turn in itertools.islice(conversation.raw_turns(16), _TURNS_COMPARED)]
    for age, turn in enumerate(itertools.islice(split_turns(messages), _TURNS_COMPARED)):
        first, *replies = turn.messages
        # The turn itself comes before a newer one in the same words, which an agent alongside may have just begun.
        candidates = sorted(enumerate(recent), key=lambda aged: not conversation.same(aged[1][0], first))
        for stored_age, (stored_first, *stored_replies) in candidates:
            if age:
                # A finished turn may have come back from a client with its ids gone.
                opens = conversation.same(stored_first, first) or (_alike(stored_first, first) and bool(replies))
                found = [any(conversation.same(s, r) or _alike(s, r) for s in stored_replies) for r in replies]
                matches = opens and (any(found) or not replies or not stored_replies)
            else:
                # The same words may be said again, and the same message object sent again. So this is the stored
                # turn only if a reply is the same too, or that turn is the newest and still awaits its first.
                found = [any(conversation.same(s, r) for s in stored_replies) for r in replies]
                awaiting = not (stored_age or stored_replies)
                matches = conversation.same(stored_first, first) and (any(found) or awaiting)
            if matches:
                return turn.position[0] + max((place for place, hit in enumerate(found, 1) if hit), default=0)
    return 0


def live_start(messages: Sequence[BaseMessage]) -> int:
    """Where the newest turn's input begins: its last user message, and any user or system messages just before."""
    start = next((place for place in range(len(messages) - 1, -1, -1) if messages[place].type == "human"), 0)
    while start and messages[start - 1].type in ("human", "system"):
        start -= 1
    return start
