"""The inspector as a visitor uses it, with no browser and no socket."""

from typing import Any

from bs4 import BeautifulSoup, Tag
from starlette.testclient import TestClient

from langchain_memtools import MemoryStore
from langchain_memtools.ui import Inspector
from langchain_memtools.ui.visit import query_string

ORIGIN = "http://127.0.0.1:8766"


class Visitor:
    """Has followed the one-time link. Each method checks the status, and gives the parsed page."""

    def __init__(self, store: MemoryStore, **options: Any) -> None:
        self.app = Inspector(store, **options)
        self.client = TestClient(self.app, ORIGIN, headers={"Origin": ORIGIN})
        self.link = self.app.link(ORIGIN)
        self.root = self.link.partition("?")[0]
        self.client.get(self.link).raise_for_status()

    def url(self, page: str, **query: object) -> str:
        return f"{self.root}{page}{query_string(query)}"

    def open(self, page: str, expect: int = 200, **query: object) -> BeautifulSoup:
        return self.follow(self.url(page, **query), expect)

    def follow(self, url: str, expect: int = 200) -> BeautifulSoup:
        return _parsed(self.client.get(url), expect)

    def click(self, page: Tag, text: str) -> BeautifulSoup:
        return self.follow(next(str(link["href"]) for link in page.select("a") if text in link.text))

    def submit(self, page: Tag, button: str, expect: int = 200, **typed: str) -> BeautifulSoup:
        form = next(one for one in page.select("form[method=post] button") if button in one.text).find_parent("form")
        return _parsed(self.client.post(form["action"], data=typed), expect)


def _parsed(response: Any, expect: int) -> BeautifulSoup:
    assert response.status_code == expect, response.text.partition("<main")[2][:2000]
    return BeautifulSoup(response.text, "html.parser")


def texts(page: Tag, selector: str) -> list[str]:
    return [" ".join(one.get_text(" ").split()) for one in page.select(selector)]
