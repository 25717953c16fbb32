from langchain_core.messages import AIMessage

from langchain_memtools import ChatMessageHistory
from testkit.agents import texts


def test_a_message_that_is_added_again_is_stored_again(memory_store):
    history, reply = ChatMessageHistory(memory_store, "s1"), AIMessage("ok", id="same")
    for question in ("one", "two"):
        history.add_user_message(question)
        history.add_message(reply)
    assert texts(history.messages) == ["one", "ok", "two", "ok"]
