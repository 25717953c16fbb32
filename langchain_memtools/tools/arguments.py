"""What a model may give each tool. Anything else that it sends is dropped."""

import json
from typing import Annotated, Any, NoReturn

from pydantic import AfterValidator, AliasChoices, BaseModel, BeforeValidator, Field, WithJsonSchema


def _number_as_text(value: Any) -> Any:
    return str(value) if type(value) is int else value


def _not_blank(value: str) -> str:
    if not value.strip():
        raise ValueError("must not be empty")
    return value


def _blank_as_none(value: Any) -> Any:
    """Some MCP clients and small models write a missing argument out as a word."""
    return None if isinstance(value, str) and value.strip().lower() in ("", "null", "none", "undefined") else value


def _word_as_flag(value: Any) -> Any:
    return {"true": True, "false": False}.get(value.strip().lower(), value) if isinstance(value, str) else value


def _refuse_constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is not JSON")


def _decode_object(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    try:
        return json.loads(value, parse_constant=_refuse_constant)
    except (ValueError, RecursionError) as error:
        raise ValueError(f'must be a JSON object such as {{"topic": "billing"}}, or null ({error})') from None


_TEXT_OR_NULL = WithJsonSchema({"anyOf": [{"type": "string"}, {"type": "null"}]})

Text = Annotated[str, BeforeValidator(_number_as_text), AfterValidator(_not_blank)]
OptionalText = Annotated[str | None, BeforeValidator(_number_as_text), BeforeValidator(_blank_as_none)]
TextOrFlag = Annotated[
    str | bool | None, BeforeValidator(_word_as_flag), BeforeValidator(_blank_as_none), _TEXT_OR_NULL
]
# Strict mode has no open objects, so the schema asks for JSON in a string. A real object is taken as well.
JsonObject = Annotated[
    dict[str, Any] | None, BeforeValidator(_decode_object), BeforeValidator(_blank_as_none), _TEXT_OR_NULL
]


class RememberArguments(BaseModel):
    content: Text = Field(description="What to remember: one fact, in a sentence that makes sense on its own.")
    id: OptionalText = Field(None, description="The id to store it under. An entry that has this id is replaced.")
    update_similar: TextOrFlag = Field(
        None,
        validation_alias=AliasChoices("update_similar", "updateSimilar"),  # as in conversations begun in n8n
        description="To replace an entry whose id you do not know: what that entry says now. Otherwise null.",
    )
    metadata: JsonObject = Field(
        None, description='Tags as a JSON object, such as {"topic": "billing"}. With null, an entry keeps its tags.'
    )


class QueryArguments(BaseModel):
    query: Text = Field(description="What to look for, in plain words.")


class RecallArguments(QueryArguments):
    filter: JsonObject = Field(
        None,
        description='Only entries whose tags match this JSON object, such as {"topic": "billing"} or '
        '{"year": {"$gte": 2024}}. Usually null.',
    )


class IdArguments(BaseModel):
    id: Text = Field(description="The exact id of the entry.")


class ConceptArguments(BaseModel):
    concept: Text = Field(description="What the entries to delete say, as closely as you can put it.")


class NoArguments(BaseModel):
    pass
