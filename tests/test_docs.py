"""Every Python block of the README and docs/ runs, with one namespace for each page and in an empty folder.

"openai:..." and "anthropic:..." models are loopback servers that answer briefly and call no tools.
postgresql://localhost/app and redis://localhost:6379 become empty test databases; other server URLs are refused.
A block may use top-level await. One that follows `<!-- not run: reason -->` is only compiled.
"""

from pathlib import Path
from textwrap import dedent

import pytest

from testkit.docs import brief_reply, python_blocks, run_page

ROOT = Path(__file__).parent.parent
PAGES = [page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))] if python_blocks(page)]


@pytest.fixture
def run(request, tmp_path, monkeypatch, openai_server, anthropic_server):
    monkeypatch.chdir(tmp_path)
    openai_server.script(brief_reply)
    return lambda page: run_page(page, request.getfixturevalue)


@pytest.fixture
def run_text(run, tmp_path):
    def write_and_run(markdown):
        page = tmp_path / "page.md"
        page.write_text(dedent(markdown))
        return run(page)

    return write_and_run


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_page_runs(page, run, openai_server, anthropic_server):
    run(page)
    assert openai_server.refusals + anthropic_server.refusals == []


def test_blocks_share_a_namespace_and_may_await(run_text):
    namespace = run_text("""
        ```python
        from langchain.chat_models import init_chat_model
        from pydantic import BaseModel

        class Room(BaseModel):
            name: str
            guests: list[str]

        model = init_chat_model("openai:gpt-5-mini")
        ```
        - In a list:
          ```python
          answer = (await model.ainvoke("Hi")).text
          methods = ["json_schema", "function_calling"]
          rooms = [model.with_structured_output(Room, method=method).invoke("Hi") for method in methods]
          ```

        <!-- not run: it would overwrite the answer -->
        ```python
        answer = None
        ```
    """)
    assert namespace["answer"] == "Here is a short answer."
    assert [room.guests for room in namespace["rooms"]] == [[], []]


def test_a_failing_block_fails_at_its_line_in_the_page(run_text):
    with pytest.raises(ZeroDivisionError) as failure:
        run_text("# Title\n\n```python\nzero = 0\n1 / zero\n```")
    assert str(failure.traceback[-1]).startswith(f"  File '{Path.cwd() / 'page.md'}':5 ")


def test_a_block_that_is_not_run_must_still_compile(run_text):
    with pytest.raises(SyntaxError):
        run_text("<!-- not run: needs a key -->\n```python\ndef broken(\n```")


def test_server_urls_are_those_of_test_servers(run_text, postgres_url, redis_url):
    namespace = run_text('```python\nurls = ["postgresql://localhost/app", "redis://localhost:6379/0"]\n```')
    assert namespace["urls"] == [postgres_url, redis_url]


def test_other_server_urls_are_refused(run_text):
    with pytest.raises(AssertionError, match=r"page\.md:2 names redis://localhost:6380"):
        run_text('```python\nurl = "redis://localhost:6380"\n```')
