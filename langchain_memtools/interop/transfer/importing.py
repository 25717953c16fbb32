"""Reads an export into a store, a batch of memories or one conversation at a time."""

import os
from collections.abc import Iterable, Iterator
from typing import BinaryIO, cast

from langchain_memtools.checks import Id
from langchain_memtools.errors import InvalidInput
from langchain_memtools.interop.transfer.lines import (
    ConversationLine,
    End,
    Header,
    Line,
    MemoryLine,
    MessageLine,
    OwnedLine,
    RecordLine,
    ViewLine,
    parse_line,
)
from langchain_memtools.interop.transfer.models import Reuse, agree_on_model
from langchain_memtools.interop.transfer.owners import Part
from langchain_memtools.interop.transfer.report import Note, Progress, Report, no_progress
from langchain_memtools.interop.transfer.restoring_conversations import ConversationRestorer
from langchain_memtools.interop.transfer.restoring_records import restore_memories, restore_records, restore_view
from langchain_memtools.interop.transfer.target import Target
from langchain_memtools.memories.marks import settled_marks
from langchain_memtools.memories.model import Body
from langchain_memtools.store import MemoryStore

_BATCH = 500


def import_lines(
    store: MemoryStore,
    lines: Iterable[str | bytes],
    user_id: Id | None = None,
    *,
    shared: bool = False,
    tenant_id: Id | None = None,
    dry_run: bool = False,
    overwrite: bool = False,
    reembed: bool = False,
) -> Report:
    """Restores an export. It deletes nothing, and can be run again.

    `tenant_id` and `user_id` take only that part, and `shared` what belongs to no user. Where the store has changed or
    forgotten a memory since, the store wins and the report says so; with `overwrite` the export wins, and what it
    replaces stays as a version. `reembed` leaves the export's vectors out and uses the store's model.
    """
    target = Target(store, dry_run)
    part = Part(tenant_id, user_id, shared)
    importer = _Importer(target, part, overwrite, reembed)
    last = None
    for last in _parsed(lines, target.report):
        importer.take(last)
    importer.flush()
    if not isinstance(last, End):
        target.report.unreadable.append(Note("The end", "the closing line is missing, so the export was cut short"))
    elif not part.is_everything and not importer.found_owner:
        target.report.unreadable.append(Note("The export", "it holds nothing of that user or tenant"))
    return target.report


def import_file(
    store: MemoryStore,
    path: str | os.PathLike[str],
    user_id: Id | None = None,
    *,
    shared: bool = False,
    tenant_id: Id | None = None,
    dry_run: bool = False,
    overwrite: bool = False,
    reembed: bool = False,
    progress: Progress = no_progress,
) -> Report:
    """`import_lines` on a file. `progress` counts bytes."""
    with open(path, "rb") as file:
        lines = _watched(file, progress)
        return import_lines(
            store,
            lines,
            user_id,
            shared=shared,
            tenant_id=tenant_id,
            dry_run=dry_run,
            overwrite=overwrite,
            reembed=reembed,
        )


def _watched(file: BinaryIO, progress: Progress) -> Iterator[bytes]:
    done, size = 0, os.fstat(file.fileno()).st_size
    for line in file:
        yield line
        done += len(line)
        progress(done, size or None)


def _parsed(lines: Iterable[str | bytes], report: Report) -> Iterator[Line]:
    numbered = ((f"Line {number}", text) for number, text in enumerate(lines, 1) if text.strip())
    where, text = next(numbered, ("Line 1", ""))
    try:
        header = parse_line(text, where)
    except InvalidInput:
        header = None
    if not isinstance(header, Header):
        raise InvalidInput("This is not a file from `memtools export`: its first line is not the header, in UTF-8.")
    yield header
    for where, text in numbered:
        try:
            yield parse_line(text, where)
        except InvalidInput as error:
            report.unreadable.append(Note(where, str(error)))


class _Importer:
    def __init__(self, target: Target, part: Part, overwrite: bool, reembed: bool) -> None:
        self._target, self._part, self._overwrite, self._reembed = target, part, overwrite, reembed
        self._reuse: Reuse | None = None
        self._batch: list[Line] = []
        self._exported_notes: set[str] = set()
        self._epochs: dict[tuple[str, str, str], str] = {}
        self.found_owner = False

    def take(self, line: Line) -> None:
        if isinstance(line, OwnedLine):
            if not self._part.has(line.user) or (self._part.scopes and getattr(line, "across_users", False)):
                return
            self.found_owner = True
        if misfit := self._misfit(line):
            self._target.report.unreadable.append(Note(line.where, misfit))
            return
        if not self._continues_batch(line):
            self.flush()
        if isinstance(line, Header):
            self._reuse = agree_on_model(self._target, line.embedding, self._reembed)
        elif isinstance(line, ViewLine):
            restore_view(self._target, line)
        elif not isinstance(line, End):
            self._batch.append(line)

    def _continues_batch(self, line: Line) -> bool:
        match self._batch[0] if 0 < len(self._batch) < _BATCH else None, line:
            case MemoryLine() as first, MemoryLine():
                return (first.user, first.collection) == (line.user, line.collection)
            case RecordLine() as first, RecordLine():
                return (first.type, first.user, first.across_users) == (line.type, line.user, line.across_users)
        return isinstance(line, MessageLine)

    def _misfit(self, line: Line) -> str | None:
        """Why a well-formed line does not go with those before it."""
        vector = line.vector if isinstance(line, MemoryLine) else None
        if isinstance(line, MessageLine):
            first = self._batch[0] if self._batch else None
            if not isinstance(first, ConversationLine) or (first.user, first.session) != (line.user, line.session):
                return "it does not follow the line of its conversation"
            if not line.turn <= line.seq <= first.last_seq:
                return "its seq or turn lies outside its conversation"
            vector = line.search[0].vector if line.search else None
        if self._reuse and vector is not None and len(vector) != self._reuse.dimensions:
            return f"its vector has {len(vector)} dimensions, not {self._reuse.dimensions}"
        return None

    def _renew_epochs(self, user: str, states: Iterable[Body]) -> None:
        """A source names its conversation by an epoch, which each store makes up for itself."""
        for state in states:
            for source in state.get("sources", ()):
                if epoch := self._epochs.get((user, source.get("session", ""), source.get("epoch", ""))):
                    source["epoch"] = epoch

    def _restore_records(self, lines: list[RecordLine]) -> None:
        user, kind = lines[0].user, lines[0].type
        for line in lines:
            if kind == "forgotten":
                self._exported_notes.add(line.key[1])
                for passage in line.body["passages"] if isinstance(line.body, dict) else ():
                    passage[1] = self._epochs.get((user, passage[0], passage[1]), passage[1])
            elif kind == "memory_aside":
                self._target.load_forgotten(user, self._exported_notes)
                self._renew_epochs(user, line.body)
        restore_records(self._target, lines)
        if kind == "forgotten" and not self._target.dry_run:
            settled_marks(self._target.runtime, user)  # those of an export in format 1

    def flush(self) -> None:
        batch, self._batch = self._batch, []
        match batch:
            case [ConversationLine() as first, *messages]:
                restorer = ConversationRestorer(self._target, first, cast(list[MessageLine], messages), self._reuse)
                if epoch := restorer.restore():
                    self._epochs[first.user, first.session, first.epoch] = epoch
            case [MemoryLine() as memory, *_]:
                # The export's own notes were made before its memories were written out, and do not concern them.
                self._target.load_forgotten(memory.user, self._exported_notes)
                memories = cast(list[MemoryLine], batch)
                self._renew_epochs(memory.user, (state for one in memories for state in (one.memory, *one.versions)))
                restore_memories(self._target, memories, self._reuse, self._overwrite)
            case [RecordLine(), *_]:
                self._restore_records(cast(list[RecordLine], batch))
