"""One real n8n for the session. `pytest differential_tests` runs these; docs/n8n.md says how to install n8n."""

import os
import uuid
from types import SimpleNamespace
from unittest.mock import patch

import pytest

from testkit import servers
from testkit.n8n import FOLDER_VARIABLE, Editor, N8n, installed, postgres_login
from testkit.web import recording_server

BRIDGE_KEY = "not-a-real-bridge-key"
_CREDENTIALS = {
    "lmChatOpenAi": "openAiApi",
    "embeddingsOpenAi": "openAiApi",
    "memoryPostgresChat": "postgres",
    "postgresTool": "postgres",
    "vectorStorePGVector": "postgres",
    "memoryRedisChat": "redis",
}


@pytest.fixture(scope="session")
def editor(request):
    if (folder := installed()) is None:
        pytest.skip(f"n8n is not installed: set {FOLDER_VARIABLE} to the folder that holds node_modules/n8n")
    with (
        servers.fresh_postgres_database(request.getfixturevalue("postgres_server_url")) as database,
        recording_server(status=403) as proxy,
        N8n(folder, database, proxy.url) as server,
    ):
        editor = Editor(server.url)
        editor.set_up()
        editor.add_credential("memtools bridge", "httpBearerAuth", token=BRIDGE_KEY)
        yield editor


@pytest.fixture
def n8n(editor, openai_server, postgres_url, redis_url):
    """`publish(workflow)` runs it on the test's model and databases, which ported programs then use too."""
    _, _, address, number = redis_url.split("/")
    host, port = address.rsplit(":", 1)
    logins = {
        "openAiApi": {"apiKey": "not-a-real-key", "url": f"{openai_server.url}/v1"},
        "postgres": postgres_login(postgres_url),
        "redis": {"host": host, "port": int(port), "database": int(number)},
    }
    credentials = {type: editor.add_credential(uuid.uuid4().hex, type, **login) for type, login in logins.items()}
    published = []

    def publish(workflow):
        for node in workflow["nodes"]:
            if type := _CREDENTIALS.get(node["type"].rpartition(".")[2]):
                node["credentials"] = credentials[type]
        published.append(editor.publish(workflow))
        return published[-1]

    def unpublish(id):
        published.remove(id)
        editor.unpublish(id)

    variables = {"POSTGRES_URL": postgres_url, "REDIS_URL": redis_url, "URL": editor.url, "BRIDGE_KEY": BRIDGE_KEY}
    with patch.dict(os.environ, {f"N8N_{name}": value for name, value in variables.items()}):
        yield SimpleNamespace(publish=publish, unpublish=unpublish, http=editor.http, editor=editor)
    for id in published:
        editor.unpublish(id)
