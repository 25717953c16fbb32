"""Vector stores, the two built-in tools over them, and the PGVector Store Tool."""

import re

from langchain_memtools.interop.n8n.porter import expressions, models
from langchain_memtools.interop.n8n.porter.arguments import Argument
from langchain_memtools.interop.n8n.porter.functions import FunctionWriter
from langchain_memtools.interop.n8n.porter.program import Function, Program, label
from langchain_memtools.interop.n8n.porter.source import call, mapping, quoted, snake_case
from langchain_memtools.interop.n8n.porter.syntax import Untranslatable
from langchain_memtools.interop.n8n.porter.workflow import N8nNode

_METRICS = {"innerProduct": "inner_product", "inner_product": "inner_product", "euclidean": "l2", "l2": "l2"}
_N8N_COLUMNS = {
    "idColumnName": "id",
    "vectorColumnName": "embedding",
    "contentColumnName": "content",
    "metadataColumnName": "metadata",
}
_TOOL_COLUMNS = {
    "id": "id",
    "embedding": "embedding",
    "content": "content",
    "metadata": "metadata",
    "partition": "collection",
    "externalId": "external_id",
}
# For each operation: the tool class, the start of its name, and its settings by node parameter.
_OPERATIONS = {
    "remember": ("RememberTool", "remember", {"updateThreshold": "update_threshold", "rememberIdHint": "id_hint"}),
    "recall": ("RecallTool", "recall", {"topK": "k", "minSimilarity": "min_similarity"}),
    "forget": ("ForgetTool", "forget", {"idFormatHint": "id_hint", "returnDeletedContent": "return_deleted"}),
    "forgetSimilar": ("ForgetSimilarTool", "forget_similar", {"similarityThreshold": "threshold", "dryRun": "dry_run"}),
    "lookup": (
        "LookupTool",
        "lookup",
        {"idFormatHint": "id_hint", "includeMetadata": "include_metadata", "includeTimestamps": "include_timestamps"},
    ),
}


def search(writer: FunctionWriter) -> str:
    """The body of a vector store that is itself a tool."""
    node = writer.node
    query = writer.argument(Argument("input", "What to search for")).source
    metadata = None if node.get("includeDocumentMetadata", True) else "False"
    vectors = _vector_store(writer.program, node).call()
    return f"return {call('n8n.search_documents', vectors, query, **_limits(writer, node), metadata=metadata)}"


def question_answer(writer: FunctionWriter) -> str:
    """The body of a tool that has a model answer from a vector store."""
    node, program = writer.node, writer.program
    if (source := node.input("ai_vectorStore")) is None:
        raise Untranslatable
    question = writer.argument(Argument("input", "A whole question")).source
    model = f"model or {models.chat_model(program, node, node.input('ai_languageModel'))}"
    vectors = _vector_store(program, source).call()
    return f"return {call('n8n.answer_from_documents', vectors, model, question, **_limits(writer, source))}"


def _limits(writer: FunctionWriter, source: N8nNode) -> dict[str, str | None]:
    conditions = [
        (writer.plain(row["name"]), expressions.value(writer, row.get("value", ""), row["name"]).source)
        for row in source.rows("options.metadata.metadataValues")
    ]
    if source.input("ai_reranker"):
        writer.program.ignored(source, "its reranker is not carried over")
    return {"k": expressions.number_source(writer, "topK", 4), "filter": mapping(conditions) if conditions else None}


def _vector_store(program: Program, node: N8nNode) -> Function:
    return program.once((node, "vectors"), lambda: _write_vector_store(FunctionWriter(program, node, "tool")))


def _write_vector_store(writer: FunctionWriter) -> Function:
    node, program = writer.node, writer.program
    embeddings = models.embeddings(program, node)

    def text(path: str, default: str | None = None) -> str | None:
        value = node.get(path) or default
        return expressions.text(writer, value, path.rpartition(".")[2]).source if value else None

    if node.kind == "vectorStorePGVector":
        settings = {"table": text("tableName", "n8n_vectors")}
        if node.get("options.collection.values.useCollection"):
            settings["collection"] = text("options.collection.values.collectionName", "n8n")
            settings["collection_table"] = text("options.collection.values.collectionTableName")
        columns = {role: text(f"options.columnNames.values.{key}") for key, role in _N8N_COLUMNS.items()}
        metric = node.choice("options.distanceStrategy")
    elif node.kind == "pgVectorStoreTool" and node.choice("schemaMode") != "sqlTemplate":
        is_mapped = node.choice("schemaMode") == "fieldMapping"
        table = text("tableName", "embeddings") if is_mapped else None
        settings = {"layout": '"tool"', "table": table, "collection": text("collection", "knowledge")}
        columns = {role: text(f"columnMapping.columns.{key}") for key, role in _TOOL_COLUMNS.items() if is_mapped}
        metric = node.choice("distanceMetric")
    else:
        task = f"return this {node.kind} node as a LangChain vector store on {embeddings}"
        return program.stub(node, program.name_for(node), "VectorStore", task)
    renamed = [(quoted(role), column) for role, column in columns.items() if column]
    settings["columns"] = mapping(renamed) if renamed else None
    settings["metric"] = quoted(_METRICS[metric]) if metric in _METRICS else None
    program.ported(node, "n8n's own vector table")
    body = f"return {call('N8nVectorStore', program.database_url(node, 'Postgres'), embeddings, **settings)}"
    # The PGVector Store Tool has a node for each operation, all on one collection.
    wanted = f"{snake_case(node.choice('collection')) or 'knowledge'}_vectors" if "layout" in settings else label(node)
    return program.once(body, lambda: program.function(program.name(wanted), "VectorStore", body, cached=True))


def store_tool_name(node: N8nNode) -> str:
    _, prefix, _ = _OPERATIONS.get(node.choice("operation"), _OPERATIONS["recall"])
    return re.sub(r"[^A-Za-z0-9_]", "_", f"{prefix}_{node.choice('collection', 'knowledge')}")


def store_tool(writer: FunctionWriter, name: str) -> str:
    """One of the package's five tools, on the node's table or on the `store` that replaces it."""
    node, program = writer.node, writer.program
    tool, _, parameters = _OPERATIONS.get(node.choice("operation"), _OPERATIONS["recall"])
    settings: dict[str, str | None] = {
        "name": quoted(name),
        "store": "store",
        "vectorstore": f"None if store else {_vector_store(program, node).call()}",
        "collection": expressions.text(writer, node.get("collection") or "knowledge", "collection").source,
        "shared": "True",
        "user_key": "None",
        "writable": None if tool in ("RecallTool", "LookupTool") else "True",
    }
    for parameter, setting in {"toolDescription": "description", **parameters}.items():
        value = node.get(parameter)
        if value not in (None, "") and (parameter, value) != ("minSimilarity", 0):
            settings[setting] = expressions.value(writer, value, setting).source
    if node.choice("distanceMetric") in _METRICS:
        program.hazard(
            node, "n8n miscalculates similarity for this metric and the program does not: check the thresholds"
        )
    program.hazard(node, "all users share this collection, as in n8n")
    program.ported(node, f"{tool} {name}")
    return call(tool, **settings)
