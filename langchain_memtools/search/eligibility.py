"""Which passages may be recalled at all, whatever their rank."""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from langchain_memtools.search import cues
from langchain_memtools.search.cues import Trait
from langchain_memtools.search.dates import named_periods
from langchain_memtools.search.entry import Role, fingerprint_of
from langchain_memtools.search.intent import Need
from langchain_memtools.search.languages import is_english, language_of
from langchain_memtools.search.message_columns import Scores
from langchain_memtools.search.message_entries import Rows
from langchain_memtools.search.message_ranking import Probe
from langchain_memtools.search.passages import EMBEDDED_CHARACTERS
from langchain_memtools.search.relevance import CLOSE, NEAR, REMOTE, UNKNOWN_SIMILARITY, VERY_CLOSE, closeness
from langchain_memtools.search.terms import query_terms

Mask = NDArray[np.bool_]

_ECHO = 0.92  # the similarity at which an earlier question is this one in other words
_ECHO_SHARE = 0.75  # of its words too, as a model gives one vector to all words that it does not know
_SHORT_RESULT = 200  # characters
_LONG_HISTORY = 20  # passages in which the user tells something
_NEARLY_CLOSE = 0.45
_OFTEN = 5  # passages of the user's with a close match, which make a subject one of theirs


class Eligibility:
    """Each method gives one value for every row."""

    def __init__(self, probe: Probe, rows: Rows, similarity: Scores | None) -> None:
        self._probe, self._rows, self._columns, self._similarity = probe, rows, rows.columns, similarity
        self._terms = query_terms(probe.text)
        self._share = self._share_of(self._terms)
        if probe.context:
            self._share = np.maximum(self._share, self._share_of(query_terms(f"{probe.text} {probe.context}")))
        self._standard = UNKNOWN_SIMILARITY * (self._share > 0)
        if similarity is not None:
            measured = probe.scale.standard(similarity)
            # The vector of a very long passage stands for its beginning only, and one that was refused has none.
            unknown = (rows.size > EMBEDDED_CHARACTERS) | (similarity == 0)
            if language_of(probe.text):  # even a multilingual model may not know the word that matters
                unknown |= self._share >= 0.5
            self._standard = np.where(unknown, np.maximum(measured, self._standard), measured)
        self.closeness: Scores = closeness(self._standard, self._share)

    def _share_of(self, terms: list[int]) -> Scores:
        held = np.bincount(self._rows.keywords.matches(terms)[1], minlength=len(self._columns))
        share: Scores = np.divide(held, len(terms) or 1, dtype=np.float32)
        return share

    @cached_property
    def _is_english(self) -> bool:
        return is_english(self._probe.text)

    def for_search(self) -> Mask:
        """A tool's result may be a stranger's text, so it needs a close match."""
        columns, close = self._columns, self.closeness - self._probe.inflation
        by_words = (self.closeness >= CLOSE) & (self._share >= 0.5)
        eligible: Mask = (columns.role != Role.TOOL.value) | (close >= CLOSE) | by_words
        if not eligible.all():
            # The request that it answers may match for it. A result is mostly in English whatever the user speaks,
            # so only an English query must also have one of its words.
            matches = columns.from_user & (np.maximum(close, self._share) >= NEAR)
            answers = columns.timeline.best_in_previous_turn(matches.astype(np.float32)) > 0
            eligible |= answers & (self._rows.size <= _SHORT_RESULT) & ((self._share > 0) | (not self._is_english))
        return eligible

    def for_turn(self, among: Mask, min_similarity: float | None, now: float) -> Mask:
        among = among & ~self._echoes()
        if min_similarity is not None:
            return among & ((self._share > 0) | (self._similarity is not None and self._similarity >= min_similarity))
        if self._probe.need <= Need.GENERAL:
            close = closeness(self._standard, self._share, self._probe.inflation) * among
            # An assistant has said, and a user has asked, something near most questions of general knowledge.
            columns = self._columns
            told = (columns.role != Role.AI.value) & (~columns.asks | columns.has(Trait.OF_SELF))
            if not self._is_about_their_world(close[told & columns.from_user]):
                return among & self._close_matches(close, told)
        return among & self._related(self.closeness * among, now)

    def _close_matches(self, close: Scores, told: Mask) -> Mask:
        """With the replies to a very close one, and the results that `for_search` let in for a like request."""
        before = self._columns.timeline.best_in_previous_turn
        matching: Mask = (close >= np.where(told, CLOSE, VERY_CLOSE)) | (before(close) >= VERY_CLOSE)
        matching |= (self._columns.role == Role.TOOL.value) & (before(close * (self._share > 0)) >= NEAR)
        return matching

    def _echoes(self) -> Mask:
        """Earlier askings of this question, and answers that failed. They match well and tell the model nothing."""
        columns, probe = self._columns, self._probe
        same = self._rows.fingerprint == fingerprint_of(probe.text)
        if self._similarity is not None:
            same |= columns.asks & (self._similarity >= probe.scale.threshold(_ECHO)) & (self._share >= _ECHO_SHARE)
        same &= columns.from_user & ~columns.has(Trait.OF_SELF)
        failed = columns.has(Trait.DECLINES)
        if same.any() and not self._is_english:
            # There is no telling here whether the answer failed. If it did not, what it drew on is found again.
            failed = failed | (columns.timeline.best_in_previous_turn(same.astype(np.float32)) > 0)
        echoes: Mask = same | (failed & (columns.role == Role.AI.value))
        return echoes

    def _is_about_their_world(self, told: Scores) -> bool:
        """For a question that sounds general, by its closeness to each thing that the user has told.

        In doubt it is, which costs only tokens.
        """
        text = self._probe.text
        if cues.mentions(text, self._columns.speakers).speakers or np.count_nonzero(told >= CLOSE) >= _OFTEN:
            return True
        if len(told) < _LONG_HISTORY:
            return False
        if self._is_english:
            # Among several people, a name that is no speaker's may be a nickname, wherever it stands.
            people = np.count_nonzero(np.bincount(self._columns.speaker[self._columns.from_user]))
            of_someone = cues.about_someone(text) or (people > 1 and cues.has_name(text))
            return bool(of_someone and told.max() >= _NEARLY_CLOSE)
        # The model may not know the language, but the user has seldom used the words of a general question.
        term, row, _ = self._rows.keywords.matches(self._terms)
        used = np.unique(term[self._columns.from_user[row]])
        return told.max() >= _NEARLY_CLOSE or 2 * len(used) >= len(self._terms)

    def _related(self, close: Scores, now: float) -> Mask:
        """What is close enough to the query, replies to a close match, or was said in the period that it asks about."""
        columns, probe = self._columns, self._probe
        related: Mask = (close >= REMOTE) | (columns.timeline.best_in_previous_turn(close) >= CLOSE)
        if probe.need is Need.ADVICE:
            related |= columns.has(Trait.TASTE) & columns.from_user
        if cues.looks_back(probe.text):
            for start, end in named_periods(probe.text, now, columns.years, probe.zone):
                related |= (start <= columns.at) & (columns.at < end)
        return related
