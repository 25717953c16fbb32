"""A conversation as a tree.

The current branch is every message that is not set aside. Messages that were set aside together form a branch of
their own, which records the message that it hangs from. That one may have been set aside since. Nothing here writes:
`Writer.change` applies the changes that are planned.
"""

import itertools
from collections.abc import Collection, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from langchain_memtools.conversations.codec import is_from_user
from langchain_memtools.conversations.stored import StoredConversation, position
from langchain_memtools.storage.contract import MessageRow

_Moves = list[tuple[MessageRow, MessageRow]]
_SPAN = 32


class Change(NamedTuple):
    moved: Sequence[tuple[MessageRow, MessageRow]] = ()  # each row as it is, and as it is to be
    deleted: Sequence[MessageRow] = ()
    rewritten: bool = False  # messages have been rewritten in place, so what was made of them is out of date


class Tree:
    def __init__(self, conversation: StoredConversation) -> None:
        self._conversation = conversation

    @cached_property
    def _aside(self) -> dict[int, MessageRow]:
        return {row.seq: row for row in self._conversation.rows_aside()}

    @cached_property
    def branches(self) -> dict[int | None, list[MessageRow]]:
        """Those that are set aside, each in order."""
        branches: dict[int | None, list[MessageRow]] = {}
        for row in self._aside.values():
            branches.setdefault(row.branch, []).append(row)
        return branches

    def _parent(self, row: MessageRow) -> int:
        """The seq of the message before it, or 0."""
        if row.aside is None:
            return next((earlier.seq for earlier in self._conversation.rows(_SPAN, before=row)), 0)
        earlier_in_branch = [one for one in self.branches[row.branch] if position(one) < position(row)]
        return earlier_in_branch[-1].seq if earlier_in_branch else row.aside

    def _detour(self, seq: int) -> tuple[int, list[MessageRow]]:
        """Where the way to a message leaves the current branch, and the messages from there to it."""
        way: list[MessageRow] = []
        while row := self._aside.get(seq):
            way[:0] = [one for one in self.branches[row.branch] if position(one) <= position(row)]
            seq = row.aside or 0
        return seq, way

    def _after(self, seq: int) -> Iterator[MessageRow]:
        """What follows a message of the current branch, newest first."""
        return itertools.takewhile(lambda row: row.seq != seq, self._conversation.rows(_SPAN))

    def path(self, seq: int) -> Iterator[MessageRow]:
        """A message and all before it, newest first."""
        fork, way = self._detour(seq)
        yield from reversed(way)
        for row in self._conversation.rows_at([fork]):
            yield row
            yield from self._conversation.rows(_SPAN, before=row)

    def around(self, row: MessageRow, before: int, after: int) -> tuple[list[MessageRow], list[MessageRow]]:
        """Up to that many messages on each side of one, on its own branch and in order."""
        if row.aside is not None:
            later = [one for one in self.branches[row.branch] if position(one) > position(row)]
            return [*itertools.islice(self.path(row.seq), 1, before + 1)][::-1], later[:after]
        conversation, reach = self._conversation, 2 * after + 1
        while True:  # seqs have gaps, so the read starts ever further on until it passes enough messages
            end = row.seq + reach
            stretch = conversation.rows(reach + 2 * before + 2, before=row._replace(turn=end, seq=end))
            later = [*itertools.takewhile(lambda one: position(one) > position(row), stretch)][::-1]
            if len(later) >= after or conversation.state is None or end > conversation.state.last_seq:
                return [*itertools.islice(stretch, before)][::-1], later[:after]
            reach *= 4

    def alternatives(self, row: MessageRow) -> list[MessageRow]:
        """The user messages that follow the same message as this one, itself among them, oldest first."""
        parent = self._parent(row)
        siblings = {row, *(rows[0] for rows in self.branches.values() if rows[0].aside == parent)}
        if above := self._aside.get(parent):
            siblings.update([one for one in self.branches[above.branch] if position(one) > position(above)][:1])
        elif row.aside is not None:
            siblings.update(list(self._after(parent))[-1:])
        return sorted(sibling for sibling in siblings if is_from_user(sibling.body))

    def ending_at(self, seq: int) -> Change:
        """Makes a message, or 0 for none, the last of the current branch."""
        fork, way = self._detour(seq)
        moves = _hung(list(self._after(fork))[::-1], fork)
        for branch, taken in itertools.groupby(way, lambda row: row.branch):
            brought_back = list(taken)
            moves += [(row, row._replace(aside=None, branch=None)) for row in brought_back]
            moves += _hung(self.branches[branch][len(brought_back) :], brought_back[-1].seq)
        return Change(moves)

    def rewinding(self, seq: int) -> Change:
        """Makes the conversation end just before a message."""
        rows = self._conversation.rows_at([seq])
        return self.ending_at(self._parent(rows[0])) if rows else Change()

    def switching(self, seq: int) -> Change:
        """Makes the branch that holds a message current, to its end."""
        row = self._aside.get(seq)
        return self.ending_at(self.branches[row.branch][-1].seq) if row else Change()

    def setting_aside(self, seqs: Collection[int]) -> Change:
        """Takes messages out of the current branch, and leaves what follows them."""
        wanted = {row.seq for row in self._conversation.rows_at(seqs) if row.aside is None}
        moves: _Moves = []
        run: list[MessageRow] = []
        for row in self._conversation.rows(_SPAN) if wanted else ():
            if row.seq in wanted:
                run.insert(0, row)
                continue
            moves += _hung(run, row.seq)
            run = []
            if len(moves) == len(wanted):
                break
        return Change(moves + _hung(run, 0))

    def deleting(self, seqs: Collection[int]) -> Change:
        """A branch that hung from a deleted message hangs from the one before it."""
        gone = {row.seq: row for row in self._conversation.rows_at(seqs)}
        moves: _Moves = []
        for rows in self.branches.values() if gone else ():
            parent = rows[0].aside
            while parent in gone:
                parent = self._parent(gone[parent])
            if parent != rows[0].aside:
                moves += [(row, row._replace(aside=parent)) for row in rows if row.seq not in gone]
        return Change(moves, list(gone.values()))


def _hung(rows: Sequence[MessageRow], parent: int) -> _Moves:
    return [(row, row._replace(aside=parent, branch=rows[0].seq)) for row in rows]
