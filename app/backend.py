"""The stores and the queue, as one dependency of the routes."""

from typing import Annotated

from fastapi import Depends, Request

from sublod.settings import DEFAULT_OWNER, Settings
from sublod.store.changes import Changes
from sublod.store.connection import connect
from sublod.store.datasets import Datasets
from sublod.store.jobs import Jobs
from sublod.store.mappings import Mappings
from sublod.store.queue import make_celery
from sublod.store.reader import Reader

_PATIENCE_SECONDS = 1.6  # so that a client hears within two that Redis is away


class Shared:
    """What one API process has once."""

    def __init__(self, settings: Settings) -> None:
        url, self.settings = settings.redis_url, settings
        self.redis = connect(url, _PATIENCE_SECONDS)
        self.reader = Reader(url, _PATIENCE_SECONDS)
        self.changes, self.celery = Changes(url), make_celery(url, _PATIENCE_SECONDS)
        self.redis_is_away = False
        owners = settings.owners.values() or [DEFAULT_OWNER]
        self.backends = {owner: Backend(self, owner) for owner in owners}


class Backend:
    """What one owner may see. Routes get nothing else."""

    def __init__(self, shared: Shared, owner: str) -> None:
        self.shared, self.settings, self.owner = shared, shared.settings, owner
        self.datasets = Datasets(shared.redis, shared.settings, owner)
        self.jobs = Jobs(shared.redis, shared.settings, owner)
        self.mappings = Mappings(shared.redis, owner)


async def _backend(request: Request) -> Backend:
    backend: Backend = request.scope["state"]["backend"]  # set by app.access
    return backend


UsesBackend = Annotated[Backend, Depends(_backend)]
