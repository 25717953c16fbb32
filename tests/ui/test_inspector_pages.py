"""What each page of the inspector shows, and what its forms change."""

import base64

import pytest
from langchain_core.messages import AIMessage, HumanMessage

from langchain_memtools import MemoryStore, NotFound, Summary, Unavailable, Window, create_memory_agent
from testkit.inspector import Visitor, texts
from testkit.models import ScriptedModel, calls
from testkit.sample_store import ALLERGY, PNG

ROWS = ".rows > li > a.text"
SEAT = {"user": "ann", "collection": "knowledge", "id": "seat"}
LISBON = {"user": "ann", "session": "lisbon"}


def test_tenants_and_users_are_searched_and_paged(store, reader):
    for number in range(30):
        store.tenant("acme").user(f"guest-{number:02}").remember("Was here")
    home = reader.open("")
    assert texts(home, ROWS) == ["acme", "ann"]
    second = reader.click(reader.click(home, "acme"), "Next")
    assert (texts(second, ROWS)[0], texts(second, ".pager span")) == ("guest-24", ["26–31 of 31"])
    found = reader.open("", tenant="acme", q=" BO ")
    assert texts(reader.click(found, "bob"), ROWS) == ["Flies from Oslo"]
    assert texts(reader.open("memories", user="bob"), ".empty h2") == ["No memories yet"]


def test_a_search_that_names_no_tenant_goes_on_inside_one(store, reader):
    store.tenant("acme").user("cy").remember("Was here")
    assert texts(reader.click(reader.open("", q="bob"), "acme"), ROWS) == ["bob"]
    assert texts(reader.click(reader.open("", q="acm"), "acme"), ROWS) == ["bob", "cy"]


@pytest.mark.parametrize(
    ("query", "start"),
    [
        ({"q": "shellfish"}, "Is allergic"),
        ({"collection": "money"}, "Spends"),
        ({"topic": "flights"}, "Prefers"),
        ({"filter": '{"airline": "any"}'}, "Prefers"),
        ({"q": "shellfish dinner", "collection": "money"}, "Spends"),
    ],
)
def test_memories_are_searched_and_filtered(reader, query, start):
    found = texts(reader.open("memories", user="ann", **query), ROWS)
    assert found[0].startswith(start)
    assert len(found) == 1 or query == {"q": "shellfish"}


def test_lists_of_memories_and_conversations_go_on_over_pages(store, reader):
    many = store.user("many")
    for number in range(30):
        many.remember(f"fact {number}", id=f"{number:02}")
        many.session(f"chat {number}").add_messages(["Hi"])
    assert texts(reader.click(reader.open("memories", user="many"), "Next"), ROWS)[0] == "fact 25"
    assert texts(reader.click(reader.open("conversations", user="many"), "Older"), ROWS)[0] == "chat 4"


def test_a_memory_links_to_the_message_that_said_it(reader):
    memory = reader.click(reader.open("memories", user="ann"), "shellfish")
    assert ALLERGY in texts(reader.click(memory, ALLERGY), "#focus")[0]
    assert "profile-form.pdf" in reader.open("memory", user="ann", collection="money", id="budget").text
    assert ALLERGY in texts(reader.click(reader.open("conversations", user="ann", q="shellfish"), ALLERGY), "#focus")[0]


def test_a_memory_is_edited_restored_and_forgotten(store, editor):
    ann = store.user("ann")
    page = editor.submit(editor.open("memory", **SEAT), "Save", text="Any\r\nseat", topics="a, b\r\nc", metadata="")
    seat = ann.get("seat")
    assert (seat.text, seat.topics, seat.metadata) == ("Any\nseat", ["a, b", "c"], {})
    page = editor.submit(page.select(".with-action")[-1], "Restore")
    assert ann.get("seat").text == "Prefers a window seat"
    assert "forgotten" in texts(editor.submit(page, "Forget"), "[role=status]")[0]
    with pytest.raises(NotFound):
        ann.get("seat")


@pytest.mark.parametrize("ticked", [{}, {"messages": "on"}])
def test_forgetting_deletes_messages_only_if_asked(store, editor, ticked):
    editor.submit(editor.click(editor.open("memories", user="ann"), "shellfish"), "Forget", **ticked)
    assert any(ALLERGY in one.text for one in store.user("ann").session("lisbon").transcript()) == (not ticked)


def test_an_edit_keeps_the_characters_that_are_shown_as_escapes(store, editor):
    store.user("ann").update("seat", "\u202bשלום\u202c seat")
    page = editor.open("memory", **SEAT)
    editor.submit(page, "Save", text=texts(page, "textarea")[0].replace("seat", "row"))
    assert store.user("ann").get("seat").text == "\u202bשלום\u202c row"


def test_ids_that_look_alike_are_told_apart_and_can_be_typed(store, editor):
    for id in ("ann ", "\ufeffann", "a\u00a0nn"):
        store.user(id).remember("Was here")
    home, typed = editor.open("", q="nn"), ["ann\\x20", "a\\xa0nn", "\\ufeffann"]
    assert texts(home, ROWS) == ["ann", *typed]
    for id in typed:
        editor.submit(editor.click(editor.click(home, id), "Data"), "Erase", confirm=id)
    assert store.users() == ["ann"]


def test_messages_that_share_an_id_are_told_apart(store, reader):
    chat = store.user("ann").session("s")
    picture = {"type": "image", "base64": PNG, "mime_type": "image/png"}
    chat.add_messages([HumanMessage(["First try", picture], id="same")])
    chat.rewind("same")
    chat.add_messages([HumanMessage(f"m{n}", id="same") for n in range(50)], extract=False)
    page = reader.open("conversation", user="ann", session="s", strategy="Window", turns=1)
    assert len(page.select(".sent")) == 1
    older = reader.click(page, "Older messages")
    assert texts(older, ".message .text")[-1] == "m9"
    assert reader.client.get(reader.click(older, "First try").img["src"]).status_code == 200


def test_a_refused_edit_keeps_what_was_typed(store, editor):
    page = editor.open("memory", **SEAT)
    refused = editor.submit(page, "Save", 400, text="Mine", metadata="{oops")
    assert texts(refused, "textarea") == ["Mine", "flights", "{oops"]
    store.user("ann").update("seat", "Theirs")
    clash = editor.submit(page, "Save", 409, text="Mine")
    assert store.user("ann").get("seat").text == "Theirs"
    editor.submit(clash, "Save", text="Mine")
    assert store.user("ann").get("seat").text == "Mine"


def test_saving_again_after_a_clash_keeps_the_other_change(store, editor):
    def form(page):
        return {field["name"]: field.get("value", field.text.strip()) for field in page.select("form [name]")}

    page = editor.open("memory", **SEAT)
    store.user("ann").update("seat", "Theirs")
    clash = editor.submit(page, "Save", 409, **form(page) | {"topics": "mine"})
    editor.submit(clash, "Save", **form(clash))
    seat = store.user("ann").get("seat")
    assert (seat.text, seat.topics) == ("Theirs", ["mine"])


def test_saving_no_change_claims_no_new_version(editor):
    page = editor.submit(editor.open("memory", **SEAT), "Save", kind="semantic")
    assert texts(page, "[role=status]")[0].startswith("Nothing was changed")


def test_a_turn_that_failed_after_a_tool_ran_is_marked(store, reader):
    model = ScriptedModel([calls("recall_knowledge", query="seat"), ConnectionError(), "Hello."])
    agent, config = create_memory_agent(model, store=store), {"configurable": {"user_id": "ann", "session_id": "s"}}

    def marked(session):
        shown = texts(reader.open("conversation", user="ann", session=session), ".message")
        return [place for place, text in enumerate(shown) if "No reply followed" in text]

    with pytest.raises(ConnectionError):
        agent.invoke({"messages": "Which seat?"}, config)
    assert marked("s") == [2]
    agent.invoke({"messages": "Are you there?"}, config)
    assert (marked("s"), marked("lisbon")) == ([2], [])


def test_a_download_has_its_size_and_a_name_that_opens(store, reader):
    file = {"type": "file", "base64": base64.b64encode(b"%PDF").decode(), "mime_type": "application/pdf"}
    store.user("ann").session("s").add_messages([HumanMessage([file])])
    link = reader.open("conversation", user="ann", session="s").select_one("a[download]")
    assert (link["download"], link.text) == ("attachment.pdf", "Download, 4 Bytes")


def test_a_transcript_shows_calls_attachments_branches_and_failures(reader):
    page = reader.open("conversation", **LISBON)
    assert texts(page, ".call") == ['timetable ({"line": 28})']
    assert "Line 28 runs every 11 minutes." in texts(page, "pre")
    assert "Turn failed Book two tickets" in texts(page, ".message")[-1]
    picture = reader.client.get(page.img["src"])
    assert (picture.headers["content-type"], picture.content) == ("image/png", base64.b64decode(PNG))
    branch = reader.click(page, "night train")
    assert texts(branch, ".message .text")[-2:] == ["Is there a night train to Madrid?", "Not at present."]
    assert "Which tram is this?" in reader.click(branch, "Back to the current branch").text


@pytest.mark.parametrize(
    ("block", "shown"),
    [
        ({"type": "image_url", "image_url": {"url": f"data:image/png;base64,{PNG}"}}, "Image image/png Download"),
        ({"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": PNG}}, "Image image/png"),
        ({"type": "file", "file": {"filename": "a.pdf", "file_data": "data:application/pdf;base64,AAAA"}}, "a.pdf"),
        ({"type": "reasoning", "reasoning": "Let me see"}, "Reasoning Let me see"),
        ({"type": "image", "source": {"type": "base64"}}, '"base64"'),
        ({"cachePoint": 1}, "cachePoint"),
    ],
)
def test_any_block_is_shown(store, reader, block, shown):
    store.user("ann").session("s").add_messages([HumanMessage([block])])
    assert shown in texts(reader.open("conversation", user="ann", session="s"), ".message")[0]


def test_each_turn_says_whether_a_strategy_sends_it(store, reader):
    chat, window = store.user("ann").session("lisbon"), Window(turns=2)
    page = reader.open("conversation", **LISBON, strategy="Window", turns=2)
    sent = [f"Sent: {turn.tokens:,} tokens" for turn in chat.preview(window).turns]
    assert texts(page, ".message .end") == ["Not sent", "Not sent", *sent, "Turn failed"]
    assert texts(page, ".figure") == [f"{chat.usage(window)[0].tokens:,} tokens"]
    own = Visitor(store, strategies={"Ours": window}).open("conversation", **LISBON)
    assert texts(own, ".message .end") == texts(page, ".message .end")
    chat.summarize(Summary(ScriptedModel(["A trip to Lisbon."]), keep=window, every=1))
    assert "A trip to Lisbon." in texts(reader.open("conversation", **LISBON, strategy="Summary"), "aside")[0]


def test_a_long_transcript_is_paged_both_ways_and_counted_on_request(store, reader):
    messages = [(AIMessage if n % 2 else HumanMessage)(f"m{n}", id=str(n)) for n in range(700)]
    store.user("ann").session("long").add_messages(messages, extract=False)

    def ends(page):
        return texts(page, ".message .text")[0], texts(page, ".message .text")[-1]

    middle = reader.open("conversation", user="ann", session="long", at="50", strategy="Everything")
    assert ends(middle) == ("m30", "m70")
    assert ends(reader.click(middle, "Newer messages")) == ("m71", "m110")
    first = reader.click(middle, "Older messages")
    assert ends(first) == ("m0", "m29") and "Older messages" not in first.text
    assert ends(reader.click(first, "Go to the newest")) == ("m660", "m699")
    assert texts(middle, ".figure")[0].startswith("Over")
    assert "for 350 turns" in reader.click(middle, "Count them all").text


def test_recall_shows_each_passage_in_its_context_with_its_cost(store, reader):
    message = "Find me a restaurant for dinner, I am allergic to shellfish"
    context = store.user("ann").recall_context(message, knowledge="faq")
    page = reader.open("recall", user="ann", q=message, knowledge="faq")
    assert page.select_one("aside pre").text == context.text
    assert sum(item["tokens"] for item in context.items) <= 1500
    for item, row in zip(context.items[:10], page.select("#recalled > li"), strict=True):
        assert item["passage"] in row.text
        assert f"score {item['score']:.2f} {item['tokens']} tokens" in texts(row, ".cost")[0]
        assert item["passage"] in reader.click(row, "").text
    row = next(row for row in page.select("#recalled > li") if row.mark and ALLERGY in row.mark.text)
    assert "I'll check every menu" in row.text
    narrowed = reader.open("recall", user="ann", q=message, collection="money")
    assert texts(narrowed, "#recalled .text") == ["Spends up to 60 euros on dinner"]


def test_recall_shows_the_best_that_missed(store, reader):
    message = "Find me a restaurant for dinner, I am allergic to shellfish"
    context = store.user("ann").recall_context(message, 100)
    page = reader.open("recall", user="ann", q=message, tokens=100)
    assert context.missed[0]["passage"] in texts(page, "#missed > li")[0]
    assert context.missed[0]["passage"] not in context.text
    assert not page.select("#passed-over")
    narrowed = reader.open("recall", user="ann", q=message, collection="money")
    assert "Is allergic to shellfish" in texts(reader.click(narrowed, "Passed over"), "#passed-over a")
    greeting = reader.open("recall", user="ann", q="Thanks!")
    assert texts(greeting, ".empty h2") == ["Nothing would be recalled"]
    assert "Is allergic to shellfish" in texts(greeting, "#passed-over a")


def test_all_that_missed_the_budget_can_be_reached(store, reader):
    many = store.user("many")
    message = "What soup did I have for dinner?"
    for number in range(30):
        many.session(f"day {number}").add_messages([f"My dinner on day {number} was soup"])
    store.flush()
    missed = [item["passage"] for item in many.recall_context(message, 300).missed]
    page = reader.open("recall", user="many", q=message, tokens=300)
    shown = texts(page, "#missed .text")
    while link := page.select_one("#missed + .pager [rel=next]"):
        page = reader.follow(link["href"])
        shown += texts(page, "#missed .text")
    assert len(missed) > 5 and shown == missed


def test_a_grouped_view_shows_its_failure_and_stays_at_its_group(store, editor):
    store.views.delete("profile")
    store.views.create("kinds", group_by=["kind"])
    store.views.refresh("kinds", "ann", wait=False)
    store.flush()
    assert "did not answer" in texts(editor.open("views", user="ann"), "section pre")[0]
    assert not editor.open("views", tenant="acme", user="bob").select("section pre")
    page = editor.submit(editor.open("views", user="ann", view="kinds", by_kind="semantic"), "Retry")
    assert page.select_one("[name=by_kind]")["value"] == "semantic" and page.select("section .badge")


def test_failed_jobs_and_views_show_their_errors_and_are_retried(store, editor):
    page = editor.open("jobs", user="ann")
    assert "did not answer" in texts(page, ".rows pre")[0]
    assert not editor.open("jobs", tenant="acme").select(".rows")
    assert texts(editor.submit(page, "Retry 1 failed job"), ".rows .badge") == ["Queued"]
    store.flush()
    page = editor.open("views", user="ann")
    assert "could not be called" in page.text
    editor.submit(page, "Retry")
    assert [job.status for job in store.jobs.list()] == ["retrying"]


def test_views_show_the_result_of_a_user_a_group_or_a_tenant():
    with MemoryStore(":memory:", model=ScriptedModel(lambda messages: "Written.")) as store:
        store.tenant("acme").user("bob").remember("Flies from Oslo")
        for name, options in {"own": {}, "kinds": {"group_by": ["kind"]}, "all": {"across_users": True}}.items():
            store.views.create(name, **options)
            store.views.refresh(name)
        reader = Visitor(store)

        def written(**query):
            page = reader.open("views", **query)
            return sorted(card.h2.text for card in page.select("section") if "Written." in card.text)

        assert written(tenant="acme", user="bob") == ["own"]
        assert written(tenant="acme", user="bob", view="kinds", by_kind="semantic") == ["kinds", "own"]
        assert (written(tenant="acme"), written()) == (["all"], [])


def test_a_user_is_exported_and_erased_only_after_typing_their_id(store, editor):
    page = editor.open("data", user="ann")
    assert editor.client.get(page.select_one("a.primary")["href"]).json() == store.user("ann").export()
    editor.submit(page, "Erase", 400, confirm="bob")
    assert store.users() == ["ann"]
    editor.submit(page, "Erase", confirm="ann")
    assert (store.users(), store.tenant("acme").users()) == ([], ["bob"])


@pytest.mark.parametrize(
    ("page", "query", "status", "says"),
    [
        ("nowhere", {}, 404, "mistyped"),
        ("memories", {}, 400, "lacks its 'user'"),
        ("memories", {"user": "ann", "filter": "[1]"}, 400, "must be a JSON object"),
        ("memories", {"user": "ann", "cursor": "x"}, 400, "cursor"),
        ("memory", SEAT | {"id": "gone"}, 404, "gone"),
        ("conversation", LISBON | {"at": "gone"}, 404, "no message"),
        ("conversation", LISBON | {"strategy": "Window", "turns": "-1"}, 400, "whole number"),
        ("conversation", LISBON | {"strategy": "Best"}, 400, "no strategy"),
        ("attachment", LISBON | {"at": "tram", "part": 9}, 404, "no such attachment"),
        ("recall", {"user": "ann", "q": "tea", "timezone": "Mars"}, 400, "America/Denver"),
        ("erase", {"user": "ann"}, 405, "belongs to a button"),
    ],
)
def test_an_error_says_what_is_wrong(reader, page, query, status, says):
    assert says in texts(reader.open(page, status, **query), "[role=alert]")[0]


def test_an_outage_says_what_to_do(store, reader, monkeypatch):
    def down():
        raise Unavailable("The database is down.")

    monkeypatch.setattr(store, "tenants", down)
    assert "The database is down. Check that" in texts(reader.open("", 503), "[role=alert]")[0]
