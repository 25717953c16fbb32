"""Memories: the list, one with its versions and sources, and changes to it."""

from typing import Any

from starlette.responses import Response

from langchain_memtools import Conflict, InvalidInput, Memory, MemtoolsError
from langchain_memtools.ui.rendering import as_json, unescaped, visible
from langchain_memtools.ui.visit import Visit, json_object

_PAGE = 25


def listing(visit: Visit) -> Response:
    scope, query, cursor = visit.scope, visit.typed("q"), None
    found: list[tuple[Memory, float | None]] = []
    problem: MemtoolsError | None = None
    try:
        filters: dict[str, Any] = {
            "collection": visit.get("collection"),
            "kind": visit.typed("kind"),
            "topics": visit.typed("topic"),
            "filter": json_object(visit.typed("filter"), "The metadata filter") or None,
        }
        if query:
            found = [(hit.memory, hit.similarity) for hit in scope.recall(query, _PAGE, **filters)]
        else:
            page = scope.list(**filters, limit=_PAGE, cursor=visit.get("cursor"))
            found, cursor = [(memory, None) for memory in page.items], page.cursor
    except InvalidInput as error:
        problem = error
    values = {"found": found, "cursor": cursor, "collections": scope.collections.list(), "problem": problem}
    return visit.page("memories", problem.status if problem else 200, **values)


def _place(visit: Visit) -> dict[str, Any]:
    return {"id": visit.required("id"), "collection": visit.required("collection")}


def _fields(memory: Memory) -> dict[str, str]:
    metadata = as_json(memory.metadata) if memory.metadata else ""
    return {"text": memory.text, "kind": memory.kind, "topics": "\n".join(memory.topics), "metadata": metadata}


def _typed(visit: Visit, opened: Memory) -> dict[str, str]:
    """The fields of the form that were changed, from the version that it showed."""
    return {
        name: unescaped(visit.form[name], value)
        for name, value in _fields(opened).items()
        if visit.form.get(name) not in (None, visible(value))
    }


def one(visit: Visit, problem: MemtoolsError | None = None) -> Response:
    memory = visit.scope.get(**_place(visit), include_sources=True)
    versions = visit.scope.versions(**_place(visit))
    # After a clash, a field that was left alone shows its new value, or saving again would undo the other change.
    opened = next((old for old in versions if old.version == visit.number("version")), memory)
    return visit.page(
        "memory",
        problem.status if problem else 200,
        memory=memory,
        versions=visit.sliced(versions[::-1], _PAGE),
        fields=_fields(memory) | _typed(visit, opened),
        problem=problem,
    )


def edit(visit: Visit) -> Response:
    """Only the fields that were changed are written, since a form cannot carry every character of the others."""
    memory = visit.scope.get(**_place(visit))
    changes: dict[str, Any] = _typed(visit, memory)
    try:
        if visit.number("version") != memory.version:
            raise Conflict("This memory has changed since you opened it. Check its text above, then save again.")
        if "topics" in changes:
            changes["topics"] = [topic.strip() for topic in changes["topics"].split("\n") if topic.strip()]
        if "metadata" in changes:
            changes["metadata"] = json_object(changes["metadata"], "Metadata")
        if changes:
            visit.scope.update(**_place(visit), **changes)
    except MemtoolsError as error:
        return one(visit, error)  # with what was typed still in the form
    return visit.done("saved" if changes else "unchanged", "memory", **_place(visit))


def restore(visit: Visit) -> Response:
    visit.scope.restore(**_place(visit), version=visit.number("version"))
    return visit.done("restored", "memory", **_place(visit))


def forget(visit: Visit) -> Response:
    visit.scope.forget(**_place(visit), messages="messages" in visit.form)
    return visit.done("forgotten", "memories")
