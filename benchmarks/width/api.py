"""`MemoryStore`, `Scope` and `Session`, sync and async."""

import base64
import json
import os
import uuid
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from langchain_core.language_models import FakeListChatModel

from benchmarks.width.subject import SUMMARY, USER, VIEW, Feature, Subject
from langchain_memtools import JobOptions, Scope, Selective, Summary, Tenant, Window

Do = Callable[..., Any]
"""Calls a method by name, or its async twin."""


def blocking(subject: Subject) -> Iterator[Feature]:
    return _features(subject, _call)


def _call(owner: object, name: str, *args: Any, **options: Any) -> Any:
    return getattr(owner, name)(*args, **options)


def in_tenant(subject: Subject) -> Iterator[Feature]:
    def newcomer() -> Tenant:
        tenant = subject.store.tenant(uuid.uuid4().hex)
        subject.filled(tenant.user(USER))
        return tenant

    tenant = newcomer()
    yield from _everyday(subject, tenant.user(USER))
    yield Feature("users", lambda _: tenant.users() == [USER])
    yield Feature("export", lambda _: tenant.export()["counts"]["memories"] >= subject.size, touches_all=True)
    yield Feature("erase", lambda one: one.erase()["memories"] == subject.size, bool, newcomer, True)


def encrypted(subject: Subject) -> Iterator[Feature]:
    key, bench = base64.urlsafe_b64encode(os.urandom(32)).decode(), subject.bench
    store = bench.store(bench.url(subject.backend), embeddings=subject.world.embeddings, encryption_key=key)
    user = subject.filled(store.user(USER), store)
    yield from _everyday(subject, user)
    yield Feature("export", lambda _: user.export()["counts"]["memories"] >= subject.size, touches_all=True)


def _everyday(subject: Subject, user: Scope) -> Iterator[Feature]:
    chat = user.session(USER)
    yield Feature("remember", user.remember, prepare=subject.text)
    yield Feature("recall", user.recall, prepare=subject.query)
    yield Feature("recall_messages", user.recall_messages, prepare=subject.query)
    yield Feature("add_messages", lambda turn: chat.add_messages(turn) or True, prepare=subject.turn)
    yield Feature("context, Window()", lambda _: chat.context(Window()))


def awaited(subject: Subject) -> Iterator[Feature]:
    def do(owner: object, name: str, *args: Any, **options: Any) -> Any:
        return subject.wait_for(getattr(owner, f"a{name}")(*args, **options))

    return _features(subject, do)


def _features(subject: Subject, do: Do) -> Iterator[Feature]:
    yield from _memories(subject, partial(do, subject.user))
    yield from _conversations(subject, partial(do, subject.chat))
    yield _extraction(subject, do)
    yield from _the_rest(subject, do)


def _memories(subject: Subject, do: Do) -> Iterator[Feature]:
    query, memory = subject.query, subject.memory

    def edited() -> str:
        return subject.user.update(memory().id, subject.text()).id

    yield Feature("remember", lambda text: do("remember", text), prepare=subject.text)
    yield Feature("recall", lambda text: do("recall", text), prepare=query)
    narrowed = {"filter": {"year": {"$gte": 2003}}, "topics": ["topic-3"]}
    yield Feature("recall with a filter", lambda text: do("recall", text, **narrowed), prepare=query)
    yield Feature("recall by keyword", lambda one: do("recall", one.text, mode="keyword"), prepare=memory)
    yield Feature("recall_messages", lambda text: do("recall_messages", text), prepare=query)
    yield Feature("recall_context", lambda one: do("recall_context", one.text).items, prepare=memory)
    yield Feature("list a page", lambda _: next(iter(do("list", limit=5))))
    yield Feature(
        "list by a rare tag",
        lambda _: list(do("list", filter={"year": 1999})),
        lambda found: found == [],
        touches_all=True,
    )
    yield Feature("list all", lambda _: list(do("list")), lambda found: len(found) >= subject.size, touches_all=True)
    for name in ("get", "sources", "forget"):
        yield Feature(name, lambda one, name=name: do(name, one.id), prepare=memory)
    for name in ("versions", "restore"):
        yield Feature(name, partial(do, name), prepare=edited)
    yield Feature("update", lambda one: do("update", one.id, f"{one.text} again"), prepare=memory)
    yield Feature("move", lambda one: do("move", one.id, "archive"), prepare=memory)
    yield Feature("update_similar", lambda one: do("update_similar", one.text, "Changed.").updated, prepare=memory)
    yield Feature("forget_similar", lambda one: do("forget_similar", one.text, 0.99, dry_run=False), prepare=memory)
    yield Feature("sessions", lambda _: do("sessions"))
    yield Feature("sessions, a page", lambda _: do("sessions", limit=20))
    yield Feature("export", lambda _: do("export")["counts"]["memories"] >= subject.size, touches_all=True)


def _conversations(subject: Subject, do: Do) -> Iterator[Feature]:
    def saved() -> str:
        turn = subject.turn()
        subject.chat.add_messages(turn)
        return turn[-1].id

    def asked() -> str:
        turn = subject.turn()
        subject.chat.add_messages(turn)
        return turn[0].id

    def replaced() -> str:
        subject.chat.rewind(question := asked())
        asked()
        return question

    def is_current(id: str) -> bool:
        return any(message.id == id for message in subject.chat.transcript(limit=4))

    def is_last(turn: list) -> bool:
        return subject.chat.context()[-1] == turn[-1]

    summary = Summary(subject.model, Window(turns=1), every=1)
    yield Feature("add_messages", lambda turn: do("add_messages", turn) or turn, is_last, subject.turn)
    yield Feature("summarize", lambda _: do("summarize", summary), lambda text: text == SUMMARY, saved)
    for strategy in (Window(), Window(tokens=2000), summary, Selective()):
        label = repr(strategy) if isinstance(strategy, Window) else type(strategy).__name__
        yield Feature(f"context, {label}", lambda _, strategy=strategy: do("context", strategy))
    yield Feature("transcript", lambda _: do("transcript"), touches_all=True)
    yield Feature("transcript, a page", lambda id: do("transcript", limit=20, before=id), prepare=saved)
    yield Feature("set the title", lambda title: do("update", title=title), prepare=subject.query)
    yield Feature("rewind", lambda id: do("rewind", id) or id, lambda id: not is_current(id), asked)
    yield Feature("branches", partial(do, "branches"), lambda found: len(found) > 1, replaced)
    yield Feature("switch", lambda id: do("switch", id) or id, is_current, replaced)
    yield Feature(
        "delete_message",
        lambda id: do("delete_message", id) or id,
        lambda id: subject.chat.context()[-1].id != id,
        saved,
    )


def _the_rest(subject: Subject, do: Do) -> Iterator[Feature]:
    store, user = subject.store, subject.user

    def newcomer():
        return subject.filled(subject.stranger())

    def unindexed() -> None:
        subject.chat.add_messages(subject.turn())

    yield Feature("users", lambda _: USER in do(store, "users"))
    yield Feature("collections.create", lambda _: do(user.collections, "create", uuid.uuid4().hex))
    yield Feature("collections.list", lambda _: do(user.collections, "list"))
    yield Feature(
        "views.refresh",
        lambda _: do(store.views, "refresh", VIEW, USER),
        lambda _: not user.view(VIEW).stale,
        subject.memory,
        True,
    )
    yield Feature("view", lambda _: do(user, "view", VIEW).text == SUMMARY)
    yield Feature("flush one turn's indexing", lambda _: do(store, "flush"), lambda _: not store.jobs.list(), unindexed)
    yield Feature("retriever", lambda text: do(user.as_retriever(), "invoke", text), prepare=subject.query)
    yield Feature(
        "vector store", lambda text: do(user.as_vectorstore(), "similarity_search", text), prepare=subject.query
    )
    yield Feature(
        "remember_many", lambda items: do(subject.stranger(), "remember_many", items), bool, subject.items, True
    )
    yield Feature(
        "delete a conversation",
        lambda scope: do(scope.session(USER), "delete") or scope,
        lambda scope: not scope.sessions(),
        newcomer,
        True,
    )
    yield Feature("erase", lambda scope: do(scope, "erase")["memories"] == subject.size, bool, newcomer, True)
    embeddings = subject.world.embeddings
    alone = subject.bench.store(subject.bench.url(subject.backend), embeddings=embeddings)
    subject.filled(alone.user(USER), alone)
    yield Feature("reembed", lambda _: do(alone, "reembed", embeddings) == subject.size, bool, alone.flush, True)


def _extraction(subject: Subject, do: Do) -> Feature:
    model = FakeListChatModel(responses=[])
    options = {"model": model, "extract": True, "index_messages": False, "jobs": JobOptions(thread=False)}
    store = subject.bench.store(subject.url, embeddings=subject.world.embeddings, **options)

    def said() -> str:
        turn = subject.turn()
        fact = turn[0].text
        model.responses = [json.dumps({"facts": [{"text": fact, "evidence": ["m1"]}]})]
        store.user(USER).session(USER).add_messages(turn)
        return fact

    def is_known(fact: str) -> bool:
        return store.user(USER).recall(fact, 1, mode="keyword")[0].memory.text == fact

    return Feature("extract a fact from a turn", lambda fact: do(store, "flush") or fact, is_known, said)
