"""Finds the sentences of a user's conversations that say what a memory says."""

import itertools
import logging
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from langchain_memtools.conversations.gist import gist_of
from langchain_memtools.errors import MemtoolsError
from langchain_memtools.memories.claims import ON_TOPIC, Match, match
from langchain_memtools.memories.languages import SUBJECT
from langchain_memtools.memories.model import StoredSource
from langchain_memtools.memories.sentences import Sentence, replies_to, sentences_of, turn_before, unindexed_messages
from langchain_memtools.memories.sources import Placed, TurnKey, cited_by, messages_of, placed
from langchain_memtools.memories.words import Word, statement
from langchain_memtools.runtime import Runtime
from langchain_memtools.search import top
from langchain_memtools.search.entry import Entry
from langchain_memtools.search.index import Index
from langchain_memtools.search.passages import QUESTION_MARKS
from langchain_memtools.search.terms import query_terms
from langchain_memtools.steps import Steps
from langchain_memtools.storage import spaces
from langchain_memtools.storage.transaction import read_head

logger = logging.getLogger("langchain_memtools")

_DOUBTFUL = 64  # the most sentences that one comparison embeds
_WEAK_MATCHES = 100  # index entries that are read though they hold few of a memory's words
# Under a model that knows only English, any two texts in another language are close, and these two are not.
_TRANSLATED = ["I ride my bicycle to work"], ["Я езжу на работу на велосипеде"]


class Mentioned(NamedTuple):
    sentences: list[Sentence]
    keywords: list[tuple[Sentence, list[Word]]]  # the words by which a repeat is known; the fullest set first


class _Fact:
    def __init__(self, text: str) -> None:
        self.text, self.statement = text, statement(text)
        self._matches: dict[str, Match] = {}

    def match(self, sentence: Sentence) -> Match:
        if sentence.text not in self._matches:
            self._matches[sentence.text] = match(self.statement, sentence.statement)
        return self._matches[sentence.text]


class Mentions:
    """A search for some memories of one user. It reads what the index lacks once, for all of them."""

    def __init__(self, runtime: Runtime, user: str) -> None:
        self._runtime, self._user = runtime, user
        self._head = read_head(runtime.records, user)
        self._can_embed = True
        self._is_multilingual: bool | None = None
        self._unindexed: dict[int, list[Sentence]] = defaultdict(list)
        for message in unindexed_messages(runtime, user):
            for sentence in sentences_of(message):
                for term in query_terms(sentence.text):
                    self._unindexed[term].append(sentence)

    def of(
        self, text: str, sources: Sequence[StoredSource], asked_in: TurnKey | None, until: float
    ) -> Steps[Mentioned]:
        """What said it in its sources, what repeats it anywhere, and what alludes to it in the replies to those.

        What the user said after the time `until` is left alone.
        """
        fact = _Fact(text)
        origin = []
        for message in (message for source in sources for message in cited_by(self._runtime, self._user, source)):
            whole = sentences_of(message)
            origin += (yield from self._saying(fact, whole)) or whole
        # A memory may have none of the words in which it was said, as when it is in another language.
        reworded = [one for one in origin if not fact.match(one).held]
        forms = [fact, *(_Fact(one.text) for one in reworded)]
        repeats = yield from self._repeats(fact, origin)
        if len(reworded) == 1:  # of several, it is not known which one said it
            repeats += yield from self._repeats(forms[1], [])
        said = origin + [one for one in repeats if one.message.row.at <= until or not one.is_from_user]
        requests = self._requests(asked_in) if asked_in else []
        asking = []
        for request in map(sentences_of, requests):
            chosen = [one for form in forms for one in _holding(form, request)]
            chosen = chosen or (yield from self._saying(fact, request))
            # A request in another language may name the fact in words that cannot be matched with it.
            asking += chosen or [one for one in request if one.statement.is_foreign]
        answered = requests + [one.message for one in said if one.is_from_user]
        found = [clause for sentence in said + asking for clause in _narrowed(sentence, forms)]
        found += yield from self._allusions(forms, answered)
        return Mentioned(found, _keywords(forms, found, origin + asking))

    def _requests(self, turn: TurnKey) -> list[Placed]:
        """The message that asked to forget. If it answers a question, such as "are you sure?", also the one before."""
        requests = messages_of(self._runtime, self._user, turn)[:1]
        before = turn_before(self._runtime, self._user, requests[0]) if requests else []
        is_answer = before and len(gist_of(requests[0].row.body).text) <= 30
        return requests + before[:1] if is_answer and _asks(before[-1]) else requests

    def _repeats(self, fact: _Fact, origin: list[Sentence]) -> Steps[list[Sentence]]:
        matches = {one: found for one in self._with_a_word_of(fact) if (found := fact.match(one)).held}
        similarities = yield from self._similarities(fact, [one for one in matches if not matches[one].contrasts])
        # The words that the memory took from its source are those that the assistant uses when it recalls it.
        key = frozenset().union(*(fact.match(one).held for one in origin))
        return [
            one
            for one, found in matches.items()
            if found.repeats(similarities.get(one.text)) or (not one.is_from_user and found.echoes(key))
        ]

    def _allusions(self, forms: list[_Fact], answered: list[Placed]) -> Steps[list[Sentence]]:
        replies = (one for message in dict.fromkeys(answered) for one in replies_to(self._runtime, self._user, message))
        candidates = [sentence for reply in replies for sentence in sentences_of(reply)]
        near = yield from self._similarities(forms[0], candidates)
        return [one for one in candidates if any(form.match(one).alludes(near.get(one.text)) for form in forms)]

    def _saying(self, fact: _Fact, message: list[Sentence]) -> Steps[list[Sentence]]:
        """The sentences of a message that hold the fact's words and, if some words are missing, the closest one."""
        chosen = _holding(fact, message)
        if len(frozenset().union(*(fact.match(one).held for one in chosen))) < len(fact.statement.words):
            near = yield from self._similarities(fact, message)
            closest = max(message, key=lambda one: near.get(one.text, 0), default=None)
            if closest and near.get(closest.text, 0) >= ON_TOPIC:
                chosen.append(closest)
        return chosen

    def _similarities(self, fact: _Fact, among: Sequence[Sentence]) -> Steps[dict[str, float]]:
        """By text, for the likeliest sentences that words do not settle and that the embedding model can read."""
        shares = {one: share for one in among if (share := fact.match(one).share) < 1}
        foreign = {one for one in shares if one.statement.is_foreign or fact.statement.is_foreign}
        if foreign and self._is_multilingual is None:
            self._is_multilingual = max((yield from self._compare(*_TRANSLATED)), default=0) >= ON_TOPIC
        readable = [one for one in shares if self._is_multilingual or one not in foreign]
        doubtful = [*dict.fromkeys(one.text for one in sorted(readable, key=lambda one: -shares[one]))][:_DOUBTFUL]
        return dict(zip(doubtful, (yield from self._compare([fact.text], doubtful)), strict=False))

    def _compare(self, left: list[str], right: list[str]) -> Steps[list[float]]:
        """Empty without a working embedding model, since forgetting must not fail with it."""
        try:
            values = (yield from self._runtime.embedder.compare(left, right)) if right and self._can_embed else None
        except (MemtoolsError, ImportError) as error:
            logger.warning("What repeats a forgotten memory is found by its words alone: %s", error)
            self._can_embed, values = False, None
        return [] if values is None else list(map(float, values[0]))

    def _with_a_word_of(self, fact: _Fact) -> Iterable[Sentence]:
        terms = query_terms(SUBJECT.sub(" ", fact.text))

        def likely(index: Index) -> set[tuple[str, int]]:
            live = index.live(0)
            scores = index.keywords.scores(terms, live)
            held = np.bincount(index.keywords.matches(terms)[1], minlength=len(index))
            rows = {*((2 * held > len(terms)) & (scores > 0)).nonzero()[0].tolist()}
            rows.update(top.best_among(scores > 0, scores, _WEAK_MATCHES).tolist())
            return {(entry.collection, Entry.parse(entry.body).seq) for entry in map(index.record, rows)}

        runtime, wanted = self._runtime, set()
        if self._head and terms:
            wanted = runtime.indexes.use(
                runtime.main, self._user, spaces.MESSAGE, self._head, lambda one: likely(one) if len(one) else set()
            )
        indexed = (one for message in placed(runtime, self._user, [*wanted]) for one in sentences_of(message))
        both = itertools.chain(indexed, *(self._unindexed.get(term, ()) for term in terms))
        return {(one.message.key, one.span): one for one in both}.values()


def _asks(message: Placed) -> bool:
    return any(one.text.endswith(QUESTION_MARKS) for one in sentences_of(message))


def _holding(fact: _Fact, message: list[Sentence]) -> list[Sentence]:
    """The fewest sentences of a message that hold those of the fact's words that it has."""
    chosen, held = [], set[int]()
    for sentence in sorted(message, key=lambda one: ((found := fact.match(one)).contrasts, -found.share)):
        if not (own := fact.match(sentence).held) <= held:
            chosen.append(sentence)
            held |= own
    return chosen


def _narrowed(sentence: Sentence, forms: list[_Fact]) -> list[Sentence]:
    """Of "I keep bees and play chess", the half that has the fact's words. A scrap such as "and wasps" goes with it."""
    clauses = sentence.clauses() if sentence.is_from_user else []
    matches = {clause: [found for form in forms if (found := form.match(clause)).held] for clause in clauses}
    saying = [clause for clause in clauses if any(not found.contrasts for found in matches[clause])]
    saying = saying or [clause for clause in clauses if matches[clause]]
    return [one for one in clauses if one in saying or len(one.statement.words) < 2] if saying else [sentence]


def _keywords(forms: list[_Fact], found: list[Sentence], named: list[Sentence]) -> list[tuple[Sentence, list[Word]]]:
    """The fact's words as the fullest sentence of each conversation has them, and as the user `named` it."""
    fact = forms[0]
    ranked = sorted(found, key=lambda one: fact.match(one).share)
    most = fact.match(ranked[-1]).share if ranked else 0
    fullest = {one.message.session: one for one in ranked if fact.match(one).share == most}
    chosen = dict.fromkeys([*fullest.values(), *named])
    shared = ((one, max((form.match(one) for form in forms), key=lambda m: m.share).words) for one in chosen)
    return [(one, words) for one, words in shared if words]
