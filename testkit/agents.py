"""Small pieces that tests of agents and conversations share."""

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, ToolMessage
from langchain_core.tools import tool
from pydantic import BaseModel


class Trip(BaseModel):
    city: str
    nights: int


def ids(user: str | None = "ann", session: str | None = "s1", **more: object) -> dict:
    given = {"user_id": user, "session_id": session, **more}
    return {"configurable": {name: value for name, value in given.items() if value is not None}}


def texts(messages: list[BaseMessage]) -> list[str]:
    return [str(message.text) for message in messages]


def without_fillers(messages: list[BaseMessage]) -> list[BaseMessage]:
    """Leaves out what a request gains only so that its roles alternate."""
    return [message for message in messages if "memtools_filler" not in message.response_metadata]


def all_text(messages: list[BaseMessage]) -> str:
    return "\n".join(texts(messages))


def types(messages: list[BaseMessage]) -> list[str]:
    return [message.type for message in messages]


def exchange(*call_ids: str, result: str = "done") -> list[BaseMessage]:
    """One model message that makes those calls, and their results."""
    request = AIMessage("", tool_calls=[{"name": "work", "args": {"n": id}, "id": id} for id in call_ids])
    return [request, *(ToolMessage(result, tool_call_id=id, name="work") for id in call_ids)]


def turn(number: int, *between: BaseMessage) -> list[BaseMessage]:
    return [HumanMessage(f"question {number}."), *between, AIMessage(f"answer {number}.")]


@tool
def reserve(room: str) -> str:
    """Reserves a room."""
    return f"ticket 5817 for {room}"


@tool
def poll() -> str:
    """Checks on a task."""
    return "not yet"
