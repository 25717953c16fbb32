"""A store knows its embedding model, and what a similarity means under it."""

import pytest
from langchain_openai import AzureOpenAIEmbeddings

from integration_tests.contract.support import Breakable, texts
from langchain_memtools import Conflict, Unavailable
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
