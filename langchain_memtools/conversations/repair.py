"""Makes a turn valid for any provider. This happens on read: what is stored stays as it happened."""

import hashlib
import operator
from collections import defaultdict, deque
from collections.abc import Sequence
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, ToolMessage

from langchain_memtools.prompts import marked

UNKNOWN_OUTCOME = "This call was interrupted and its outcome is unknown. Check before running it again."
# Follows such results in a history, where they can be neither marked nor changed.
REFUSED_RESULTS = "(The model's provider refused the results of the last calls.)"
_MALFORMED = "This call was not run, because its arguments were not valid JSON."
_CALL_BLOCKS = frozenset(("tool_use", "tool_call", "function_call", "invalid_tool_call"))
_UNSAID_BLOCKS = frozenset(("thinking", "redacted_thinking", "reasoning", "reasoning_content"))


def note(text: str) -> HumanMessage:
    """Something that the program tells the model. Some providers refuse a system message that is not first."""
    return HumanMessage(marked("system_note", text))


def calls_of(message: BaseMessage) -> list[Any]:
    return [*message.tool_calls, *message.invalid_tool_calls] if isinstance(message, AIMessage) else []


def without_calls(message: AIMessage) -> AIMessage:
    """Only what the message says. Reasoning goes too, as providers tie it to the calls that follow it."""
    content = message.content
    if isinstance(content, list):
        content = [b for b in content if isinstance(b, str) or b.get("type") not in _CALL_BLOCKS | _UNSAID_BLOCKS]
    extra = {k: v for k, v in message.additional_kwargs.items() if k not in ("tool_calls", "function_call")}
    changes = {"content": content, "tool_calls": [], "invalid_tool_calls": [], "additional_kwargs": extra}
    return message.model_copy(update=changes)


def is_blank(message: BaseMessage) -> bool:
    content = message.content
    if isinstance(content, str):
        return not content or content.isspace()
    return all(isinstance(b, str) or b.get("type") == "text" for b in content) and not message.text.strip()


def same_objects(these: Sequence[BaseMessage], those: Sequence[BaseMessage]) -> bool:
    return len(these) == len(those) and all(map(operator.is_, these, those))


def repaired(messages: Sequence[BaseMessage]) -> list[BaseMessage]:
    """Each call is directly followed by its result, in call order, and no result lacks its call."""
    messages = [_with_usual_role(message) if message.type == "chat" else message for message in messages]
    answers: dict[tuple[int, str], ToolMessage] = {}
    waiting: dict[str, deque[int]] = defaultdict(deque)
    for place, message in enumerate(messages):
        if message.content == REFUSED_RESULTS and message.type == "ai" and answers:
            last = max(asked_at for asked_at, _ in answers)
            answers = {key: result for key, result in answers.items() if key[0] != last}
        elif isinstance(message, ToolMessage):
            if waiting[message.tool_call_id]:
                answers[waiting[message.tool_call_id].pop(), message.tool_call_id] = message
        elif isinstance(message, AIMessage) and (message.tool_calls or message.invalid_tool_calls):
            for call_id in {call["id"] for call in calls_of(message)}:
                waiting[call_id].append(place)

    valid: list[BaseMessage] = []
    for place, message in enumerate(messages):
        if isinstance(message, AIMessage):
            if message.tool_calls or message.invalid_tool_calls:
                valid += _exchange(message, place, answers)
            elif isinstance(message.content, str):
                valid += [] if is_blank(message) else [message]
            elif not is_blank(said := without_calls(message)):
                valid.append(said if _has_stray_call(message) else message)
        elif message.type == "human":
            valid.append(message.model_copy(update={"content": "(empty)"}) if is_blank(message) else message)
        elif message.type != "tool" and not is_blank(message):
            leads = message.type == "system" and (not valid or valid[-1].type == "system")
            valid.append(message if leads else note(message.text))
    first = next((place for place, message in enumerate(valid) if message.type != "system"), None)
    if first is not None and valid[first].type == "ai":
        valid.insert(first, note("The conversation begins."))  # several providers refuse an assistant's opening
    return valid


def _with_usual_role(message: Any) -> BaseMessage:
    kind = {"user": HumanMessage, "human": HumanMessage, "assistant": AIMessage, "ai": AIMessage}.get(message.role)
    return kind(message.content, id=message.id, name=message.name) if kind else message  # type: ignore[no-any-return]


def _has_stray_call(message: AIMessage) -> bool:
    blocks = message.content if isinstance(message.content, list) else ()
    return any(isinstance(block, dict) and block.get("type") in _CALL_BLOCKS for block in blocks)


def _exchange(message: AIMessage, place: int, answers: dict[tuple[int, str], ToolMessage]) -> list[BaseMessage]:
    seen: set[str] = set()

    def answerable(calls: Sequence[Any]) -> list[Any]:
        return [call for call in calls if call["id"] and call["id"] not in seen and not seen.add(call["id"])]  # type: ignore[func-returns-value]

    calls, malformed = answerable(message.tool_calls), answerable(message.invalid_tool_calls)
    if len(seen) < len(message.tool_calls) + len(message.invalid_tool_calls):
        message = without_calls(message).model_copy(update={"tool_calls": calls, "invalid_tool_calls": malformed})
        if not seen and is_blank(message):
            return []
    results = [
        answers.get((place, call["id"]))
        or ToolMessage(text, tool_call_id=call["id"], name=call["name"], status="error")
        for some, text in ((calls, UNKNOWN_OUTCOME), (malformed, _MALFORMED))
        for call in some
    ]
    return [message, *results]


def with_distinct_call_ids(messages: list[BaseMessage], used: set[str]) -> list[BaseMessage]:
    """Some models use the same call id again and again, which others refuse. It adds the ids to `used`.

    With none to rename, it returns the same list.
    """
    renamed: dict[str, str] = {}
    distinct: list[BaseMessage] = []
    for message in messages:
        if message.type == "ai":
            renamed = {}
            for call in calls_of(message):
                if call["id"] in used:
                    renamed[call["id"]] = _unused_id(message, call["id"], used)
                used.add(renamed.get(call["id"], call["id"]))
        distinct.append(_renamed(message, renamed) if renamed else message)
    return messages if same_objects(distinct, messages) else distinct


def _unused_id(message: BaseMessage, call_id: str, used: set[str]) -> str:
    """Made from the message, so that it stays the same as the conversation grows and a provider can cache it."""
    while call_id in used:
        call_id = hashlib.sha256(repr((call_id, message.id)).encode()).hexdigest()[:9]
    return call_id


def _renamed(message: BaseMessage, ids: dict[str, str]) -> BaseMessage:
    def changed(parts: Any) -> list[Any]:
        return [
            part | {key: ids[part[key]] for key in ("id", "call_id") if part.get(key) in ids}
            if isinstance(part, dict)
            else part
            for part in parts
        ]

    if isinstance(message, ToolMessage):
        return message.model_copy(update={"tool_call_id": ids.get(message.tool_call_id, message.tool_call_id)})
    if not isinstance(message, AIMessage):
        return message
    fields = ("tool_calls", "invalid_tool_calls", *(() if isinstance(message.content, str) else ("content",)))
    return message.model_copy(update={field: changed(getattr(message, field)) for field in fields})
