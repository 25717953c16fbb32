"""What a graph's state keeps of a turn, and how the turn's messages are found among the state's."""

import uuid
from collections.abc import Sequence
from typing import Literal, NotRequired, TypedDict

from langchain_core.messages import AIMessage, BaseMessage, ToolMessage

from langchain_memtools.conversations.repair import calls_of, is_blank
from langchain_memtools.conversations.sendable import is_filler
from langchain_memtools.conversations.writing import digest

StopReason = Literal["done", "max_iterations"]
MADE_BY_A_NODE = "memtools-"  # starts the id of a message that a graph's memory node has put in the state
SPARED = 8  # the most messages that trimming is expected to keep at the start of a state
_LOADED_REPLY = f"{MADE_BY_A_NODE}stored-"


class TurnState(TypedDict):
    """A checkpointer keeps it through a pause, and until the next turn."""

    id: str
    user: str | None
    session: str | None  # None for an agent that runs inside a tool of the conversation's owner
    group: bool
    extract: bool
    before: str | None  # the id of the message just before the turn
    inputs: list[str]  # the ids of its first messages
    stored: list[str]  # the ids of those of its messages that another run has stored
    first: NotRequired[list[str]]  # the ids of the state's first messages, if they come before the turn
    brought: NotRequired[list[str]]  # the ids of earlier messages that the run was given, until they are saved
    edited: NotRequired[bool]  # those follow an edit, and are not a history from elsewhere
    run: NotRequired[str]  # tells apart the agents that share a turn
    tenant: NotRequired[str | None]
    collection: NotRequired[str | None]  # that the agent is kept to
    timezone: NotRequired[str | None]
    shared: NotRequired[bool]  # other agents may be saving steps of the same turn
    owner: NotRequired[str]  # a mark for its replies, where a parent graph's thread has no other sign of its user
    typed: NotRequired[dict[str, int]]  # the wording of each input before any guardrail saw it
    epoch: NotRequired[str]  # of the conversation, once the turn has written to it
    last: NotRequired[str | None]  # the id of its last message, once it has ended
    seen: NotRequired[str]  # a checksum of each message that the thread held, to notice what is changed later
    at_start: NotRequired[str]  # the same, from when an agent's turn begins until it ends
    refused: NotRequired[bool]  # another user has tried to start a turn on this thread
    unwanted: NotRequired[list[str]]  # the ids of such input, and of what was blocked, still to leave the state
    failed: NotRequired[list[list[int]]]  # the wordings of each input that has failed on this thread
    unguarded: NotRequired[bool]  # no middleware can block a reply
    screened: NotRequired[bool]  # other middleware looks at the state before each model call


def live_start(messages: Sequence[BaseMessage]) -> int:
    """Where the newest turn's input begins: its last user message, and any user or system messages just before."""
    start = next((place for place in range(len(messages) - 1, -1, -1) if messages[place].type == "human"), 0)
    while start and messages[start - 1].type in ("human", "system"):
        start -= 1
    return start


def live_messages(messages: Sequence[BaseMessage], turn: TurnState) -> list[BaseMessage]:
    """If other middleware has trimmed away the turn's start, all is live but any first messages that it spared."""
    start = max((count for count, m in enumerate(messages[:SPARED], 1) if m.id in turn.get("first", ())), default=0)
    for place in range(len(messages) - 1, -1, -1):
        if messages[place].id == turn["before"] and turn["before"]:
            return list(messages[place + 1 :])
        if messages[place].id in turn["inputs"]:
            start = place
    return list(messages[start:])


def is_answer(message: BaseMessage) -> bool:
    return message.type == "ai" and not calls_of(message)


def system_messages(messages: Sequence[BaseMessage]) -> list[BaseMessage]:
    return [message for message in messages if message.type == "system"]


def is_said(message: BaseMessage) -> bool:
    """Not instructions for one run, another middleware's summary, or what memory itself put in the state."""
    made_up = is_filler(message) or message.additional_kwargs.get("lc_source") == "summarization"
    return message.type != "system" and not made_up and not (message.id or "").startswith(MADE_BY_A_NODE)


def keyed(live: Sequence[BaseMessage], stored: Sequence[str], keep_calls: bool, ended: bool) -> dict[str, BaseMessage]:
    """The messages of a turn that belong in the transcript, each under a name that stays the same on every save."""
    messages: dict[str, BaseMessage] = {}
    callers: dict[str, str | None] = {}
    for message in live:
        if not message.id:
            message.id = str(uuid.uuid4())
        calls = calls_of(message)
        callers |= {one["id"]: message.id for one in calls}
        if not is_said(message) or message.id in stored or (not keep_calls and (calls or message.type == "tool")):
            continue
        if isinstance(message, ToolMessage):
            # A result gets a new id if it is rewritten, and models use the same call id again.
            messages[digest(callers.get(message.tool_call_id), message.tool_call_id)] = message
        else:
            messages[digest(message.id)] = message
    if ended and not keep_calls and live and live[-1].type == "tool" and not is_blank(live[-1]):
        # Structured output, or a tool that answers directly.
        messages["answer"] = AIMessage(live[-1].text, id=f"answer-{live[-1].id}")
    return messages


def with_unused_ids(replies: Sequence[BaseMessage], earlier: Sequence[BaseMessage]) -> list[BaseMessage]:
    """A cache or a model may repeat an id. The reply would then replace an earlier one, or two calls share a result."""
    taken = {message.id for message in earlier}
    distinct = []
    for reply in replies:
        changes: dict[str, object] = {"id": str(uuid.uuid4())} if reply.id in taken else {}
        calls = reply.tool_calls if isinstance(reply, AIMessage) else []
        ids = [call["id"] for call in calls]
        if not all(ids) or len(set(ids)) < len(ids):
            changes["tool_calls"] = [
                call if call["id"] and call["id"] not in ids[:place] else call | {"id": f"call_{uuid.uuid4().hex[:24]}"}
                for place, call in enumerate(calls)
            ]
        distinct.append(reply.model_copy(update=changes) if changes else reply)
    return distinct


def under_loaded_id(reply: BaseMessage) -> BaseMessage:
    """A stored reply for a graph's state, where a new reply with the same id would be taken for an edit of it."""
    return reply.model_copy(update={"id": f"{_LOADED_REPLY}{reply.id}"})


def stored_id(message_id: str | None) -> str | None:
    return message_id and message_id.removeprefix(_LOADED_REPLY)


def said_in(messages: Sequence[BaseMessage]) -> list[BaseMessage]:
    """What the user, the assistant and its tools said, under the ids that it is stored with."""
    restored = (m if (id := stored_id(m.id)) == m.id else m.model_copy(update={"id": id}) for m in messages)
    return [message for message in restored if is_said(message)]
