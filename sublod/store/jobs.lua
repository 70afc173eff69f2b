-- Every change to a job, each as one atomic step. ARGV is the step's name, then its arguments.
--
-- sublod:job:ID          hash: the record, and for each unit of the current stage its state:UNIT
--                        (queued, running, done), attempt:UNIT, lost:UNIT and progress:UNIT
-- sublod:data:ID         hash of blobs: the inputs, and later the outputs
-- sublod:stage:ID:N      hash of blobs: what stage N split into, and the parts that came back
-- sublod:active:OWNER    set of the jobs that have not ended
-- sublod:units:LANE      list: Celery's queue
-- sublod:queued:LANE     sorted set of ID/UNIT, by the time at which it was last sent
-- sublod:taken:LANE      the latest such time of a unit that a worker has taken
-- sublod:leases          sorted set of ID/UNIT, by the time at which its lease runs out
-- sublod:swept           the time of the last sweep
-- sublod:webhooks        sorted set of ID, by the time at which its webhook is next to be sent
-- sublod:counts          hash of totals, for the metrics
--
-- A unit is "N", which starts or merges into stage N, or "N.I", which is task I of stage N.
-- A LANE is "small" or "large", and a message is ID/UNIT/LANE.

local LEASES, WEBHOOKS, LANES = 'sublod:leases', 'sublod:webhooks', { 'small', 'large' }
local SMALL_JOB_MS = 5000 -- of computing, after which a job is no longer small

local function record(id) return key_of('job', id) end
local function data(id) return 'sublod:data:' .. id end
local function stage(id, n) return 'sublod:stage:' .. id .. ':' .. n end
local function get(id, field) return redis.call('HGET', record(id), field) end
local function set(id, ...) redis.call('HSET', record(id), ...) end
local function announce(id) redis.call('PUBLISH', 'sublod:changed', id) end

local function active(id)
  local status = get(id, 'status')
  return status == 'accepted' or status == 'running'
end

-- The fence: only the latest attempt at a unit may write.
local function holds(id, unit, attempt)
  return get(id, 'state:' .. unit) == 'running' and get(id, 'attempt:' .. unit) == attempt
end

local function count(name, by) redis.call('HINCRBY', 'sublod:counts', name, by or 1) end
local function lane_of(id) return get(id, 'lane') or 'large' end

local function dequeue(id, unit)
  redis.call('ZREM', LEASES, id .. '/' .. unit)
  for _, lane in ipairs(LANES) do redis.call('ZREM', key_of('queued', lane), id .. '/' .. unit) end
end

local function enqueue(id, unit)
  set(id, 'state:' .. unit, 'queued')
  dequeue(id, unit)
  redis.call('ZADD', key_of('queued', lane_of(id)), now, id .. '/' .. unit)
  return id .. '/' .. unit .. '/' .. lane_of(id)
end

local function forget_units(id)
  for _, field in ipairs(redis.call('HKEYS', record(id))) do
    local unit = field:match('^state:(.*)')
    if unit then
      dequeue(id, unit)
      redis.call('HDEL', record(id), field, 'attempt:' .. unit, 'lost:' .. unit, 'progress:' .. unit)
    end
  end
end

local function finish(id, status)
  local n, retention = tonumber(get(id, 'stage')), tonumber(get(id, 'retention'))
  forget_units(id)
  redis.call('UNLINK', stage(id, n), stage(id, n + 1))
  if status ~= 'successful' then redis.call('UNLINK', data(id)) end
  set(id, 'status', status, 'finished', now)
  redis.call('SREM', key_of('active', owner_of('job', id)), id)
  count('jobs ' .. get(id, 'kind') .. ' ' .. status)
  count('job_milliseconds ' .. get(id, 'kind') .. ' ' .. status, now - get(id, 'created'))
  if get(id, 'webhook') then redis.call('ZADD', WEBHOOKS, now, id) end
  if retention > 0 then
    expire(record(id), retention)
    expire(data(id), retention)
  end
  announce(id)
  return {}
end

local function fail(id, problem)
  set(id, 'error', problem)
  return finish(id, 'failed')
end

-- The rest of the arguments are fields of the record. Returns the units to send; or what `earlier`
-- does, if another request with the key got here first; or 0, if the owner has `most` jobs waiting.
function steps.create(id, owner, most, key, fingerprint, tag, ...)
  local earlier = steps.earlier('job', key)
  if earlier or redis.call('SCARD', key_of('active', owner)) >= tonumber(most) then
    redis.call('UNLINK', data(id))
    return earlier or 0
  end
  set(id, 'status', 'accepted', 'progress', 0, 'stage', -1, ...)
  enlist('job', id, owner, tag)
  remember('job', id, key, fingerprint)
  redis.call('SADD', key_of('active', owner), id)
  redis.call('PERSIST', data(id))
  return { enqueue(id, '0') }
end

-- Returns the attempt number and the job's kind, or nothing if the unit is not waiting.
function steps.claim(id, unit, lane, lease)
  local sent = redis.call('ZSCORE', key_of('queued', lane), id .. '/' .. unit)
  if not sent then return nil end
  local taken = key_of('taken', lane)
  if tonumber(sent) > tonumber(redis.call('GET', taken) or 0) then redis.call('SET', taken, sent) end
  dequeue(id, unit)
  redis.call('ZADD', LEASES, now + lease, id .. '/' .. unit)
  set(id, 'state:' .. unit, 'running', 'status', 'running')
  announce(id)
  return { redis.call('HINCRBY', record(id), 'attempt:' .. unit, 1), get(id, 'kind') }
end

-- A task reports its own share done. Any other unit reports the whole job's.
local function report(id, unit, done)
  local progress = tonumber(done)
  if unit:find('.', 1, true) then
    set(id, 'progress:' .. unit, done)
    local tasks, sum, n = tonumber(get(id, 'tasks')), 0, get(id, 'stage')
    for i = 0, tasks - 1 do sum = sum + (get(id, 'progress:' .. n .. '.' .. i) or 0) end
    progress = get(id, 'from') + (get(id, 'to') - get(id, 'from')) * sum / tasks
  end
  if progress > tonumber(get(id, 'progress')) then
    set(id, 'progress', math.min(progress, 0.99))
    announce(id)
  end
end

-- Returns 0 if the lease is gone, 2 if small units are waiting, and 1 otherwise.
function steps.renew(id, unit, attempt, lease, done, spent, out_of_time)
  if not holds(id, unit, attempt) then return 0 end
  if redis.call('HINCRBY', record(id), 'spent', spent) > tonumber(get(id, 'budget') or math.huge) then
    fail(id, out_of_time)
    return 0
  end
  redis.call('ZADD', LEASES, now + lease, id .. '/' .. unit)
  report(id, unit, done)
  return 1 + redis.call('EXISTS', key_of('queued', 'small'))
end

function steps.put(id, unit, attempt, full, key, field, value)
  if not holds(id, unit, attempt) then return end
  if has_room(#value, 0.9) then redis.call('HSET', key, field, value) else fail(id, full) end
end

-- The steps that end a unit return the units that are now to be sent.

function steps.split(id, unit, attempt, lane, tasks, from, to)
  if not holds(id, unit, attempt) then return {} end
  forget_units(id)
  count('units done')
  redis.call('UNLINK', stage(id, unit - 1))
  set(id, 'stage', unit, 'tasks', tasks, 'waiting', tasks, 'from', from, 'to', to)
  if lane == 'large' or tonumber(get(id, 'spent') or 0) > SMALL_JOB_MS then set(id, 'lane', 'large') end
  local units = {}
  for i = 0, tasks - 1 do table.insert(units, enqueue(id, unit .. '.' .. i)) end
  return units
end

function steps.part(id, unit, attempt)
  if not holds(id, unit, attempt) then return {} end
  set(id, 'state:' .. unit, 'done')
  report(id, unit, 1)
  count('units done')
  redis.call('ZREM', LEASES, id .. '/' .. unit)
  if redis.call('HINCRBY', record(id), 'waiting', -1) > 0 then return {} end
  return { enqueue(id, tostring(get(id, 'stage') + 1)) }
end

function steps.succeed(id, unit, attempt)
  if not holds(id, unit, attempt) then return {} end
  set(id, 'progress', 1)
  count('units done')
  return finish(id, 'successful')
end

function steps.fail(id, unit, attempt, problem)
  if not holds(id, unit, attempt) then return {} end
  return fail(id, problem)
end

function steps.retry(id, unit, attempt, most, problem)
  if not holds(id, unit, attempt) then return {} end
  count('units lost')
  if redis.call('HINCRBY', record(id), 'lost:' .. unit, 1) >= tonumber(most) then return fail(id, problem) end
  return { enqueue(id, unit) }
end

-- A worker hands a unit back, through no fault of the unit's.
function steps.release(id, unit, attempt, lane)
  if not holds(id, unit, attempt) then return {} end
  count('units released')
  set(id, 'lane', lane)
  return { enqueue(id, unit) }
end

-- For a job that no worker holds.
function steps.abandon(id, problem)
  if active(id) then fail(id, problem) end
end

-- Units whose lease ran out, and units whose message is lost. A broker's queue is first in,
-- first out, so a message is lost if the queue is empty or a later one has been taken.
function steps.sweep(lease, most, problem)
  if redis.call('EXISTS', LEASES, key_of('queued', 'small'), key_of('queued', 'large')) == 0 then return {} end
  local units, last = {}, redis.call('SET', 'sublod:swept', now, 'GET')
  -- After a pause, as when Redis was away, living workers first get the time to renew.
  local paused = now - (last or 0) > math.max(lease / 2, 1000)
  for _, member in ipairs(redis.call('ZRANGE', LEASES, '-inf', now, 'BYSCORE')) do
    local id, unit = member:match('(.*)/(.*)')
    if paused then
      redis.call('ZADD', LEASES, now + math.min(lease, 2000), member)
    else
      redis.call('ZREM', LEASES, member)
      units[#units + 1] = steps.retry(id, unit, get(id, 'attempt:' .. unit), most, problem)[1]
    end
  end
  for _, lane in ipairs(LANES) do
    local queued, before = key_of('queued', lane), now - lease / 3
    if redis.call('LLEN', key_of('units', lane)) > 0 then
      before = math.min(before, (redis.call('GET', key_of('taken', lane)) or 0) - 1)
    end
    for _, member in ipairs(redis.call('ZRANGE', queued, '-inf', before, 'BYSCORE')) do
      redis.call('ZADD', queued, now, member)
      table.insert(units, member .. '/' .. lane)
    end
  end
  return units
end

function steps.dismiss(id)
  if not active(id) then return 0 end
  finish(id, 'dismissed')
  return 1
end

function steps.remove(id)
  if active(id) then return 0 end
  redis.call('ZREM', WEBHOOKS, id)
  redis.call('UNLINK', data(id))
  return erase('job', id)
end

-- The jobs whose webhook is due. Should their sender die, they are due again after `lease`.
function steps.due(most, lease)
  local ids = {}
  for _, id in ipairs(redis.call('ZRANGE', WEBHOOKS, '-inf', now, 'BYSCORE', 'LIMIT', 0, most)) do
    if get(id, 'webhook') then
      redis.call('ZADD', WEBHOOKS, now + lease, id)
      table.insert(ids, id)
    else
      redis.call('ZREM', WEBHOOKS, id)
    end
  end
  return ids
end

-- With a negative delay, there is no further attempt.
function steps.attempted(id, delivery, delay)
  if not redis.call('ZSCORE', WEBHOOKS, id) or not get(id, 'webhook') then return end
  set(id, 'webhook', delivery)
  if tonumber(delay) < 0 then
    redis.call('ZREM', WEBHOOKS, id)
  else
    redis.call('ZADD', WEBHOOKS, now + delay, id)
  end
end
