"""What a user's editor infers. test_editor_view.py runs pyright on this file, and nothing here is executed.

A line that must be an error has an ignore comment, and pyright reports one that is not needed.
"""

# pyright: reportUnnecessaryTypeIgnoreComment=error

from datetime import timedelta
from typing import Any, assert_type

from langchain_core.documents import Document
from langchain_core.messages import BaseMessage
from langchain_core.retrievers import BaseRetriever

from langchain_memtools import (
    Collection,
    Event,
    Hit,
    Job,
    Memory,
    MemoryStore,
    MessageHit,
    Page,
    Scope,
    Session,
    SimilarUpdate,
    Usage,
    View,
    ViewResult,
    Window,
    create_agent_executor,
    create_memory_agent,
    transfer,
)


def sync_methods(store: MemoryStore) -> None:
    ann = assert_type(store.user("ann"), Scope)
    chat = assert_type(ann.session("s"), Session)
    assert_type(store.users(), list[str])
    assert_type(store.reembed("local"), int)
    assert_type(store.jobs.list("failed"), list[Job])
    assert_type(store.views.create("profile", max_age=timedelta(days=1)), View)
    assert_type(store.views.update("profile", instructions="Be brief."), View)
    assert_type(ann.remember("I like tea."), Memory)
    assert_type(ann.recall("tea", k=3, mode="keyword"), list[Hit])
    assert_type(ann.recall_messages("tea"), list[MessageHit])
    assert_type(ann.update_similar("tea", "I like coffee."), SimilarUpdate)
    assert_type(ann.view("profile"), ViewResult)
    assert_type(ann.collections.list(), list[Collection])
    assert_type(ann.export(), dict[str, Any])
    assert_type(ann.erase(), dict[str, int])
    assert_type(ann.as_retriever(k=3), BaseRetriever)
    assert_type(ann.as_vectorstore().similarity_search("tea"), list[Document])
    assert_type(list(assert_type(ann.list(), Page)), list[Memory])
    assert_type(chat.context(Window()), list[BaseMessage])
    assert_type(chat.usage(), list[Usage])
    assert_type(transfer.import_file(store, "export.jsonl"), transfer.Report)


async def async_methods(store: MemoryStore, ann: Scope, chat: Session) -> None:
    async with store as entered:
        assert_type(entered, MemoryStore)
    assert_type(await store.ausers(), list[str])
    assert_type(await store.aflush(), None)
    assert_type(await store.jobs.alist(), list[Job])
    assert_type(await store.views.acreate("profile", refresh="continuous"), View)
    assert_type(await ann.aremember("I like tea."), Memory)
    assert_type(await ann.arecall("tea"), list[Hit])
    assert_type(await ann.aget("id"), Memory)
    assert_type(await ann.collections.acreate("notes"), Collection)
    assert_type([memory async for memory in await ann.alist()], list[Memory])
    assert_type(await chat.aevents(), list[Event])
    assert_type(await chat.acontext(), list[BaseMessage])
    assert_type(await transfer.aimport_file(store, "export.jsonl"), transfer.Report)


async def mistakes(store: MemoryStore, ann: Scope, chat: Session) -> None:
    ann.recall("tea", limit=3)  # pyright: ignore[reportCallIssue]
    await ann.arecall("tea", mode="fuzzy")  # pyright: ignore[reportArgumentType]
    ann.as_retriever(filtre={})  # pyright: ignore[reportCallIssue]
    store.views.create("profile", groupby=["kind"])  # pyright: ignore[reportCallIssue]
    await store.views.aupdate("profile", enable=False)  # pyright: ignore[reportCallIssue]
    await transfer.aimport_file(store, "export.jsonl", dryrun=True)  # pyright: ignore[reportCallIssue]
    create_memory_agent("openai:gpt-5-mini", store=store, checkpoint=None)  # pyright: ignore[reportCallIssue]
    create_agent_executor("openai:gpt-5-mini", [], verbos=True)  # pyright: ignore[reportCallIssue]
    print(store.runtime)  # pyright: ignore[reportAttributeAccessIssue]
    print(chat.writer)  # pyright: ignore[reportAttributeAccessIssue]
