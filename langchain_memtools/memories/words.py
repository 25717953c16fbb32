"""The words that carry a text's meaning, in any script, and whether two of them are forms of one word."""

import unicodedata
from collections.abc import Iterator
from difflib import SequenceMatcher
from typing import NamedTuple

import regex

from langchain_memtools.memories.languages import AMBIGUOUS_WORDS, FUNCTION_WORDS, PARTICLES, PEOPLE, SUBJECT
from langchain_memtools.redaction import Span
from langchain_memtools.search.english import STOP_WORDS
from langchain_memtools.search.passages import QUESTION_MARKS
from langchain_memtools.search.terms import terms

_UNSPACED = r"\p{Han}\p{Hiragana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_KATAKANA = r"\p{Katakana}ー"
_LETTER = rf"[[\p{{L}}\p{{N}}\p{{M}}]--[{_UNSPACED}{_KATAKANA}]]"
_TOKEN = regex.compile(
    rf"(?P<character>[{_UNSPACED}]\p{{M}}*)|[{_KATAKANA}]+|(?P<word>{_LETTER}+)(?:['’](?:s|m|d|t|re|ve|ll)\b)?",
    regex.V1 | regex.I,
)
_NOT_ROOT = regex.compile(r"\p{Mn}|^ال(?=...)")  # accents, and the Arabic article
_FOREIGN_LETTER = regex.compile(r"[\p{L}--\p{Latin}]|^(?=\p{Ll}).*[\p{L}--\p{ASCII}]", regex.V1)  # not "Tromsø"
_SPEAKERS = {"i", "me", "my", "we", "us", "our", "you", "your"}
_AFTER_A_WORD = regex.compile(r"(?<=\w )\p{Lu}\p{Ll}+\b(?!['’])")


class Word(NamedTuple):
    """In a script without spaces, each character stands for a word, and has the characters on either side of it."""

    span: Span
    letters: str
    stem: bytes
    beside: tuple[str, str] | None = None

    @property
    def start(self) -> str:
        return self.letters[:3]

    def is_form_of(self, other: "Word", loosely: bool) -> bool:
        """The stemmer knows only English. Elsewhere, `loosely` takes words that differ in their endings for one."""
        if self.beside and other.beside:
            # One character is part of many words, so it counts only with a neighbour, or where it stands alone.
            in_pair = any(mine and mine == theirs for mine, theirs in zip(self.beside, other.beside, strict=True))
            return self.letters == other.letters and (in_pair or not (any(self.beside) and any(other.beside)))
        if self.stem == other.stem:
            return True
        if self.start != other.start or any(map(str.isdigit, self.letters + other.letters)):
            return False
        root = max(size for size in range(len(self.letters) + 1) if other.letters.startswith(self.letters[:size]))
        short, long = sorted(len(word.letters) - root for word in (self, other))
        if root >= 6:
            return short <= 3 and long <= 5
        return loosely and short <= 2 and long <= (2 if root <= 3 else 5)

    def resembles(self, other: "Word") -> bool:
        """As the forms of an irregular verb do: "nimmt" and "nehme". Semitic verbs change their first letter."""
        starts_alike = self.letters[:1] == other.letters[:1] or self.letters[1:3] == other.letters[1:3] != ""
        return starts_alike and not self.beside and SequenceMatcher(None, self.letters, other.letters).ratio() >= 0.4


class Statement(NamedTuple):
    """A fact or a sentence. A short one may give no sign of its language, and is then neither English nor foreign."""

    words: list[Word]
    is_english: bool
    is_foreign: bool
    of_others: frozenset[int]  # the places of the words that are said of someone else: "my father has diabetes"


def statement(text: str) -> Statement:
    bare = PARTICLES.sub(_blank, SUBJECT.sub(_blank, text))
    tokens = list(_TOKEN.finditer(bare))
    lowered = ["" if _is_name(token, bare) else token[0].lower().replace("’", "'") for token in tokens]
    stop = [word.replace("'", "") in STOP_WORDS or word.partition("'")[0] in STOP_WORDS for word in lowered]
    foreign = sum(
        word in FUNCTION_WORDS or (not token[0].isascii() and bool(_FOREIGN_LETTER.search(token[0])))
        for word, token in zip(lowered, tokens, strict=True)
    )
    is_foreign = foreign > 0 and foreign >= sum(stop)
    kept = [
        token
        for token, word, is_stop in zip(tokens, lowered, stop, strict=True)
        if not (is_stop or (is_foreign and (word in FUNCTION_WORDS or word in AMBIGUOUS_WORDS)))
    ] or tokens
    starting = {token.start(): token[0] for token in kept if token["character"]}
    ending = {token.end(): token[0] for token in kept if token["character"]}
    words = []
    for token in kept:
        if token["character"]:
            beside = ending.get(token.start(), ""), starting.get(token.end(), "")
            words.append(Word(token.span(), token[0], b"", beside))
        else:
            word = token["word"] or token[0]
            letters = unicodedata.normalize("NFKD", word).casefold()
            letters = letters if letters.isascii() else _NOT_ROOT.sub("", letters)
            words.append(Word(token.span(), letters, terms(word) or word.encode()))
    theirs = set(_said_of_others(tokens))
    of_others = frozenset(place for place, token in enumerate(kept) if token.start() in theirs)
    return Statement(words, any(stop) and not is_foreign, is_foreign, of_others)


def _said_of_others(tokens: list[regex.Match[str]]) -> Iterator[int]:
    """Where the words start that follow a person, up to the next "I" or "you". A fact may be about one who is named."""
    is_theirs = after_person = False
    for token in tokens:
        word = (token["word"] or token[0]).lower()
        is_theirs &= word not in _SPEAKERS and not (after_person and token[0].istitle())
        if is_theirs:
            yield token.start()
        after_person = bool(PEOPLE.fullmatch(word))
        is_theirs |= after_person


def _is_name(token: regex.Match[str], text: str) -> bool:
    """Capitals tell "IT", "LA" and "Dan" from the function words that are spelt like them."""
    word = token[0]
    if len(word) < 2 or word.islower() or text.isupper():
        return False
    return word.isupper() or (word.lower() not in STOP_WORDS and bool(_AFTER_A_WORD.match(text, token.start())))


def question_in(sentence: str) -> int:
    """Where the part that asks begins, or the length of a sentence that does not ask.

    Of "As I am vegan, what can I cook?", only the last clause does.
    """
    asks = sentence.endswith(QUESTION_MARKS)
    return max(map(sentence.rfind, ",;，；、،")) + 1 if asks else len(sentence)


def _blank(match: regex.Match[str]) -> str:
    return " " * len(match[0])  # so that the other words keep their places
