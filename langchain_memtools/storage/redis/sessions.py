"""Conversations. Each has a hash of its state, a sorted set of messages by seq, and a hash of its turns."""

import json
import secrets
from collections.abc import Sequence
from typing import Any
from urllib.parse import quote, unquote

from langchain_memtools.storage.contract import Append, JobRequest, MessageRow, SessionRow
from langchain_memtools.storage.redis.client import RedisClient, Script
from langchain_memtools.storage.redis.keys import user_prefix, users_with
from langchain_memtools.storage.redis.queue import ENQUEUE, packed_jobs

# KEYS[1] is the user's set of conversations, and ARGV[1] a member of it. A message is stored as the lines
# seq, turn, time, author, turn id, key and body. The turns hash maps a turn id to {turn, seqs by key}.
_PRELUDE = """
local state, messages, turns
local function open(name)
  state = KEYS[1] .. ':' .. name
  messages, turns = state .. ':messages', state .. ':turns'
end
local function describe()
  local values = redis.call(
    'HMGET', state, 'epoch', 'last_seq', 'user_messages', 'edits', 'created_at', 'updated_at', 'expires_at')
  return values[1] and table.concat(values, '\\n') or ''
end
local function expired(by)
  local at = tonumber(redis.call('HGET', state, 'expires_at'))
  return at ~= nil and at <= tonumber(by)
end
local function at(seq) return redis.call('ZRANGE', messages, seq, seq, 'BYSCORE')[1] end
open(ARGV[1])
"""
_APPEND = Script(
    _PRELUDE
    + ENQUEUE
    + """
local batch = cjson.decode(ARGV[2])
local turn_id, user_messages, stamp, now, expires_at, lifetime, keys, complete, epoch = unpack(batch)
if expired(now) then redis.call('UNLINK', state, messages, turns) end
local last = tonumber(redis.call('HGET', state, 'last_seq'))
if not last then
  last = 0
  redis.call('UNLINK', messages, turns)
  redis.call('HSET', state, 'epoch', epoch, 'created_at', now, 'edits', 0)
  redis.call('SADD', KEYS[1], ARGV[1])
end
local stored = redis.call('HGET', turns, turn_id)
local turn = stored and cjson.decode(stored) or {last + 1, {}}
for i, key in ipairs(keys) do
  local seq, heading = turn[2][key]
  if seq then
    heading = string.match(at(seq), '^.*\\n')
    redis.call('ZREMRANGEBYSCORE', messages, seq, seq)
  else
    last = last + 1
    seq, turn[2][key] = last, last
    heading = table.concat({seq, complete and seq or turn[1], stamp, turn_id, key, ''}, '\\n')
  end
  redis.call('ZADD', messages, seq, heading .. ARGV[i + 3])
end
redis.call('HSET', turns, turn_id, cjson.encode(turn))
redis.call('HSET', state, 'last_seq', last, 'updated_at', now, 'expires_at', expires_at)
redis.call('HINCRBY', state, 'user_messages', user_messages)
for _, key in ipairs({state, messages, turns}) do
  if lifetime == '' then redis.call('PERSIST', key) else redis.call('PEXPIRE', key, lifetime) end
end
enqueue(ARGV[3])
"""
)
_READ = Script(
    _PRELUDE
    + """
local last = tonumber(ARGV[2]) or tonumber(redis.call('HGET', state, 'last_seq')) or 0
local found = redis.call('ZRANGE', messages, last - ARGV[3] + 1, last, 'BYSCORE')
found[#found + 1] = describe()
return found
"""
)
_PICK = Script(
    _PRELUDE
    + """
local found = {}
for i = 1, #ARGV, 2 do
  open(ARGV[i])
  found[#found + 1] = {describe(), at(ARGV[i + 1]) or ''}
end
return found
"""
)
_REMOVE = Script(
    _PRELUDE
    + ENQUEUE
    + """
if redis.call('EXISTS', state) == 0 then return end
local edited = {}
for i = 3, #ARGV do
  local message = at(ARGV[i])
  if message then
    local turn_id, key = string.match(message, '^' .. string.rep('[^\\n]*\\n', 4) .. '([^\\n]*)\\n([^\\n]*)\\n')
    edited[turn_id] = edited[turn_id] or cjson.decode(redis.call('HGET', turns, turn_id))
    edited[turn_id][2][key] = nil
    redis.call('ZREMRANGEBYSCORE', messages, ARGV[i], ARGV[i])
  end
end
for turn_id, turn in pairs(edited) do
  redis.call('HDEL', turns, turn_id)
  if next(turn[2]) then redis.call('HSET', turns, turn_id, cjson.encode(turn)) end
end
redis.call('HINCRBY', state, 'edits', 1)
redis.call('HDEL', state, 'summary')
enqueue(ARGV[2])
"""
)
_SWAP_SUMMARY = Script(
    _PRELUDE
    + """
local seen = redis.call('HMGET', state, 'epoch', 'edits', 'summary')
if seen[1] ~= ARGV[2] or seen[2] ~= ARGV[3] or (seen[3] or '') ~= ARGV[4] then return 0 end
redis.call('HSET', state, 'summary', ARGV[5])
return 1
"""
)
_DELETE = Script(
    _PRELUDE
    + ENQUEUE
    + """
if ARGV[3] and redis.call('EXISTS', state) == 1 and not expired(ARGV[3]) then return end
redis.call('UNLINK', state, messages, turns)
if redis.call('SREM', KEYS[1], ARGV[1]) == 1 then enqueue(ARGV[2]) end
"""
)
# What `all` gives for a conversation that Redis has expired, whose name is still in the user's set.
_GONE = SessionRow("", 0, 0, 0, 0.0, 0.0, 0.0)


def _session(stored: bytes) -> SessionRow:
    epoch, last_seq, user_messages, edits, created_at, updated_at, expires_at = stored.decode().split("\n")
    counts = int(last_seq), int(user_messages), int(edits)
    return SessionRow(epoch, *counts, float(created_at), float(updated_at), float(expires_at) if expires_at else None)


def _message(stored: bytes) -> MessageRow:
    seq, turn, at, author, _, _, body = stored.decode().split("\n")
    return MessageRow(int(seq), int(turn), float(at), unquote(author) if author else None, body)


def _name(session: str) -> str:
    return quote(session, safe="")


def _set_of(user: str) -> str:
    return f"{user_prefix(user)}sessions"


class RedisSessions:
    def __init__(self, client: RedisClient) -> None:
        self._client = client

    def _script(self, script: Script, user: str, session: str, *args: Any) -> Any:
        return self._client.script(script, [_set_of(user)], (_name(session), *args))

    def append(self, user: str, session: str, batch: Append) -> None:
        expiry = batch.expires_at
        details = (
            batch.turn_id,
            batch.user_messages,
            f"{batch.at!r}\n{_name(batch.author or '')}",
            repr(batch.now),
            repr(expiry) if expiry else "",
            str(int((expiry - batch.now) * 1000) + 1) if expiry else "",
            [draft.key for draft in batch.drafts],
            batch.complete,
            secrets.token_hex(8),
        )
        bodies = [draft.body for draft in batch.drafts]
        self._script(_APPEND, user, session, json.dumps(details), packed_jobs(user, batch.jobs), *bodies)

    def read(self, user: str, session: str, last: int | None, span: int) -> tuple[SessionRow | None, list[MessageRow]]:
        *messages, state = self._script(_READ, user, session, "" if last is None else last, span)
        return (_session(state), [_message(message) for message in messages]) if state else (None, [])

    def _pick(self, user: str, wanted: Sequence[tuple[str, int]]) -> list[tuple[str, bytes, bytes]]:
        found = []
        for start in range(0, len(wanted), 1000):
            args = [part for session, seq in wanted[start : start + 1000] for part in (_name(session), seq)]
            found += self._client.script(_PICK, [_set_of(user)], args)
        return [(session, state, message) for (session, _), (state, message) in zip(wanted, found, strict=True)]

    def pick(self, user: str, wanted: Sequence[tuple[str, int]]) -> list[tuple[str, SessionRow, MessageRow]]:
        found = self._pick(user, wanted)
        return [(session, _session(state), _message(message)) for session, state, message in found if state and message]

    def seqs(self, user: str, session: str, turn_id: str) -> dict[str, int]:
        turn = self._client.run(lambda redis: redis.hget(f"{_set_of(user)}:{_name(session)}:turns", turn_id))
        return dict(json.loads(turn)[1]) if turn else {}

    def remove(self, user: str, session: str, seqs: Sequence[int], jobs: Sequence[JobRequest]) -> None:
        self._script(_REMOVE, user, session, packed_jobs(user, jobs), *seqs)

    def summary(self, user: str, session: str) -> str | None:
        stored = self._client.run(lambda redis: redis.hget(f"{_set_of(user)}:{_name(session)}", "summary"))
        return stored.decode() if stored else None

    def swap_summary(self, user: str, session: str, seen: SessionRow, old: str | None, new: str) -> bool:
        return bool(self._script(_SWAP_SUMMARY, user, session, seen.epoch, seen.edits, old or "", new))

    def delete(self, user: str, session: str, jobs: Sequence[JobRequest], expired_by: float | None = None) -> None:
        self._script(_DELETE, user, session, packed_jobs(user, jobs), *(() if expired_by is None else (expired_by,)))

    def all(self, user: str) -> dict[str, SessionRow]:
        names = self._client.run(lambda redis: redis.smembers(_set_of(user)))
        found = self._pick(user, [(unquote(name.decode()), 0) for name in names])
        return {session: _session(state) if state else _GONE for session, state, _ in found}

    def users(self) -> list[str]:
        return users_with(self._client, "sessions")
