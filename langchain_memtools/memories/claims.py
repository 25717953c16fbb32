"""Compares a fact with what was said: whether a sentence repeats it, and whether a message supports it."""

import re
from collections.abc import Iterable, Sequence
from itertools import pairwise

from langchain_memtools.search.terms import query_terms

_SUBJECT = frozenset(query_terms("user"))  # facts are worded as "The user ...", and messages are not
# The extractor turns "tomorrow" into a date, so a fact's dates need not be in its message.
_DATE = re.compile(
    r"\b(?:\d{4}(?:-\d\d){0,2}|\d{1,2}(?:st|nd|rd|th|:\d\d)?|UTC|(?:Mon|Tues|Wednes|Thurs|Fri|Satur|Sun)day|January|"
    r"February|March|April|May|June|July|August|September|October|November|December)\b"
)
_WORD = re.compile(r"\w+")
_ROOT = 4  # words that start with the same few letters are taken for forms of one, in any language
_LONG_ROOT = re.compile(r"\b[^\W\d]{6}")  # the same, where one such word is all the evidence
_NUMBER = re.compile(r"\d+")
# Search keeps these, as its stop words are English. Here they would make any two facts of one form look the same.
_FUNCTION_WORDS = frozenset(
    query_terms(
        "ich mein meine meinen habe ist sind ein eine einen der das und gegen auf für von zu "
        "yo estoy tengo es el los las una del que je suis une les des du et "
        "meu minha sou tenho uma sono mio ik mijn een het"
    )
)

# Similarities, on the standard scale of search/calibration.py.
ON_TOPIC, _CLOSE, _SAME = 0.3, 0.4, 0.55
MOST = 0.75  # a sentence with this share of a fact's terms repeats it, whatever else it says


def content_terms(text: str) -> list[int]:
    terms = [term for term in query_terms(text) if term not in _SUBJECT]
    return [term for term in terms if term not in _FUNCTION_WORDS] or terms


def share(fact: Sequence[int], said: Iterable[int]) -> float:
    """How many of the fact's terms were said, from 0 to 1."""
    return len(set(said).intersection(fact)) / max(len(fact), 1)


def contrasts(fact: Sequence[int], said: Sequence[int]) -> bool:
    """Whether the two begin alike and end differently, as "allergic to cats" and "allergic to dogs" do."""
    last_shared = next((term for term in reversed(fact) if term in said), None)
    if last_shared is None or last_shared == fact[-1]:
        return False
    return any(term == last_shared and following not in fact for term, following in pairwise(said))


def is_parallel(fact: str, said: str) -> bool:
    """Whether it says the like of something else: "my son is 9 now", beside "my daughter is 4 now".

    Another number stands between the same words, and each has a word that the other lacks.
    """
    (words, numbers), (other_words, other_numbers) = _words_and_numbers(fact), _words_and_numbers(said)
    if numbers.keys() & other_numbers.keys() or words <= other_words or other_words <= words:
        return False
    return not set(numbers.values()).isdisjoint(other_numbers.values())


def _words_and_numbers(text: str) -> tuple[set[int], dict[int, tuple[int, int | None]]]:
    """The terms that are not numbers, and for each number after the first term, the terms on either side."""
    terms, numbers = content_terms(text), query_terms(" ".join(_NUMBER.findall(text)))
    triples = zip(terms, terms[1:], [*terms[2:], None], strict=False)
    return set(terms).difference(numbers), {term: (left, right) for left, term, right in triples if term in numbers}


def long_roots(text: str) -> set[str]:
    """How its long words begin. Stemming is English, and does not take "embarazo" for a form of "embarazada"."""
    return set(_LONG_ROOT.findall(text.casefold()))


def repeats(fact: Sequence[int], said: Sequence[int], similarity: float | None) -> bool:
    """For a sentence from anywhere. Meaning alone will not do: "has a cat" is very like "has a dog"."""
    held = share(fact, said)
    if held >= MOST:
        return True
    if not held or contrasts(fact, said):
        return False
    return held > 0.5 if similarity is None else similarity >= (_CLOSE if held > 0.5 else _SAME)


def echoes(fact: Sequence[int], key: Sequence[int], said: Sequence[int]) -> bool:
    """For a sentence of the assistant's, which may have recalled the fact. It needs every one of the `key` terms."""
    return share(key, said) == 1 and not contrasts(fact, said)


def alludes(fact: Sequence[int], said: Sequence[int], similarity: float | None) -> bool:
    """For a reply to a message that said the fact, where a hint of it is enough."""
    return share(fact, said) > 0 or (similarity is not None and similarity >= ON_TOPIC)


def is_supported(fact: str, said: str, context: str, similarity: float | None) -> bool:
    """Whether a fact can have come from what the user `said`. The `context` explains a "yes" or a "she"."""
    claim = _DATE.sub(" ", fact)
    if not _WORD.search(claim) or not (wanted := content_terms(claim)) or fact.endswith(("?", "？")):
        return False
    own, known = _found(claim, said), _found(claim, f"{said}\n{context}")
    names = [word for word in _WORD.findall(claim)[2:] if word[0].isupper() or word.isdecimal()]
    if names and share(content_terms(" ".join(names)), known) < 1 and contrasts(wanted, content_terms(said)):
        return False  # it has another name or number than the message
    is_short_answer = len(said.split()) <= 4 and context.rstrip().endswith(("?", "？"))
    if (share(wanted, own) or is_short_answer) and share(wanted, known) >= 0.25:
        return True
    return similarity is not None and similarity >= _CLOSE


def _found(claim: str, text: str) -> set[int]:
    """The terms of the text, and those of the claim that it holds in another form."""
    roots = {word[:_ROOT] for word in _WORD.findall(text.casefold()) if len(word) >= _ROOT}
    forms = [word for word in _WORD.findall(claim) if word.isalpha() and word.casefold()[:_ROOT] in roots]
    return {*query_terms(text), *query_terms(" ".join(forms))}


def wording(text: str) -> str:
    """Equal for texts in the same words. Search terms would not do: in them "lives" is "lived", and -5 is 5."""
    return " ".join(word.rstrip(".,!。") for word in text.casefold().split())
