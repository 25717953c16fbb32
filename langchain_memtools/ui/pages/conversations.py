"""Conversations: the list, a stretch of one transcript with what a strategy would send of it, and attachments."""

from collections.abc import Callable
from typing import NamedTuple

from starlette.responses import Response

from langchain_memtools import (
    CachingWindow,
    Event,
    Everything,
    InvalidInput,
    NotFound,
    Selective,
    Session,
    Strategy,
    Summary,
    Window,
)
from langchain_memtools.ui.blocks import parts_of
from langchain_memtools.ui.visit import Visit

_CONVERSATIONS = 25
_MESSAGES = 40
_TURNS_READ = 200  # by a strategy, unless all are asked for

_BUILT_IN: dict[str, Callable[[Window | None], Strategy]] = {
    "CachingWindow": lambda window: CachingWindow(window.tokens if window else None),
    "Window": lambda window: window or Window(),
    "Summary": lambda window: Summary("none", keep=window),  # only writing a summary calls the model
    "Selective": lambda window: Selective(window=window),
    "Everything": lambda _: Everything(),
}


class Stretch(NamedTuple):
    events: list[Event]
    has_older: bool
    has_newer: bool
    focus: Event | None = None


def listing(visit: Visit) -> Response:
    if query := visit.typed("q"):
        return visit.page("conversations", hits=visit.scope.recall_messages(query, _CONVERSATIONS))
    found = visit.scope.sessions(_CONVERSATIONS + 1, visit.get("before"))
    return visit.page("conversations", hits=None, sessions=found[:_CONVERSATIONS], more=len(found) > _CONVERSATIONS)


def _stretch(visit: Visit, chat: Session) -> Stretch:
    """One message more is read on each open side, to learn whether there are any."""
    if id := visit.get("at"):
        half = _MESSAGES // 2
        earlier, focus, later = chat.around(id, half + 1, half + 1)
        return Stretch([*earlier[-half:], focus, *later[:half]], len(earlier) > half, len(later) > half, focus)
    if id := visit.get("after"):
        later = chat.around(id, 0, _MESSAGES + 1)[2]
        return Stretch(later[:_MESSAGES], True, len(later) > _MESSAGES)
    id = visit.get("before")
    earlier = chat.around(id, _MESSAGES + 1, 0)[0] if id else chat.events(_MESSAGES + 1)
    return Stretch(earlier[-_MESSAGES:], len(earlier) > _MESSAGES, id is not None)


def _strategy(visit: Visit, name: str) -> Strategy:
    if name in visit.settings.strategies:
        return visit.settings.strategies[name]
    if name not in _BUILT_IN:
        raise InvalidInput(f"There is no strategy {name!r:.60}.")
    turns, messages, tokens = map(visit.number, ("turns", "messages", "tokens"))
    return _BUILT_IN[name](Window(turns, messages, tokens) if turns or messages or tokens else None)


def transcript(visit: Visit) -> Response:
    chat = visit.scope.session(visit.required("session"))
    info, names = chat.info(), [*{**visit.settings.strategies, **_BUILT_IN}]
    chosen = visit.get("strategy") or names[0]
    strategy = _strategy(visit, chosen)
    preview = chat.preview(strategy, None if visit.get("all") else _TURNS_READ)
    return visit.page(
        "conversation",
        info=info,
        stretch=_stretch(visit, chat),
        forks=chat.forks(),
        parts_of=parts_of,
        strategies=names,
        chosen=chosen,
        strategy=repr(strategy),
        preview=preview,
        sent={place: turn for turn in preview.turns for place in turn.places},
    )


def attachment(visit: Visit) -> Response:
    """A picture is shown. Anything else is only downloaded, whatever type it claims."""
    _, event, _ = visit.scope.session(visit.required("session")).around(visit.required("at"), 0, 0)
    part = dict(enumerate(parts_of(event.message), 1)).get(visit.number("part") or 1)
    if part is None or not part.encoded:
        raise NotFound("That message holds no such attachment.")
    try:
        data = part.data
    except ValueError:
        raise NotFound("This attachment was saved with data that is not base64.") from None
    if part.is_picture:
        return Response(data, media_type=part.mime_type)
    return Response(data, headers={"Content-Disposition": "attachment"}, media_type="application/octet-stream")
