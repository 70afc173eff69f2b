"""The stores and the queue, as one dependency of the routes."""

from typing import Annotated

from fastapi import Depends, Request

from sublod.settings import Settings
from sublod.store.changes import Changes
from sublod.store.connection import connect
from sublod.store.datasets import Datasets
from sublod.store.jobs import Jobs
from sublod.store.mappings import Mappings
from sublod.store.queue import make_celery


class Backend:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.redis = redis = connect(settings.redis_url)
        self.datasets = Datasets(redis, settings.retention_seconds)
        self.jobs = Jobs(redis, settings.retention_seconds)
        self.mappings = Mappings(redis)
        self.changes = Changes(settings.redis_url)
        self.celery = make_celery(settings.redis_url)


async def _backend(request: Request) -> Backend:
    backend: Backend = request.app.state.backend
    return backend


UsesBackend = Annotated[Backend, Depends(_backend)]
