"""n8n's vector table, or the PGVector Store Tool's, as a LangChain vector store. n8n can go on using it."""

import uuid
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal, Self

from langchain_core.documents import Document
from langchain_core.embeddings import Embeddings

from langchain_memtools.checks import checked_count, checked_id
from langchain_memtools.errors import Conflict, InvalidInput, needs_extra
from langchain_memtools.filters import plain_json
from langchain_memtools.search.embedding_model import EmbeddingModel, as_matrix
from langchain_memtools.search.similarity import Metric, checked_metric
from langchain_memtools.steps import Steps, run
from langchain_memtools.storage.foreign.vector_table import Row, VectorTable
from langchain_memtools.storage.urls import kind_of
from langchain_memtools.store.base_vectorstore import BaseVectorStore, Filter, Metadatas, Scored
from langchain_memtools.tools.vector_rows import TableRows


class N8nVectorStore(BaseVectorStore):
    """`layout="n8n"` is the table of n8n's PGVector Store node; `layout="tool"` is that of the PGVector Store Tool.

    `columns` renames any of id, content, embedding, metadata, collection, external_id, created_at and updated_at.
    A score is a similarity, so higher is closer under every metric. What is missing is created on the first write.
    """

    def __init__(
        self,
        url: str,
        embeddings: Embeddings | str,
        *,
        table: str | None = None,
        layout: Literal["n8n", "tool"] = "n8n",
        collection: str | None = None,
        collection_table: str = "n8n_vector_collections",
        columns: Mapping[str, str] | None = None,
        metric: Metric = "cosine",
    ) -> None:
        if kind_of(url) != "postgres":
            raise InvalidInput("n8n keeps vectors in Postgres: give a postgresql:// URL.")
        with needs_extra("postgres"):
            from langchain_memtools.interop.tables.n8n_vectors import n8n_table

        def table_of(name: str | None) -> VectorTable:
            return n8n_table(url, layout, table, name, collection_table, columns or {})

        self.collection = None if collection is None else checked_id(collection, "collection")
        self._table_of = table_of
        # Every row of the tool's table is in a collection.
        self._follows_tool = layout == "tool" and collection is None
        self._table = table_of("knowledge" if self._follows_tool else self.collection)
        self._rows = TableRows(self._table, EmbeddingModel(embeddings), checked_metric(metric))

    @property
    def embeddings(self) -> Embeddings:
        return self._rows.model.client

    def rows_for(self, collection: str) -> TableRows:
        """What the memory tools of that collection work on."""
        if self._follows_tool:
            return TableRows(self._table_of(collection), self._rows.model, self._rows.metric)
        return self._rows

    def _add_texts(self, texts: Iterable[str], metadatas: Metadatas, ids: list[str] | None) -> Steps[list[str]]:
        contents = list(texts)
        if any(given is not None and len(given) != len(contents) for given in (metadatas, ids)):
            raise InvalidInput("Give one id and one metadata dict for each text, or none.")
        keys = [id or str(uuid.uuid4()) for id in ids or [""] * len(contents)]
        tags = [plain_json(metadata or {}, "metadata") for metadata in metadatas or [{}] * len(contents)]
        rows = {row.key: row for row in map(Row, keys, contents, tags)}
        traits = yield from self._table.traits()
        if unfit := [key for key in rows if not traits.takes_key(key)]:
            raise InvalidInput(f"This table's ids have the type {traits.key_type}; it cannot take {unfit[0]!r}.")
        made = yield from self._rows.model.documents([row.text for row in rows.values()])
        vectors = {key: vector.tolist() for key, vector in zip(rows, made, strict=True)}
        for write in (self._table.update, self._table.insert) if ids else (self._table.insert,):
            if rows:
                for stored in (yield from write([*rows.values()], [vectors[key] for key in rows])):
                    rows.pop(stored.key, None)
        if rows:
            raise Conflict(f"These ids belong to another collection and were not stored: {', '.join(rows)}.")
        return keys

    def _search(self, query: str, k: int, filter: Filter, options: dict[str, Any]) -> Steps[Scored]:
        found = yield from self._rows.search(query, checked_count(k, "k"), filter)
        return [(_document(row), similarity) for row, similarity in found]

    def similarity_search_by_vector(
        self, embedding: list[float], k: int = 4, filter: Filter = None, **kwargs: Any
    ) -> list[Document]:
        found = run(self._rows.search(as_matrix([embedding], 1)[0], checked_count(k, "k"), filter))
        return [_document(row) for row, _ in found]

    def get_by_ids(self, ids: Sequence[str], /) -> list[Document]:
        found = {row.key: row for row in run(self._table.find(ids))}
        return [_document(found[id]) for id in dict.fromkeys(ids) if id in found]

    def delete(self, ids: list[str] | None = None, **kwargs: Any) -> bool:
        """Deletes those rows of this collection. Without ids it deletes nothing."""
        if ids:
            run(self._table.delete(ids))
        return bool(ids)

    @classmethod
    def from_texts(
        cls,
        texts: list[str],
        embedding: Embeddings,
        metadatas: list[dict[str, Any]] | None = None,
        *,
        ids: list[str] | None = None,
        **kwargs: Any,
    ) -> Self:
        store = cls(embeddings=embedding, **kwargs)
        store.add_texts(texts, metadatas, ids=ids)
        return store


def _document(row: Row) -> Document:
    return Document(row.text, id=row.key, metadata=row.metadata)
