"""Forgetting finds a fact in any script, and leaves the sentences that are only like it."""

import pytest

from benchmarks.forgetting import cases, faults
from langchain_memtools import MemoryStore
from testkit.embeddings import WordEmbeddings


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
