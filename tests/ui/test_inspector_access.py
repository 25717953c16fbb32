"""Who gets into the inspector, what they may change, and that stored text stays text."""

import base64
import socket

import pytest
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from starlette.applications import Starlette
from starlette.routing import Mount
from starlette.testclient import TestClient

from langchain_memtools.http_server import listen
from langchain_memtools.ui import Inspector
from testkit.inspector import ORIGIN, texts

CHANGES = ["edit", "restore", "forget", "refresh", "retry", "erase"]
TARGET = {"user": "ann", "collection": "knowledge", "id": "seat", "version": 2, "view": "profile"}
FORM = {"confirm": "ann", "text": "Changed"}
HOSTILE = "\"'></textarea></title><script>alert(1)</script><i>{{ 7*7 }} /../?&#%41 \x00\ud83d\u202e\r\n仓库"


def state(store):
    return store.user("ann").export(), store.jobs.list()


def test_the_link_works_once(reader):
    stranger = TestClient(reader.app, ORIGIN)
    for url in (reader.link, reader.root, reader.url("export", user="ann"), f"{ORIGIN}/", f"{reader.root}?key=é"):
        refused = stranger.get(url)
        assert refused.status_code == 403
        assert reader.root.removeprefix(ORIGIN) not in refused.text and ":memory:" not in refused.text
    assert reader.client.get(reader.link).status_code == 200  # the browser that used it is still signed in
    stranger.get(reader.app.link(ORIGIN))
    assert stranger.get(reader.root).status_code == 200


def test_nothing_changes_without_edit(store, reader):
    before = state(store)
    for change in CHANGES:
        refused = reader.client.post(reader.url(change, **TARGET), data=FORM)
        assert refused.status_code == 403 and "--edit" in refused.text
    for page in ("memory", "views", "jobs", "data"):
        assert not reader.open(page, **TARGET).select("form[method=post]")
    assert state(store) == before


@pytest.mark.parametrize(
    "headers",
    [
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site"},
        {"Origin": "http://127.0.0.1:9999"},
        {"Origin": "null"},
        {"Host": "rebound.test:8766", "Origin": "http://rebound.test:8766", "Sec-Fetch-Site": "same-origin"},
        {"Host": "localhost.rebound.test", "Sec-Fetch-Site": "same-origin"},
        {"Host": "[", "Sec-Fetch-Site": "same-origin"},
    ],
)
def test_another_site_is_refused_even_with_the_cookie(store, editor, headers):
    before = state(store)
    headers = headers | {"Cookie": "; ".join(map("=".join, editor.client.cookies.items()))}
    assert editor.client.get(editor.url("export", user="ann"), headers=headers).status_code == 403
    for change in CHANGES:
        assert editor.client.post(editor.url(change, **TARGET), data=FORM, headers=headers).status_code == 403
    assert state(store) == before


def test_a_change_must_say_where_it_comes_from(store, editor):
    del editor.client.headers["Origin"]
    assert editor.client.post(editor.url("erase", user="ann"), data=FORM).status_code == 403
    assert store.users() == ["ann"]


async def is_admin_async(request):
    return request.headers.get("x-role") == "admin"


@pytest.mark.parametrize("authorize", [is_admin_async, lambda request: request.headers.get("x-role") == "admin"])
def test_it_is_mounted_behind_a_login_of_ones_own(store, authorize):
    app = Starlette(routes=[Mount("/admin/memory", Inspector(store, authorize=authorize, hosts="Admin.test:443"))])
    client = TestClient(app, "https://admin.test")
    assert client.get("/admin/memory/").status_code == 403
    client.headers["x-role"] = "admin"
    assert 'href="/admin/memory/memories?user=ann"' in client.get("/admin/memory").text
    assert client.get("https://other.test/admin/memory/").status_code == 403


def test_a_login_that_fails_lets_nobody_in(store):
    for authorize, status in [(lambda request: request.headers["x-role"], 500), (lambda request: "denied", 403)]:
        refused = TestClient(Inspector(store, authorize=authorize), ORIGIN, raise_server_exceptions=False).get("/")
        assert refused.status_code == status and "<h1>" in refused.text and ":memory:" not in refused.text


def test_a_mounted_inspector_keeps_its_link(store):
    inspector = Inspector(store)
    client = TestClient(Starlette(routes=[Mount("/memory", inspector)]), ORIGIN)
    welcome = client.get(inspector.link(f"{ORIGIN}/memory", user_id="bob", tenant_id="acme"))
    assert "Flies from Oslo" in client.get(welcome.url.join(welcome.headers["refresh"].partition("url=")[2])).text
    assert "can be cancelled" in client.get(inspector.link(f"{ORIGIN}/memory", shared=True).partition("&key")[0]).text


def test_replies_are_sent_without_delay():
    with listen(port=0) as listener, socket.create_connection(listener.getsockname()), listener.accept()[0] as accepted:
        assert accepted.getsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY)


def test_stored_text_stays_text_on_every_page(store, editor):
    user = store.tenant(HOSTILE).user(HOSTILE)
    user.remember(HOSTILE, HOSTILE, HOSTILE, {HOSTILE: HOSTILE}, [HOSTILE], HOSTILE, HOSTILE, source=HOSTILE)
    user.update(HOSTILE, f"{HOSTILE} again", collection=HOSTILE)
    call = AIMessage(HOSTILE, tool_calls=[{"name": HOSTILE, "args": {HOSTILE: HOSTILE}, "id": "c"}])
    file = {"type": "file", "url": f"javascript:{HOSTILE}", "mime_type": HOSTILE}
    said = HumanMessage([HOSTILE, file], id=HOSTILE, name=HOSTILE)
    user.session(HOSTILE).add_messages([said, call, ToolMessage(HOSTILE, tool_call_id="c", name=HOSTILE)])
    user.session(HOSTILE).update(title=HOSTILE, metadata={HOSTILE: HOSTILE})
    store.views.create(HOSTILE, HOSTILE)
    store.flush()

    waiting = [editor.root, editor.url("recall", tenant=HOSTILE, user=HOSTILE, q="my script alert again")]
    seen, escaped = set(), set()
    while waiting:
        url = waiting.pop().partition("#")[0]
        if url in seen or not url or "user=ann" in url or "/export" in url:
            continue
        seen.add(url)
        page = editor.follow(url)
        assert not page.select("script, i") and not {"\x00", "\u202e"} & set(page.text)
        assert all(link["href"].startswith(("/", "#")) for link in page.select("a"))
        waiting += [link["href"] for link in page.select("a")]
        if "<script>alert(1)</script><i>{{ 7*7 }}" in page.main.text:
            escaped.add(page.title.text.split()[0])
    assert escaped == {"Users", "Memories", "Memory", "Conversations", "Conversation", "Recall", "Views", "Data"}

    page = editor.open("memory", tenant=HOSTILE, user=HOSTILE, collection=HOSTILE, id=HOSTILE)
    shown = page.select_one("textarea").text.removeprefix("\n")
    editor.submit(page, "Save", text=shown, kind="episodic")
    assert (user.get(HOSTILE, HOSTILE).text, user.get(HOSTILE, HOSTILE).kind) == (f"{HOSTILE} again", "episodic")
    page = editor.open("data", tenant=HOSTILE, user=HOSTILE)
    editor.submit(page, "Erase", confirm=texts(page, "label code")[0])
    assert store.tenant(HOSTILE).users() == []


@pytest.mark.parametrize("mime_type", ["text/html", "image/svg+xml"])
def test_an_attachment_that_could_run_is_only_downloaded(store, reader, mime_type):
    block = {"type": "image", "base64": base64.b64encode(b"<script>").decode(), "mime_type": mime_type}
    store.user("ann").session("s").add_messages([HumanMessage([block])])
    page = reader.open("conversation", user="ann", session="s")
    assert not page.img
    headers = reader.client.get(page.select_one("figure a")["href"]).headers
    assert (headers["content-type"], headers["content-disposition"]) == ("application/octet-stream", "attachment")
