"""Past messages as they may be shown: with secrets masked, and without what the user has had forgotten."""

import re
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from langchain_core.messages import BaseMessage

from langchain_memtools.checks import from_key, to_datetime
from langchain_memtools.conversations.codec import decode
from langchain_memtools.conversations.message_search import Passage, find_passages
from langchain_memtools.conversations.stored import public_id
from langchain_memtools.errors import Unavailable
from langchain_memtools.memories.model import DEFAULT_COLLECTION
from langchain_memtools.memories.selection import Selection
from langchain_memtools.memories.withheld import Withheld, withheld
from langchain_memtools.redaction import masked
from langchain_memtools.runtime import Runtime
from langchain_memtools.search.calibration import REFERENCE, Scale
from langchain_memtools.search.intent import need_of
from langchain_memtools.search.message_ranking import Probe
from langchain_memtools.search.selection import QUOTED_CHARACTERS, Narrowing
from langchain_memtools.steps import Steps
from langchain_memtools.storage.contract import Vector
from langchain_memtools.storage.transaction import Head, read_head

_WORD = re.compile(r"\w")


@dataclass(frozen=True, slots=True)
class MessageHit:
    message: BaseMessage
    """The whole message, as it is stored."""
    session_id: str
    score: float
    id: str
    """What `delete_message` takes."""
    at: datetime
    author: str | None
    passage: str = ""
    """What to show a model: the message or, of a long one, the part that matched. Secrets are masked."""


class Quote(NamedTuple):
    passage: Passage
    text: str


def quotes(runtime: Runtime, user: str, head: Head, passages: list[Passage]) -> Steps[list[Quote]]:
    """The passages that still say something once what is withheld is cut out."""
    hidden = (yield from withheld(runtime, user, head)) if passages else Withheld()
    shown = []
    for passage in passages:
        found, row, message, (start, end) = passage
        cuts = hidden.spans(found.session, found.entry.epoch, row, message.text)
        text = masked(message.text, start, end, cuts)
        if not cuts or _WORD.search(text):
            shown.append(Quote(passage, text))
    return shown


def scale_for(runtime: Runtime, vector: Vector | None) -> Steps[Scale]:
    """The scale of the model that gave a query's vector. A search is not failed for want of it."""
    try:
        return REFERENCE if vector is None else (yield from runtime.embedder.scale())
    except Unavailable:
        return REFERENCE


def marks_of(selection: Selection) -> list[str]:
    """The `Entry.collection` of the messages in those collections. One that has none is in the default collection."""
    names = [from_key(key) for key in selection.collections]
    return [*names, ""] if DEFAULT_COLLECTION in names else names


def recall_messages(
    runtime: Runtime, user: str, query: str, k: int, session: str | None, selection: Selection
) -> Steps[list[MessageHit]]:
    head = read_head(runtime.records, user)
    vector = yield from runtime.embedder.query(masked(query), [head] if head else [])
    if head is None:
        return []
    probe = Probe(query, vector, scale=(yield from scale_for(runtime, vector)), need=need_of(query))
    wanted, narrowing = k, Narrowing(session, one_per_message=True, collections=marks_of(selection))
    while True:
        passages = find_passages(runtime, user, head, probe, wanted, narrowing)
        shown = yield from quotes(runtime, user, head, [*map(_widened, passages)])
        if len(shown) >= k or len(passages) < wanted:
            return [_hit(*quote) for quote in shown[:k]]
        wanted *= 4


def _widened(passage: Passage) -> Passage:
    """A search gives few hits, so one in a short message shows all of it."""
    size = len(passage.message.text)
    return passage._replace(span=(0, size)) if size <= QUOTED_CHARACTERS else passage


def _hit(passage: Passage, text: str) -> MessageHit:
    found, row, message = passage.found, passage.row, decode(passage.row.body)
    author = from_key(row.author) if row.author else None
    id = public_id(row, message)
    return MessageHit(message, from_key(found.session), found.score, id, to_datetime(row.at), author, text)
