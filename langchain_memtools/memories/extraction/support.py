"""Whether a fact that a model wrote can have come from what the user said."""

import re

from langchain_memtools.memories.claims import CLOSE, match
from langchain_memtools.memories.words import question_in, statement
from langchain_memtools.search.intent import Need, need_of
from langchain_memtools.search.passages import QUESTION_MARKS, sentences

# The extractor turns "tomorrow" into a date, so a fact's dates need not be in its message. Alone they are no fact.
_DATE = re.compile(
    r"\b(?:\d{4}(?:-\d\d){0,2}|\d{1,2}(?:st|nd|rd|th|:\d\d)?|UTC|(?:Mon|Tues|Wednes|Thurs|Fri|Satur|Sun)day|January|"
    r"February|March|April|May|June|July|August|September|October|November|December"
    r"|(?i:\w+ (?:day|week|month|year)s? ago|(?:last|next) (?:week|month|year)|yesterday|today|tomorrow))\b"
)
_WORD = re.compile(r"\w+")
# These three are English, and leave other languages alone.
_TASK = re.compile(
    r"(?:please |now )*(?:write|draft|translate|summari[sz]e|rewrite|explain|describe|define|list|tell me)\b", re.I
)
_OF_SELF = re.compile(r"\b(?:i|im|ive|my|mine|myself|we|our|us|(?<!tell )(?<!give )(?<!find )(?<!show )me)\b", re.I)
_OF_USER = re.compile(
    r"^(?:is|was|has|had|does|doesn|may|might|cannot|always|never)\b"
    r"|^\w+(?:s|ed|ing) (?:an?|the|to|in|at|as|on|for|about|with)\b"
    r"|\b(?:users?|(?:prefer|want|(?:dis)?like|love|interest|ask|need|plan|look|request|consider|use)(?:s|e?d|n?ing))\b",
    re.I,
)


def evidence_for(fact: str, said: str) -> str:
    """What was said, less greetings, and less the questions and tasks in which the user says nothing of themselves.

    A small model takes its own answer to those for a fact. They can still support one that is worded as a fact about
    the user, such as "Is looking for a vegan restaurant".
    """
    if _OF_USER.search(fact) or _OF_SELF.search(fact):
        return said
    return "\n".join(filter(None, (_telling_part(said[start:end]) for start, end in sentences(said))))


def _telling_part(sentence: str) -> str:
    if need_of(sentence) is Need.NOTHING:
        return ""
    if _OF_SELF.search(sentence):
        return sentence
    if _TASK.match(sentence):
        return ""
    return sentence[: question_in(sentence)] if statement(sentence).is_english else sentence


def is_supported(fact: str, said: str, context: str, similarity: float | None) -> bool:
    """The `context` is what came just before, which explains a "yes" or a "she"."""
    text = _DATE.sub(" ", fact)
    claim = statement(text)
    if not claim.words or fact.endswith(QUESTION_MARKS):
        return False
    own, known = match(claim, statement(said)), statement(f"{said}\n{context}")
    names = statement(" ".join(word for word in _WORD.findall(text)[2:] if word[0].isupper() or word.isdecimal()))
    if names.words and match(names, known).share < 1 and own.contrasts and max(own.held) < len(claim.words) - 1:
        return False  # it ends in another name or number than the message
    is_short_answer = len(said.split()) <= 4 and context.rstrip().endswith(QUESTION_MARKS)
    if (own.held or is_short_answer) and match(claim, known).share >= 0.25:
        return True
    return similarity is not None and similarity >= CLOSE
