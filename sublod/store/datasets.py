"""Stored datasets. Each is one hash, with the blobs `summary` and `table`."""

import uuid

from redis import Redis

from sublod.codec import pack, unpack
from sublod.schemas.datasets import Dataset
from sublod.store import blobs
from sublod.store.connection import NotFoundError
from sublod.tables.table import Table, summarise


class Datasets:
    def __init__(self, redis: Redis, retention_seconds: int | None) -> None:
        self.redis, self.retention_seconds = redis, retention_seconds

    def add(self, table: Table) -> Dataset:
        columns = [summarise(column) for column in table.columns]
        dataset = Dataset(
            id=uuid.uuid4().hex, n_rows=table.n_rows, columns=columns, notices=table.notices
        )
        key = _key(dataset.id)
        blobs.upload(self.redis, key, {"table": pack(table), "summary": pack(dataset)})
        if self.retention_seconds:
            self.redis.expire(key, self.retention_seconds)
        else:
            self.redis.persist(key)
        return dataset

    def summary(self, id: str) -> Dataset:
        return unpack(Dataset, self._read(id, "summary"))

    def table(self, id: str) -> Table:
        return unpack(Table, self._read(id, "table"))

    def delete(self, id: str) -> None:
        if not self.redis.unlink(_key(id)):
            raise _not_found(id)

    def _read(self, id: str, name: str) -> bytes:
        if (data := blobs.read(self.redis, _key(id), name)) is None:
            raise _not_found(id)
        return data


def _key(id: str) -> str:
    return f"sublod:dataset:{id}"


def _not_found(id: str) -> NotFoundError:
    return NotFoundError(f"There is no dataset {id}.")
