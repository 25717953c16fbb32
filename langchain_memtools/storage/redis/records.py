"""A user's records: hashes of records and of vectors, and sorted sets by name, by rev and by expiry."""

import math
import random
import struct
import time
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from langchain_memtools.errors import Unavailable
from langchain_memtools.storage.additions import Additions, Key
from langchain_memtools.storage.contract import Commit, Reader, Record
from langchain_memtools.storage.redis.client import RedisClient, Script
from langchain_memtools.storage.redis.keys import user_prefix, users_with
from langchain_memtools.storage.redis.queue import ENQUEUE, packed_jobs
from langchain_memtools.storage.transaction import deletes_for_good
from langchain_memtools.storage.vector_bytes import from_bytes, to_bytes

T = TypeVar("T")
_HEADER = struct.Struct("<qdI")  # rev, expiry or NaN, bytes of terms; then the terms, then the body

# KEYS[1] is the user's head, and ARGV[1] their prefix. A record's name is its space, collection and id joined by NUL.
# A read returns the head, and then the records.
_READ = Script("""
local prefix, how, vectors = ARGV[1], ARGV[2], ARGV[3] == '1'
local names = {}
if how == 'get' then
  for i = 4, #ARGV do names[i - 3] = ARGV[i] end
else
  names = redis.call('ZRANGE', prefix .. ARGV[4], ARGV[5], ARGV[6], how, 'LIMIT', 0, ARGV[7])
end
local found = {redis.call('GET', KEYS[1]) or ''}
for _, name in ipairs(names) do
  local record = redis.call('HGET', prefix .. 'records', name)
  if record then
    found[#found + 1] = {name, record, vectors and redis.call('HGET', prefix .. 'vectors', name) or ''}
  end
end
return found
""")
_COMMIT = Script(
    ENQUEUE
    + """
local prefix, seen, head, how, deletions = ARGV[1], ARGV[2], ARGV[3], ARGV[5], tonumber(ARGV[6])
local stored, shift = redis.call('GET', KEYS[1]) or '', 0
if stored ~= seen then
  if how ~= 'add' or stored == '' or seen == '' then return 0 end
  local parts = '^(%[".-",)(%d+)(,.*)(,"%x+"%])$'  -- a head's epoch, its rev, what only other commits change, its stamp
  local now, before, new = {string.match(stored, parts)}, {string.match(seen, parts)}, {string.match(head, parts)}
  if not now[1] or now[1] ~= before[1] or now[3] ~= before[3] then return 0 end
  for i = 7, #ARGV, 5 do
    if redis.call('HEXISTS', prefix .. 'records', ARGV[i]) == 1 then return 0 end
  end
  shift = now[2] - before[2]
  new[2] = string.format('%d', new[2] + shift)
  head = table.concat(new)
end
-- At maxmemory, Redis refuses a script only if its first write needs memory. Deleting must still work.
if how ~= 'delete' and head ~= '' then redis.call('SET', KEYS[1], head) end
local function revs(name) return prefix .. 'revs:' .. string.sub(name, 1, string.find(name, '\\0', 1, true) - 1) end
for i = 7, 6 + deletions do
  local name = ARGV[i]
  redis.call('HDEL', prefix .. 'records', name)
  redis.call('HDEL', prefix .. 'vectors', name)
  redis.call('ZREM', prefix .. 'names', name)
  redis.call('ZREM', prefix .. 'expiries', name)
  redis.call('ZREM', revs(name), name)
end
for i = 7 + deletions, #ARGV, 5 do
  local name, rev = ARGV[i], ARGV[i + 2] + shift
  redis.call('HSET', prefix .. 'records', name, struct.pack('<i8', rev) .. ARGV[i + 1])
  redis.call('ZADD', prefix .. 'names', 0, name)
  redis.call('ZADD', revs(name), rev, name)
  redis.call('SADD', prefix .. 'spaces', revs(name))
  if ARGV[i + 3] ~= '' then redis.call('ZADD', prefix .. 'expiries', ARGV[i + 3], name) end
  if ARGV[i + 4] ~= '' then redis.call('HSET', prefix .. 'vectors', name, ARGV[i + 4]) end
end
enqueue(ARGV[4])
if head == '' then redis.call('DEL', KEYS[1]) else redis.call('SET', KEYS[1], head) end
return 1
"""
)
_ERASE = Script("""
for _, key in ipairs(redis.call('SMEMBERS', ARGV[1] .. 'spaces')) do redis.call('UNLINK', key) end
for _, key in ipairs({'head', 'records', 'vectors', 'names', 'expiries', 'spaces'}) do
  redis.call('UNLINK', ARGV[1] .. key)
end
""")


def name_of(record: Record) -> str:
    return f"{record.space}\0{record.collection}\0{record.id}"


def packed(record: Record) -> bytes:
    """The stored form without its rev, which a script puts in front."""
    expiry = record.expires_at
    header = _HEADER.pack(0, math.nan if expiry is None else expiry, len(record.terms))[8:]
    return header + record.terms + record.body.encode()


def _arguments(record: Record) -> tuple[Any, ...]:
    vector = b"" if record.vector is None else to_bytes(record.space, record.vector)
    return name_of(record), packed(record), record.rev, record.expires_at or "", vector


def _record(name: bytes, stored: bytes, vector: bytes) -> Record:
    space, collection, id = name.decode().split("\0")
    rev, expiry, size = _HEADER.unpack_from(stored)
    body_at = _HEADER.size + size
    return Record(
        space,
        collection,
        id,
        rev,
        stored[body_at:].decode(),
        None if math.isnan(expiry) else expiry,
        stored[_HEADER.size : body_at],
        from_bytes(space, vector) if vector else None,
    )


class RedisRecords(Additions):
    def __init__(self, client: RedisClient, timeout: float) -> None:
        self._client = client
        self._timeout = timeout

    def _script(self, script: Script, user: str, *args: Any) -> Any:
        prefix = user_prefix(user)
        return self._client.script(script, [f"{prefix}head"], (prefix, *args))

    def _read(self, user: str, how: str, vectors: bool, *args: Any) -> list[Record]:
        return [_record(*row) for row in self._script(_READ, user, how, int(vectors), *args)[1:]]

    def head(self, user: str) -> str | None:
        head = self._client.run(lambda redis: redis.get(f"{user_prefix(user)}head"))
        return head.decode() if head else None

    def get(self, user: str, space: str, collection: str, ids: Sequence[str], vectors: bool = False) -> list[Record]:
        return self._read(user, "get", vectors, *(f"{space}\0{collection}\0{id}" for id in ids))

    def scan(self, user: str, space: str, after: tuple[str, str], limit: int, vectors: bool = False) -> list[Record]:
        return self._read(user, "BYLEX", vectors, "names", f"({space}\0{after[0]}\0{after[1]}", f"({space}\1", limit)

    def changes(self, user: str, space: str, since: int, limit: int, vectors: bool = False) -> list[Record]:
        return self._read(user, "BYSCORE", vectors, f"revs:{space}", f"({since}", "+inf", limit)

    def expiring(self, user: str, limit: int) -> list[Record]:
        return self._read(user, "BYSCORE", False, "expiries", "-inf", "+inf", limit)

    def snapshot(self, user: str, keys: Sequence[Key]) -> tuple[str | None, list[Record]]:
        head, *rows = self._script(_READ, user, "get", 0, *map("\0".join, keys))
        return head.decode() or None, [_record(*row) for row in rows]

    def add(self, user: str, seen: str | None, commit: Commit) -> bool:
        return self._commit(user, seen, commit, "add")

    def transact(self, user: str, work: Callable[[Reader, str | None], tuple[Commit | None, T]]) -> T:
        deadline = time.monotonic() + self._timeout
        pause = 0.001
        while True:
            head = self.head(user)
            commit, result = work(self, head)
            if self.head(user) == head if commit is None else self._commit(user, head, commit):
                return result
            if time.monotonic() > deadline:
                raise Unavailable(f"Other writers kept changing this user's data for {self._timeout:g} s.")
            time.sleep(random.uniform(0, pause))
            pause = min(2 * pause, 0.05)

    def _commit(self, user: str, head: str | None, commit: Commit, how: str = "change") -> bool:
        how = "delete" if deletes_for_good(commit) else how
        deletes = [name_of(record) for record in commit.deletes]
        inserts = [argument for record in commit.inserts for argument in _arguments(record)]
        jobs = packed_jobs(user, commit.jobs)
        heads = (head or "", commit.head or "")
        return bool(self._script(_COMMIT, user, *heads, jobs, how, len(deletes), *deletes, *inserts))

    def erase(self, user: str) -> None:
        self._script(_ERASE, user)

    def users(self) -> list[str]:
        return users_with(self._client, "head")
