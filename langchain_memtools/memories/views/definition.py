"""What a view covers, and how it is grouped and written."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypedDict

from pydantic import BaseModel

from langchain_memtools.checks import Duration, checked_count, checked_id, checked_text, key_of, seconds
from langchain_memtools.errors import InvalidInput, NotFound
from langchain_memtools.filters import plain_json
from langchain_memtools.memories.selection import Selection
from langchain_memtools.storage.settings import VIEWS, Values

GROUPS = ("user", "session", "collection", "kind")
INSTRUCTIONS = "Summarise what these memories say, briefly and without adding anything."


@dataclasses.dataclass(frozen=True)
class View:
    name: str
    instructions: str = INSTRUCTIONS
    group_by: Sequence[str] = ("user",)
    across_users: bool = False
    schema: Mapping[str, Any] | None = None
    """A JSON schema, for a structured result."""
    refresh: Literal["manual", "continuous"] = "manual"
    collection: str | None = None
    filter: Mapping[str, Any] | None = None
    topics: Sequence[str] | None = None
    kind: str | None = None
    session_id: str | None = None
    max_age: float | None = None
    """Seconds. Memories that last changed longer ago are left out."""
    max_memories: int = 300
    """The newest this many go to the model. A result says if there were more."""
    description: str | None = None
    enabled: bool = True
    revision: str = dataclasses.field(default="", repr=False)


class ViewOptions(TypedDict, total=False):
    """The fields of `View`, as `views.create` takes them. None stands for the default."""

    group_by: Sequence[str] | None
    across_users: bool | None
    schema: Mapping[str, Any] | type[BaseModel] | None
    refresh: Literal["manual", "continuous"] | None
    collection: str | None
    filter: Mapping[str, Any] | None
    topics: Sequence[str] | None
    kind: str | None
    session_id: str | None
    max_age: Duration | None
    max_memories: int | None
    description: str | None
    enabled: bool | None


class ViewChanges(ViewOptions, total=False):
    instructions: str | None


def defined(name: str, options: Mapping[str, Any]) -> View:
    """A checked view, from the arguments of `create`."""
    known = [field.name for field in dataclasses.fields(View)][1:-1]
    if unknown := sorted(options.keys() - known):
        raise InvalidInput(f"Unknown option {unknown[0]!r}. A view has: {', '.join(known)}.")
    given = {option: value for option, value in options.items() if value is not None}
    group_by = given.get("group_by", ())
    group_by = list(group_by) if isinstance(group_by, list | tuple | set) else [group_by]
    if any(group not in GROUPS for group in group_by):
        raise InvalidInput(f"group_by takes any of {', '.join(GROUPS)}, not {group_by!r}.")
    if not given.get("across_users"):
        group_by.append("user")
    elif "user" in group_by:
        raise InvalidInput("A view with across_users=True cannot also be grouped by user.")
    given["group_by"] = [group for group in GROUPS if group in group_by]
    if "schema" in given:
        given["schema"] = _json_schema(given["schema"])
    if "max_age" in given:
        given["max_age"] = seconds(given["max_age"], "max_age")
    view = View(checked_id(name, "name"), **plain_json(given, "The view"))
    if view.refresh not in ("manual", "continuous"):
        raise InvalidInput(f'refresh must be "manual" or "continuous", not {view.refresh!r}.')
    checked_text(view.instructions, "instructions")
    checked_count(view.max_memories, "max_memories")
    Selection.of(view.collection, view.filter, view.topics, view.kind, view.session_id)
    return view


def _json_schema(schema: Any) -> Mapping[str, Any]:
    import jsonschema

    if isinstance(schema, type) and issubclass(schema, BaseModel):
        return schema.model_json_schema()
    if not isinstance(schema, Mapping):
        raise InvalidInput(f"schema must be a Pydantic model or a JSON schema, not {schema!r:.60}.")
    try:
        jsonschema.Draft202012Validator.check_schema(dict(schema))
    except jsonschema.SchemaError as error:
        raise InvalidInput(f"schema is not a valid JSON schema: {error.message}") from None
    return schema


def views_in(settings: Values) -> dict[str, View]:
    """By key."""
    return {key: View(**stored) for key, stored in settings.get(VIEWS, {}).items()}


def view_named(settings: Values, name: str) -> View:
    stored = settings.get(VIEWS, {}).get(key_of(name, "name"))
    if stored is None:
        raise NotFound(f"There is no view {name!r}.")
    return View(**stored)
