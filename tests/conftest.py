import pytest

from langchain_memtools import JobOptions, MemoryStore
from testkit.embeddings import WordEmbeddings


@pytest.fixture
def memory_store():
    """Needs no server, and runs jobs only in `flush`."""
    with MemoryStore(":memory:", embeddings=WordEmbeddings(512), jobs=JobOptions(thread=False)) as store:
        yield store
