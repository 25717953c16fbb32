"""The parts of a user's messages that said something since forgotten. They are not recalled or extracted from."""

import json
import time
from collections.abc import Callable, Sequence
from functools import partial

from langchain_core.messages import BaseMessage

from langchain_memtools.conversations.codec import decode
from langchain_memtools.memories.forgetting import expire, expired
from langchain_memtools.memories.later_repeats import LaterRepeats
from langchain_memtools.memories.marks import is_mark, settled_marks
from langchain_memtools.memories.model import Source
from langchain_memtools.memories.reading import require, sources_of
from langchain_memtools.memories.sources import Placed
from langchain_memtools.memories.tombstones import Tombstone
from langchain_memtools.redaction import Span, masked
from langchain_memtools.runtime import Runtime
from langchain_memtools.search.index import Index
from langchain_memtools.steps import Steps
from langchain_memtools.storage import spaces
from langchain_memtools.storage.contract import MessageRow
from langchain_memtools.storage.transaction import Head, read_head


class _Tombstones:
    """Arranged for looking up a message."""

    def __init__(self, tombstones: Sequence[Tombstone]) -> None:
        self._later = LaterRepeats(tombstones)
        self._passages: dict[tuple[str, str, int], list[tuple[int, list[Span]]]] = {}
        self._turns: dict[tuple[str, str], int] = {}
        for tombstone in tombstones:
            for session, epoch, seq, length, spans in tombstone["passages"]:
                self._passages.setdefault((session, epoch, seq), []).append((length, spans))
            for session, turn_id, through in tombstone["turns"]:
                self._turns[session, turn_id] = min(through, self._turns.get((session, turn_id), through))

    def spans(self, runtime: Runtime, user: str, message: Placed, text: str) -> list[Span]:
        found, (session, _, row) = self._passages.get(message.key, ()), message
        if row.seq > self._turns.get((session, row.turn_id), row.seq) or any(size != len(text) for size, _ in found):
            return [(0, len(text))]
        return [(start, end) for _, spans in found for start, end in spans] + self._later.spans(runtime, user, message)


class Withheld:
    def __init__(self, *finders: Callable[[Placed, str], list[Span]]) -> None:
        self._finders = finders

    def spans(self, session: str, epoch: str, row: MessageRow, text: str) -> list[Span]:
        """The parts of the message's text to leave out. If it was rewritten since, that is all of it."""
        return [span for find in self._finders for span in find(Placed(session, epoch, row), text)]


def withheld(runtime: Runtime, user: str, head: Head) -> Steps[Withheld]:
    """It does not wait for the jobs that sweep expired memories and settle old marks, as no worker may be running."""
    stored, has_marks = runtime.indexes.use(runtime.main, user, spaces.FORGOTTEN, head, _stored)
    late = settled_marks(runtime, user) if has_marks else []
    if has_marks and not late:  # another process has just settled them
        runtime.indexes.clear(user)
        stored, _ = runtime.indexes.use(runtime.main, user, spaces.FORGOTTEN, head, _stored)
    all_live = runtime.indexes.peek(user, spaces.MEMORY, head, lambda index: not index.has_expired(time.time()))
    while not all_live and (records := expired(runtime, user)) and any(one.space == spaces.MEMORY for one in records):
        late += yield from expire(runtime, user, records)
        if runtime.read_only:
            break
    return Withheld(*(partial(one.spans, runtime, user) for one in ([stored, _Tombstones(late)] if late else [stored])))


def quotable_sources(runtime: Runtime, user: str, collection: str, id: str) -> Steps[list[Source]]:
    """A memory's sources as a model may see them. One message can have said this memory and a forgotten one."""
    record, head = require(runtime, user, collection, id), read_head(runtime.records, user)
    hidden = (yield from withheld(runtime, user, head)) if head else Withheld()

    def read(cited: Placed) -> BaseMessage:
        message = decode(cited.row.body)
        return message.model_copy(update={"content": masked(message.text, withheld=hidden.spans(*cited, message.text))})

    return sources_of(runtime, user, record, read)


def _stored(index: Index) -> tuple[_Tombstones, bool]:
    if index.derived is None or index.derived[0] != index.changed_at:
        bodies = [body for body in index.bodies if body]
        tombstones = [json.loads(body) for body in bodies if not is_mark(body)]
        index.derived = index.changed_at, (_Tombstones(tombstones), len(tombstones) < len(bodies))
        index.derived_bytes = 8 * sum(map(len, bodies))
    result: tuple[_Tombstones, bool] = index.derived[1]
    return result
