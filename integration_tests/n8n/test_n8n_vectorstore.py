import uuid

import psycopg
import pytest

from langchain_memtools.errors import Conflict, InvalidInput
from langchain_memtools.n8n import N8nVectorStore
from testkit.embeddings import FixedEmbeddings
from testkit.tool_calls import Kit, ids, use

EMBEDDINGS = FixedEmbeddings({"north": [1, 0, 0], "near": [0.8, 0.6, 0], "east": [0, 1, 0]})
N8N_TABLE = """
    CREATE TABLE n8n_vectors (
        id uuid PRIMARY KEY DEFAULT gen_random_uuid(), text text, metadata jsonb, embedding vector);
    INSERT INTO n8n_vectors (text, metadata, embedding)
    VALUES ('north', '{"page": 1}', '[1,0,0]'), ('east', NULL, '[0,1,0]')
"""
TOOL_TABLE = """
    CREATE TABLE embeddings (
        id uuid PRIMARY KEY DEFAULT gen_random_uuid(), collection text NOT NULL, external_id text, content text,
        metadata jsonb NOT NULL DEFAULT '{}', embedding vector(3) NOT NULL,
        created_at timestamptz DEFAULT now(), updated_at timestamptz DEFAULT now(), UNIQUE (collection, external_id));
    INSERT INTO embeddings (collection, external_id, content, embedding)
    VALUES ('knowledge', NULL, 'north', '[1,0,0]'),
        ('knowledge', 'e', 'east', '[0,1,0]'), ('other', 'e', 'east', '[0,1,0]')
"""


@pytest.fixture
def db(postgres_url):
    with psycopg.connect(postgres_url, autocommit=True) as connection:
        connection.execute("CREATE EXTENSION vector")
        yield connection


def texts(documents):
    return [document.page_content for document in documents]


@pytest.mark.parametrize("metric", ["cosine", "l2", "inner_product"])
async def test_n8ns_rows_are_searched_and_added_to(postgres_url, db, metric):
    db.execute(N8N_TABLE)
    store = N8nVectorStore(postgres_url, EMBEDDINGS, metric=metric)
    (id,) = await store.aadd_texts(["near"], [{"page": 2}])

    found = await store.asimilarity_search_with_score("north")
    assert [score for _, score in found] == pytest.approx([1, 0.8, 0], abs=1e-5)
    assert texts(store.similarity_search("north", filter={"page": {"$gt": 1}})) == ["near"]
    assert texts(store.similarity_search_by_vector([0, 1, 0], k=1)) == ["east"]
    retriever = store.as_retriever(search_type="similarity_score_threshold", search_kwargs={"score_threshold": 0.5})
    assert texts(retriever.invoke("north")) == ["north", "near"]
    row = db.execute("SELECT text, metadata, embedding::text FROM n8n_vectors WHERE id = %s", (id,)).fetchone()
    assert row == ("near", {"page": 2}, "[0.8,0.6,0]")


def test_ids_replace_get_and_delete_within_one_collection(postgres_url, db):
    db.execute(N8N_TABLE)
    mine, other = (N8nVectorStore(postgres_url, EMBEDDINGS, collection=name) for name in ("mine", "other"))
    assert mine.similarity_search("north") == []
    id = str(uuid.uuid4())
    mine.add_texts(["north"], ids=[id])
    mine.add_texts(["near"], ids=[id])
    with pytest.raises(Conflict, match=id):
        other.add_texts(["east"], ids=[id])
    other.delete([id])
    mine.delete()

    assert other.get_by_ids([id]) == []
    assert texts(mine.get_by_ids([id, "not a uuid"])) == ["near"]
    assert texts(N8nVectorStore(postgres_url, EMBEDDINGS).similarity_search("north")) == ["north", "east"]
    joined = "SELECT name, text FROM n8n_vectors JOIN n8n_vector_collections ON uuid = collection_id"
    assert db.execute(joined).fetchall() == [("mine", "near")]
    mine.delete([id])
    assert db.execute(joined).fetchall() == []


def test_a_tool_row_without_an_external_id_is_reached_by_the_id_that_recall_shows(postgres_url, db):
    db.execute(TOOL_TABLE)
    tools = Kit(vectorstore=N8nVectorStore(postgres_url, EMBEDDINGS, layout="tool"), user_key=None)
    nameless, named = ids(use(tools.recall, query="north"))
    assert named == "e"
    updated = use(tools.remember, content="near", id=nameless).artifact
    assert updated["updated_at"] > updated["created_at"]
    assert len(ids(use(tools.recall, query="north"))) == 2
    assert "\nUpdated: " in use(tools.lookup, id=nameless).content
    use(tools.forget, id=nameless)
    use(tools.forget, id="e")
    use(tools.remember, content="north", id="plan", metadata={"n": 1})

    rows = db.execute("SELECT collection, external_id, content, metadata FROM embeddings ORDER BY 1").fetchall()
    assert rows == [("knowledge", "plan", "north", {"n": 1}), ("other", "e", "east", {})]


@pytest.mark.parametrize("layout", ["n8n", "tool"])
def test_a_table_with_its_own_names_and_numbered_rows(postgres_url, db, layout):
    db.execute("CREATE TABLE documents (id serial PRIMARY KEY, body text, metadata jsonb, vec halfvec(3))")
    db.execute("INSERT INTO documents (body, vec) VALUES ('north', '[1,0,0]')")
    columns = {"content": "body", "embedding": "vec"}
    documents = N8nVectorStore(postgres_url, EMBEDDINGS, table="Documents", layout=layout, columns=columns)
    tools = Kit(vectorstore=documents, unowned_rows="edit")
    use(tools.remember, content="near", id="2")
    db.execute("INSERT INTO documents (body, vec) VALUES ('east', '[0,1,0]')")
    assert [entry["text"] for entry in use(tools.recall, query="north").artifact] == ["north", "near", "east"]
    assert use(tools.forget, id="1").status == "success"
    assert use(tools.lookup, id="2").artifact["text"] == "near"


def test_reading_creates_nothing_and_writing_creates_the_table(postgres_url):
    assert N8nVectorStore(postgres_url, EMBEDDINGS).similarity_search("north") == []
    with psycopg.connect(postgres_url) as db:
        assert db.execute("SELECT to_regclass('n8n_vectors')").fetchone() == (None,)
    store = N8nVectorStore.from_texts(["north"], EMBEDDINGS, ids=["n"], url=postgres_url, layout="tool")
    assert texts(store.get_by_ids(["n"])) == ["north"]


def test_bad_settings_name_their_cause(postgres_url, db):
    db.execute(N8N_TABLE)
    for settings, cause in [
        ({"layout": "other"}, "layout"),
        ({"collection": ""}, "collection"),
        ({"columns": {"vector": "v"}}, "vector"),
        ({"columns": {"content": "body"}}, "no content column 'body'"),
    ]:
        with pytest.raises(InvalidInput, match=cause):
            N8nVectorStore(postgres_url, EMBEDDINGS, **settings).similarity_search("north")
    with pytest.raises(InvalidInput, match="uuid"):
        N8nVectorStore(postgres_url, EMBEDDINGS).add_texts(["north"], ids=["plan"])
