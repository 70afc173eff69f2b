"""Stored datasets. Each is one hash, with the blobs `summary` and `table`."""

import uuid
from collections.abc import Iterator

from redis import Redis

from sublod.codec import pack, unpack
from sublod.errors import NotFoundError
from sublod.schemas.datasets import Dataset, DatasetEntry
from sublod.settings import DEFAULT_OWNER, Settings
from sublod.store import blobs
from sublod.store.records import Once, moment, newest_first, owner_of, require_room, script
from sublod.tables.table import Table, summarise

_LISTED = ("created", "n_rows", "n_columns")


class Datasets:
    """One owner's. Another's dataset is not found."""

    def __init__(self, redis: Redis, settings: Settings, owner: str = DEFAULT_OWNER) -> None:
        self.redis, self.retention_seconds, self.owner = redis, settings.retention_seconds, owner
        self._step = script(redis, "datasets")

    def earlier(self, once: Once) -> Dataset | None:
        id = once.key and once.settle(self._step(args=["earlier", "dataset", once.key]))
        return self.summary(id) if id else None

    def add(self, table: Table, once: Once | None = None) -> Dataset:
        """Or the key's earlier dataset."""
        id, once = uuid.uuid4().hex, once or Once()
        columns = [summarise(column) for column in table.columns]
        dataset = Dataset(id=id, n_rows=table.n_rows, columns=columns, notices=table.notices)
        parts = {"table": pack(table), "summary": pack(dataset)}
        require_room(self._step, parts)
        blobs.upload(self.redis, _key(id), parts)
        facts = self.retention_seconds or 0, table.n_rows, len(columns)
        earlier = once.settle(
            self._step(args=["create", id, self.owner, once.key, once.fingerprint, *facts])
        )
        return self.summary(earlier) if earlier else dataset

    def newest_first(self, cursor: str | None) -> Iterator[tuple[str, DatasetEntry]]:
        """Each with the cursor that continues after it."""
        for own, id, record in newest_first(self.redis, "dataset", self.owner, _LISTED, cursor):
            yield (
                own,
                DatasetEntry.model_validate(
                    record | {"id": id, "created": moment(record["created"])}
                ),
            )

    def summary(self, id: str) -> Dataset:
        return unpack(Dataset, self._read(id, "summary"))

    def table(self, id: str) -> Table:
        return unpack(Table, self._read(id, "table"))

    def delete(self, id: str) -> None:
        if not self._is_own(id) or not self._step(args=["remove", id]):
            raise _not_found(id)

    def _is_own(self, id: str) -> bool:
        return owner_of(self.redis, _key(id)) == self.owner

    def _read(self, id: str, name: str) -> bytes:
        if not self._is_own(id) or (data := blobs.read(self.redis, _key(id), name)) is None:
            raise _not_found(id)
        return data


def _key(id: str) -> str:
    return f"sublod:dataset:{id}"


def _not_found(id: str) -> NotFoundError:
    return NotFoundError(f"There is no dataset {id}.")
