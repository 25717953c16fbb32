"""What the wording of a passage or a query gives away: its kind, and whom it is about.

The patterns are English, and languages.toml has words for a few of them in some other languages. Text that matches
none is ranked by the other signals.
"""

import re
from collections.abc import Sequence
from enum import IntFlag
from functools import lru_cache
from typing import NamedTuple

import regex

from langchain_memtools.search.english import STOP_WORDS
from langchain_memtools.search.languages import language_of
from langchain_memtools.search.passages import QUESTION_MARKS, sentences


class Trait(IntFlag):
    """Facts about a passage that are stored with its index entry."""

    ASKS = 1
    TELLS_TIME = 2  # 4 is set in some stored entries, and means nothing
    OF_SELF = 8  # has a statement in the first person
    TASTE = 16  # says what the speaker likes, avoids or cannot have
    DECLINES = 32  # says that the speaker does not know


_QUESTION = re.compile(
    r"[?？؟]|^(?:(?:what|where|when|who|how)s?|why|which|(?:do|did|are|have) (?:you|u))\b[^.!]*$", re.I
)
_TIME = re.compile(
    r"\b(?:yesterday|today|tonight|tomorrow|ago|recently|last|next|since|(?:weekend|week|month|year)s?"
    r"|(?:mon|tues|wednes|thurs|fri|satur|sun)day|(?:19|20)\d\d"
    r"|january|february|march|april|june|july|august|september|october|november|december)\b",
    re.I,
)
# A capital inside a sentence, unless it only addresses someone: "Thanks, Mel!", "Hey Mel".
_NAME = regex.compile(r"(?<=\p{Ll} [\"'“]?)(?<!\b(?i:hey|hi|hello|thanks|wow|yeah|congrats) )\p{Lu}\p{L}")
# A small "i" is a common word in other languages, so it counts only before an English one.
_I = r"(?:(?-i:I)|i(?=['’]| (?:am|was|have|had|do|don|can|just|really|like|love|hate|think|got|need|want|went)))"
_OF_SELF = re.compile(rf"\b(?:{_I}|ive|my|mine|we|our)\b", re.I)
_TASTE = re.compile(
    rf"\b{_I}(?:['’]m|['’]ve)?(?: \w+(?:['’]t)?){{0,3}}(?<!would) "
    r"(?:prefer\w*|(?:dis)?like|love|hate|enjoy|avoid|refuse|allergic|stand|fan)\b|\bmy favou?rite",
    re.I,
)
_SAVED_TASTE = re.compile(
    r"\b(?:prefer|(?:dis)?like|love|hate|enjoy|avoid|allerg|intoleran|favou?rite|vegan|vegetarian|never|cannot|can['’]t)",
    re.I,
)
_DECLINES = re.compile(
    r"\bI(?: (?:do not|don['’]t|cannot|can['’]t|could not|couldn['’]t)|(?:['’]m| am) (?:not able|unable) to) "
    r"(?:know|recall|remember|find|see|access|have (?:\w+ ){0,2}(?:access|information|record|memory|details|way))\b"
    r"|\bI have no (?:information|record|memory|way|idea)\b|\byou (?:have not|haven['’]t) (?:told|mentioned|shared)"
    r"|^I(?:['’]m| am) not sure\b(?!,? but\b)",
    re.I,
)
_WANTS_TIME = re.compile(
    r"(?:^|[.,?!] |me |remember )when\b|\bhow long\b|\b(?:what|which) (?:year|month|day|date)\b", re.I
)
_LOOKS_BACK = re.compile(
    r"\b(?:did|was|were|had|said|told|went|\w\w+[^e\W]ed|ago|last|past|earlier|yesterday|(?:19|20)\d\d)\b", re.I
)
_ABOUT_ASSISTANT = re.compile(
    r"\b(?:(?:did|had|have) you|(?<!\b(?:can|uld) )you (?:said|told|gave|wrote|made|\w+[^e\W]ed)"
    r"|your (?:advice|answer|suggestion|recommendation)s?|the assistant)\b",
    re.I,
)
_ABOUT_SOMEONE = regex.compile(
    r"\b(?:did|do|does|is|are|was|were|has|have|had|would|will) \p{Lu}|\p{Lu}\p{Ll}+['’]s\b(?<!^\w+['’]s)"
)
_BEFORE_SUBJECT = regex.compile(r"(?<=\b(?:did|does|is|was|has|had|would) )", regex.I)


class Mentions(NamedTuple):
    """The speakers a query names first, as indexes into the names given, and the query without any names."""

    speakers: list[int]
    topic: str


def traits_of(text: str) -> int:
    statements = (text[start:end] for start, end in sentences(text) if text[end - 1] not in QUESTION_MARKS)
    language = language_of(text)
    of_self = language.pattern("own") if language else _OF_SELF
    found = {
        Trait.ASKS: _QUESTION.search(text),
        Trait.TELLS_TIME: _TIME.search(text),
        Trait.OF_SELF: any(map(of_self.search, statements)),
        Trait.TASTE: language.has(text, "taste") if language else _TASTE.search(text),
        Trait.DECLINES: _DECLINES.search(text),
    }
    return sum(trait for trait, present in found.items() if present)


def is_about_taste(fact: str, query: str) -> bool:
    """For a saved fact, which is of the user whatever its grammar: "Is allergic to nuts".

    A fact is often too short to show its language, and may then be in that of the query.
    """
    language = language_of(fact) or language_of(query)
    return bool(_SAVED_TASTE.search(fact)) or bool(language and language.has(fact, "taste"))


def has_name(query: str) -> bool:
    return bool(_NAME.search(query))


def wants_time(query: str) -> bool:
    return bool(_WANTS_TIME.search(query))


def looks_back(query: str) -> bool:
    """In another language there is no telling, but only a date in figures is found there, and most are past."""
    return bool(_LOOKS_BACK.search(query)) or language_of(query) is not None


def about_assistant(query: str) -> bool:
    """As in "what did you suggest?"."""
    return bool(_ABOUT_ASSISTANT.search(query))


def about_someone(query: str) -> bool:
    """As in "where does Kate work?", and "when did Napoleon die?" too."""
    return bool(_ABOUT_SOMEONE.search(query))


def mentions(query: str, speakers: Sequence[str | None]) -> Mentions:
    """Finds speakers by full or first name."""
    pattern, speakers_called = _name_finder(tuple(speakers))
    named: list[int] = []

    def note(match: regex.Match[str]) -> str:
        name = match["name"]
        if name.casefold() in STOP_WORDS and (name.islower() or match.start() == 0):  # "Will it rain?"
            return match[0]
        if not named:
            named.extend(speakers_called.get(name.casefold(), ()))
        # "the gas bill" may not be about Bill, and keeps its word; "did bill pay" and "bill's car" are about him.
        surely_a_name = name != name.lower() or name != match[0] or _BEFORE_SUBJECT.match(query, match.start())
        return "" if surely_a_name else match[0]

    topic = " ".join(pattern.sub(note, query).split()) if speakers_called else query
    has_content = any(word not in STOP_WORDS for word in re.findall(r"\w+", topic.lower())) if named else True
    return Mentions(named, topic if has_content else query)


@lru_cache(maxsize=256)
def _name_finder(speakers: tuple[str | None, ...]) -> tuple[regex.Pattern[str], dict[str, list[int]]]:
    speakers_called: dict[str, list[int]] = {}
    for code, speaker in enumerate(speakers):
        if speaker and any(map(str.isalpha, speaker)):  # a numeric user id is not a name
            parts = speaker.replace("_", " ").split()
            first_name = [parts[0]] if len(parts[0]) > 1 and not speaker.islower() else []  # not of "travel_agent"
            for name in {speaker, " ".join(parts), *first_name}:
                speakers_called.setdefault(name.casefold(), []).append(code)
    # Bounded by cased letters rather than \b, which finds no edge to a name inside Chinese or Japanese text.
    pattern = r"(?<![\p{Cased}\d])(?P<name>\L<names>)(?:['’]s)?(?![\p{Cased}\d])"
    return regex.compile(pattern, regex.I | regex.V1, names=list(speakers_called)), speakers_called
