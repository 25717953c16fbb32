"""A support bot on FastAPI: async and streaming, with conversations in Redis and memories in Postgres.

It has what a chat front end needs: a sidebar, pages of a conversation, edit, regenerate and earlier versions.

    export DATABASE_URL=postgresql://localhost/app REDIS_URL=redis://localhost:6379
    uv run --extra all cookbook/support_bot.py

That plays a few requests against the app, in process. To serve it:

    uv run --extra all --with uvicorn uvicorn --app-dir cookbook support_bot:app
"""

import asyncio
import os
import sys
import uuid
from contextlib import asynccontextmanager
from datetime import timedelta
from typing import Annotated

import httpx
from _demo import call, chat_model, find
from fastapi import Body, Depends, FastAPI, Header, Request
from fastapi.responses import JSONResponse, StreamingResponse

from langchain_memtools import (
    InvalidInput,
    MemoryStore,
    MemoryToolkit,
    MemtoolsError,
    Scope,
    Session,
    create_memory_agent,
)

HANDBOOK = {
    "refunds": "Policy: a refund is paid within 14 days of the return.",
    "delivery": "Policy: delivery is free above 50 euros.",
}


def script(messages):
    said = messages[-1].text
    if messages[-1].type == "tool":
        return "I have noted that."
    if said.startswith("Please"):
        return call("remember_knowledge", content=f"Request: {said}")
    policy, request = find(r"Policy: (.+)", messages), find(r"Request: (.+)", messages)
    return f"The handbook says: {policy}" + (f' You asked: "{request}"' if request else "")


store = MemoryStore(
    os.environ.get("DATABASE_URL") or sys.exit("Set DATABASE_URL to a Postgres URL."),
    embeddings="local",
    sessions_url=os.environ.get("REDIS_URL") or sys.exit("Set REDIS_URL to a Redis URL."),
    session_ttl=timedelta(hours=1),
)
# Tools on a shared collection only read, so no customer can talk the bot into changing the handbook.
handbook_tools = MemoryToolkit(store=store, collection="handbook", shared=True).get_tools()
agent = create_memory_agent(chat_model(script), handbook_tools, store=store, knowledge="handbook")


@asynccontextmanager
async def lifespan(app: FastAPI):
    async with store:
        entries = [{"id": id, "text": text, "collection": "handbook"} for id, text in HANDBOOK.items()]
        await store.shared.aremember_many(entries)
        yield


app = FastAPI(lifespan=lifespan)


def signed_in(x_user: Annotated[str, Header()]) -> Scope:
    """Replace this with your own sign-in. As it is, anyone can claim to be any customer."""
    return store.user(x_user)


Customer = Annotated[Scope, Depends(signed_in)]


@app.exception_handler(MemtoolsError)
def problem(request: Request, error: MemtoolsError) -> JSONResponse:
    return JSONResponse(error.to_problem(), error.status, media_type="application/problem+json")


def answer(chat: Session, text: str) -> StreamingResponse:
    config = {"configurable": {"user_id": chat.user_id, "session_id": chat.id}}
    stream = agent.astream({"messages": text}, config, stream_mode="messages")
    pieces = (chunk.text async for chunk, origin in stream if origin["langgraph_node"] == "model")
    return StreamingResponse(pieces, media_type="text/plain")


@app.get("/chats")
async def sidebar(customer: Customer, before: str | None = None) -> list[dict]:
    chats = await customer.asessions(limit=20, before=before)
    return [{"id": one.id, "title": one.title, "last": one.last_message and one.last_message.text} for one in chats]


@app.post("/chats/{chat_id}")
async def reply(chat_id: str, text: Annotated[str, Body(embed=True)], customer: Customer) -> StreamingResponse:
    chat = customer.session(chat_id)
    if not await chat.aevents(limit=1):
        await chat.aupdate(title=text[:40])
    return answer(chat, text)


@app.get("/chats/{chat_id}")
async def page(chat_id: str, customer: Customer, before: str | None = None) -> dict:
    chat = customer.session(chat_id)
    expires_at, events = (await chat.ainfo()).expires_at, await chat.aevents(limit=50, before=before)
    said = [
        {"id": event.id, "from": event.message.type, "text": event.message.text, "unanswered": event.unanswered}
        for event in events
        if event.message.type in ("human", "ai") and event.message.text
    ]
    return {"expires_at": expires_at, "messages": said, "before": events[0].id if events else None}


@app.put("/chats/{chat_id}/messages/{id}")
async def edit(chat_id: str, id: str, text: Annotated[str, Body(embed=True)], customer: Customer) -> StreamingResponse:
    chat = customer.session(chat_id)
    await chat.arewind(id)
    return answer(chat, text)


@app.post("/chats/{chat_id}/messages/{id}/regenerate")
async def regenerate(chat_id: str, id: str, customer: Customer) -> StreamingResponse:
    for version in await customer.session(chat_id).abranches(id):
        if version.id == id:
            return await edit(chat_id, id, version.message.text, customer)
    raise InvalidInput("Give the id of the customer's message whose answer is to be written again.")


@app.get("/chats/{chat_id}/messages/{id}/versions")
async def versions(chat_id: str, id: str, customer: Customer) -> list[dict]:
    found = await customer.session(chat_id).abranches(id)
    return [{"id": version.id, "text": version.message.text, "current": version.current} for version in found]


@app.post("/chats/{chat_id}/messages/{id}/switch")
async def switch(chat_id: str, id: str, customer: Customer) -> None:
    await customer.session(chat_id).aswitch(id)


@app.delete("/me")
async def erase(customer: Customer) -> dict[str, int]:
    return await customer.aerase()


async def change_a_question(client: httpx.AsyncClient, headers: dict[str, str]) -> None:
    async def question() -> str:
        messages = (await client.get("/chats/2", headers=headers)).json()["messages"]
        return f"/chats/2/messages/{messages[0]['id']}"

    first = await question()
    await client.put(first, json={"text": "Is delivery free?"}, headers=headers)
    await client.post(f"{await question()}/regenerate", headers=headers)
    await client.post(f"{first}/switch", headers=headers)
    found = (await client.get(f"{first}/versions", headers=headers)).json()
    print(f"versions: {[(version['text'], version['current']) for version in found]}")
    print(f"sidebar: {[chat['title'] for chat in (await client.get('/chats', headers=headers)).json()]}")


async def play() -> None:
    customers = {name: {"X-User": f"demo-{uuid.uuid4()}"} for name in ("ann", "bob")}
    async with lifespan(app), httpx.AsyncClient(transport=httpx.ASGITransport(app), base_url="http://app") as client:
        for name, chat_id, text in [
            ("ann", "1", "Please always send my refunds to my gift card."),
            ("ann", "2", "When will I get my refund?"),
            ("bob", "2", "When will I get my refund?"),
        ]:
            response = await client.post(f"/chats/{chat_id}", json={"text": text}, headers=customers[name])
            print(f"{name}: {text}\n  bot: {response.raise_for_status().text}")
        await change_a_question(client, customers["ann"])
        for name, headers in customers.items():
            response = await client.get("/chats/1", headers=headers)
            print(f"{name} opens chat 1: {response.status_code} {response.text}")
            print(f"  memories erased: {(await client.delete('/me', headers=headers)).json()['memories']}")


if __name__ == "__main__":
    asyncio.run(play())
