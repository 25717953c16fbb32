"""What would be recalled for a message, and what came close."""

from typing import NamedTuple

from starlette.responses import Response

from langchain_memtools import Event, InvalidInput, NotFound, Recall, RecallContext, RecalledItem
from langchain_memtools.ui.visit import Visit

_PAGE = 10
_MISSED = 5
_PASSED_OVER = 8  # of each sort
_BESIDE = 240  # characters of a message on each side of its passage


class Setting(NamedTuple):
    """A passage in its conversation."""

    earlier: list[Event]
    event: Event
    later: list[Event]
    lead: str
    tail: str


def _setting(visit: Visit, item: RecalledItem) -> Setting | None:
    if item["kind"] not in ("message", "tool") or item["source"] is None:
        return None
    try:
        earlier, event, later = visit.scope.session(item["source"]).around(item["id"], 1, 1)
    except NotFound:
        return None  # deleted a moment ago
    # A passage that was masked or shortened is not in its message as it stands, and is shown alone.
    lead, found, tail = str(event.message.text).partition(item["passage"])
    lead = "" if not found else lead if len(lead) <= _BESIDE else f"…{lead[-_BESIDE:]}"
    return Setting(earlier, event, later, lead, tail if len(tail) <= _BESIDE else f"{tail[:_BESIDE]}…")


def _recalled(visit: Visit, context: RecallContext) -> dict[str, object]:
    shown = visit.sliced(context.items, _PAGE)
    return {"shown": shown, "settings": [_setting(visit, item) for item in shown.items]}


def _passed_over(visit: Visit, message: str, context: RecallContext) -> dict[str, object]:
    """The best results of a plain search that recall did not consider."""
    items = [*context.items, *context.missed]
    taken = {(item["collection"] or item["source"], item["id"]) for item in items}
    passages = sum(item["kind"] in ("message", "tool") for item in items)
    memories = visit.scope.recall(message, min(len(items) - passages + _PASSED_OVER, 200))
    messages = visit.scope.recall_messages(message, min(passages + _PASSED_OVER, 200))
    return {
        "other_memories": [hit for hit in memories if (hit.memory.collection, hit.memory.id) not in taken][
            :_PASSED_OVER
        ],
        "other_messages": [hit for hit in messages if (hit.session_id, hit.id) not in taken][:_PASSED_OVER],
    }


def recall(visit: Visit) -> Response:
    message, budget = visit.typed("q"), Recall().tokens
    shelves = visit.tenant.shared.collections.list()
    form = {"shelves": shelves, "collections": visit.scope.collections.list(), "usual": budget}
    if message is None:
        return visit.page("recall", **form, context=None, problem=None)
    try:
        budget = visit.number("tokens") or budget
        knowledge, timezone, collection = visit.all("knowledge"), visit.typed("timezone"), visit.get("collection")
        context = visit.scope.recall_context(
            message, budget, knowledge=knowledge, timezone=timezone, collection=collection
        )
    except InvalidInput as error:
        return visit.page("recall", error.status, **form, context=None, problem=error)
    # A second search costs more than recall itself, so it has a page of its own.
    passed = bool(visit.get("passed")) or not context.items
    found = _passed_over(visit, message, context) if passed else _recalled(visit, context)
    found["missed"] = visit.sliced(context.missed, _MISSED, "missed_page")
    return visit.page("recall", **form, **found, context=context, problem=None, budget=budget, passed=passed)
