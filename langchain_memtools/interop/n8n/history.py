"""A conversation in n8n's own Postgres table or Redis list, which n8n can go on using."""

import asyncio
import logging
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

from langchain_core.chat_history import BaseChatMessageHistory
from langchain_core.messages import BaseMessage

from langchain_memtools.checks import Duration, Id, checked_count, checked_id, seconds, well_formed
from langchain_memtools.errors import InvalidInput, needs_extra
from langchain_memtools.interop.n8n.rows import UnreadableRow, decode_rows, flat_row, nested_row
from langchain_memtools.interop.n8n.sendable import sendable
from langchain_memtools.storage.urls import kind_of

if TYPE_CHECKING:
    from langchain_memtools.interop.tables.chat_list import ChatList
    from langchain_memtools.interop.tables.chat_table import ChatTable

logger = logging.getLogger(__name__)


class N8nChatHistory(BaseChatMessageHistory):
    """The conversation of a Postgres Chat Memory or Redis Chat Memory node, chosen by the URL.

    `node_name` adds the suffix that newer nodes put on a session id taken from the input. `ttl` is Redis's alone,
    and every write renews it. A row that holds no message stays where it is: it is skipped, logged with its
    position, and listed in `unreadable`.

    Whatever is added, n8n can go on with the conversation. A message that a provider would refuse from n8n, such as a
    call without its result, is shown to n8n as plain text, and reads back here unchanged.
    """

    whole_turns = True
    """Has an agent add each turn at once when it ends, as n8n does, so that a crash leaves no half of one."""

    def __init__(
        self,
        url: str,
        session_id: Id,
        *,
        table: str = "n8n_chat_histories",
        ttl: Duration | None = None,
        node_name: str | None = None,
    ) -> None:
        self.session_id = well_formed(checked_id(session_id, "session_id"))
        if node_name:
            self.session_id += "__" + _suffix(node_name)
        self.unreadable: list[UnreadableRow] = []
        """The rows skipped when the whole conversation was last read."""
        self._rows: ChatTable | ChatList
        match kind_of(url):
            case "redis":
                with needs_extra("redis"):
                    from langchain_memtools.interop.tables import chat_list
                self._rows = chat_list.ChatList(url, self.session_id, seconds(ttl, "ttl") if ttl else 0)
                self._encode = nested_row
            case "postgres":
                if ttl:
                    raise InvalidInput("ttl needs Redis: n8n's Postgres table records no times.")
                with needs_extra("postgres"):
                    from langchain_memtools.interop.tables import chat_table
                self._rows = chat_table.ChatTable(url, table, self.session_id)
                self._encode = flat_row
            case _:
                raise InvalidInput(
                    "n8n keeps conversations in Postgres or Redis: give a postgresql:// or redis:// URL."
                )

    @property
    def messages(self) -> list[BaseMessage]:  # type: ignore[override]
        messages, unreadable = decode_rows(self._rows.read(None))
        for row in unreadable:
            if row not in self.unreadable:
                logger.warning("Skipped row %d of the conversation %r: %s.", row.position, self.session_id, row.reason)
        self.unreadable = unreadable
        return messages

    def newest(self, count: int) -> list[BaseMessage]:
        """The last `count` messages, in order, without reading the rest."""
        if not checked_count(count, "count", least=0):
            return []
        messages, unreadable = decode_rows(self._rows.read(count))
        # Only the whole conversation gives an odd row's position, and the messages that make up for it.
        return self.messages[-count:] if unreadable else messages

    async def anewest(self, count: int) -> list[BaseMessage]:
        return await asyncio.to_thread(self.newest, count)

    def add_messages(self, messages: Sequence[BaseMessage]) -> None:
        """Appends all the messages, next to each other, or none."""
        if rows := list(map(self._encode, messages, sendable(messages))):
            self._rows.append(rows)

    def clear(self) -> None:
        self._rows.clear()


def _suffix(node_name: str) -> str:
    # JavaScript replaces each UTF-16 unit, and a character such as an emoji has two.
    return re.sub(r"[^A-Za-z0-9_-]", lambda found: "__" if ord(found[0]) > 0xFFFF else "_", node_name)
