"""The messages that a memory came from."""

from collections.abc import Sequence
from typing import NamedTuple

from langchain_memtools.conversations.codec import decode, is_from_user
from langchain_memtools.conversations.stored import is_open, public_id
from langchain_memtools.conversations.writing import digest
from langchain_memtools.memories.model import Body, StoredSource, changed_at
from langchain_memtools.runtime import Runtime
from langchain_memtools.storage.contract import MessageRow

_MOST_SOURCES = 50


class TurnKey(NamedTuple):
    """A turn in one of the user's conversations. Its messages may not be stored yet."""

    session: str
    turn_id: str


class Placed(NamedTuple):
    """A message, on any branch, with its conversation."""

    session: str
    epoch: str
    row: MessageRow

    @property
    def key(self) -> tuple[str, str, int]:
        return self.session, self.epoch, self.row.seq


def placed(runtime: Runtime, user: str, wanted: Sequence[tuple[str, int]]) -> list[Placed]:
    """The messages at those (session, seq) that still exist."""
    found = runtime.sessions.pick(user, wanted) if wanted else []
    return sorted((Placed(name, state.epoch, row) for name, state, row in found if is_open(state)), key=lambda p: p.key)


def messages_of(runtime: Runtime, user: str, turn: TurnKey) -> list[Placed]:
    """What is stored of a turn, from the last thing that the user said in it."""
    stored = placed(runtime, user, [(turn.session, seq) for seq in runtime.sessions.seqs(user, *turn).values()])
    return stored[max((place for place, one in enumerate(stored) if is_from_user(one.row.body)), default=0) :]


def cited_by(runtime: Runtime, user: str, source: StoredSource) -> list[Placed]:
    if "seqs" in source:
        found = placed(runtime, user, [(source["session"], seq) for seq in source["seqs"]])
        return [one for one in found if one.epoch == source["epoch"]]
    return messages_of(runtime, user, TurnKey(source["session"], source["turn_id"]))[:1] if "turn_id" in source else []


def text_digest(row: MessageRow) -> str:
    return digest(decode(row.body).text)


def message_source(session: str, epoch: str, rows: Sequence[MessageRow], now: float) -> StoredSource:
    return {
        "session": session,
        "epoch": epoch,
        "seqs": [row.seq for row in rows],
        "message_ids": [public_id(row, decode(row.body)) for row in rows],
        "digests": [text_digest(row) for row in rows],
        "said_at": max(row.at for row in rows),
        "captured_at": now,
    }


def turn_source(runtime: Runtime, user: str, turn: TurnKey, now: float) -> StoredSource:
    """For a memory that a tool saves. Some adapters store a turn only when it ends; its id finds it later."""
    source: StoredSource = {"session": turn.session, "said_at": now, "captured_at": now}
    if stored := messages_of(runtime, user, turn):
        source = message_source(turn.session, stored[0].epoch, [stored[0].row], now)
    source["turn_id"] = turn.turn_id
    return source


def add_source(body: Body, source: StoredSource) -> None:
    """The first source stays, and the latest ones. One that is there already is not added again."""
    sources = body.get("sources", [])
    if body.get("drawn") != 0 and any(_origin(known) == _origin(source) for known in sources):
        return
    sources = [*sources, source]
    body["sources"] = sources[:1] + sources[1:][1 - _MOST_SOURCES :]
    if "drawn" in body:
        body["drawn"] = min(body["drawn"] + 1, _MOST_SOURCES - 1)


def _origin(source: StoredSource) -> list[object]:
    return [source.get(field) for field in ("document", "session", "epoch", "seqs", "digests", "turn_id")]


def basis_of(body: Body) -> list[StoredSource]:
    """The sources without which there would be no such text. Empty for a text that a program stored itself."""
    sources = body.get("sources", [])
    if "drawn" in body:
        return sources[-body["drawn"] :]
    # Format 1 kept no count. There, the source that extraction wrote with a text has the time of that change.
    for place, source in enumerate(sources):
        if (
            "seqs" in source
            and "digests" not in source
            and changed_at(body) in (source["said_at"], source["captured_at"])
        ):
            return sources[place:]
    return []
