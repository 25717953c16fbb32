import pytest
from langchain_tests.integration_tests import RetrieversIntegrationTests, VectorStoreIntegrationTests

from langchain_memtools import InvalidInput, MemoryStore
from langchain_memtools.store.retriever import ScopeRetriever
from testkit.embeddings import FixedEmbeddings, WordEmbeddings

VECTORS = {"query": [1, 0, 0], "near": [3, 1, 0], "twin": [3, 1.1, 0], "apart": [2, -1, 0], "opposite": [-1, 0, 0]}


class TestStandardVectorStore(VectorStoreIntegrationTests):
    @pytest.fixture
    def vectorstore(self, url):
        with MemoryStore(url, embeddings=self.get_embeddings()) as store:
            store.user("bob").remember("foo", id="1", collection="docs")
            store.user("ann").remember("foo", id="1")
            yield store.user("ann").as_vectorstore("docs")


class TestStandardRetriever(RetrieversIntegrationTests):
    retriever_constructor = ScopeRetriever
    retriever_query_example = "tea"

    @pytest.fixture(autouse=True)
    def memories(self, url):
        with MemoryStore(url, embeddings=WordEmbeddings()) as store:
            self.scope = store.user("ann")
            self.scope.remember_many([f"tea {n}" for n in range(6)])
            yield

    @property
    def retriever_constructor_params(self):
        return {"scope": self.scope}


@pytest.fixture
def ann(url):
    with MemoryStore(url, embeddings=FixedEmbeddings(VECTORS)) as store:
        store.user("bob").remember("query")
        names = list(VECTORS)[1:]
        store.user("ann").as_vectorstore().add_texts(names, [{"name": name} for name in names], ids=names)
        yield store.user("ann")


def ids(documents):
    return [document.id for document in documents]


def test_each_kind_of_search(ann):
    vectors = ann.as_vectorstore()
    assert vectors.similarity_search_with_score("query", 1)[0][1] == pytest.approx(3 / 10**0.5)
    assert ids(vectors.similarity_search_by_vector([1, 0, 0], 2, filter={"name": {"$ne": "near"}})) == ["twin", "apart"]
    assert ids(vectors.as_retriever(search_type="mmr", search_kwargs={"k": 2}).invoke("query")) == ["near", "apart"]
    above = vectors.as_retriever(search_type="similarity_score_threshold", search_kwargs={"score_threshold": 0.9})
    assert ids(above.invoke("query")) == ["near", "twin"]


async def test_a_retriever_takes_the_options_of_recall(ann):
    retriever = ann.as_retriever(filter={"name": {"$ne": "near"}}, min_similarity=0.5)
    assert ids(retriever.invoke("query")) == ["twin", "apart"]
    assert ids(await retriever.ainvoke("query", k=1)) == ["twin"]
    with pytest.raises(ValueError, match="filtre"):
        ann.as_retriever(filtre={})


def test_mistakes_change_nothing(ann):
    vectors = ann.as_vectorstore()
    assert vectors.delete() is False
    with pytest.raises(InvalidInput, match="list"):
        vectors.delete("near")
    with pytest.raises(InvalidInput, match="one each"):
        vectors.add_texts(["near", "twin"], ids=["x"])
    with pytest.raises(InvalidInput, match="dimensions"):
        vectors.similarity_search_by_vector([1, 0])
    assert len(ann.list().items) == 4


def test_without_embeddings_it_searches_by_keyword(url):
    with MemoryStore(url) as store:
        vectors = store.shared.as_vectorstore()
        vectors.add_texts(["green tea", "tax forms"], ids=["tea", "tax"])
        assert ids(vectors.similarity_search("tea")) == ["tea"]
