"""Anthropic's memory tool, with its files in a user's scope."""

import pytest
from langchain_anthropic import ChatAnthropic
from langchain_core.messages import AIMessage

from langchain_memtools import MemoryFilesTool, create_memory_agent
from testkit.agents import ids
from testkit.models import ScriptedModel, calls

NOTES = "/memories/ann/notes.md"


@pytest.fixture
def files(memory_store):
    tool = MemoryFilesTool(store=memory_store)
    tool.invoke({"command": "create", "path": NOTES, "file_text": "tea\ncake"}, ids())
    return lambda command, config=None, **arguments: tool.invoke({"command": command, **arguments}, config or ids())


def test_claude_is_offered_its_built_in_tool(memory_store):
    model = ChatAnthropic(model="claude-sonnet-4-5", api_key="unused").bind_tools([MemoryFilesTool(store=memory_store)])
    assert model.kwargs["tools"] == [{"type": "memory_20250818", "name": "memory"}]


def test_each_command(files):
    files("str_replace", path=NOTES, old_str="tea", new_str="coffee")
    files("insert", path=NOTES, insert_line=1, insert_text="milk\n")
    files("rename", old_path="/memories/ann", new_path="/memories/me")
    assert files("view", path="/memories/me/notes.md", view_range=[1, 2]).split()[1:] == ["1", "coffee", "2", "milk"]
    assert files("view", path="/memories/").splitlines()[1:] == ["16 characters\t/memories/me/notes.md"]
    files("delete", path="/memories/me")
    assert files("view", path="/memories") == "/memories is empty."


@pytest.mark.parametrize(
    ("command", "arguments", "reason"),
    [
        ("create", {"path": "/memories/../notes", "file_text": "x"}, "inside /memories"),
        ("create", {"path": "/memories/ann", "file_text": "x"}, "already exists"),
        ("create", {"path": NOTES}, "needs file_text"),
        ("create", {"path": NOTES, "file_text": "x" * 100_001}, "at most"),
        ("str_replace", {"path": NOTES, "old_str": "a"}, "2 times"),
        ("insert", {"path": NOTES, "insert_line": 3, "insert_text": "x"}, "from 0 to 2"),
        ("rename", {"old_path": "/memories/none", "new_path": "/memories/x"}, "does not exist"),
        ("delete", {"path": "/memories"}, "inside /memories"),
    ],
)
def test_a_wrong_command_is_explained_and_changes_nothing(files, command, arguments, reason):
    before = files("view", path="/memories"), files("view", path=NOTES)
    assert reason in files(command, **arguments)
    assert (files("view", path="/memories"), files("view", path=NOTES)) == before


def test_the_files_are_one_users_and_go_with_them(files, memory_store):
    for other in (ids("bob"), ids(tenant_id="acme")):
        assert "does not exist" in files("view", other, path=NOTES)
    assert memory_store.user("ann").export()["graph_items"][0]["value"] == {"content": "tea\ncake"}
    memory_store.user("ann").erase()
    assert "does not exist" in files("view", path=NOTES)


def test_edits_side_by_side_are_all_kept(files, memory_store):
    edits = [calls("memory", command="insert", path=NOTES, insert_line=0, insert_text=f"n{n}") for n in range(6)]
    model = ScriptedModel([AIMessage("", tool_calls=[edit.tool_calls[0] for edit in edits]), "Done."])
    create_memory_agent(model, [MemoryFilesTool(store=memory_store)], memory_store).invoke({"messages": "Go"}, ids())
    assert len(files("view", path=NOTES).splitlines()) == 9
