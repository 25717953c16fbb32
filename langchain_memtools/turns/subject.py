"""What a turn is about: the words of the new message that ask something, and what they lean on."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from langchain_core.messages import BaseMessage

from langchain_memtools.redaction import masked
from langchain_memtools.search.intent import Need, dependence, need_of
from langchain_memtools.search.passages import QUESTION_MARKS, sentences

_LONG = 600  # characters. A longer message is taken for pasted text with a request beside it.
_ENDS = 4000  # characters at each end of a long message in which to look for the request
_PASTED_WEIGHT = 0.5
_EARLIER_MESSAGES = 3
_NAME = re.compile(r"(?<=[\w,] )[A-ZÀ-Þ]\w+")


class Subject(NamedTuple):
    text: str
    need: Need
    background: Sequence[str] = ()  # texts that give it its subject, nearest first
    weight: float = 0  # of the background's meaning, beside the text's
    words: str = ""  # of the background, to search for too


def subject_of(text: str, recent: Sequence[BaseMessage]) -> Subject:
    own = _alone(text)
    reply = next((str(message.text) for message in reversed(recent) if message.type == "ai"), "")
    if own.background or not recent or not (weight := dependence(own.text, reply)):
        return own
    earlier: list[Subject] = []
    for message in reversed(recent):
        if message.type == "human" and (said := _alone(str(message.text))).need is not Need.NOTHING:
            earlier.append(said)
            if weight < 1 or dependence(said.text) < 1 or len(earlier) == _EARLIER_MESSAGES:
                break
    if not earlier:
        return own
    background = [one.text for one in earlier]
    if weight < 1:
        words = " ".join(_NAME.findall(background[0]))
    else:  # the reply may be what brought up the person or the place
        words = " ".join([*background, *_NAME.findall(masked(reply, 0, _LONG))[:3]])
    return Subject(own.text, max(one.need for one in (own, *earlier)), background, weight, words)


def _alone(text: str) -> Subject:
    text = masked(text if len(text) <= 2 * _ENDS else f"{text[:_ENDS]}\n{text[-_ENDS:]}").strip()
    if len(text) <= _LONG:
        return Subject(text, need_of(text))
    parts = [text[start:end] for start, end in sentences(text)]
    first, last = parts[0][: _LONG // 3], parts[-1][-_LONG // 3 :]
    questions = [part[-_LONG // 3 :] for part in parts if part[-1] in QUESTION_MARKS]
    request = [last] if questions[-1:] == [last] else [first, *questions[-1:], last]
    return Subject(" ".join(dict.fromkeys(request)), Need.PERSONAL, [text[: 2 * _LONG]], _PASTED_WEIGHT)
