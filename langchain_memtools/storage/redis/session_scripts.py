"""The Lua scripts for conversations.

A conversation has a hash of its state, a sorted set of messages by seq, a hash of its turns, and a sorted set of seqs
for each indexed field. A message is the lines seq, turn, marks, author, turn id, key and body. Its marks are the time,
status, revised, id hash, UTC offset, aside and branch, joined by "|"; format 1 has only the time. The turns hash maps
a turn id to {turn, seqs by key}.
"""

from langchain_memtools.storage.contract import NEVER_EXPIRES, SAID
from langchain_memtools.storage.redis.client import Script
from langchain_memtools.storage.redis.queue import ENQUEUE

# KEYS[1] is the user's set of conversations, and ARGV[1] a member of it.
_PRELUDE = r"""
local FIELDS = {'epoch', 'last_seq', 'user_messages', 'edits', 'created_at', 'updated_at', 'expires_at', 'ttl'}
local INDEXED = {'id_hash', 'revised', 'aside'}
local recent = KEYS[1] .. '-by-time'
local state, messages, turns
local function open(name)
  state = KEYS[1] .. ':' .. name
  messages, turns = state .. ':messages', state .. ':turns'
end
local function all_keys()
  return {state, messages, turns, state .. ':id_hash', state .. ':revised', state .. ':aside'}
end
local function describe()
  local values = redis.call('HMGET', state, unpack(FIELDS))
  values[8] = values[8] or ''
  return values[1] and table.concat(values, '\n') or ''
end
local function expired(by)
  local at = tonumber(redis.call('HGET', state, 'expires_at'))
  return at ~= nil and at <= tonumber(by)
end
local function at(seq) return redis.call('ZRANGE', messages, seq, seq, 'BYSCORE')[1] end
local function is_aside(message) return string.find(message, '^%d+\n%d+\n[^\n]*|%d+|%d+\n') end
open(ARGV[1])
"""

_WRITING = (
    _PRELUDE
    + ENQUEUE
    + r"""
local function parse(message)
  local m = {}
  local marks, rest
  m.seq, m.turn, marks, m.author, m.turn_id, m.key, rest = string.match(
    message, '^' .. string.rep('([^\n]*)\n', 6) .. '()')
  m.body = string.sub(message, rest)
  if not string.find(marks, '|', 1, true) then marks = marks .. '|0|0||||' end
  m.at, m.status, m.revised, m.id_hash, m.offset, m.aside, m.branch = string.match(
    marks, '^' .. string.rep('([^|]*)|', 6) .. '(.*)$')
  return m
end
local function drop(seq)
  redis.call('ZREMRANGEBYSCORE', messages, seq, seq)
  for _, field in ipairs(INDEXED) do redis.call('ZREM', state .. ':' .. field, seq) end
end
local function put(m)
  local marks = table.concat({m.at, m.status, m.revised, m.id_hash, m.offset, m.aside, m.branch}, '|')
  redis.call('ZADD', messages, m.seq, table.concat({m.seq, m.turn, marks, m.author, m.turn_id, m.key, m.body}, '\n'))
  for _, field in ipairs(INDEXED) do
    if m[field] ~= '' and (field ~= 'revised' or m.revised ~= '0') then
      redis.call('ZADD', state .. ':' .. field, m[field], m.seq)
    end
  end
end
local function replace(m) drop(m.seq) put(m) end
local function expire_in(seconds)
  for _, key in ipairs(all_keys()) do
    if seconds then
      redis.call('PEXPIRE', key, string.format('%d', math.max(seconds, 0) * 1000 + 1))
    else
      redis.call('PERSIST', key)
    end
  end
end
-- Redis refuses a script at maxmemory only if its first write needs memory, so this comes before any deletion.
local function list(updated_at)
  redis.call('ZADD', recent, updated_at, ARGV[1])
  redis.call('SADD', KEYS[1], ARGV[1])
end
"""
)

APPEND = Script(
    _WRITING
    + f"local SAID, NEVER_EXPIRES = '{SAID}', {NEVER_EXPIRES}"
    + r"""
local batch = cjson.decode(ARGV[2])
local gone = expired(batch.now) or redis.call('EXISTS', state) == 0
if batch.epoch ~= '' and (gone or redis.call('HGET', state, 'epoch') ~= batch.epoch) then return {} end
list(batch.now)
if gone then
  redis.call('UNLINK', unpack(all_keys()))
  redis.call('HSET', state, 'epoch', batch.new_epoch, 'created_at', batch.now, 'edits', 0, 'last_seq', 0)
end
local last, ttl, expires_at, updated_at = unpack(
  redis.call('HMGET', state, 'last_seq', 'ttl', 'expires_at', 'updated_at'))
local first = last + 1
local stored = redis.call('HGET', turns, batch.turn_id)
local turn = stored and cjson.decode(stored) or {first, {}}

-- Only the first and the last of the turn's messages are read, unless the last is not yet said.
local earlier, lowest, highest = 0, math.huge, 0
for _, seq in pairs(turn[2]) do
  earlier, lowest, highest = earlier + 1, math.min(lowest, seq), math.max(highest, seq)
end
local aside, branch = '', ''
if earlier > 0 then
  local opening, closing = parse(at(lowest)), parse(at(highest))
  if opening.aside ~= '' then
    aside, branch = closing.aside, closing.branch
  end
  if closing.status ~= SAID and closing.status ~= batch.status then
    for _, seq in pairs(turn[2]) do
      local m = parse(at(seq))
      if m.status ~= SAID then
        m.status, m.revised = batch.status, batch.status == SAID and tostring(first) or m.revised
        replace(m)
      end
    end
  end
end

for i, draft in ipairs(batch.drafts) do
  local key, body, seq = draft[1], draft[3], first + i - 1
  if turn[2][key] then
    local m = parse(at(turn[2][key]))
    if m.body ~= body then
      m.body, m.id_hash, m.revised = body, draft[2], tostring(seq)
      replace(m)
    end
  else
    turn[2][key] = seq
    put({seq = seq, turn = batch.complete and seq or turn[1], at = batch.at, status = batch.status, revised = '0',
      id_hash = draft[2], offset = batch.offset, aside = aside, branch = branch, author = batch.author,
      turn_id = batch.turn_id, key = key, body = body})
  end
end
if next(turn[2]) then redis.call('HSET', turns, batch.turn_id, cjson.encode(turn)) end

ttl = batch.ttl ~= '' and batch.ttl or ttl or ''
local lifetime = tonumber(ttl) or tonumber(batch.default_ttl) or (tonumber(expires_at) and expires_at - updated_at)
if lifetime == NEVER_EXPIRES then lifetime = nil end
redis.call('HSET', state, 'last_seq', last + math.max(#batch.drafts, 1), 'updated_at', batch.now, 'ttl', ttl,
  'expires_at', lifetime and string.format('%.17g', batch.now + lifetime) or '')
redis.call('HINCRBY', state, 'user_messages', batch.user_messages)
if lifetime or tonumber(expires_at) then expire_in(lifetime) end
enqueue(ARGV[3])
return {describe(), earlier}
"""
)

REVISE = Script(
    _WRITING
    + r"""
local change = cjson.decode(ARGV[2])
local seen = redis.call('HMGET', state, 'epoch', 'last_seq', 'edits', 'summary')
if (seen[1] and table.concat(seen, '\n', 1, 3) or '') ~= change.seen then return 0 end
if #change.inserts > 0 or not seen[1] then list(change.state[6]) end
local edited = {}
local function turn_of(m)
  edited[m.turn_id] = edited[m.turn_id]
    or cjson.decode(redis.call('HGET', turns, m.turn_id) or cjson.encode({tonumber(m.turn), {}}))
  return edited[m.turn_id][2]
end
for _, seq in ipairs(change.deletes) do
  local message = at(seq)
  if message then
    local m = parse(message)
    turn_of(m)[m.key] = nil
    drop(seq)
  end
end
for _, update in ipairs(change.updates) do
  local message = at(update[1])
  if message then
    local m = parse(message)
    m.revised, m.aside, m.branch, m.id_hash, m.status = unpack(update, 2)
    replace(m)
  end
end
for _, message in ipairs(change.inserts) do
  local m = parse(message)
  turn_of(m)[m.key] = tonumber(m.seq)
  put(m)
end
for turn_id, turn in pairs(edited) do
  redis.call('HDEL', turns, turn_id)
  if next(turn[2]) then redis.call('HSET', turns, turn_id, cjson.encode(turn)) end
end
for i, field in ipairs(FIELDS) do redis.call('HSET', state, field, change.state[i]) end
if seen[4] ~= change.summary then redis.call('HDEL', state, 'summary') end
expire_in(tonumber(change.lifetime))
enqueue(ARGV[3])
return 1
"""
)

# ARGV goes on in threes: a seq, the body expected there, and the body to put in its place.
REWRITE = Script(
    _WRITING
    + """
for i = 2, #ARGV, 3 do
  local message = at(ARGV[i])
  if message and parse(message).body == ARGV[i + 1] then
    -- Added before the old one goes: a set that became empty would lose its expiry.
    redis.call('ZADD', messages, ARGV[i], string.sub(message, 1, #message - #ARGV[i + 1]) .. ARGV[i + 2])
    redis.call('ZREM', messages, message)
  end
end
"""
)

READ = Script(
    _PRELUDE
    + """
local last = tonumber(ARGV[2]) or tonumber(redis.call('HGET', state, 'last_seq')) or 0
local found = redis.call('ZRANGE', messages, last - ARGV[3] + 1, last, 'BYSCORE')
if ARGV[4] == '0' and redis.call('EXISTS', state .. ':aside') == 1 then
  local current = {}
  for _, message in ipairs(found) do
    if not is_aside(message) then current[#current + 1] = message end
  end
  found = current
end
found[#found + 1] = describe()
return found
"""
)

READ_ON = Script(
    _PRELUDE
    + """
local found, through, room = {}, ARGV[2] + ARGV[3], tonumber(ARGV[4])
for seq = ARGV[2] + 1, math.min(through, tonumber(redis.call('HGET', state, 'last_seq')) or 0) do
  local message = at(seq)
  if message then
    found[#found + 1], room = message, room - #message
    if room <= 0 then through = seq break end
  end
end
return {describe(), through, found}
"""
)

CURRENT_SEQS = Script(
    _PRELUDE
    + """
local seqs = {}
for seq = 1, tonumber(redis.call('HGET', state, 'last_seq')) or 0 do
  if redis.call('ZCOUNT', messages, seq, seq) == 1 then seqs[#seqs + 1] = seq end
end
return {describe(), seqs, redis.call('ZRANGE', state .. ':aside', 0, -1)}
"""
)

NOTES = Script(
    _PRELUDE
    + """
local found = {}
for i = 2, #ARGV do
  open(ARGV[i])
  found[i - 1] = redis.call('HGET', state, ARGV[1]) or ''
end
return found
"""
)

ERASE = Script(
    _PRELUDE
    + """
local counts = {}
for i, name in ipairs(ARGV) do
  open(name)
  counts[i] = redis.call('ZCARD', messages)
  redis.call('UNLINK', unpack(all_keys()))
  redis.call('ZREM', recent, name)
  redis.call('SREM', KEYS[1], name)
end
return counts
"""
)

FIND = Script(
    _PRELUDE
    + """
local found = {}
for i, seq in ipairs(redis.call('ZRANGE', state .. ':' .. ARGV[2], ARGV[3], ARGV[4], 'BYSCORE')) do
  found[i] = at(seq)
end
return found
"""
)

PICK = Script(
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

SWAP_NOTE = Script(
    _PRELUDE
    + """
local seen = redis.call('HMGET', state, 'epoch', 'edits', ARGV[2])
if seen[1] ~= ARGV[3] or seen[2] ~= ARGV[4] or (seen[3] or '') ~= ARGV[5] then return 0 end
redis.call('HSET', state, ARGV[2], ARGV[6])
return 1
"""
)

DELETE = Script(
    _PRELUDE
    + ENQUEUE
    + """
if ARGV[3] and redis.call('EXISTS', state) == 1 and not expired(ARGV[3]) then return end
redis.call('UNLINK', unpack(all_keys()))
redis.call('ZREM', recent, ARGV[1])
if redis.call('SREM', KEYS[1], ARGV[1]) == 1 then enqueue(ARGV[2]) end
"""
)

RECENT = Script(
    _PRELUDE
    + """
local before, limit, now = tonumber(ARGV[2]), tonumber(ARGV[3]), ARGV[4]
-- Format 1 kept no order, so a user's first listing makes it.
if redis.call('ZCARD', recent) < redis.call('SCARD', KEYS[1]) then
  for _, name in ipairs(redis.call('SMEMBERS', KEYS[1])) do
    redis.call('ZADD', recent, redis.call('HGET', KEYS[1] .. ':' .. name, 'updated_at') or 0, name)
  end
end
local function last_message()
  local place = 0
  repeat
    place = place - 1
    local message = redis.call('ZRANGE', messages, place, place)[1]
    if message and not is_aside(message) then return message end
  until not message
  return ''
end
-- Those written at the very time of `before` are in falling order of name, and come after it only if it is among them.
local place = redis.call('ZCOUNT', recent, '(' .. ARGV[2], '+inf')
if tonumber(redis.call('ZSCORE', recent, ARGV[1])) == before then
  place = redis.call('ZREVRANK', recent, ARGV[1]) + 1
else
  place = place + redis.call('ZCOUNT', recent, ARGV[2], ARGV[2])
end
local found = {}
while #found < limit do
  local name = redis.call('ZRANGE', recent, place, place, 'REV')[1]
  if not name then break end
  open(name)
  if redis.call('EXISTS', state) == 1 and not expired(now) then
    found[#found + 1] = {name, describe(), redis.call('HGET', state, 'details') or '', last_message()}
  end
  place = place + 1
end
return found
"""
)
