import pytest

from testkit.inspector import Visitor
from testkit.sample_store import sample_store


@pytest.fixture
def store():
    with sample_store() as store:
        yield store


@pytest.fixture
def reader(store):
    return Visitor(store)


@pytest.fixture
def editor(store):
    return Visitor(store, edit=True)
