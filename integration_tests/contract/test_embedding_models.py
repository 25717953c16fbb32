"""A store knows its embedding model, and what a similarity means under it."""

import pytest
from langchain_openai import AzureOpenAIEmbeddings

from integration_tests.contract.support import Breakable, texts
from langchain_memtools import Conflict, Unavailable
from langchain_memtools.search.local_model import LocalEmbeddings
from testkit.embeddings import CrowdedEmbeddings, WordEmbeddings


def test_default_thresholds_follow_the_model_and_a_given_one_keeps_its_meaning(open_store):
    ann = open_store(embeddings=CrowdedEmbeddings(256)).user("ann")
    ann.remember("Prefers green tea")
    assert not ann.update_similar("Is vegetarian", "Is vegan")
    assert ann.forget_similar("Is vegetarian", dry_run=False) == []
    assert texts(ann.forget_similar("Is vegetarian", threshold=0.8)) == ["Prefers green tea"]
    assert ann.update_similar("Prefers tea", "Prefers coffee")


def test_a_model_is_calibrated_once_for_all_processes_and_again_when_it_changes(open_store):
    first = open_store()
    first.user("ann").remember("Prefers green tea")
    assert first.user("ann").forget_similar("Is vegetarian") == []
    embeddings = WordEmbeddings(256)
    open_store(embeddings=embeddings).user("ann").forget_similar("Is vegetarian")
    assert embeddings.texts == ["Is vegetarian"]
    first.reembed(CrowdedEmbeddings(256, "crowded"))
    for store in (open_store(embeddings=CrowdedEmbeddings(256, "crowded"), read_only=True), first):
        assert store.user("ann").forget_similar("Is vegetarian") == []


def test_nothing_is_deleted_by_a_guess_when_calibration_fails(open_store):
    embeddings = Breakable(256)
    ann = open_store(embeddings=embeddings).user("ann")
    ann.remember("Prefers green tea")
    embeddings.calls_left = 2
    with pytest.raises(Unavailable):
        ann.forget_similar("Prefers green tea", dry_run=False)
    assert texts(ann.list()) == ["Prefers green tea"]


def test_a_secret_is_never_sent_to_be_embedded(open_store):
    embeddings = WordEmbeddings(256)
    ann = open_store(embeddings=embeddings).user("ann")
    text = f"The key is ghp_{'a1B2' * 9}"
    ann.remember(text)
    assert (texts(ann.recall(text)), set(embeddings.texts)) == ([text], {"The key is [secret]"})


def test_a_real_model_finds_other_words_for_a_forgotten_memory_and_spares_a_like_one(open_store):
    try:
        LocalEmbeddings().embed_query("download")
    except Unavailable as error:
        pytest.skip(str(error))
    store = open_store(embeddings="local")
    ann = store.user("ann")
    ann.session("s").add_messages(["I was diagnosed as diabetic", "I have a cat allergy", "I'm allergic to dogs"])
    store.flush()
    for fact in ("Has type 2 diabetes", "The user is allergic to cats"):
        ann.forget(ann.remember(fact).id)
    assert texts(ann.recall_messages("Am I diabetic, or allergic to cats or dogs?")) == ["I'm allergic to dogs"]


class Azure(AzureOpenAIEmbeddings):
    """The real client's fields, without its requests."""

    def __init__(self, **fields):
        super().__init__(azure_endpoint="http://127.0.0.1", api_key="none", api_version="2024-02-01", **fields)

    def embed_documents(self, texts):
        return WordEmbeddings().embed_documents(texts)

    async def aembed_documents(self, texts):
        return self.embed_documents(texts)


@pytest.mark.parametrize("first", [Azure(azure_deployment="small"), WordEmbeddings(model="text-embedding-ada-002")])
def test_another_azure_deployment_is_noticed_also_in_a_store_that_recorded_the_default_name(open_store, first):
    open_store(embeddings=first).user("ann").remember("one")
    open_store(embeddings=Azure(azure_deployment="small")).user("ann").remember("two")
    with pytest.raises(Conflict, match=r"small .* not large"):
        open_store(embeddings=Azure(azure_deployment="large")).user("ann").remember("three")
