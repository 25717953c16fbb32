"""Splits a text into passages: the parts of a message that are indexed, ranked and quoted."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

from langchain_memtools.redaction import Span
from langchain_memtools.search.terms import terms_held

QUESTION_MARKS = ("?", "？", "؟")
EMBEDDED_CHARACTERS = 1500  # of a passage; within the input limit of common embedding models

# For each type of message: the usual characters in a passage, and about the most passages. What a user says is dense
# with things to recall, so it is cut finely. Past the limit passages grow, so no message runs up an embedding bill.
_SIZES = {"human": (240, 32), "ai": (800, 16), "tool": (800, 8)}
_LONGEST_SENTENCE = 480
_SCRAP = 40  # a passage shorter than this says little alone, and joins its neighbour
_DENSE = re.compile(r"[\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af]")
_SENTENCE_END = re.compile(r"[.!?…؟।](?<!\b[A-Z]\.)(?<!\b(?:Dr|Mr|Ms|St)\.)[\"'”’)*]*\s+|[。！？]+[」”]?\s*|\n\s*")


def sentences(text: str, start: int = 0, end: int | None = None) -> Iterator[Span]:
    """The spans of the sentences and lines of `text[start:end]`. One that runs on is cut, at a space if it has one."""
    end = len(text) if end is None else end
    for stop in (*(match.end() for match in _SENTENCE_END.finditer(text, start, end)), end):
        while start < stop:
            cut = stop
            if stop - start > _LONGEST_SENTENCE:
                limit = start + _LONGEST_SENTENCE
                cut = text.rfind(" ", limit - _LONGEST_SENTENCE // 2, limit) + 1 or limit
            piece = text[start:cut]
            if stripped := piece.strip():
                first = start + len(piece) - len(piece.lstrip())
                yield first, first + len(stripped)
            start = cut


def passages(text: str, message_type: str = "human") -> list[Span]:
    """The spans of the text's passages, in order. Each is whole sentences, and together they hold every word."""
    size, most = _SIZES[message_type]
    size //= _density(text)
    least = max(_SCRAP, len(text) // most)
    spans: list[Span] = []
    for start, end in sentences(text):
        if spans and (end - spans[-1][0] <= size or spans[-1][1] - spans[-1][0] < least):
            spans[-1] = spans[-1][0], end
        else:
            spans.append((start, end))
    if len(spans) > 1 and spans[-1][1] - spans[-1][0] < _SCRAP:
        spans[-2:] = [(spans[-2][0], spans[-1][1])]
    return spans


def _density(text: str) -> int:
    """A character of Chinese, Japanese or Korean says about three times as much as a letter, and costs as much more."""
    return 1 if text.isascii() or 2 * len(_DENSE.findall(text, 0, 1000)) < min(len(text), 1000) else 3


def excerpt(text: str, span: Span, wanted: Sequence[int], size: int) -> Span:
    """The span, or if that is longer than `size`, the sentences around the one that best matches the terms."""
    if span[1] - span[0] <= size:
        return span
    spans = list(sentences(text, *span)) or [span]
    held = [terms_held(text[start:end], wanted) for start, end in spans]
    # A term that most sentences have, such as the name of a field in JSON, says little about where to look.
    weight = {term: 1 / count for term, count in Counter(term for terms in held for term in terms).items()}
    first = last = max(range(len(spans)), key=lambda place: sum(map(weight.__getitem__, held[place])))
    while True:
        before = first, last
        if last + 1 < len(spans) and spans[last + 1][1] - spans[first][0] <= size:
            last += 1
        if first and spans[last][1] - spans[first - 1][0] <= size:
            first -= 1
        if (first, last) == before:
            return spans[first][0], min(spans[last][1], spans[first][0] + size)
