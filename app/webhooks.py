"""Telling a client that its job has ended, by the Standard Webhooks scheme."""

import asyncio
import json
import random
import re
import ssl
from contextlib import suppress
from datetime import UTC, datetime

import httpx
from fastapi.concurrency import run_in_threadpool
from redis.exceptions import RedisError
from standardwebhooks.webhooks import Webhook

from app.backend import Shared
from app.waiting import with_links
from sublod.errors import InputError
from sublod.schemas.jobs import Delivery, Job
from sublod.settings import Settings
from sublod.store.jobs import Deliveries

DELAYS = (1, 5, 30, 300, 1800, 7200, 18_000, 36_000, 50_400, 72_000, 86_400)  # seconds
_TIMEOUT_SECONDS = 15
_POLL_SECONDS = 0.2
_AT_ONCE = 32
# With these, a receiver might resolve the path to one outside the allowed folder.
_ESCAPES = re.compile(r"(?i)%2[e5f]|%5c|\\|/\.\.")


def require_allowed(address: str, settings: Settings) -> httpx.URL:
    """The URL is parsed once, by the client that will send to it."""
    with suppress(httpx.InvalidURL, UnicodeError):
        url = httpx.URL(address)
        path = url.raw_path.decode().partition("?")[0]
        for allowed in map(httpx.URL, map(str, settings.webhook_allow)):
            same_server = (url.scheme, url.netloc) == (allowed.scheme, allowed.netloc)
            inside = f"{path}/".startswith(allowed.raw_path.decode().rstrip("/") + "/")
            if same_server and inside and not url.userinfo and not _ESCAPES.search(path):
                return url
    message = "The operator has not allowed this destination, under SUBLOD_WEBHOOK_ALLOW."
    raise InputError("webhook_not_allowed", message, field="webhook")


class Sender:
    """What is due is kept in Redis, so any API process may send it, at least once."""

    def __init__(self, shared: Shared) -> None:
        self.deliveries, self.settings = Deliveries(shared.redis), shared.settings
        self.signers = [Webhook(secret) for secret in shared.settings.webhook_secret]
        self.client = httpx.AsyncClient(
            follow_redirects=False,
            trust_env=False,
            timeout=None,
            verify=ssl.create_default_context(),  # the system's, to which a lab may add
        )

    async def run(self) -> None:
        sending: set[asyncio.Task[None]] = set()
        while True:
            sending = {task for task in sending if not task.done()}
            with suppress(RedisError):
                room, lease = _AT_ONCE - len(sending), 2 * _TIMEOUT_SECONDS
                due = await run_in_threadpool(self.deliveries.due, room, lease)
                sending |= {asyncio.create_task(self._deliver(with_links(job))) for job in due}
            await asyncio.sleep(_POLL_SECONDS)

    async def _deliver(self, job: Job) -> None:
        with suppress(RedisError):
            assert job.webhook
            error, wait = await self._attempt(job, job.webhook.url)
            done = job.webhook.attempts
            delay = None
            if error and wait is not None and done < len(DELAYS):
                delay = max(wait, DELAYS[done] * random.uniform(1, 1.2))
            delivery = Delivery(url=job.webhook.url, attempts=done + 1, error=error)
            delivery.status = "pending" if delay else "failed" if error else "delivered"
            await run_in_threadpool(self.deliveries.record_attempt, job.id, delivery, delay)

    async def _attempt(self, job: Job, address: str) -> tuple[str | None, float | None]:
        """What went wrong, and the least wait before another attempt. None: make no other."""
        data = job.model_dump(mode="json", exclude={"webhook"})
        body = json.dumps(
            {"type": f"job.{job.status}", "timestamp": data["finished"], "data": data}
        )
        id, now = f"msg_{job.id}", datetime.now(UTC)
        headers = {
            "content-type": "application/json",
            "webhook-id": id,
            "webhook-timestamp": str(int(now.timestamp())),
            "webhook-signature": " ".join(signer.sign(id, now, body) for signer in self.signers),
        }
        try:
            url = require_allowed(address, self.settings)  # the list may have changed since
            request = httpx.Request("POST", url, content=body, headers=headers)  # with no cookies
            async with asyncio.timeout(_TIMEOUT_SECONDS):
                reply = await self.client.send(request, stream=True)
                await reply.aclose()  # its body is never read
        except InputError as error:
            return str(error), None
        except (httpx.HTTPError, httpx.InvalidURL, TimeoutError) as error:
            return f"No answer: {type(error).__name__}.", 0
        asked = reply.headers.get("retry-after", "")[:9]
        wait = min(int(asked), DELAYS[-1]) if asked.isdecimal() else 0
        problem = None if reply.is_success else f"The answer was {reply.status_code}."
        return problem, None if reply.status_code == httpx.codes.GONE else wait
