"""The rows of a message index in the form that ranking takes: all of them, or a shortlist."""

import time
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from langchain_memtools.search.columns import Column
from langchain_memtools.search.entry import Entry
from langchain_memtools.search.growing import Growing
from langchain_memtools.search.index import Index
from langchain_memtools.search.keywords import Integers, Keywords
from langchain_memtools.search.message_columns import MessageColumns
from langchain_memtools.search.message_words import Matcher

_FACTS = {"position": np.int64, "at": np.float64, "role": np.int8, "traits": np.int32}
_DETAILS = {"seq": np.int64, "size": np.int32, "fingerprint": np.uint32}
_BYTES_PER_ROW = 280  # at most, with the timeline
_CHARACTERS_PER_TERM = 6
_DEAD = '["",0,0,0,null,0,0]'
_AROUND = np.arange(-2, 3)


class Rows(NamedTuple):
    """Some rows of the index, in order. Everything else here is aligned with them."""

    rows: Integers
    columns: MessageColumns
    keywords: Matcher
    conversation: NDArray[np.int32]  # a place in the index's collections
    seq: Integers
    size: NDArray[np.int32]  # in characters
    fingerprint: NDArray[np.uint32]


class _KeywordsOf(NamedTuple):
    keywords: Keywords
    rows: Integers

    def matches(self, terms: list[int]) -> tuple[Integers, Integers, Integers]:
        term, row, count = self.keywords.matches(terms)
        places = np.full(len(self.keywords.lengths), -1, np.int32)
        places[self.rows] = np.arange(len(self.rows))
        place = places.take(row)
        kept = (place >= 0).nonzero()[0]
        return term[kept], place[kept].astype(np.int64), count[kept]


class MessageEntries:
    """Kept with its index. Only new rows are parsed when that grows."""

    def __init__(self) -> None:
        self._facts = {name: Growing(dtype) for name, dtype in (_FACTS | _DETAILS).items()}
        self._speakers = Column()
        self._all: tuple[int, Rows] | None = None

    @classmethod
    def of(cls, index: Index) -> "MessageEntries":
        entries: MessageEntries = index.derived or cls()
        index.derived = entries
        if bodies := index.bodies[len(entries._speakers.codes) :]:
            entries._add(Entry.parse_all([body or _DEAD for body in bodies]), index.keywords.lengths[-len(bodies) :])
            index.derived_bytes = _BYTES_PER_ROW * len(index)
        return entries

    def _add(self, entries: list[Entry], lengths: Integers) -> None:
        fields = dict(zip(Entry._fields, zip(*entries, strict=True), strict=True))
        self._speakers.extend(fields["speaker"])
        seq, turn, start, end = (np.array(fields[name], np.int64) for name in ("seq", "turn", "start", "end"))
        # A run's messages sort together, as they do when the conversation is read. Passages of one message are
        # stored in their order, which a stable sort keeps.
        position = turn << 20 | np.minimum(seq - turn, 0xFFFFF)
        size = np.where(end, end - start, lengths * _CHARACTERS_PER_TERM)
        values: dict[str, Any] = {**fields, "position": position, "size": size}
        for name, column in self._facts.items():
            column.extend(values[name])

    def _take(self, index: Index, rows: Integers, session: NDArray[Any]) -> Rows:
        facts = {name: column.values.take(rows) for name, column in self._facts.items()}
        details = {name: facts.pop(name) for name in _DETAILS}
        columns = MessageColumns(
            session=session,
            speaker=self._speakers.codes.take(rows),
            speakers=list(self._speakers.distinct),
            length=index.keywords.lengths.take(rows),
            **facts,
        )
        keywords = index.keywords if len(rows) == len(index) else _KeywordsOf(index.keywords, rows)
        return Rows(rows, columns, keywords, index.collections.codes.take(rows), **details)

    @property
    def roles(self) -> NDArray[np.int8]:
        return self._facts["role"].values

    def all(self, index: Index) -> Rows:
        if self._all is None or self._all[0] != index.changed_at:
            live = index.live(time.time())
            rows = np.arange(len(index)) if live is None else live.nonzero()[0]
            self._all = index.changed_at, self._take(index, rows, index.collections.codes.take(rows))
        return self._all[1]

    def around(self, index: Index, candidates: Integers) -> Rows:
        """The candidates and their neighbours. Each unbroken stretch is ranked as a conversation of its own."""
        wanted = np.zeros(len(index), bool)  # not `np.unique`, whose first call imports `numpy.ma`
        wanted[(candidates[:, None] + _AROUND).clip(0, len(index) - 1)] = True
        live = index.live(time.time())
        rows = (wanted if live is None else wanted & live).nonzero()[0]
        breaks = np.zeros(len(rows), bool)
        sessions = index.collections.codes.take(rows)
        places = rows if index.sample is None else index.sample.places.take(rows)
        breaks[1:] = (places[1:] - places[:-1] > 1) | (sessions[1:] != sessions[:-1])
        return self._take(index, rows, breaks.cumsum())
