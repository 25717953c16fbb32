"""On Postgres, a turn's first reads share the round trip that saves its input, and see all that came before it."""

import psycopg
import pytest
from langchain.agents.middleware import before_model
from langchain_core.messages import HumanMessage

from integration_tests.contract.support import NO_THREAD
from langchain_memtools import MemoryStore, Window, create_memory_agent
from testkit.embeddings import WordEmbeddings
from testkit.models import ScriptedModel, calls
from testkit.proxy import LatencyProxy

ANN = {"configurable": {"user_id": "ann", "session_id": "now"}}
KEY = "A" * 43 + "="


def look_up(query: str) -> str:
    """Looks something up."""
    return "Nothing."


def recalled_by(agent, given=str):
    result = agent.invoke({"messages": given("Where is my blue bike?")}, ANN)
    return sorted(item["passage"] for item in result["recalled"])


@pytest.mark.parametrize(
    ("recall", "given", "trips"), [(True, HumanMessage, 5), (False, HumanMessage, 4), (True, str, 6)]
)
def test_the_round_trips_of_a_warm_turn(postgres_url, recall, given, trips):
    # With no latency, the start of a long answer could overtake the end of its request, and count as a trip.
    with (
        LatencyProxy(postgres_url, latency=0.05) as proxy,
        MemoryStore(proxy.url, WordEmbeddings(), jobs=NO_THREAD) as store,
    ):
        store.user("ann").remember("My blue bike has a bell")
        store.user("ann").session("old").add_messages([("user", "My blue bike is in the shed"), ("ai", "Noted.")])
        model = ScriptedModel([calls("look_up", query="bike"), "In the shed."] * 5)
        agent = create_memory_agent(model, [look_up], store=store, recall=recall)
        for _ in range(5):
            store.flush()
            with proxy.counting() as traffic:
                found = recalled_by(agent, given)
        assert ("My blue bike is in the shed" in found, traffic.trips) == (recall, trips)


@pytest.mark.parametrize("key", [None, KEY])
@pytest.mark.parametrize("others", [0, 100])
@pytest.mark.parametrize("url", ["postgres", "pgbouncer"], indirect=True)
def test_a_turn_sees_what_another_process_changed_after_it_began(url, key, others):
    pending = []

    @before_model
    def meanwhile(state, runtime):
        while pending:
            pending.pop()()

    options = {"jobs": NO_THREAD, "encryption_key": key}
    with MemoryStore(url, WordEmbeddings(), **options) as store, MemoryStore(url, WordEmbeddings(), **options) as other:
        ann, model = other.user("ann"), ScriptedModel(["Hm."] * 4)
        agent = create_memory_agent(model, store=store, strategy=Window(turns=1), middleware=[meanwhile])
        old = ann.remember("My blue bike is in the shed")
        for _ in range(3):
            assert recalled_by(agent) == [old.text]

        def change():
            ann.forget(old.id)
            for number in range(others):
                ann.remember(f"Note {number}", collection="notes")
            ann.remember("My blue bike is at the station")
            ann.session("now").add_messages([("user", "Good morning"), ("ai", "Morning.")])

        pending.append(change)
        assert [text for text in recalled_by(agent) if "bike" in text] == ["My blue bike is at the station"]
        assert "Good morning" in [message.text for message in model.requests[-1]]


def test_a_memory_that_cannot_be_read_costs_a_turn_only_its_recall(postgres_url):
    with MemoryStore(postgres_url, WordEmbeddings(), jobs=NO_THREAD, encryption_key=KEY) as store:
        agent = create_memory_agent(ScriptedModel(["Hm."] * 4), store=store)
        store.user("ann").remember("My blue bike is in the shed")
        for _ in range(3):
            assert recalled_by(agent)
        store.user("ann").remember("My blue bike has a bell")
        with psycopg.connect(postgres_url) as connection:
            connection.execute("UPDATE memtools_records SET body = left(body, -8) WHERE space = 'memory'")
        assert recalled_by(agent) == []
