"""The inspector opens any back end, encrypted or not, from code and from the command line."""

import base64
import os
import re
import subprocess
import sys

import httpx
import pytest

from langchain_memtools import MemoryStore
from testkit.embeddings import WordEmbeddings
from testkit.inspector import Visitor
from testkit.sample_store import ALLERGY, sample_store

KEY = base64.urlsafe_b64encode(bytes(range(32))).decode()


@pytest.mark.parametrize("key", [None, KEY], ids=["plain", "encrypted"])
def test_every_page_opens_on_a_read_only_store(url, key):
    sample_store(url, encryption_key=key).close()
    with MemoryStore(url, WordEmbeddings(256), read_only=True, encryption_key=key) as store:
        reader = Visitor(store)
        memories = reader.click(reader.open(""), "ann")
        transcript = reader.click(reader.click(memories, "shellfish"), ALLERGY)
        assert "Not at present." in reader.click(transcript, "night train").text
        assert ALLERGY in reader.open("recall", user="ann", q="Am I allergic?").select_one("#recalled").text
        for tab, says in {"Conversations": "Four nights", "Views": "Failed", "Jobs": "did not answer"}.items():
            assert says in reader.click(memories, tab).text
        assert ALLERGY in reader.client.get(reader.url("export", user="ann")).text


def test_the_command_prints_a_link_to_a_read_only_inspector(sqlite_url):
    # The command cannot make the model that this store was embedded with, so it shows all but searches.
    sample_store(sqlite_url, encryption_key=KEY).close()
    command = [sys.executable, "-m", "langchain_memtools", "ui", "--url", sqlite_url, "--user", "ann"]
    environment = os.environ | {"MEMTOOLS_ENCRYPTION_KEY": KEY}
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=environment) as server:
        try:
            assert "read-only" in server.stderr.readline()
            root, page = re.fullmatch(r"(http://127\.0\.0\.1:\d+/\w+/)(.*)\n", server.stderr.readline()).groups()
            with httpx.Client(base_url=root, timeout=200, trust_env=False) as client:
                assert client.get(page.partition("&key")[0]).status_code == 403
                welcome = client.get(page)
                opened = welcome.url.join(welcome.headers["refresh"].partition("url=")[2])
                assert "Is allergic to shellfish" in client.get(opened).text
                assert "Name it with --embeddings" in client.get("recall?user=ann&q=Am I allergic?").text
                assert client.post("forget", headers={"Sec-Fetch-Site": "same-origin"}).status_code == 403
        finally:
            server.terminate()
