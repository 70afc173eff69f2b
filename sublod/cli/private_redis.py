"""A Redis of our own, on a socket that only this user can reach."""

import fcntl
import os
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from redis.exceptions import RedisError

from sublod.cli.parts import StartError
from sublod.cli.processes import Child
from sublod.cli.redis_binary import find_server
from sublod.store.connection import connect

_OPTIONS = {
    "port": "0",
    "unixsocketperm": "700",
    "appendonly": "yes",
    "appendfsync": "always",
    "save": "",
    "maxmemory-policy": "noeviction",
    "logfile": "redis.log",
}
_LONGEST_SOCKET_PATH = 100


@contextmanager
def private_redis(folder: Path) -> Iterator[tuple[str, Child]]:
    """The URL and the process of a server that keeps its data in `folder`."""
    server = find_server()
    short = None if len(tempfile.gettempdir()) < _LONGEST_SOCKET_PATH - 30 else "/tmp"
    with _locked(folder) as lock, tempfile.TemporaryDirectory(prefix="sublod-", dir=short) as home:
        options = _OPTIONS | {"dir": str(folder.resolve()), "unixsocket": f"{home}/redis.sock"}
        words = [word for key, value in options.items() for word in (f"--{key}", value)]
        # The server holds the lock too, so the folder stays locked for as long as it is written.
        child = Child("Redis", [server, *words], grace=60, keep_open=[lock])
        try:
            url = f"unix://{options['unixsocket']}"
            _wait_until_loaded(url, child, folder)
            yield url, child
        finally:
            child.stop()


@contextmanager
def _locked(folder: Path) -> Iterator[int]:
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        lock = os.open(folder / "lock", os.O_CREAT | os.O_RDWR, 0o600)
    except OSError as error:
        raise StartError(f"{folder} cannot hold the data: {error.strerror}.") from None
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        os.close(lock)
        raise StartError(f"Another sublod is using {folder}. Choose another --data-dir.") from None
    try:
        yield lock
    finally:
        os.close(lock)


def _wait_until_loaded(url: str, child: Child, folder: Path) -> None:
    with connect(url) as redis:
        while not child.has_died:
            try:
                redis.ping()
            except RedisError:
                time.sleep(0.02)
            else:
                return
    raise StartError(f"Redis did not start. See {folder / 'redis.log'}.")
