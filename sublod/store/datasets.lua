-- Every change to a dataset, whose blobs are uploaded into its record beforehand.

-- Returns what `earlier` does, if another request with the key got here first.
function steps.create(id, owner, key, fingerprint, retention, n_rows, n_columns)
  local record, earlier = key_of('dataset', id), steps.earlier('dataset', key)
  if earlier then
    redis.call('UNLINK', record)
    return earlier
  end
  redis.call('HSET', record, 'n_rows', n_rows, 'n_columns', n_columns)
  enlist('dataset', id, owner, '')
  remember('dataset', id, key, fingerprint)
  if tonumber(retention) > 0 then expire(record, retention) else redis.call('PERSIST', record) end
  return false
end

function steps.remove(id) return erase('dataset', id) end
