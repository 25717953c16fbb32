"""Each signal, shown by a pair of messages that only it can tell apart."""

from datetime import UTC, datetime
from typing import NamedTuple

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from langchain_memtools.search.cues import mentions, traits_of
from langchain_memtools.search.keywords import Keywords
from langchain_memtools.search.message_columns import MessageColumns
from langchain_memtools.search.message_ranking import Probe, rank_passages
from langchain_memtools.search.terms import terms

DAY = 86400
NOW = datetime(2024, 6, 12, 12, tzinfo=UTC).timestamp()


class Said(NamedTuple):
    text: str
    session: int = 0
    speaker: str | None = None
    from_user: bool = True
    days_ago: float = 100
    similarity: float = 0


def scores(query, messages, *, embedded=True, order=None):
    order = np.arange(len(messages)) if order is None else np.array(order)
    messages = [messages[place] for place in order]
    packed = [terms(message.text) for message in messages]
    keywords = Keywords()
    keywords.add(np.frombuffer(b"".join(packed), "<u4"), np.array([len(each) // 4 for each in packed], np.int64))
    speakers = list(dict.fromkeys(message.speaker for message in messages))
    rows = MessageColumns(
        session=np.array([message.session for message in messages]),
        position=order,
        at=np.array([NOW - DAY * message.days_ago for message in messages]),
        speaker=np.array([speakers.index(message.speaker) for message in messages]),
        speakers=speakers,
        role=np.array([int(message.from_user) for message in messages]),
        length=keywords.lengths,
        traits=np.array([traits_of(message.text) for message in messages]),
    )
    similarity = np.array([message.similarity for message in messages], np.float32) if embedded else None
    return rank_passages(Probe(query), similarity, keywords, rows, NOW)[np.argsort(order)]


def assert_prefers(query, better, worse):
    first, second = scores(query, [better, worse._replace(session=1)])
    assert first > second


def test_meaning_finds_a_message_with_no_word_in_common():
    assert_prefers("pets", Said("my dog", similarity=0.6), Said("my car", similarity=0.1))


def test_an_exact_code_beats_a_longer_neighbour_that_only_sounds_alike():
    chat = [Said("ZEBRA-41", similarity=0.3), Said("the code for that door is ZEBRA-14, I think", similarity=0.4)]
    assert scores("ZEBRA-41", [*chat, Said("fine")]).argmax() == 0


@pytest.mark.parametrize("query", ["What does Ann grow?", "what does ann grow", "Ann Lee's plants", "Ann种什么"])
def test_the_speaker_a_query_names_comes_first(query):
    assert_prefers(query, Said("I grow beans", speaker="Ann_Lee"), Said("Ann, I grow peas", speaker="Bob"))


@pytest.mark.parametrize(
    ("query", "speaker", "expected"),
    [
        ("Will it rain?", "Will", ([], "Will it rain?")),
        ("What did Will buy?", "Will", ([0], "What did buy?")),
        ("the gas bill", "Bill", ([0], "the gas bill")),
        ("Who is Ann?", "Ann", ([0], "Who is Ann?")),
        ("Annual leave", "Ann", ([], "Annual leave")),
        ("Travel plans", "travel_agent", ([], "Travel plans")),
        ("room 42", "42", ([], "room 42")),
        ("ask Bob", "(.*", ([], "ask Bob")),
    ],
)
def test_a_name_never_costs_the_query_its_subject(query, speaker, expected):
    assert mentions(query, [speaker]) == expected


def test_a_passage_gains_no_meaning_by_addressing_the_speaker_that_the_query_names():
    thanks = [Said("thanks Ann", session=n, speaker="Bob", similarity=0.5) for n in range(1, 7)]
    others = [Said("fine then", session=n, speaker="Ann", similarity=0.1) for n in range(7, 13)]
    assert (
        scores("What does Ann grow?", [Said("runner beans", speaker="Bob", similarity=0.4), *thanks, *others])[
            :7
        ].argmax()
        == 0
    )


def test_without_names_pronouns_choose_between_user_and_assistant():
    user, assistant = Said("the Astoria hotel"), Said("the Bristol hotel", from_user=False)
    assert_prefers("Can you tell me my hotel?", user, assistant)
    assert_prefers("What hotel did you suggest for my trip?", assistant, user)


def test_a_wordy_assistant_gains_nothing_from_its_length():
    assert_prefers("x", Said("ok"), Said("certainly " * 200, from_user=False))


def test_a_fuller_message_beats_filler():
    assert_prefers("x", Said("we moved house and the garden is huge"), Said("ok"))


@pytest.mark.parametrize(
    ("when", "days_ago"), [("yesterday", 1), ("last week", 7), ("on 2 May", 41), ("1 May 2024", 39)]
)
def test_a_message_from_the_named_date_or_soon_after_comes_first(when, days_ago):
    assert_prefers(f"What did I cook {when}?", Said("cooked rice", days_ago=days_ago), Said("cooked soup", days_ago=20))


def test_a_plan_for_today_is_not_buried_under_todays_messages():
    chat = [Said("no meat for me", similarity=0.5), Said("the bus is late", session=1, days_ago=0, similarity=0.3)]
    chat.append(Said("hello", session=2))
    assert scores("What should I cook today?", chat).argmax() == 0
    assert scores("What did I say today?", chat).argmax() == 1


def test_when_prefers_a_time():
    timed, placed = Said("we moved last week"), Said("we moved to Leeds")
    assert_prefers("When did we move?", timed, placed)


def test_a_sentence_leans_more_on_meaning_than_keywords_do():
    alike, worded = Said("a beagle puppy", similarity=0.6), Said("pet hates aside", similarity=0.2)
    assert_prefers("Which pet do I have, and what breed?", alike, worded)
    assert_prefers("pet breed", worded, alike)


def test_every_message_of_a_reply_is_found_by_the_words_of_the_question():
    chat = [Said("whats ur fav band", from_user=False), Said("hmm"), Said("radiohead"), Said("nice", from_user=False)]
    assert (scores("band", chat, embedded=False) > 0).tolist() == [True, True, True, False]


@pytest.mark.parametrize("elsewhere", [{"session": 1}, {"days_ago": 99}])
def test_context_does_not_cross_into_another_conversation_or_a_long_pause(elsewhere):
    chat = [Said("blue"), Said("the boat"), Said("blue", **elsewhere), Said("blue", session=2)]
    beside, _, apart, unrelated = scores("boat", chat)
    assert beside > apart == unrelated


def test_with_keywords_alone_unrelated_messages_score_nothing():
    chat = [Said("the key is here"), Said("lovely weather", days_ago=1)]
    assert (scores("key", chat, embedded=False) > 0).tolist() == [True, False]
    assert (scores("What did I say yesterday?", chat, embedded=False) > 0).tolist() == [False, True]
    assert not scores("passport", chat, embedded=False).any()


def test_a_very_long_query_keeps_its_rarest_words():
    common = " ".join(f"word{chr(97 + first)}{chr(97 + second)}x" for first in range(8) for second in range(8))
    chat = [Said(common, session=1), Said(common, session=2), Said("zebra"), Said("horse", session=3)]
    assert (scores(f"{common} zebra", chat, embedded=False) > 0).tolist() == [True, True, True, False]


def test_no_messages_have_no_scores():
    nothing = MessageColumns(*[np.zeros(0)] * 4, [], *[np.zeros(0)] * 3)
    assert rank_passages(Probe("x"), None, Keywords(), nothing, NOW).size == 0


_texts = st.text(st.characters()) | st.sampled_from(["Ann?", "when was it, last week?", "in May", "999 years ago", ""])
_messages = st.builds(
    Said, _texts, st.integers(0, 2), st.none() | _texts, st.booleans(), st.integers(-9000, 90000), st.floats(-1, 1)
)


@given(_texts, st.lists(_messages, min_size=1, max_size=8), st.data())
def test_scores_are_positive_and_ignore_the_order_of_rows(query, messages, data):
    messages = [message._replace(similarity=round(message.similarity, 2)) for message in messages]
    in_order = scores(query, messages)
    assert (in_order > 0).all()
    shuffled = scores(query, messages, order=data.draw(st.permutations(range(len(messages)))))
    assert shuffled == pytest.approx(in_order, abs=1e-3)
