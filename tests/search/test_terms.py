import struct
from concurrent.futures import ThreadPoolExecutor
from zlib import crc32

import pytest
from hypothesis import given
from hypothesis import strategies as st

from langchain_memtools.search import terms as terms_module
from langchain_memtools.search.terms import query_terms, terms


def stored(text):
    return [term for (term,) in struct.iter_unpack("<I", terms(text))]


def test_stored_form_is_the_crc32_of_each_stem_in_order():
    assert stored("The dogs, running dogs!") == [crc32(stem) for stem in (b"the", b"dog", b"run", b"dog")]


@pytest.mark.parametrize(
    ("query", "text"),
    [
        ("painted", "I love PAINTING."),
        ("buy", "I bought it"),
        ("child", "the children's room"),
        ("Ann", "Ann’s key"),
        ("cafe zurich", "Café in Zürich"),
        ("café", "cafe\u0301"),
        ("strasse", "Straße"),
        ("lodz", "Łódź"),
        ("istanbul", "İstanbul"),
        ("ΟΔΟΣ", "οδός"),
        ("еж", "Ёж"),
        ("كتاب", "كِتَاب"),
        ("किताब", "मेरी किताब कहाँ है"),
        ("备用钥匙", "仓库的备用钥匙在前台"),
        ("猫", "我的猫叫小白"),
        ("予約", "会議室の予約は金曜日まで"),
        ("コーヒー", "朝はｺｰﾋｰです"),
        ("열쇠", "열쇠는 책상에"),
        ("กุญแจ", "กุญแจสำรองอยู่ที่โต๊ะ"),
        ("iphone", "我的iPhone坏了"),
        ("zebra-41", "code ＺＥＢＲＡ-４１."),
        ("K4", "locker K-4"),
        ("K-4", "locker K4"),
        ("email", "my e-mail"),
        ("cooperate", "co\u00adoperate"),
        ("🎉", "done🎉"),
        ("launch \ud83d", "launch went well \ud83d"),
        ("key", "spare\x00key"),
        ("to be or not to be", "To be, or not to be"),
    ],
)
def test_every_term_of_the_query_is_found(query, text):
    assert query_terms(query)
    assert set(query_terms(query)) <= set(stored(text))


@pytest.mark.parametrize(("query", "text"), [("काम", "कम"), ("35", "3.5"), ("win", "won't"), ("がき", "かき")])
def test_different_words_stay_apart(query, text):
    assert not set(query_terms(query)) & set(stored(text))


@pytest.mark.parametrize(("code", "lookalike"), [("K-4", "K-9 on floor 4"), ("A-4", "a 4"), ("C++", "C#")])
def test_a_code_has_a_term_that_its_parts_lack(code, lookalike):
    assert set(query_terms(code)) - set(stored(lookalike))


def test_a_query_drops_stop_words_and_repeats():
    assert query_terms("Where's the key? I don't have my keys") == stored("key")


@pytest.mark.parametrize("text", ["", " \n", "?!…", "\ud83d"])
def test_text_without_words_has_no_terms(text):
    assert (terms(text), query_terms(text)) == (b"", [])


@given(st.text(st.characters()))
def test_any_text_finds_itself(text):
    assert set(query_terms(text)) <= set(stored(text))
    assert bool(query_terms(text)) == bool(terms(text))


def test_threads_agree_while_the_cache_overflows(monkeypatch):
    texts = [f"walking{number} houses{number} stories" for number in range(500)]
    expected = [terms(text) for text in texts]
    monkeypatch.setattr(terms_module, "_CACHED_CHUNKS", 10)
    terms_module._all_terms.clear()
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(terms, texts)) == expected
    assert len(terms_module._all_terms) <= 10 + 8
