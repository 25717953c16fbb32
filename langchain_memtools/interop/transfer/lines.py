"""The lines of an export, as the importer checks them. Times are epoch seconds; bytes and vectors are base64."""

import base64
import dataclasses
import json
from typing import Annotated, Any, Self

import numpy as np
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainValidator,
    ValidationError,
    model_validator,
)

from langchain_memtools.checks import checked_text, key_of, timestamp, to_json
from langchain_memtools.conversations.codec import validated
from langchain_memtools.conversations.summaries import StoredSummary
from langchain_memtools.conversations.writing import ITEMS
from langchain_memtools.errors import Conflict, InvalidInput
from langchain_memtools.memories.views.definition import View, defined
from langchain_memtools.memories.writing import Edit
from langchain_memtools.search.embedder import Recorded
from langchain_memtools.search.embedding_model import as_matrix
from langchain_memtools.search.entry import Role
from langchain_memtools.storage import spaces
from langchain_memtools.storage.contract import FAILED, SAID, Vector
from langchain_memtools.storage.scope_keys import (
    beside,
    scope_key,
)
from langchain_memtools.tools.settings import explain

FORMAT = "langchain-memtools"
VERSION = 2
# The types of line that hold one stored record, as it is.
RECORD_SPACES = {
    "collection": spaces.COLLECTION,
    "forgotten": spaces.FORGOTTEN,
    "memory_aside": spaces.ASIDE,
    "membership": spaces.MEMBERSHIP,
    "summary": spaces.SUMMARY,
    "graph_item": spaces.GRAPH_ITEM,
    "refusal": spaces.REFUSED,
    "view_result": spaces.VIEW,
}


def bytes_text(value: bytes) -> str:
    return base64.b64encode(value).decode()


def vector_text(vector: Vector | None) -> str | None:
    return None if vector is None else bytes_text(vector.astype("<f4").tobytes())


def _words(text: Any) -> bytes:
    """Vectors and search terms are both runs of 32-bit values."""
    decoded = base64.b64decode(str(text), validate=True)
    if len(decoded) % 4:
        raise ValueError("is cut short")
    return decoded


def _vector(text: Any) -> Any:
    return None if text is None else as_matrix([np.frombuffer(_words(text), "<f4")], 1)[0]


def _time(value: float) -> float:
    timestamp(value, "it")
    return value


def _message_body(fields: Any) -> str:
    """Readers look for the type at the start of a stored message, and for the mark of extraction at its end."""
    try:
        rest = dict(fields)
        mark = {name: int(value) for name in ("$typed", "$extract") if (value := rest.pop(name, None))}
        return validated(to_json({"type": rest["type"]} | rest | mark))
    except (ValueError, LookupError, TypeError, AttributeError, ArithmeticError):
        raise ValueError("is not a message") from None


def _stored_key(key: str) -> str:
    if not key or b"\0" in key.encode():
        raise ValueError("is not a key")
    return key


Key = Annotated[str, PlainValidator(lambda id: key_of(id, "it"))]
Owner = Annotated[str, PlainValidator(lambda id: "" if id is None else key_of(id, "it"))]
StoredKey = Annotated[str, AfterValidator(_stored_key)]
Time = Annotated[float, AfterValidator(_time)]
Count = Annotated[int, Field(ge=0)]
Terms = Annotated[bytes, PlainValidator(_words)]
OptionalVector = Annotated[Any, PlainValidator(_vector)]


class Line(BaseModel):
    where: str


class OwnedLine(Line):
    tenant: Annotated[str, PlainValidator(lambda id: scope_key(id))] = ""
    user: Owner
    """Once checked, the key of the scope."""

    @model_validator(mode="after")
    def _in_its_tenant(self) -> Self:
        self.user = beside(self.tenant, self.user)
        return self


class Header(Line):
    embedding: Recorded | None = None


class End(Line):
    pass


def _view(given: Any) -> View:
    try:
        options = {name: value for name, value in given.items() if name not in ("name", "revision")}
        return dataclasses.replace(defined(given["name"], options), revision=str(given.get("revision")))
    except (AttributeError, KeyError, TypeError):
        raise ValueError("is not the definition of a view") from None


class ViewLine(Line):
    view: Annotated[Any, PlainValidator(_view)]


class RecordLine(OwnedLine):
    """Something that a store keeps for its own use, under its stored key."""

    type: str
    across_users: bool = False
    key: tuple[StoredKey, StoredKey]
    body: Any
    terms: Terms = b""
    expires_at: Time | None = None

    @model_validator(mode="after")
    def _has_what_readers_need(self) -> Self:
        match self.type, self.body:
            case "forgotten", {}:
                self.body = _Tombstone.model_validate(self.body).model_dump(mode="json", exclude_none=True)
                return self
            case "memory_aside", [_, *_]:
                self.body = [_memory_body(state) for state in self.body]
                return self
            case ("collection", {"created_at": float() | int()}) | ("forgotten", float() | int()):
                return self
            case "membership", _ if self.key[0] == ITEMS:
                self.body = _ItemLink.model_validate(self.body).model_dump()
                return self
            case ("membership" | "refusal", {}) | ("summary", [str(), [int(), int()], str()]):
                return self
            case "graph_item", {"namespace": list(), "key": str(), "value": {}, "updated_at": float() | int()}:
                return self
            case "view_result", {"sources": [*cited]} if all(_is_citation(one) for one in cited):
                return self
        raise ValueError(f"its body is not that of a {self.type}")


def _is_citation(given: Any) -> bool:
    match given:
        case [str(), str(), str(), float() | int()]:
            return True
    return False


class _ItemLink(BaseModel):
    item: tuple[str, StoredKey, StoredKey]


class _Source(BaseModel):
    captured_at: Time
    document: str | None = None
    session: StoredKey | None = None
    epoch: str | None = None
    seqs: list[int] | None = None
    message_ids: list[str] | None = None
    digests: list[str] | None = None
    turn_id: StoredKey | None = None
    said_at: Time | None = None

    @model_validator(mode="after")
    def _whole(self) -> Self:
        place = [self.turn_id] if self.seqs is None else [self.epoch, self.message_ids]
        if self.document is None and None in (self.session, self.said_at, *place):
            raise ValueError("names neither a document nor messages")
        return self


class _State(BaseModel):
    model_config = ConfigDict(extra="allow")

    created_at: Time
    updated_at: Time | None = None
    version: Count = 1
    sources: list[_Source] = []
    drawn: Count | None = None


class _Tombstone(BaseModel):
    passages: list[tuple[str, str, int, int, list[tuple[Count, Count]]]]
    turns: list[tuple[str, str, int]]
    keywords: list[tuple[Count, list[tuple[Count, Count]]]] | None = None
    names: list[str] | None = None
    at: Time | None = None

    @model_validator(mode="after")
    def _keywords_are_in_passages(self) -> Self:
        if any(place >= len(self.passages) for place, _ in self.keywords or ()):
            raise ValueError("its keywords name a passage that it does not have")
        return self


def _memory_body(given: Any) -> dict[str, Any]:
    body = _State.model_validate(given).model_dump(
        include={*_State.model_fields}, exclude_unset=True, exclude_none=True
    )
    checked_text(given.get("text"), "text")
    return {name: value for name, value in (given | Edit.of(given).fields).items() if value} | body


MemoryBody = Annotated[Any, PlainValidator(_memory_body)]


class MemoryLine(OwnedLine):
    collection: Key
    id: Key
    memory: MemoryBody
    versions: list[MemoryBody] = []
    expires_at: Time | None = None
    vector: OptionalVector = None

    @model_validator(mode="after")
    def _every_version(self) -> Self:
        if len(self.versions) + 1 != self.memory.get("version", 1):
            raise ValueError("its version does not follow from its earlier versions")
        return self


class ConversationLine(OwnedLine):
    session: Key
    epoch: str
    messages: Count
    last_seq: Count
    user_messages: Count
    created_at: Time
    updated_at: Time
    expires_at: Time | None = None
    ttl: Annotated[float, Field(ge=0)] | None = None
    title: str | None = None
    metadata: dict[str, Any] = {}
    summary: StoredSummary | None = None
    indexed_through: Count = 0
    extracted_through: Count = 0


_Offset = Annotated[int, Field(ge=0, lt=2**31)]
_Parts = Annotated[int, Field(ge=1, lt=100)]
_Hash = Annotated[int, Field(ge=0, lt=2**32)]
_PassageFields = tuple[int, int, float, str | None, Role, _Offset, _Offset, _Offset, _Parts, Count, _Hash]
_FieldsInCollection = tuple[int, int, float, str | None, Role, _Offset, _Offset, _Offset, _Parts, Count, _Hash, str]


class SearchEntry(BaseModel):
    body: _PassageFields | _FieldsInCollection | tuple[int, int, float, str | None, bool, int]
    """The fields of `search.entry.Entry` after the epoch: all of them, or those that format 1 had."""
    terms: Terms
    vector: OptionalVector = None


def _search_entries(given: Any) -> Any:
    """One for each passage. Format 1 had one for the whole message, or none."""
    return [given] if isinstance(given, dict) else given or []


class MessageLine(OwnedLine):
    session: Key
    seq: Annotated[int, Field(ge=1)]
    turn: Annotated[int, Field(ge=1)]
    at: Time
    author: Owner = ""
    message: Annotated[str, PlainValidator(_message_body)]
    turn_id: Annotated[str, Field(pattern=r"^[\w.-]{1,100}$")] | None = None
    status: Annotated[int, Field(ge=SAID, le=FAILED)] = SAID
    revised: Count = 0
    aside: Count | None = None
    branch: Count | None = None
    utc_offset: Annotated[int, Field(gt=-86400, lt=86400)] | None = None
    search: Annotated[list[SearchEntry], BeforeValidator(_search_entries)] = []

    @model_validator(mode="after")
    def _hangs_from_an_earlier_message(self) -> Self:
        if (self.aside is None) != (self.branch is None) or self.aside == self.seq:
            raise ValueError("its branch is not one that a conversation can have")
        return self


_LINES: dict[str, type[Line]] = {
    "header": Header,
    "view": ViewLine,
    "memory": MemoryLine,
    "conversation": ConversationLine,
    "message": MessageLine,
    "end": End,
    **dict.fromkeys(RECORD_SPACES, RecordLine),
}


def parse_line(text: str | bytes, where: str) -> Line:
    """Raises `InvalidInput` with the reason for a line that is of no use, and `Conflict` for a newer format."""
    try:
        fields = json.loads(text)
    except (ValueError, RecursionError):
        raise InvalidInput("it is not JSON") from None
    kind = _LINES.get(str(fields.get("type"))) if isinstance(fields, dict) else None
    if kind is None:
        raise InvalidInput(f"it is not an object whose type is one of: {', '.join(_LINES)}")
    if kind is Header:
        _check_header(fields)
    try:
        return kind.model_validate(fields | {"where": where})
    except ValidationError as error:
        raise InvalidInput(explain(error)) from None


def _check_header(fields: dict[str, Any]) -> None:
    version = fields.get("version")
    if fields.get("format") != FORMAT or not isinstance(version, int | float):
        raise InvalidInput(f"it does not name the format {FORMAT} and a version")
    if version > VERSION:
        raise Conflict(
            f"This export has format version {version}, and this release of langchain-memtools reads up to "
            f"version {VERSION}. Upgrade with: pip install --upgrade langchain-memtools"
        )
