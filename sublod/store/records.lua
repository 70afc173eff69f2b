-- What jobs and datasets share. It stands before their own scripts, which add to `steps`.
--
-- sublod:KIND:ID         hash: the record, with its `owner`, its `entry` and its `once` key
-- sublod:listing:KIND:OWNER  sorted set, in order of text: "*:ENTRY" for each record, and
--                        "TAG:ENTRY" for one with a tag. An ENTRY is MICROSECONDS:ID:TAG
-- sublod:erasures        sorted set of the seconds at which data goes, and is to leave the disk
-- sublod:disk            the bytes that are free on Redis's disk, while they are few and known
-- sublod:once:KIND:KEY   "ID FINGERPRINT" of the request that an idempotency key first came with

local ONCE_SECONDS, DISK_MARGIN = 7 * 86400, 2 ^ 25
local clock = redis.call('TIME')
local now = clock[1] * 1000 + math.floor(clock[2] / 1000)
local steps = {}

local function key_of(kind, id) return 'sublod:' .. kind .. ':' .. id end

local function owner_of(kind, id) return redis.call('HGET', key_of(kind, id), 'owner') or 'default' end

-- Whether so many more bytes fit in a share of the memory, and twice on the disk, which must also
-- hold a rewrite of the whole log. At its hard limits, Redis could not even record a failure.
local function has_room(bytes, share)
  local memory = redis.pcall('INFO', 'memory')
  if type(memory) ~= 'string' then return true end
  local used, most = memory:match('used_memory:(%d+)') + bytes, tonumber(memory:match('maxmemory:(%d+)') or 0)
  local free = tonumber(redis.call('GET', 'sublod:disk'))
  if (most > 0 and used > share * most) or (free and free - bytes < used + DISK_MARGIN) then return false end
  if free then redis.call('DECRBY', 'sublod:disk', bytes) end
  return true
end

function steps.admit(bytes) return has_room(bytes, 0.75) end

local function erase_from_disk(in_seconds)
  local second = clock[1] + in_seconds
  redis.call('ZADD', 'sublod:erasures', second, second)
end

local function expire(key, seconds)
  redis.call('EXPIRE', key, seconds)
  erase_from_disk(seconds + 60 - (clock[1] + seconds) % 30) -- in batches, once it has surely gone
end

local function unlist(listing, entry)
  redis.call('ZREM', listing, '*:' .. entry, entry:match('[^:]*$') .. ':' .. entry)
end

-- Records that expire leave their entries behind, so each new one clears some of the oldest.
local function enlist(kind, id, owner, tag)
  local listing = key_of('listing:' .. kind, owner)
  for _, member in ipairs(redis.call('ZRANGE', listing, '(*:', '(*;', 'BYLEX', 'LIMIT', 0, 8)) do
    if redis.call('EXISTS', key_of(kind, member:match('^.:%d+:(%x+)'))) == 0 then
      unlist(listing, member:sub(3))
    end
  end
  local entry = string.format('%s%06d:%s:%s', clock[1], clock[2], id, tag)
  redis.call('ZADD', listing, 0, '*:' .. entry)
  if tag ~= '' then redis.call('ZADD', listing, 0, tag .. ':' .. entry) end
  redis.call('HSET', key_of(kind, id), 'owner', owner, 'created', now, 'entry', entry)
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
  if entry then unlist(key_of('listing:' .. kind, owner_of(kind, id)), entry) end
  erase_from_disk(0)
  local earlier = key and steps.earlier(kind, key)
  if earlier and earlier:match('^%x+') == id then redis.call('DEL', key_of('once:' .. kind, key)) end
  return redis.call('UNLINK', key_of(kind, id))
end

function steps.erased() erase_from_disk(0) end

