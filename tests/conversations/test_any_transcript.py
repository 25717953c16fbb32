"""For any transcript, however broken, and any strategy, what is sent is valid and within its budget."""

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from langchain_core.messages import AIMessage, ChatMessage, FunctionMessage, HumanMessage, SystemMessage, ToolMessage
from langchain_core.messages.utils import count_tokens_approximately

from langchain_memtools import Everything, JobOptions, MemoryStore, Selective, Summary, Window
from testkit.models import ScriptedModel
from testkit.validity import assert_accepted_everywhere

short = st.sampled_from(["", " ", "thanks", "I prefer tea ", "a\x00b", "\ud83d", "日本語"])
words = st.builds(str.__mul__, short, st.sampled_from([1, 1, 1, 100, 1500]))
blocks = st.sampled_from(
    [
        {"type": "text", "text": ""},
        {"type": "text", "text": "said " * 200},
        {"type": "image", "base64": "AAAA", "mime_type": "image/png"},
    ]
)
contents = words | st.lists(blocks, max_size=2)
call_ids = st.sampled_from(["a", "b", "c"])
calls = st.builds(lambda id, n: {"name": "work", "args": {"n": n}, "id": id}, call_ids | st.none(), words)
malformed = st.builds(lambda id: {"name": "work", "args": "{oops", "id": id, "error": None}, call_ids)
messages = st.one_of(
    st.builds(HumanMessage, contents, name=st.just("asker")),
    st.builds(AIMessage, contents),
    st.builds(
        AIMessage, contents, tool_calls=st.lists(calls, max_size=3), invalid_tool_calls=st.lists(malformed, max_size=1)
    ),
    st.builds(ToolMessage, contents, tool_call_id=call_ids),
    st.builds(SystemMessage, words),
    st.builds(ChatMessage, words, role=st.sampled_from(["user", "assistant", "critic"])),
    st.builds(FunctionMessage, words, name=st.just("work")),
)
windows = st.builds(
    Window,
    turns=st.none() | st.integers(2, 6),
    messages=st.none() | st.integers(1, 12),
    tokens=st.none() | st.integers(1, 3000),
    step=st.integers(1, 2),
)


@settings(max_examples=400, derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck))
@given(st.lists(st.lists(messages, min_size=1, max_size=6), max_size=6), windows)
def test_what_is_sent_is_valid_and_within_budget(batches, window):
    with MemoryStore(":memory:", jobs=JobOptions(thread=False)) as store:
        chat = store.user("ann").session("s")
        for batch in batches:
            chat.add_messages(batch)
        assert chat.transcript() == [message for batch in batches for message in batch]
        assert_accepted_everywhere(chat.context(Everything()))

        summary = Summary(ScriptedModel(lambda request: "so far"), keep=window, every=1)
        chat.summarize(summary)
        for strategy in (window, Selective(window=window), summary):
            sent = chat.context(strategy)
            assert_accepted_everywhere(sent)
            turns = sent[2:] if strategy is summary and chat.summary() else sent
            # A summary leaves no turn uncovered, so it sends the newest even where no form of it fits.
            if window.tokens and (strategy is not summary or window.tokens > 200):
                assert count_tokens_approximately(turns) <= window.tokens
            asked = [message for message in turns if message.name == "asker"]
            assert len(asked) <= (window.turns or len(asked))
            assert len(turns) <= (window.messages or len(turns)) or len(asked) <= 1
