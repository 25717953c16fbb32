"""Random operations by tenants' users and agents, with awkward ids, must leave a store as they leave a model of it."""

import random
from collections import defaultdict

import pytest
from langchain_core.messages import HumanMessage

from integration_tests.contract.support import echo_model, everything_in, texts
from langchain_memtools import Conflict, JobOptions, MemoryStore, NotFound, create_memory_agent
from testkit.agents import ids
from testkit.embeddings import WordEmbeddings
from testkit.models import ScriptedModel

AWKWARD = [
    "a",
    "A",
    "a:b",
    "a:",
    "a%3Ab",
    "%",
    "_",
    "*",
    "[a]",
    "{1}",
    "}{",
    "'\"",
    "\\",
    "a\x00",
    "\x01",
    "a\nb",
    "記憶",
]
AWKWARD += ["ключ", "\ud83d", "-", "head", "sessions", "$1"]


class Run:
    """Each method is one operation, made on the store and on the model. Every text names the user who wrote it."""

    def __init__(self, store, url, rng):
        self.store, self.url, self.rng = store, url, rng
        self.users = [(tenant, id) for id in rng.sample(AWKWARD, 2) for tenant in (None, *AWKWARD[2:4])]
        self.names = rng.sample(AWKWARD, 3)
        self.memories = defaultdict(dict)  # user -> (collection, id) -> its texts, oldest first
        self.chats = defaultdict(lambda: defaultdict(list))  # (tenant, user or None) -> session -> (text, author)
        self.told = {}  # text -> the collection of the agent that it was said to
        replying = ScriptedModel(lambda messages: "ok")
        self.agents = {name: create_memory_agent(replying, store=store, collection=name) for name in self.names}

    def place(self, tenant):
        return self.store if tenant is None else self.store.tenant(tenant)

    def step(self, number):
        self.user = self.rng.choice(self.users)
        self.tenant, self.id = self.user
        self.scope, self.own = self.place(self.tenant).user(self.id), self.memories[self.user]
        self.text = f"{self.mark()} text{number}"
        weights = {self.remember: 8, self.update: 3, self.move: 3, self.forget: 2, self.say: 6, self.say_in_group: 2}
        weights |= {self.unsay: 2, self.delete_session: 1, self.erase: 1, self.tell_agent: 3, self.erase_tenant: 0.5}
        self.rng.choices([*weights], [*weights.values()])[0](*self.rng.choices(self.names, k=3))

    def mark(self):
        return f"WRITER{self.users.index(self.user)}"

    def remember(self, collection, id, _):
        self.scope.remember(self.text, id, collection)
        self.own.setdefault((collection, id), []).append(self.text)

    def if_present(self, collection, id, operation):
        if (collection, id) in self.own:
            return operation()
        with pytest.raises(NotFound):
            operation()
        return None

    def update(self, collection, id, _):
        if self.if_present(collection, id, lambda: self.scope.update(id, self.text, collection=collection)):
            self.own[collection, id].append(self.text)

    def forget(self, collection, id, _):
        if self.if_present(collection, id, lambda: self.scope.forget(id, collection)):
            del self.own[collection, id]

    def move(self, collection, id, to):
        if to != collection and {(collection, id), (to, id)} <= self.own.keys():
            with pytest.raises(Conflict):
                self.scope.move(id, to, collection)
        elif self.if_present(collection, id, lambda: self.scope.move(id, to, collection)):
            self.own[to, id] = self.own.pop((collection, id))

    def say(self, session, *_):
        self.scope.session(session).add_messages([HumanMessage(self.text, id=self.text)])
        self.chats[self.user][session].append((self.text, None))

    def say_in_group(self, session, *_):
        self.place(self.tenant).session(session).add_messages([self.text], author=self.id)
        self.chats[self.tenant, None][session].append((self.text, self.id))

    def tell_agent(self, collection, *_):
        self.told[self.text] = collection
        config = ids(self.id, f"with {collection}", tenant_id=self.tenant, extract=False)
        for item in self.agents[collection].invoke({"messages": self.text}, config)["recalled"]:
            kept = [states[-1] for (where, _), states in self.own.items() if where == collection]
            kept += [text for text, to in self.told.items() if to == collection and text.startswith(self.mark())]
            assert item["passage"] in (*kept, "ok")

    def unsay(self, session, *_):
        if said := self.chats[self.user][session]:
            self.scope.session(session).delete_message(said.pop(self.rng.randrange(len(said)))[0])

    def delete_session(self, session, *_):
        self.scope.session(session).delete()
        self.chats[self.user][session].clear()

    def erase(self, *_):
        self.scope.erase()
        self.own.clear()
        self.chats[self.user].clear()
        for said in self.chats[self.tenant, None].values():
            said[:] = [pair for pair in said if pair[1] != self.id]
        assert self.mark() not in everything_in(self.url)

    def erase_tenant(self, *_):
        if self.tenant is not None:
            self.store.tenant(self.tenant).erase()
            for model in (self.memories, self.chats):
                for owner in [owner for owner in model if owner[0] == self.tenant]:
                    del model[owner]
            assert self.mark() not in everything_in(self.url)

    def check(self, user):
        (tenant, id), own = user, self.memories[user]
        scope = self.place(tenant).user(id)
        listed = scope.list(self.names, limit=2)
        assert {(m.collection, m.id): texts([*scope.versions(m.id, m.collection), m]) for m in listed} == own
        assert sorted(texts(scope.recall("text", 99, self.names))) == sorted(states[-1] for states in own.values())
        for owner, source in ((user, scope), ((tenant, None), self.place(tenant))):
            for name in self.names:
                events = source.session(name).events()
                assert [(event.message.text, event.author) for event in events] == self.chats[owner][name]
        said = {text for chat in self.chats[user].values() for text, _ in chat}
        assert set(texts(scope.recall_messages("text", 99, collection="knowledge"))) <= said
        for name in self.names:
            for text in set(texts(scope.recall_messages("text", 99, collection=name))) - {"ok"}:
                assert (self.told[text], text[:7]) == (name, f"WRITER{self.users.index(user)}")
        across = (self.store.views.result("all", tenant_id=tenant).text or "").split()
        assert {self.users[int(word[6])][0] for word in across if word.startswith("WRITER")} <= {tenant}
        everything = [*texts(scope.list()), *(scope.view("v").text or "").split()]
        assert {word[:7] for word in everything if word.startswith("WRITER")} <= {f"WRITER{self.users.index(user)}"}


@pytest.mark.parametrize("seed", range(3))
def test_random_operations_match_a_plain_model_with_jobs_in_flight(any_url, seed):
    jobs = JobOptions(poll=0.005, index_delay=0, extract_delay=0, view_delay=0, attempts=1)
    with MemoryStore(any_url, WordEmbeddings(16), echo_model(), extract=True, jobs=jobs) as store:
        store.views.create("v", refresh="continuous")
        store.views.create("all", refresh="continuous", across_users=True)
        run = Run(store, any_url, random.Random(seed))
        for number in range(150):
            run.step(number)
            run.check(run.rng.choice(run.users))
        for user in run.users:
            run.check(user)
        assert store.jobs.list("failed") == []
        for tenant, id in run.users:
            (store.user(id) if tenant is None else store.tenant(tenant)).erase()
        store.flush()
        assert ("WRITER" in everything_in(any_url), store.users(), store.jobs.list()) == (False, [], [])
        assert store.tenants() == []
