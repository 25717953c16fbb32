"""What a new message needs from memory, as far as its wording shows.

The patterns here are English, and languages.toml has words for some other languages. A message in any other is taken
to be personal unless it is very short, which costs tokens but hides nothing.
"""

import re
from enum import IntEnum

from langchain_memtools.search.languages import Language, is_english, language_of, languages
from langchain_memtools.search.passages import QUESTION_MARKS
from langchain_memtools.search.terms import query_terms


class Need(IntEnum):
    NOTHING = 0  # a greeting, thanks or a sum
    GENERAL = 1  # the answer would be the same for anyone, unless the subject is one that memory holds
    PERSONAL = 2  # what the user has said may shape the answer, even on another subject
    ADVICE = 3  # so may their tastes and allergies, however unlike the message they sound


def _words(pattern: str) -> re.Pattern[str]:
    return re.compile(rf"\b(?:{pattern})\b", re.I)


_PLEASANTRY = _words(
    r"hi|hello|hey|hiya|yo|howdy|good (?:morning|afternoon|evening|night|day)|^morning|(?:good)?bye|cheers"
    r"|thanks?(?: you)?(?: (?:so|very) much| a lot)?|thx|how(?: are|['’]re| r) (?:you|u|things)(?: doing)?(?: today)?"
    r"|how(?: is|['’]?s) it going|what['’]?s up|see you(?: later| soon)?|nice to meet you"
    r"|have a (?:good|nice|great) (?:day|one|night|weekend)"
)
# Words that add nothing beside a pleasantry: "Thanks, that was really helpful".
_CHATTER = _words(
    r"there|again|all|everyone|friend|i['’]?m back|(?:i )?hope you(?: are|['’]re)(?: doing)? well|for (?:the|your) help"
    r"|for (?:today|now)|i have (?:a|another) (?:quick )?question"
    r"|(?:that|it)(?:['’]?s| is| was)?|really|very|help(?:s|ed|ful)|great|good|nice|cool|perfect|ok(?:ay)?|to|and"
)
_SUM = re.compile(r"\d\)?(?: ?[+*×÷^] ?| [-/x] | (?:plus|minus|times|divided by) |(?:%| percent) of )\(?[$€£]?\d")
_GENERAL = re.compile(
    r"(?:^ ?|[.,!] )(?:(?:can|could) you |please )*"
    r"(?:what|who|where|when|why|which|how|is|are|does|explain|define|describe|translate|convert|calculate|solve"
    r"|do you know|tell me (?:about|the|a joke|what|who|where|when|which|how|why))\b",
    re.I,
)
_PERSONAL = _words(
    r"i|im|ive|my|mine|myself|we|our|(?-i:us)|(?<!tell )(?<!explain to )me|user|(?<!can )(?<!could )you(?! know)|your"
    r"|today|tonight|tomorrow|yesterday|earlier|ago|(?:last|this|next) (?:time|week|weekend|month)"
)
_ADVICE = _words(
    r"recommend(?:ations?)?|suggest(?:ions?)?|ideas?|advice|tips|should|(?-i:[Bb]est|good|great|top)|options|worth|must"
    r"|are some|ways? to|recipes?|^(?:please )?(?:plan|book|order|find|pick|choose|buy)"
    r"|to (?:try|do|see|visit|eat|cook|buy|read|watch|wear|go)|how (?:do|can) i (?:make|cook|bake)"
)
_RECALLS = _words(r"did|remind me|how (?:many|much|long)")  # "Which did I like best?" asks for no advice
_REFERS_BACK = re.compile(
    r"^(?:and|but|also|so|then|ok|okay|yes|no|sure|(?:what|how) about)\b"
    r"|\b(?:he|she|him|her|his|hers|they|them|their|it|its|those|these|else|instead|another)\b"
    r"|\b(?:that|this|one|there|more)\s*(?:[?.!,]|$)",
    re.I,
)
_UNSPACED = re.compile(r"[\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff]{1,2}")  # about a word of Thai, Japanese or Chinese
_SHORT = 8  # words


def _word_count(text: str) -> int:
    return len(re.findall(r"\w+", _UNSPACED.sub(" w ", text)))


def need_of(text: str) -> Need:
    if _only_greets(text):
        return Need.NOTHING
    if language := language_of(text):
        return _need_in(language, text)
    text, pleasantries = _PLEASANTRY.subn("", text)
    if not _word_count(_CHATTER.sub("", text) if pleasantries else text):
        return Need.NOTHING
    if _ADVICE.search(text) and not _RECALLS.search(text):
        return Need.ADVICE
    if _PERSONAL.search(text) or _ADVICE.search(text):
        return Need.PERSONAL
    if _is_sum(text):
        return Need.NOTHING
    words = _word_count(text)
    if words <= 2 and text.rstrip().endswith(QUESTION_MARKS) and not is_english(text):
        return Need.PERSONAL  # many languages ask "Where do I live?" in two words
    return Need.GENERAL if words <= 2 or (words <= 2 * _SHORT and _GENERAL.search(text)) else Need.PERSONAL


def _need_in(language: Language, text: str) -> Need:
    text = language.pattern("pleasantry").sub(" ", text, count=1)
    if language.has(text, "advice"):
        return Need.ADVICE
    if language.has(text, "own", "personal"):
        return Need.PERSONAL
    if _is_sum(text):
        return Need.NOTHING
    return Need.GENERAL if _word_count(text) <= 2 * _SHORT and language.has(text, "general") else Need.PERSONAL


def _only_greets(text: str) -> bool:
    """A greeting is too short to show its language, so each is tried."""
    for language in languages().values() if _word_count(text) <= _SHORT else ():
        rest, pleasantries = language.pattern("pleasantry").subn(" ", text)
        if pleasantries and not _word_count(language.pattern("function").sub(" ", rest)):
            return True
    return False


def _is_sum(text: str) -> bool:
    return bool(_SUM.search(text)) and _word_count(re.sub(r"\d", "", text)) <= 4


def dependence(text: str, reply: str = "") -> float:
    """How much the message leans for its subject on the turns before it, which ended in `reply`: 0 to 1."""
    words = _word_count(text)
    if words > 2 * _SHORT or (need := need_of(text)) is Need.NOTHING:
        return 0
    language = language_of(text)
    if (language.pattern("refers") if language else _REFERS_BACK).search(text):
        return 1
    asked = any(one.rstrip().endswith(QUESTION_MARKS) for one in (text, reply))
    if words <= 3 and len(query_terms(text)) <= 2 and (asked or need >= Need.PERSONAL):
        return 1
    return 0.5 if words <= _SHORT and need >= Need.PERSONAL else 0
