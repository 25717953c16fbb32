"""The inspector in a real browser: the link, the keyboard, narrow windows, and other sites in the same browser."""

from types import SimpleNamespace

import pytest
from langchain_core.messages import HumanMessage

from langchain_memtools.ui import Inspector
from testkit.browser import headless_browser
from testkit.sample_store import sample_store
from testkit.web import recording_server, serving

PAGES = [
    "",
    "memories?user=ann",
    "memory?user=ann&collection=knowledge&id=seat",
    "conversations?user=ann",
    "conversation?user=ann&session=lisbon&at=tram",
    "recall?user=ann&q=my+restaurant+dinner&tokens=150",
    "views?user=ann",
    "jobs",
    "data?user=ann",
    "nowhere",
]


@pytest.fixture(scope="module")
def browser(require):
    with require(headless_browser) as browser:
        yield browser


@pytest.fixture
def site(browser):
    """An inspector that may edit, and a tab that has reached it by clicking its link on another site."""
    with sample_store() as store, recording_server() as other, browser.new_context() as context:
        app = Inspector(store, edit=True)
        with serving(app) as origin:
            link, page = app.link(origin), context.new_page()
            other.pages["/"] = "text/html", f'<link rel="icon" href="data:,"><a href="{link}">Open</a>'
            page.goto(other.url.replace("127.0.0.1", "other.test"))
            page.click("a")
            page.get_by_role("heading", name="Tenants and users").wait_for()
            other.requests.clear()
            yield SimpleNamespace(store=store, page=page, root=page.url, other=other, origin=origin)


def tab_to(page, text):
    for _ in range(40):
        page.keyboard.press("Tab")
        if page.evaluate("document.activeElement.textContent.trim()") == text:
            assert page.evaluate("getComputedStyle(document.activeElement).outlineStyle") == "solid"
            return
    pytest.fail(f"The Tab key never reaches {text!r}.")


def test_a_memory_is_found_and_edited_with_the_keyboard_alone(site):
    page = site.page
    for text in ("ann", "Prefers an aisle seat on long flights"):
        tab_to(page, text)
        with page.expect_navigation():
            page.keyboard.press("Enter")
    tab_to(page, "Edit")
    for key in ("Enter", "Tab", "Control+a", *"Any", "Enter", *"seat"):
        page.keyboard.press(key)
    tab_to(page, "Save")
    page.keyboard.press("Enter")
    page.get_by_role("status").wait_for()
    memory = site.store.user("ann").get("seat")
    assert (memory.text, memory.metadata, memory.topics) == ("Any\nseat", {"airline": "any"}, ["flights"])


def test_every_page_fits_a_phone_and_follows_the_colour_scheme(site):
    page, refused = site.page, []
    page.on("console", lambda message: "Content Security" in message.text and refused.append(message.text))
    site.store.user("ann").update("seat", "long" * 200, topics=["wide" * 40])
    page.set_viewport_size({"width": 320, "height": 640})
    for path in PAGES:
        page.goto(site.root + path)
        assert page.evaluate("document.documentElement.scrollWidth") == 320, path
    colours = set()
    for scheme in ("light", "dark"):
        page.emulate_media(color_scheme=scheme)
        colours.add(page.evaluate("getComputedStyle(document.body).backgroundColor"))
    assert (len(colours), refused) == (2, [])


def test_stored_markup_neither_runs_nor_loads(site):
    url, odd = site.other.url, "a/b %41\n\x00"
    markup = f'<img src="{url}/text" onerror="document.title = 1"><script src="{url}/script"></script>'
    site.store.user(odd).remember(markup)
    site.store.user(odd).session("s").add_messages([HumanMessage([markup, {"type": "image", "url": f"{url}/picture"}])])
    site.page.goto(site.root + "?q=a/b")
    site.page.click(".ids a")
    site.page.fill("[name=q]", "onerror")
    with site.page.expect_navigation():
        site.page.keyboard.press("Enter")  # the id goes through a form's field
    assert site.page.inner_text(".rows a") == markup
    site.page.click("text=Conversations")
    site.page.click(".rows a")
    assert site.page.inner_text(".message .text") == markup
    assert site.other.requests == []


@pytest.mark.parametrize("host", ["other.test", "127.0.0.1"])
def test_another_site_can_neither_read_nor_change_even_if_it_knows_the_address(site, host):
    page, root, answers = site.page, site.root, []
    site.other.pages["/"] = "text/html", f'<form method="post" action="{root}erase?user=ann"><input name="confirm">'
    page.goto(site.other.url.replace("127.0.0.1", host))
    assert not any(request.headers["Cookie"] for request in site.other.requests)

    read = "url => fetch(url, {credentials: 'include'}).then(reply => reply.text(), () => null)"
    assert page.evaluate(read, f"{root}export?user=ann") is None
    show = "url => Object.assign(new Image(), {src: url}).decode().then(() => true, () => false)"
    picture = f"{root}attachment?user=ann&session=lisbon&at=tram&part=2"
    assert not page.evaluate(show, picture)

    page.on("response", lambda response: answers.append(response.status))
    page.fill("input", "ann")
    with page.expect_navigation():
        page.keyboard.press("Enter")
    assert (answers[-1], site.store.users()) == (403, ["ann"])

    assert page.goto(root.replace("127.0.0.1", "rebound.test")).status == 403
    assert page.inner_text("h1") == "Unknown host"
    page.goto(root)
    assert page.evaluate(show, picture)
