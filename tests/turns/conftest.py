import pytest

from testkit.models import ScriptedModel


@pytest.fixture
def chat(memory_store):
    return memory_store.user("ann").session("s1")


@pytest.fixture
def model():
    """Numbers its replies, so that a second answer to the same question differs. It refuses one word."""

    def reply(messages):
        if any("[unwelcome]" in message.text for message in messages):
            return RuntimeError("refused")
        return f"a{len(model.requests)}"

    model = ScriptedModel(reply)
    return model
