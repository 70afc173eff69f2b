-- What jobs and datasets share. It stands before their own scripts, which add to `steps`.
--
-- sublod:KIND:ID         hash: the record, with its `entry` in the listing and its `once` key
-- sublod:listing:KIND    sorted set, in order of text: "*:ENTRY" for each record, and "TAG:ENTRY"
--                        for one with a tag. An ENTRY is MICROSECONDS:ID:TAG
-- sublod:once:KIND:KEY   "ID FINGERPRINT" of the request that an idempotency key first came with

local ONCE_SECONDS = 7 * 86400
local clock = redis.call('TIME')
local now = clock[1] * 1000 + math.floor(clock[2] / 1000)
local steps = {}

local function key_of(kind, id) return 'sublod:' .. kind .. ':' .. id end

local function unlist(kind, entry)
  redis.call('ZREM', key_of('listing', kind), '*:' .. entry, entry:match('[^:]*$') .. ':' .. entry)
end

-- Records that expire leave their entries behind, so each new one clears some of the oldest.
local function enlist(kind, id, tag)
  local listing = key_of('listing', kind)
  for _, member in ipairs(redis.call('ZRANGE', listing, '(*:', '(*;', 'BYLEX', 'LIMIT', 0, 8)) do
    if redis.call('EXISTS', key_of(kind, member:match('^.:%d+:(%x+)'))) == 0 then
      unlist(kind, member:sub(3))
    end
  end
  local entry = string.format('%s%06d:%s:%s', clock[1], clock[2], id, tag)
  redis.call('ZADD', listing, 0, '*:' .. entry)
  if tag ~= '' then redis.call('ZADD', listing, 0, tag .. ':' .. entry) end
  redis.call('HSET', key_of(kind, id), 'created', now, 'entry', entry)
end

-- The id and the fingerprint that a key stands for, while that record exists.
function steps.earlier(kind, key)
  local found = key ~= '' and redis.call('GET', key_of('once:' .. kind, key))
  if found and redis.call('EXISTS', key_of(kind, found:match('^%x+'))) == 1 then return found end
  return false
end

local function remember(kind, id, key, fingerprint)
  if key == '' then return end
  redis.call('SET', key_of('once:' .. kind, key), id .. ' ' .. fingerprint, 'EX', ONCE_SECONDS)
  redis.call('HSET', key_of(kind, id), 'once', key)
end

local function erase(kind, id)
  local entry, key = unpack(redis.call('HMGET', key_of(kind, id), 'entry', 'once'))
  if entry then unlist(kind, entry) end
  local earlier = key and steps.earlier(kind, key)
  if earlier and earlier:match('^%x+') == id then redis.call('DEL', key_of('once:' .. kind, key)) end
  return redis.call('UNLINK', key_of(kind, id))
end

