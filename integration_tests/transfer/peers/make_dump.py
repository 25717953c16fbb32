"""Has mem0 and LangMem write to Postgres, and dumps their tables to `peers.sql`, so that the tests need neither.

uv run --with mem0ai --with langmem --with orjson python -m integration_tests.transfer.peers.make_dump
"""

import json
import os
import tempfile
from importlib.metadata import version
from pathlib import Path

from langchain_core.language_models import FakeListChatModel
from langgraph.store.postgres import PostgresStore
from pydantic import BaseModel

from integration_tests.formats.make_fixtures import dump_postgres
from testkit import servers
from testkit.embeddings import WordEmbeddings
from testkit.models import ScriptedModel, calls

DIMENSIONS = 16


class Preference(BaseModel):
    topic: str
    choice: str


def write_mem0(url, folder):
    os.environ.update(MEM0_TELEMETRY="false", MEM0_DIR=folder)  # it reads both when imported
    from mem0 import Memory

    extracted = json.dumps({"memory": [{"id": "0", "text": "Keeps bees", "attributed_to": "user"}]})
    table = {"connection_string": url, "embedding_model_dims": DIMENSIONS}
    memory = Memory.from_config(
        {
            "vector_store": {"provider": "pgvector", "config": table},
            "embedder": {"provider": "langchain", "config": {"model": WordEmbeddings(DIMENSIONS)}},
            "llm": {"provider": "langchain", "config": {"model": FakeListChatModel(responses=[extracted])}},
            "history_db_path": ":memory:",
        }
    )
    memory.add("I have two hives in the garden", user_id="ann")
    memory.add("Drinks green tea", user_id="ann", agent_id="cafe", metadata={"cups": 3}, infer=False)
    moved = memory.add("Lives in Porto", user_id="bob", infer=False)["results"][0]["id"]
    memory.update(moved, "Lives in Oslo")
    memory.add("Has a parking permit", user_id="bob", expiration_date="2099-12-31", infer=False)
    memory.add("Had a trial", user_id="bob", expiration_date="2020-01-01", infer=False)
    memory.add("Answers briefly", agent_id="cafe", infer=False)
    memory.vector_store.connection_pool.close()


def write_langmem(url):
    from langmem import create_manage_memory_tool, create_memory_store_manager

    index = {"dims": DIMENSIONS, "embed": WordEmbeddings(DIMENSIONS)}
    with PostgresStore.from_conn_string(url, index=index) as store:
        store.setup()
        for options, call in [
            ({}, calls("Memory", content="Keeps bees")),
            ({"schemas": [Preference]}, calls("Preference", topic="seat", choice="aisle")),
        ]:
            model = ScriptedModel([call])
            manager = create_memory_store_manager(model, namespace=("memories", "ann"), store=store, **options)
            manager.invoke({"messages": [{"role": "user", "content": "Hello"}]})
        for user, text in [("ann", "Drinks green tea"), ("bob", "Lives in Oslo")]:
            create_manage_memory_tool(("memories", user), store=store).invoke({"content": text})


def main():
    with servers.postgres_server() as server, servers.fresh_postgres_database(server) as url:
        with tempfile.TemporaryDirectory() as folder:
            write_mem0(url, folder)
        write_langmem(url)
        writers = ", ".join(
            f"{name} {version(name)}" for name in ("mem0ai", "langmem", "langgraph-checkpoint-postgres")
        )
        Path(__file__).with_name("peers.sql").write_text(f"-- Written by {writers}.\n{dump_postgres(url)}\n")


if __name__ == "__main__":
    main()
