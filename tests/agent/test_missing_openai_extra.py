import sys

import pytest

from langchain_memtools import MissingExtra, Summary, create_agent_executor, create_memory_agent


@pytest.mark.parametrize(
    "use",
    [
        lambda model, store: create_memory_agent(model, store=store),
        lambda model, store: create_agent_executor(model, []),
        lambda model, store: Summary(model).model,
    ],
)
def test_an_openai_model_without_the_extra_names_the_install_command(use, memory_store, monkeypatch):
    monkeypatch.setitem(sys.modules, "langchain_openai", None)
    with pytest.raises(MissingExtra, match=r"langchain-memtools\[openai\]"):
        use("openai:gpt-5-mini", memory_store)
