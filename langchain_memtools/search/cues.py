"""What the wording of a message or a query gives away: its kind, and whom it is about. The patterns are English."""

import re
from collections.abc import Sequence
from enum import IntFlag
from functools import lru_cache
from typing import NamedTuple

import regex

from langchain_memtools.search.english import STOP_WORDS


class Trait(IntFlag):
    """Facts about a message that are stored with its index entry."""

    ASKS = 1
    TELLS_TIME = 2
    HAS_NAME = 4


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
_WANTS_TIME = re.compile(
    r"(?:^|[.,?!] |me |remember )when\b|\bhow long\b|\b(?:what|which) (?:year|month|day|date)\b", re.I
)
_WANTS_NAME = re.compile(r"\b(?:where|which|who|names?|called)\b", re.I)
_LOOKS_BACK = re.compile(
    r"\b(?:did|was|were|had|said|told|went|\w\w+[^e\W]ed|ago|last|past|earlier|yesterday|(?:19|20)\d\d)\b", re.I
)
_ABOUT_ASSISTANT = re.compile(
    r"\b(?:(?:did|had|have) you|you (?:said|told|gave|wrote|made|\w+[^e\W]ed)"
    r"|your (?:advice|answer|suggestion|recommendation)s?|the assistant)\b",
    re.I,
)
_BEFORE_SUBJECT = regex.compile(r"(?<=\b(?:did|does|is|was|has|had|would) )", regex.I)
_ABOUT_USER = re.compile(r"\b(?:i|my|mine|user)\b", re.I)


class Mentions(NamedTuple):
    """The speakers a query names first, as indexes into the names given, and the query without any names."""

    speakers: list[int]
    topic: str


def traits_of(text: str) -> int:
    patterns = ((Trait.ASKS, _QUESTION.search), (Trait.TELLS_TIME, _TIME.search), (Trait.HAS_NAME, _NAME.search))
    return sum(trait for trait, search in patterns if search(text))


def wants_time(query: str) -> bool:
    return bool(_WANTS_TIME.search(query))


def wants_name(query: str) -> bool:
    return bool(_WANTS_NAME.search(query))


def looks_back(query: str) -> bool:
    return bool(_LOOKS_BACK.search(query))


def about_user(query: str) -> bool | None:
    """True for "where do I live?", False for "what did you suggest?", None when the query does not say."""
    if _ABOUT_ASSISTANT.search(query):
        return False
    return True if _ABOUT_USER.search(query) else None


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
