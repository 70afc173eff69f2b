"""The application, put together."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from fastapi import FastAPI
from fastapi_offline import FastAPIOffline

from app import bodies, problems
from app.access import GUARDED, Access
from app.backend import Shared
from app.body_limit import BodyLimit
from app.housekeeping import keep_house, watch_redis
from app.observing import Observing
from app.routes import datasets, health, jobs, mappings, outputs, page, pooling
from app.webhooks import Sender
from sublod import __version__
from sublod.settings import Settings

_DESCRIPTION = """Valid estimates from lab results that lie below a limit of detection.

Send a table to `POST /v1/datasets`, or inline with `POST /v1/jobs`. Add the header
`Prefer: wait=60` to hold the reply until the job ends, then follow its `links.result`.
"""


def create_app(settings: Settings) -> FastAPI:
    shared = Shared(settings)

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        chores = [shared.changes.listen(), watch_redis(shared), keep_house(shared)]
        chores += [Sender(shared).run()] if settings.webhook_allow else []
        tasks = [asyncio.create_task(chore) for chore in chores]
        yield
        for task in tasks:
            task.cancel()

    app = FastAPIOffline(
        title="sublod",
        version=__version__,
        description=_DESCRIPTION,
        lifespan=lifespan,
        redoc_url=None,
        responses=problems.RESPONSES,
        swagger_ui_parameters={"validatorUrl": None},
    )
    app.state.shared = shared
    app.add_middleware(BodyLimit, megabytes=settings.max_upload_mb)
    app.add_middleware(Access, shared=shared)
    app.add_middleware(Observing)
    problems.install(app)
    for resource in (datasets, mappings, jobs, outputs, pooling, health, page):
        app.include_router(resource.router)
    bodies.add_definitions(app)
    if settings.api_keys:
        document = app.openapi()
        document["components"]["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
        for path, operations in document["paths"].items():
            for operation in operations.values() if path.startswith(GUARDED) else ():
                operation["security"] = [{"key": []}]
    return app
