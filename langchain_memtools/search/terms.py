"""Turns text in any script into hashed search terms.

The hashes are stored, so a change to how a word becomes a term needs the stored text indexed again.
"""

import struct
import unicodedata
from collections.abc import Iterator, Sequence
from itertools import pairwise
from zlib import crc32

import regex
import Stemmer  # type: ignore[import-not-found]

from langchain_memtools.search.english import BASE_FORMS, STOP_WORDS
from langchain_memtools.search.languages import language_of

_CACHED_CHUNKS = 50_000
_LONGEST_CACHED_CHUNK = 32

# Scripts in which spaces do not mark where a word ends. Korean has spaces, but joins particles to its words.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}ー\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_WORD = rf"[[\p{{L}}\p{{N}}]--[{_UNSPACED}]][[\p{{L}}\p{{N}}\p{{M}}]--[{_UNSPACED}]]*"
_TOKEN = regex.compile(
    rf"(?P<unspaced>[[{_UNSPACED}]--\p{{P}}]+)|{_WORD}(?:[-_./]{_WORD})*(?:(?<=[a-z])(?:\+\+|\#))?|\p{{Emoji_Presentation}}",
    regex.V1,
)
_PART = regex.compile(r"\d+|[^-_./+#\d]+")
_JOINER = regex.compile(r"(?<!\d)[-_./]|[-_./](?!\d)")  # kept between digits: 3.5 is not 35
_CHARACTER = regex.compile(r"\X")
_MEANINGFUL_ALONE = regex.compile(r"[\p{Han}\p{Hangul}]")
# In these scripts a mark is an accent or an optional vowel. In others, such as Devanagari, it spells the word.
_IGNORED = regex.compile(r"(?<=[\p{Latin}\p{Greek}\p{Cyrillic}\p{Arabic}\p{Hebrew}])\p{M}+|[\p{Cf}--\u200b]", regex.V1)
_CONTRACTION = regex.compile(r"(?<=\w)'(?:s|m|d|re|ve|ll)\b|(?<=n)'(?=t\b)")
_PLAIN_LETTERS = str.maketrans({"’": "'", "‐": "-", "ø": "o", "ł": "l", "đ": "d", "ı": "i", "æ": "ae", "œ": "oe"})


def terms(text: str) -> bytes:
    """The text's terms in order, each a little-endian uint32. Stop words are kept: only queries drop them."""
    return b"".join(map(_all_terms.__getitem__, text.split()))


def distinct_terms(text: str) -> bytes:
    """As `terms`, with each once, which for a long text takes a fraction of the room."""
    kept = dict.fromkeys(_unpacked(terms(text)))
    return struct.pack(f"<{len(kept)}I", *kept)


def query_terms(text: str) -> list[int]:
    """The distinct terms to search for. Stop words count only in a query that has nothing else."""
    language = language_of(text)
    content = language.content_of(text) if language else text
    packed = b"".join(map(_content_terms.__getitem__, content.split())) or terms(text)
    return list(dict.fromkeys(_unpacked(packed)))


def terms_held(text: str, wanted: Sequence[int]) -> set[int]:
    """Which of a query's terms the text has."""
    return set(wanted).intersection(_unpacked(terms(text)))


def _unpacked(packed: bytes) -> tuple[int, ...]:
    return struct.unpack(f"<{len(packed) // 4}I", packed)


def _words(text: str) -> Iterator[str]:
    """The text's words, with case and accents folded, before stemming."""
    if text.isascii() and text.isalpha():
        yield text.lower()
        return
    for token in _TOKEN.finditer(_fold(text)):
        if token["unspaced"]:
            yield from _character_grams(token[0])
            continue
        parts = _PART.findall(token[0])
        yield from parts
        if parts != [token[0]]:
            yield _JOINER.sub("", token[0])  # so that K-4 finds K4, and outranks a stray K and 4


def _fold(text: str) -> str:
    if text.isascii():
        return _CONTRACTION.sub("", text.lower())
    bare = _IGNORED.sub("", unicodedata.normalize("NFKD", text).casefold())
    return _CONTRACTION.sub("", unicodedata.normalize("NFC", bare).translate(_PLAIN_LETTERS))


def _character_grams(run: str) -> Iterator[str]:
    characters = _CHARACTER.findall(run)
    yield from characters if len(characters) == 1 else filter(_MEANINGFUL_ALONE.match, characters)
    yield from map("".join, pairwise(characters))


def _hash(word: str) -> bytes:
    if word.isascii():
        # A Stemmer cannot be shared between threads, and one with no cache costs little to make.
        word = Stemmer.Stemmer("english", 0).stemWord(BASE_FORMS.get(word, word))
    return crc32(word.encode()).to_bytes(4, "little")


class _TermsByChunk(dict[str, bytes]):
    """The terms of each run of text between spaces, worked out when first asked for."""

    def __init__(self, skipped: frozenset[str]) -> None:
        self._skipped = skipped

    def __missing__(self, chunk: str) -> bytes:
        packed = b"".join(_hash(word) for word in _words(chunk) if word not in self._skipped)
        if len(chunk) <= _LONGEST_CACHED_CHUNK:
            if len(self) >= _CACHED_CHUNKS:
                self.clear()
            self[chunk] = packed
        return packed


_all_terms = _TermsByChunk(skipped=frozenset())
_content_terms = _TermsByChunk(skipped=STOP_WORDS)
