"""The probes in other languages were written by a model."""

import pytest

from langchain_memtools.search.cues import Trait, traits_of
from langchain_memtools.search.intent import Need, need_of
from langchain_memtools.search.languages import is_english, language_of, languages
from langchain_memtools.search.passages import passages
from langchain_memtools.search.terms import query_terms

NEEDS = {
    Need.NOTHING: [
        "Guten Morgen, wie geht es dir?",
        "Muchas gracias por tu ayuda",
        "Tusen takk for hjelpen",
        "Bonjour, comment ça va ?",
        "Привет, как дела?",
        "非常感谢你的帮助",
        "おはようございます！",
        "Dzień dobry, jak się masz?",
        "정말 감사합니다",
        "¿Cuánto es 17 * 23?",
    ],
    Need.GENERAL: [
        "Wat is de hoofdstad van Australië?",
        "Hvem skrev Peer Gynt?",
        "Qual é a capital da Austrália?",
        "Chi ha scritto la Divina Commedia?",
        "Почему небо голубое?",
        "Когда пала Римская империя?",
        "¿Cuándo cayó el Imperio romano?",
        "Ile kości ma człowiek?",
        "나뭇잎은 왜 노랗게 변해?",
        "谁写了《红楼梦》？",
    ],
    Need.PERSONAL: [
        "Hallo, wo wohne ich?",
        "Is mijn paspoort nog geldig?",
        "¿Dónde vivo?",
        "Missä asun?",
        "Какой был номер моего билета?",
        "我住在哪里？",
        "Gdzie jest mój paszport?",
        "우리 형은 어디에 살아?",
    ],
    Need.ADVICE: ["Was soll ich heute kochen?", "Tu me conseilles quel film ?", "晚饭吃什么好？", "夕食は何がいい？"],
}


@pytest.mark.parametrize(("need", "text"), [(need, text) for need, texts in NEEDS.items() for text in texts])
def test_the_wording_shows_what_a_message_needs(need, text):
    assert need_of(text) is need


@pytest.mark.parametrize("text", ["civil war hat", "Did my son die?", "Who is Van der Berg to me?", "el paso"])
def test_english_is_not_taken_for_another_language(text):
    assert language_of(text) is None


def test_a_sentence_whose_function_words_are_all_short_can_be_known_as_english():
    assert (is_english("Am I on my diet?"), is_english("Missä on avain?")) == (True, False)


def test_a_few_foreign_characters_do_not_change_a_texts_language():
    assert language_of("What does 你好 mean in the letter?") is None
    assert language_of("我的iPhone坏了") is languages()["chinese"]


@pytest.mark.parametrize(
    ("query", "content"),
    [("Wo ist der Schlüssel?", "Schlüssel"), ("Где мой ключ?", "ключ"), ("我的钥匙在哪里？", "钥匙")],
)
def test_a_query_drops_the_function_words_of_its_language(query, content):
    assert query_terms(query) == query_terms(content)


@pytest.mark.parametrize("text", ["Ich bin allergisch gegen Nüsse.", "Я не люблю рыбу.", "我对花生过敏。"])
def test_a_taste_is_noticed(text):
    assert traits_of(text) & (Trait.TASTE | Trait.OF_SELF) == Trait.TASTE | Trait.OF_SELF


def test_a_dense_script_has_shorter_passages():
    spans = passages("我们上个周末去了海边，在那里住了两个晚上。" * 12)
    assert max(end - start for start, end in spans) <= 120
