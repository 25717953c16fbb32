"""users, tenants, sessions and show."""

import dataclasses
import json
import textwrap
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument

from langchain_memtools.cli import output, stores, strategies
from langchain_memtools.cli.options import Common
from langchain_memtools.errors import NotFound

if TYPE_CHECKING:
    from langchain_core.messages import BaseMessage

_ROLES = {"human": "user", "ai": "assistant"}


def users(common: Common) -> None:
    """List everyone who has a memory or a conversation."""
    with stores.for_reading(common) as store:
        found = stores.place_of(store, common).users()
    if common.json:
        output.show_json(found)
    else:
        output.show_table(["User"], [[user] for user in found], "No users.")


def tenants(common: Common) -> None:
    """List the tenants."""
    with stores.for_reading(common) as store:
        found = [tenant for tenant in store.tenants() if common.tenant in (None, tenant)]
    if common.json:
        output.show_json(found)
    else:
        output.show_table(["Tenant"], [[tenant] for tenant in found], "No tenants.")


def sessions(common: Common) -> None:
    """List conversations, newest first: one user's, or everyone's."""
    with stores.for_reading(common) as store:
        everyone = common.user is None and not common.shared
        place = stores.place_of(store, common)
        scopes = [place.shared, *map(place.user, place.users())] if everyone else [stores.scope_of(store, common)]
        found = sorted((one for scope in scopes for one in scope.sessions()), key=lambda one: one.updated_at)[::-1]
    if common.json:
        output.show_json([dataclasses.asdict(one) for one in found])
    else:
        rows = [(one.id, one.user_id, one.created_at, one.updated_at, one.expires_at) for one in found]
        output.show_table(["Session", "User", "Started", "Updated", "Expires"], rows, "No conversations.")


def show(
    common: Common,
    session: Annotated[str, Argument(help="The conversation's id.")],
    strategy: strategies.Name = None,
    turns: strategies.Turns = None,
    messages: strategies.Messages = None,
    tokens: strategies.Tokens = None,
) -> None:
    """Print a transcript, or exactly what a strategy would send."""
    from langchain_memtools.conversations.tokens import count_tokens

    chosen = strategies.chosen(strategy, turns, messages, tokens)
    with stores.for_reading(common) as store:
        chat = stores.scope_of(store, common).session(session)
        try:
            chat.info()
        except NotFound:
            whose = "that belongs to no user; give --user" if common.user is None else f"of {common.user!r}"
            raise NotFound(f"There is no conversation {session!r} {whose}.") from None
        shown: list[tuple[BaseMessage, dict[str, Any]]]
        if chosen is None:
            shown = [
                (
                    event.message,
                    {"id": event.id, "author": event.author, "at": event.at, "unanswered": event.unanswered},
                )
                for event in chat.events()
            ]
        else:
            shown = [(message, {}) for message in chat.context(chosen)]
    if common.json:
        output.show_json([message.model_dump() | about for message, about in shown])
        return
    for message, about in shown:
        output.show(_rendered(message, about))
    if chosen is not None:
        estimate = count_tokens([message for message, _ in shown])
        output.say(f"{chosen!r} sends {len(shown)} messages, about {estimate:,} tokens.")


def call_text(call: Any) -> str:
    return output.one_line(f"{call['name']}({json.dumps(call['args'], ensure_ascii=False, default=str)})")


def _rendered(message: "BaseMessage", about: dict[str, Any]) -> str:
    """What was said is indented, so that it cannot pass for the heading of another message."""
    failed = "failed" if getattr(message, "status", None) == "error" else about.get("unanswered") and "unanswered"
    heading = [_ROLES.get(message.type, message.type), about.get("author") or message.name, failed, about.get("at")]
    lines = []
    for block in [message.content] if isinstance(message.content, str) else message.content:
        if isinstance(block, str) or block.get("type") == "text":
            lines.append(block if isinstance(block, str) else str(block.get("text")))
        elif block.get("type") not in ("tool_use", "tool_call", "function_call"):
            lines.append(f"[{block.get('type')}]")
    calls = [*getattr(message, "tool_calls", ()), *getattr(message, "invalid_tool_calls", ())]
    body = "\n".join([*filter(None, lines), *(f"calls {call_text(call)}" for call in calls)])
    return (
        "  ".join(output.cell(part) for part in heading if part) + "\n" + textwrap.indent(output.harmless(body), "  ")
    )
