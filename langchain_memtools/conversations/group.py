"""How a conversation that several people share is shown to a model."""

from langchain_core.messages import BaseMessage

_PRIVATE = "memtools_private"
_WITHHELD = "[Withheld: this result came from one person's private memory.]"


def mark_private(result: BaseMessage) -> None:
    result.response_metadata[_PRIVATE] = True


def attributed(message: BaseMessage, author: str) -> BaseMessage:
    """The speaker goes in the text, since providers ignore `name` or restrict its characters."""
    if message.type != "human":
        return message
    label, content = f"{' '.join(author.split())}: ", message.content
    labelled = label + content if isinstance(content, str) else [{"type": "text", "text": label}, *content]
    return message.model_copy(update={"content": labelled})


def withheld(message: BaseMessage) -> BaseMessage:
    if message.type == "tool" and message.response_metadata.get(_PRIVATE):
        return message.model_copy(update={"content": _WITHHELD, "artifact": None})
    return message
