"""Forgetting finds a fact in any script, and leaves the sentences that are only like it."""

import pytest
from langchain_core.vectorstores import InMemoryVectorStore

from benchmarks.forgetting import Case, cases, faults
from langchain_memtools import MemoryStore
from testkit.embeddings import WordEmbeddings
from testkit.tool_calls import Kit, use


class EnglishOnly(WordEmbeddings):
    """As under the default local model, all texts in another script are alike."""

    def vector(self, text):
        return super().vector(text if text.isascii() else "unknown")


@pytest.mark.parametrize("embeddings", [None, EnglishOnly(1024)], ids=["no embeddings", "English only"])
def test_the_plain_statement_is_withheld_and_no_other_fact_is(embeddings):
    some = [case for case in cases("seen") if not case.memory.isascii()]
    missed, hidden = faults(embeddings, some)
    assert (hidden, [case.repeats[0] for case in some if case.repeats[0] in missed]) == ([], [])


@pytest.mark.parametrize(
    ("memory", "said", "left"),
    [
        ("用户对猫过敏", "我对猫过敏，我的储物柜是5817号", "[…]，我的储物柜是5817号"),
        ("Wohnt in Leipzig", "Ich wohne in Leipzig und spiele gern Schach", "[…] und spiele gern Schach"),
        ("Живёт в Казани", "Я живу в Казани и люблю играть в шахматы", "[…] и люблю играть в шахматы"),
        ("Maja plays the violin", "Maja plays the violin and Ole plays football", "[…] and Ole plays football"),
        ("😀", "No word of it is here", "No word of it is here"),
    ],
)
def test_the_rest_of_a_sentence_is_kept(memory, said, left):
    with MemoryStore(":memory:") as store:
        ann = store.user("ann")
        ann.session("s").add_messages([said])
        ann.forget(ann.remember(memory).id)
        store.flush()
        assert [hit.passage for hit in ann.recall_messages(left)] == [left]


@pytest.mark.parametrize(
    ("memory", "said", "other"),
    [
        ("Allergic to soy", "I am allergic to soy.", "I am allergic to cats."),
        ("Works in AI", "I work in AI.", "I work at night."),
        ("Works in IT", "I work in IT.", "I work at night."),
        ("Lives in LA", "I live in LA.", "I live with two cats."),
        ("Married to Dan", "I am married to Dan.", "My sister got married."),
    ],
)
def test_a_word_that_is_spelt_like_a_function_word_still_tells_facts_apart(memory, said, other):
    assert faults(None, [Case(memory, [said], [other], [said, "Good day."])]) == ([], [])


@pytest.mark.parametrize(
    ("memory", "repeats", "others"),
    [
        ("Has diabetes", ["I have diabetes.", "My wife knows I have diabetes."], ["My father has diabetes."]),
        ("Lives in Leeds", ["I live in Leeds.", "My wife and I live in Leeds."], ["My mother lives in Leeds."]),
        ("Maja plays chess", ["Maja plays chess.", "My daughter Maja plays chess."], []),
        ("Likes salted peanuts", ["I like salted peanuts."], ["I am allergic to salted peanuts."]),
    ],
)
def test_what_is_said_of_someone_else_or_of_an_allergy_is_another_fact(memory, repeats, others):
    assert faults(None, [Case(memory, repeats, others, [repeats[0], "Good day."])]) == ([], [])


@pytest.mark.parametrize("place", ["store", "vectorstore"])
def test_no_unrelated_memory_is_replaced_or_deleted_by_a_model_that_cannot_read_it(place):
    with MemoryStore(":memory:", EnglishOnly()) as store:
        where = {"store": store} if place == "store" else {"vectorstore": InMemoryVectorStore(EnglishOnly())}
        kit = Kit(**where, dry_run=False)
        for text in ("喜欢绿茶", "害怕坐飞机", "ชอบกาแฟ"):
            use(kit.remember, content=text)
        assert use(kit.remember, content="养猫", update_similar="养狗").status == "error"
        assert use(kit.forget_similar, concept="แพ้แมว").artifact == []
        assert [entry["text"] for entry in use(kit.forget_similar, concept="怕坐飞机").artifact] == ["害怕坐飞机"]
        assert len(use(Kit(**where, threshold=0.9).forget_similar, concept="养狗").artifact) == 2
