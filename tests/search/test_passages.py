import pytest
from hypothesis import given
from hypothesis import strategies as st

from langchain_memtools.search.passages import excerpt, passages, sentences
from langchain_memtools.search.terms import query_terms


def pieces(text, spans):
    return [text[start:end] for start, end in spans]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("It costs 3.50. Ask Dr. Lee!  OK?", ["It costs 3.50.", "Ask Dr. Lee!", "OK?"]),
        ("one\n\n- two\r\n", ["one", "- two"]),
        ("我住在上海。你呢？", ["我住在上海。", "你呢？"]),
        (" \n ", []),
    ],
)
def test_sentences_end_at_marks_and_lines(text, expected):
    assert pieces(text, sentences(text)) == expected


def test_a_short_message_is_one_passage():
    text = "I moved to Leeds. It rains a lot. I like it."
    assert passages(text) == [(0, len(text))]


@given(st.text(".!? \n。ab", max_size=60), st.integers(1, 400), st.sampled_from(["human", "ai", "tool"]))
def test_passages_are_few_and_hold_all_of_the_text_in_order(part, repeats, kind):
    text = part * repeats
    spans = passages(text, kind)
    assert "".join("".join(pieces(text, spans)).split()) == "".join(text.split())
    assert len(spans) < 40


@pytest.mark.parametrize("filler", ["Nothing happened today. ", '{"id":1,"ok":true},', "x", "没有事情发生。"])
def test_an_excerpt_is_the_part_that_matches(filler):
    text = f"{filler * 2000} the flowerpot {filler * 2000}"
    start, end = excerpt(text, (0, len(text)), query_terms("flowerpot"), 1000)
    assert "flowerpot" in text[start:end]
    assert end - start <= 1000
