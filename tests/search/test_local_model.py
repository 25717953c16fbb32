import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from langchain_memtools.errors import InvalidInput, MissingExtra, Unavailable
from langchain_memtools.search import local_model
from langchain_memtools.search.local_model import DEFAULT_MODEL, LocalEmbeddings


@pytest.fixture(scope="module")
def model_folder():
    try:
        LocalEmbeddings().embed_query("download")
    except Unavailable as error:
        pytest.skip(str(error))
    return local_model._downloaded(DEFAULT_MODEL)


@pytest.fixture
def copy_of_model(model_folder, tmp_path):
    for entry in model_folder.iterdir():
        (tmp_path / entry.name).symlink_to(entry)
    return tmp_path


def test_vectors_are_unit_length_and_follow_meaning(model_folder):
    query, near, far = np.array(LocalEmbeddings().embed_documents(["my pet", "I have a dog", "Taxes are due"]))
    assert query.shape == (384,)
    assert np.linalg.norm(query) == pytest.approx(1, abs=1e-5)
    assert query @ near > query @ far + 0.2


def test_a_batch_keeps_its_order_whatever_the_texts(model_folder):
    model = LocalEmbeddings()
    texts = ["far too long " * 2000, "", "half an emoji \ud83d", "hi", "a\x00b"]
    assert np.allclose(model.embed_documents(texts), [model.embed_query(text) for text in texts], atol=1e-4)
    assert model.embed_documents([]) == []


def test_a_folder_first_used_by_many_threads_matches_the_hub_model(copy_of_model):
    with ThreadPoolExecutor(4) as pool:
        vectors = list(pool.map(LocalEmbeddings(copy_of_model).embed_query, ["hello"] * 4))
    assert np.allclose(vectors, LocalEmbeddings().embed_query("hello"), atol=1e-5)


def test_a_model_that_pools_by_its_first_token_is_read_that_way(copy_of_model):
    (copy_of_model / "1_Pooling").mkdir()
    (copy_of_model / "1_Pooling/config.json").write_text('{"pooling_mode_cls_token": true}')
    assert np.dot(LocalEmbeddings(copy_of_model).embed_query("hello"), LocalEmbeddings().embed_query("hello")) < 0.9


def test_a_cached_model_loads_silently_with_no_network(model_folder):
    program = """
import sys
from langchain_memtools.search.local_model import LocalEmbeddings
model = LocalEmbeddings()
assert "fastembed" not in sys.modules
sys.addaudithook(lambda event, _: event in ("socket.connect", "socket.getaddrinfo") and print(event))
print(len(model.embed_query("hello")))
"""
    run = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=False)
    assert (run.stdout, run.stderr) == ("384\n", "")


def test_a_folder_without_a_model_says_what_is_missing(tmp_path):
    with pytest.raises(InvalidInput, match=r"onnx/model\.onnx"):
        LocalEmbeddings(tmp_path).embed_query("hello")


def test_a_folder_that_does_not_exist_is_named(tmp_path):
    with pytest.raises(Unavailable, match="absent"):
        LocalEmbeddings(tmp_path / "absent").embed_query("hello")


def test_a_missing_extra_names_the_install_command(copy_of_model, monkeypatch):
    monkeypatch.setitem(sys.modules, "fastembed", None)
    with pytest.raises(MissingExtra, match=r"langchain-memtools\[local\]"):
        LocalEmbeddings(copy_of_model).embed_query("hello")
