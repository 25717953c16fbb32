"""remember, recall, list and forget."""

import itertools
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from langchain_memtools.cli import output, stores
from langchain_memtools.cli.options import Common, json_object
from langchain_memtools.errors import InvalidInput

if TYPE_CHECKING:
    from langchain_memtools.memories.model import Hit

Collection = Annotated[str, Option("--collection", "-c", metavar="NAME", help="The collection.")]
AnyCollection = Annotated[str | None, Option("--collection", "-c", metavar="NAME", help="Only this collection.")]
Topics = Annotated[list[str] | None, Option("--topic", metavar="NAME", help="A topic. May be repeated.")]
Kind = Annotated[str | None, Option("--kind", metavar="KIND", help="Such as semantic or episodic.")]
Filter = Annotated[str | None, Option("--filter", metavar="JSON", help="A filter on metadata.")]


def remember(
    common: Common,
    text: Annotated[str, Argument(help="What to remember.")],
    id: Annotated[str | None, Option("--id", help="The memory with this id is replaced.")] = None,
    collection: Collection = "knowledge",
    metadata: Annotated[str | None, Option(metavar="JSON", help="A JSON object of tags.")] = None,
    topics: Topics = None,
    kind: Kind = None,
    ttl: Annotated[float | None, Option(metavar="SECONDS", help="It expires after this long.")] = None,
) -> None:
    """Store a memory."""
    stores.check_owner(common)
    tags = json_object(metadata, "--metadata")
    with stores.for_adding(common) as store:
        memory = stores.scope_of(store, common).remember(text, id, collection, tags, topics, kind, ttl=ttl)
    output.show_result(common.json, memory.to_dict(), f"Remembered as {output.one_line(memory.id)}")


def recall(
    common: Common,
    query: Annotated[str, Argument(help="What to look for.")],
    k: Annotated[int, Option("-k", "--k", "--limit", help="How many results.")] = 5,
    collection: AnyCollection = None,
    filter: Filter = None,
    topics: Topics = None,
    kind: Kind = None,
    min_similarity: Annotated[float | None, Option(help="Leave out anything less similar.")] = None,
    messages: Annotated[bool, Option("--messages", help="Search past conversations instead.")] = False,
) -> None:
    """Search memories, or past conversations."""
    stores.check_owner(common)
    narrowing = collection, json_object(filter, "--filter"), topics, kind
    if messages and (any(narrowing) or min_similarity is not None):
        raise InvalidInput("--messages takes a query and -k. The other options narrow a search of memories.")
    with stores.for_reading(common) as store:
        scope = stores.scope_of(store, common)
        if not messages:
            _show_hits(common, scope.recall(query, k, *narrowing, min_similarity=min_similarity))
            return
        said = [
            {"session_id": hit.session_id, "at": hit.at, "type": hit.message.type, "passage": hit.passage}
            | {"text": str(hit.message.text), "id": hit.id, "author": hit.author, "score": hit.score}
            for hit in scope.recall_messages(query, k)
        ]
    if common.json:
        output.show_json(said)
    else:
        rows = [list(one.values())[:4] for one in said]
        output.show_table(["Session", "Said", "By", "Text"], rows, "No messages match.")


def _show_hits(common: Common, hits: "list[Hit]") -> None:
    if common.json:
        output.show_json([hit.memory.to_dict() | {"score": hit.score, "similarity": hit.similarity} for hit in hits])
    else:
        rows = [(hit.memory.id, hit.memory.collection, hit.similarity, hit.memory.text) for hit in hits]
        output.show_table(["ID", "Collection", "Similarity", "Text"], rows, "No memories match.")


def list_memories(
    common: Common,
    collection: AnyCollection = None,
    filter: Filter = None,
    topics: Topics = None,
    kind: Kind = None,
    limit: Annotated[int | None, Option(min=1, help="Stop after this many.")] = None,
) -> None:
    """List memories."""
    stores.check_owner(common)
    with stores.for_reading(common) as store:
        listing = stores.scope_of(store, common).list(collection, json_object(filter, "--filter"), topics, kind)
        found = list(itertools.islice(listing, limit))
    if common.json:
        output.show_json([memory.to_dict() for memory in found])
    else:
        rows = [(memory.id, memory.collection, memory.updated_at, memory.text) for memory in found]
        output.show_table(["ID", "Collection", "Updated", "Text"], rows, "No memories.")


def forget(
    common: Common,
    id: Annotated[str | None, Argument(help="The memory's id.")] = None,
    collection: Collection = "knowledge",
    similar: Annotated[str | None, Option(metavar="TEXT", help="List the memories that say this, instead.")] = None,
    threshold: Annotated[
        float | None, Option(help="The least similarity for --similar; by default 0.8 or more.")
    ] = None,
    yes: Annotated[bool, Option("--yes", "-y", help="Delete what --similar finds.")] = False,
) -> None:
    """Delete a memory and its versions. It does not edit any conversation."""
    stores.check_owner(common)
    if (id is None) == (similar is None):
        raise InvalidInput("Give a memory's id, or --similar TEXT.")
    with stores.for_changing(common) as store:
        scope = stores.scope_of(store, common)
        if id is not None:
            memory = scope.forget(id, collection)
            forgotten = {"id": memory.id, "collection": memory.collection}
            output.show_result(common.json, forgotten, f"Forgot {output.one_line(memory.id)}")
        elif similar is not None:
            hits = scope.forget_similar(similar, threshold, not yes, collection)
            _show_hits(common, hits)
            if hits:
                output.say(f"Forgot {len(hits)}." if yes else "Nothing was deleted. Add --yes to forget these.")
