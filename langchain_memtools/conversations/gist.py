"""Who said a stored message, and what, without building the message. A turn recalls dozens."""

from typing import NamedTuple

from langchain_memtools.checks import from_json
from langchain_memtools.conversations.codec import decode


class Gist(NamedTuple):
    type: str
    name: str | None
    id: str | None
    text: str


def gist_of(body: str) -> Gist:
    fields = from_json(body)
    content = fields.get("content", "")
    text = content if isinstance(content, str) else str(decode(body).text)
    return Gist(fields["type"], fields.get("name"), fields.get("id"), text)
