"""Tells which language a text is in, by its commonest words, and gives what those words show."""

import re
import tomllib
from functools import cache
from importlib.resources import files

from langchain_memtools.search.english import STOP_WORDS

_WORD = re.compile(r"[^\W\d_]+")
# The languages that are told by their script. Japanese has Chinese characters too, so it is tried first.
_SCRIPTS = {"japanese": "\u3040-\u30ff", "korean": "\uac00-\ud7af", "chinese": "\u3400-\u9fff"}
_OF_SCRIPTS = re.compile(f"[{''.join(_SCRIPTS.values())}]")
_UNSPACED = ("chinese", "japanese")
# Common words elsewhere that an English search may well consist of: "civil war hat".
_ALSO_ENGLISH = re.compile("war|hat|die|den|bin|son|hay|ben|met|van|pour|com(?:e|ment)|non|per|con|men|mine?|[a-z]")
_SAMPLE = 600  # characters that are enough to tell


class Language:
    """The lists of one language of languages.toml, as patterns."""

    def __init__(self, lists: dict[str, str], spaced: bool) -> None:
        self._lists, self._spaced = lists, spaced
        self._patterns: dict[tuple[str, ...], re.Pattern[str]] = {}
        self.common_words = frozenset(f"{lists['function']} {lists['own']}".split())

    def pattern(self, *lists: str) -> re.Pattern[str]:
        """Matches an entry of any of those lists."""
        if lists not in self._patterns:
            entries = sorted((entry for name in lists for entry in self._lists[name].split()), key=len, reverse=True)
            either = "|".join(entries).replace("_", r"\W+").replace("*", r"\w*")
            self._patterns[lists] = re.compile(rf"\b(?:{either})\b" if self._spaced else either, re.I)
        return self._patterns[lists]

    def has(self, text: str, *lists: str) -> bool:
        return bool(self.pattern(*lists).search(text))

    def content_of(self, text: str) -> str:
        return self.pattern("function", "own").sub(" ", text)


@cache
def languages() -> dict[str, Language]:
    table = tomllib.loads(files(__package__).joinpath("languages.toml").read_text(encoding="utf-8"))
    return {name: Language(lists, name not in _UNSPACED) for name, lists in table.items()}


def language_of(text: str) -> Language | None:
    """None for English, for a language that has no lists, and for a text that is too short to tell."""
    text = text[:_SAMPLE]
    words = _WORD.findall(text.lower())
    if text.isascii() and _telling_words().isdisjoint(words):
        return None
    english = sum(word in STOP_WORDS for word in words)
    if len(_OF_SCRIPTS.findall(text)) > 3 * english:
        return next(languages()[name] for name, script in _SCRIPTS.items() if re.search(f"[{script}]", text))
    if not (telling := _telling_words().intersection(words)):
        return None
    possible = [language for language in languages().values() if telling & language.common_words]
    counts = [sum(word in language.common_words for word in words) for language in possible]
    could_be_keywords = text.isascii() and "?" not in text  # in which one such word may be a name
    return possible[counts.index(max(counts))] if max(counts) > max(english, could_be_keywords) else None


def is_english(text: str) -> bool:
    """Whether it is known to be. A few bare keywords are not."""
    words = _WORD.findall(text[:_SAMPLE].lower())
    english = [word for word in words if word in STOP_WORDS]
    # The shortest, such as "on" and "to", are words of many languages.
    is_telling = any(len(word) > 2 for word in english) or " I " in text[:_SAMPLE]
    return 6 * len(english) >= len(words) and is_telling and language_of(text) is None


@cache
def _telling_words() -> frozenset[str]:
    """The common words of the other languages that are not English too."""
    common = {word for language in languages().values() for word in language.common_words}
    return frozenset(word for word in common - STOP_WORDS if not _ALSO_ENGLISH.fullmatch(word))
