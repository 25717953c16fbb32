"""A support bot on FastAPI: async and streaming, with conversations in Redis and memories in Postgres.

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

from langchain_memtools import MemoryStore, MemoryToolkit, MemtoolsError, Scope, create_memory_agent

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


@app.post("/chats/{chat_id}")
async def reply(chat_id: str, text: Annotated[str, Body(embed=True)], customer: Customer) -> StreamingResponse:
    config = {"configurable": {"user_id": customer.user_id, "session_id": customer.session(chat_id).id}}
    stream = agent.astream({"messages": text}, config, stream_mode="messages")
    pieces = (chunk.text async for chunk, origin in stream if origin["langgraph_node"] == "model")
    return StreamingResponse(pieces, media_type="text/plain")


@app.get("/chats/{chat_id}")
async def chat(chat_id: str, customer: Customer) -> dict:
    session = customer.session(chat_id)
    expires_at = (await session.ainfo()).expires_at
    said = [m for m in await session.atranscript() if m.type in ("human", "ai") and m.text]
    return {"expires_at": expires_at, "messages": [{"from": m.type, "text": m.text} for m in said]}


@app.delete("/me")
async def erase(customer: Customer) -> dict[str, int]:
    return await customer.aerase()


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
        for name, headers in customers.items():
            response = await client.get("/chats/1", headers=headers)
            print(f"{name} opens chat 1: {response.status_code} {response.text}")
            print(f"  memories erased: {(await client.delete('/me', headers=headers)).json()['memories']}")


if __name__ == "__main__":
    asyncio.run(play())
