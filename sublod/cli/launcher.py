"""The whole service on one machine: Redis, a worker and the API, started and kept running."""

import logging
import socket
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import httpx
from redis.exceptions import RedisError

from sublod.cli import parts
from sublod.cli.disk import DiskWatch
from sublod.cli.private_redis import private_redis
from sublod.processes import Child
from sublod.store.connection import connect
from sublod.store.pulse import forget_workers

_SLOW_START_SECONDS = 8

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Service:
    url: str
    redis_url: str
    children: dict[str, Child]
    disk: DiskWatch | None  # of a private Redis

    def client(self, timeout: float = 330) -> httpx.Client:
        return httpx.Client(base_url=self.url, timeout=timeout, trust_env=False)

    def supervise(self) -> None:
        """Restart whatever dies, until interrupted."""
        while True:
            if self.disk:
                self.disk.step()
            for child in self.children.values():
                if child.has_died:
                    _log.warning("%s ended, and is being restarted.", child.name)
                    child.restart()
            time.sleep(0.5)

    def wait_until_ready(self) -> None:
        slow_from: float | None = time.monotonic() + _SLOW_START_SECONDS
        with self.client(timeout=2) as client:
            while True:
                for child in self.children.values():
                    if child.has_died:
                        raise parts.StartError(f"{child.name} ended while starting.")
                with suppress(httpx.TransportError):
                    if client.get("/readyz").is_success:
                        return
                if slow_from and time.monotonic() > slow_from:
                    print("Compiling the kernels. Later starts skip this.", file=sys.stderr)
                    slow_from = None
                time.sleep(0.05)


@contextmanager
def launch(
    host: str,
    port: int,
    folder: Path,
    workers: int | None,
    redis_url: str | None = None,
    log_level: str | None = "warning",
) -> Iterator[Service]:
    """A service that is ready for jobs. Port 0 takes any free one."""
    settings = parts.checked_settings(redis_url or "unix://", host)
    port = _free_port(host, port)
    with ExitStack() as stack:
        children, disk = [], None
        if not redis_url:
            redis_url, redis = stack.enter_context(private_redis(folder, settings.store_memory_mb))
            disk = DiskWatch(folder, redis_url)
            children.append(redis)
        env = parts.environment(redis_url) | ({"SUBLOD_LOG_LEVEL": log_level} if log_level else {})
        _prepare(redis_url)
        for name, command in (
            ("The worker", parts.worker_command(workers)),
            ("The API", parts.api_command(host, port)),
        ):
            # A unit that is cut off is run again after the next start.
            children.append(Child(name, command, grace=4, env=env))
            stack.callback(children[-1].stop)
        address = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
        url = str(httpx.URL(scheme="http", host=address, port=port))
        service = Service(url, redis_url, {child.name: child for child in children}, disk)
        service.wait_until_ready()
        yield service


def _free_port(host: str, port: int) -> int:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        with socket.create_server((host, port), family=family) as probe:
            return int(probe.getsockname()[1])
    except OSError as error:
        raise parts.StartError(f"Cannot listen on {host}, port {port}: {error.strerror}.") from None


def _prepare(redis_url: str) -> None:
    try:
        with connect(redis_url) as redis:
            forget_workers(redis)  # or one from before a restart would pass for ready
    except RedisError as error:
        raise parts.StartError(f"Redis cannot be used: {error}") from None
