"""Conversations on Redis. `session_scripts.py` has the stored form."""

import json
import secrets
import time
from collections.abc import Sequence
from typing import Any
from urllib.parse import quote, unquote

from langchain_memtools.checks import to_json
from langchain_memtools.storage.contract import (
    Append,
    Appended,
    IndexedField,
    JobRequest,
    MessageRow,
    Note,
    Overview,
    Revision,
    SessionRow,
    Stretch,
)
from langchain_memtools.storage.redis import session_scripts as scripts
from langchain_memtools.storage.redis.client import RedisClient, Script
from langchain_memtools.storage.redis.keys import user_prefix, users_with
from langchain_memtools.storage.redis.queue import packed_jobs

# What `all` gives for a conversation that Redis has expired, whose name is still in the user's set.
_GONE = SessionRow("", 0, 0, 0, 0.0, 0.0, 0.0)


def _text(value: object) -> str:
    """Numbers go to Lua as text, which keeps every digit."""
    return "" if value is None else str(value)


def _session(stored: bytes) -> SessionRow:
    epoch, last_seq, user_messages, edits, created_at, updated_at, expires_at, ttl = stored.decode().split("\n")
    counts = int(last_seq), int(user_messages), int(edits)
    expiry = float(expires_at) if expires_at else None, float(ttl) if ttl else None
    return SessionRow(epoch, *counts, float(created_at), float(updated_at), *expiry)


def _message(stored: bytes) -> MessageRow:
    seq, turn, marks, author, turn_id, _, body = stored.decode().split("\n")
    at, *more = marks.split("|")
    row = int(seq), int(turn), float(at), unquote(author) if author else None, body, turn_id
    if not more:
        return MessageRow(*row)
    id_hash, offset, aside, branch = [int(mark) if mark else None for mark in more[2:]]
    return MessageRow(*row, int(more[0]), int(more[1]), aside, branch, id_hash, offset)


def _stored(row: MessageRow) -> str:
    marks = row.at, row.status, row.revised, row.id_hash, row.utc_offset, row.aside, row.branch
    heading = row.seq, row.turn, "|".join(map(_text, marks)), _name(row.author or ""), row.turn_id, f"#{row.seq}"
    return "\n".join([*map(str, heading), row.body])


def _name(session: str) -> str:
    return quote(session, safe="")


def _set_of(user: str) -> str:
    return f"{user_prefix(user)}sessions"


class RedisSessions:
    def __init__(self, client: RedisClient) -> None:
        self._client = client

    def script(self, script: Script, user: str, session: str, *args: Any) -> Any:
        return self._client.script(script, [_set_of(user)], (_name(session), *args))

    def append(self, user: str, session: str, batch: Append) -> Appended | None:
        numbers = ("user_messages", "at", "now", "status", "ttl", "default_ttl", "epoch")
        details = {field: _text(getattr(batch, field)) for field in numbers} | {
            "turn_id": batch.turn_id,
            "author": _name(batch.author or ""),
            "offset": _text(batch.utc_offset),
            "complete": batch.complete,
            "new_epoch": secrets.token_hex(8),
            "drafts": [(draft.key, _text(draft.id_hash), draft.body) for draft in batch.drafts],
        }
        answer = self.script(scripts.APPEND, user, session, to_json(details), packed_jobs(user, batch.jobs))
        return Appended(_session(answer[0]), answer[1]) if answer else None

    def revise(self, user: str, session: str, seen: SessionRow | None, revision: Revision) -> bool:
        expires_at = revision.state.expires_at
        change = {
            "seen": f"{seen.epoch}\n{seen.last_seq}\n{seen.edits}" if seen else "",
            "state": [*map(_text, revision.state)],
            "lifetime": "" if expires_at is None else str(expires_at - time.time()),
            "summary": revision.summary or "",
            "deletes": [*map(str, revision.deletes)],
            "updates": [
                [*map(_text, (m.seq, m.revised, m.aside, m.branch, m.id_hash, m.status))] for m in revision.updates
            ],
            "inserts": [*map(_stored, revision.inserts)],
        }
        return bool(self.script(scripts.REVISE, user, session, to_json(change), packed_jobs(user, revision.jobs)))

    def read(
        self, user: str, session: str, last: int | None, span: int, every_branch: bool = False
    ) -> tuple[SessionRow | None, list[MessageRow]]:
        *messages, state = self.script(scripts.READ, user, session, _text(last), span, int(every_branch))
        return (_session(state), [_message(message) for message in messages]) if state else (None, [])

    def read_on(self, user: str, session: str, after: int, span: int, most_bytes: int) -> Stretch | None:
        stored, through, messages = self.script(scripts.READ_ON, user, session, after, span, most_bytes)
        if not stored:
            return None
        state = _session(stored)
        return Stretch(state, [*map(_message, messages)], min(through, state.last_seq))

    def current_seqs(self, user: str, session: str) -> tuple[SessionRow | None, list[int]]:
        state, seqs, aside = self.script(scripts.CURRENT_SEQS, user, session)
        return _session(state) if state else None, [*{*seqs} - {*map(int, aside)}]

    def find(self, user: str, session: str, field: IndexedField, lowest: int, highest: int) -> list[MessageRow]:
        return sorted(map(_message, self.script(scripts.FIND, user, session, field, lowest, highest)))

    def _pick(self, user: str, wanted: Sequence[tuple[str, int]]) -> list[tuple[str, bytes, bytes]]:
        found = []
        for start in range(0, len(wanted), 1000):
            args = [part for session, seq in wanted[start : start + 1000] for part in (_name(session), seq)]
            found += self._client.script(scripts.PICK, [_set_of(user)], args)
        return [(session, state, message) for (session, _), (state, message) in zip(wanted, found, strict=True)]

    def pick(self, user: str, wanted: Sequence[tuple[str, int]]) -> list[tuple[str, SessionRow, MessageRow]]:
        found = self._pick(user, wanted)
        return [(session, _session(state), _message(message)) for session, state, message in found if state and message]

    def _field(self, user: str, session: str, suffix: str, field: str) -> str | None:
        stored = self._client.run(lambda redis: redis.hget(f"{_set_of(user)}:{_name(session)}{suffix}", field))
        return stored.decode() if stored else None

    def seqs(self, user: str, session: str, turn_id: str) -> dict[str, int]:
        turn = self._field(user, session, ":turns", turn_id)
        return dict(json.loads(turn)[1]) if turn else {}

    def note(self, user: str, session: str, name: Note) -> str | None:
        return self._field(user, session, "", name)

    def notes(self, user: str, sessions: Sequence[str], name: Note) -> dict[str, str]:
        found = self._client.script(scripts.NOTES, [_set_of(user)], [name, *map(_name, sessions)])
        return {session: note.decode() for session, note in zip(sessions, found, strict=True) if note}

    def swap_note(self, user: str, session: str, name: Note, seen: SessionRow, old: str | None, new: str) -> bool:
        return bool(self.script(scripts.SWAP_NOTE, user, session, name, seen.epoch, seen.edits, old or "", new))

    def delete(self, user: str, session: str, jobs: Sequence[JobRequest], expired_by: float | None = None) -> None:
        only_if_expired = () if expired_by is None else (expired_by,)
        self.script(scripts.DELETE, user, session, packed_jobs(user, jobs), *only_if_expired)

    def erase(self, user: str, sessions: Sequence[str]) -> dict[str, int]:
        counts = self._client.script(scripts.ERASE, [_set_of(user)], [*map(_name, sessions)]) if sessions else []
        return {session: count for session, count in zip(sessions, counts, strict=True) if count}

    def all(self, user: str, among: Sequence[str] | None = None) -> dict[str, SessionRow]:
        if among is not None:
            return {name: _session(state) for name, state, _ in self._pick(user, [(one, 0) for one in among]) if state}
        names = self._client.run(lambda redis: redis.smembers(_set_of(user)))
        found = self._pick(user, [(unquote(name.decode()), 0) for name in names])
        return {session: _session(state) if state else _GONE for session, state, _ in found}

    def recent(self, user: str, before: tuple[float, str], limit: int, now: float) -> list[Overview]:
        found = self.script(scripts.RECENT, user, before[1], before[0], limit, now)
        return [
            Overview(
                unquote(name.decode()), _session(state), details.decode() or None, _message(last).body if last else None
            )
            for name, state, details, last in found
        ]

    def users(self) -> list[str]:
        return users_with(self._client, "sessions")
