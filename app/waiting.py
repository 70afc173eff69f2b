"""Following a job as it changes: for `Prefer: wait`, and for server-sent events."""

import asyncio
import re
import time
from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress
from typing import Annotated

from fastapi import Header, Response

from app.backend import Backend
from sublod import limits
from sublod.schemas.jobs import TABLES, Job

Prefer = Annotated[
    str | None,
    Header(
        description="`wait=N` holds the reply until the job ends or N seconds pass "
        f"({limits.WAIT_SECONDS} at most).",
        examples=["wait=30"],
    ),
]

_WAIT = re.compile(r'(?:^|[,;])\s*wait\s*=\s*"?([0-9]{1,12})', re.IGNORECASE)
_RE_READ_SECONDS = 1.0


def with_links(job: Job) -> Job:
    names = ["events"]
    if job.status not in ("failed", "dismissed"):
        names += ["result", "report", "estimates", "workbook", *TABLES.get(job.kind, ())]
    here = f"/v1/jobs/{job.id}"
    job.links = {"self": here} | {name: f"{here}/{name}" for name in names}
    return job


async def follow(backend: Backend, id: str, seconds: float) -> AsyncGenerator[Job]:
    """The job now, then again whenever it may have changed, until it ends or time is up."""
    deadline = time.monotonic() + seconds
    with backend.shared.changes.watch(id) as changed:
        while True:
            changed.clear()
            job = await backend.jobs.poll(backend.shared.reader, id)
            yield with_links(job)
            left = deadline - time.monotonic()
            if job.ended or left <= 0:
                return
            with suppress(TimeoutError):
                await asyncio.wait_for(changed.wait(), min(left, _RE_READ_SECONDS))


async def wait_for(backend: Backend, id: str, prefer: str | None, response: Response) -> Job:
    if not (asked := _WAIT.search(prefer or "")):
        return with_links(await backend.jobs.poll(backend.shared.reader, id))
    seconds = min(int(asked[1]), limits.WAIT_SECONDS)
    response.headers["Preference-Applied"] = f"wait={seconds}"
    async with aclosing(follow(backend, id, seconds)) as states:
        return [job async for job in states][-1]
