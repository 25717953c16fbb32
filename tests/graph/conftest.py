import pytest
from langgraph.checkpoint.memory import InMemorySaver

from langchain_memtools import JobOptions, MemoryStore
from testkit.embeddings import WordEmbeddings


@pytest.fixture
def store():
    with MemoryStore(":memory:", embeddings=WordEmbeddings(512), jobs=JobOptions(thread=False)) as store:
        yield store


@pytest.fixture(params=["checkpointer", "no checkpointer"])
def checkpointer(request):
    return InMemorySaver() if request.param == "checkpointer" else None
