"""Compares a fact with a sentence: whether it repeats the fact, alludes to it, or says the like of something else."""

from collections.abc import Callable, Iterator
from itertools import product
from typing import NamedTuple

from langchain_memtools.memories.languages import ALLERGY, PEOPLE, VERB_LAST
from langchain_memtools.memories.words import Statement, Word

# Similarities, on the standard scale of search/calibration.py.
ON_TOPIC, CLOSE, _SAME = 0.3, 0.4, 0.55
_MOST = 0.75


class Match(NamedTuple):
    held: frozenset[int]  # the places in the fact of those words that the sentence has
    words: list[Word]  # the same words, as the sentence has them
    share: float  # of the fact's words, from 0 to 1
    contrasts: bool  # it has another word in place of one that matters: "allergic to dogs", for "allergic to cats"

    def repeats(self, similarity: float | None = None) -> bool:
        """For a sentence from anywhere. Meaning alone will not do: "has a cat" is very like "has a dog"."""
        if self.contrasts or not self.held:
            return False
        if self.share >= _MOST:
            return True
        return self.share > 0.5 if similarity is None else similarity >= (CLOSE if self.share > 0.5 else _SAME)

    def echoes(self, key: frozenset[int]) -> bool:
        """For a sentence of the assistant's, which may have recalled the fact. It needs all of the `key` words."""
        return bool(key) and key <= self.held and not self.contrasts

    def alludes(self, similarity: float | None) -> bool:
        """For a reply to a message that said the fact, where a hint of it is enough."""
        return bool(self.held) or (similarity is not None and similarity >= ON_TOPIC)


def match(fact: Statement, said: Statement) -> Match:
    loosely = not said.is_english
    # Forms of one word share a stem or a start, which rules most words out without comparing them with each.
    stems, starts = {own.stem for own in fact.words}, {own.start for own in fact.words}
    places = [
        {at for at, own in enumerate(fact.words) if word.is_form_of(own, loosely)}
        if word.stem in stems or word.start in starts
        else set()
        for word in said.words
    ]
    held = frozenset().union(*places)
    for missing, other in [*_swaps(len(fact.words), places, held)] if loosely else ():
        word = fact.words[missing]
        is_verb = missing > min(held) if VERB_LAST.match(word.letters) else missing < max(held)
        if is_verb and word.resembles(said.words[other]):
            places[other].add(missing)
    held = frozenset().union(*places)
    shared = [word for word, found in zip(said.words, places, strict=True) if found]
    return Match(held, shared, len(held) / max(len(fact.words), 1), _contrasts(fact, said, places, held))


def _contrasts(fact: Statement, said: Statement, places: list[set[int]], held: frozenset[int]) -> bool:
    """In English a verb is often swapped for its synonym, so only the object, a number or a person counts.

    Other languages put their objects elsewhere, and there every swap counts.
    """
    if held and _is_another_fact(fact, said, {place for place, found in enumerate(places) if found}, held):
        return True
    for missing, other in _swaps(len(fact.words), places, held):
        pair = fact.words[missing].letters, said.words[other].letters
        if not said.is_english or missing > max(held) or all(map(str.isdecimal, pair)):
            return True
        if all(map(PEOPLE.fullmatch, pair)):
            return True
    return False


def _is_another_fact(fact: Statement, said: Statement, shared: set[int], held: frozenset[int]) -> bool:
    """The sentence has the fact's words only of someone else, or tells of an allergy and the fact does not."""

    def has(one: Statement, kind: Callable[[str], object]) -> bool:
        return any(kind(word.letters) for word in one.words)

    if shared <= said.of_others and not has(fact, PEOPLE.fullmatch):
        return True
    return len(held) < len(fact.words) and has(said, ALLERGY.match) and not has(fact, ALLERGY.match)


def _swaps(size: int, places: list[set[int]], held: frozenset[int]) -> Iterator[tuple[int, int]]:
    """Pairs a word that only the fact has with one that only the sentence has, if they have the same neighbour."""
    for position, found in enumerate(places):
        for at, step in product(found, (-1, 1)):
            missing, other = at + step, position + step
            if 0 <= missing < size and 0 <= other < len(places) and missing not in held and not places[other]:
                yield missing, other


def wording(text: str) -> str:
    """Equal for texts in the same words. Search terms would not do: in them "lives" is "lived", and -5 is 5."""
    return " ".join(word.rstrip(".,!。") for word in text.casefold().split())
