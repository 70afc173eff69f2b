"""A Redis of our own, on a socket that only this user can reach."""

import fcntl
import os
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from redis.exceptions import RedisError

from sublod.cli.parts import StartError
from sublod.cli.redis_binary import find_server
from sublod.processes import Child
from sublod.store.connection import connect

_OPTIONS = {
    "port": "0",
    "unixsocketperm": "700",
    "appendonly": "yes",
    "appendfsync": "always",
    "save": "",
    "maxmemory-policy": "noeviction",
    "repl-diskless-sync-delay": "0",  # a backup is taken as a replica would
    "loglevel": "warning",
    "logfile": "redis.log",
}
_LONGEST_SOCKET_PATH = 100
_SOCKET = "redis.sock"  # in the data folder, a link to the real one
_LOCK_SECONDS = 2  # the Redis of a service that was just killed may still be closing


@contextmanager
def private_redis(folder: Path, megabytes: int | None = None) -> Iterator[tuple[str, Child]]:
    """The URL and the process of a server that keeps its data in `folder`."""
    server = find_server()
    short = None if len(tempfile.gettempdir()) < _LONGEST_SOCKET_PATH - 30 else "/tmp"
    with _locked(folder) as lock, tempfile.TemporaryDirectory(prefix="sublod-", dir=short) as home:
        options = _OPTIONS | {"dir": str(folder.resolve()), "unixsocket": f"{home}/redis.sock"}
        half = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // 2
        options["maxmemory"] = str(megabytes * 2**20 if megabytes else half)
        words = [word for key, value in options.items() for word in (f"--{key}", value)]
        # The server holds the lock too, so the folder stays locked for as long as it is written.
        child = Child(
            "Redis", [server, *words], grace=60, keep_open=[lock], prepare=lambda: _tidy(folder)
        )
        try:
            url = f"unix://{options['unixsocket']}"
            _wait_until_loaded(url, child, folder)
            (folder / _SOCKET).unlink(missing_ok=True)
            (folder / _SOCKET).symlink_to(options["unixsocket"])
            yield url, child
        finally:
            child.stop()
            (folder / _SOCKET).unlink(missing_ok=True)


@contextmanager
def _locked(folder: Path) -> Iterator[int]:
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        lock = os.open(folder / "lock", os.O_CREAT | os.O_RDWR, 0o600)
    except OSError as error:
        raise StartError(f"{folder} cannot hold the data: {error.strerror}.") from None
    try:
        deadline = time.monotonic() + _LOCK_SECONDS
        while not _takes(lock):
            if time.monotonic() > deadline:
                raise StartError(f"Another sublod is using {folder}. Choose another --data-dir.")
            time.sleep(0.05)
        yield lock
    finally:
        os.close(lock)


def _takes(lock: int) -> bool:
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def _tidy(folder: Path) -> None:
    """A rewrite that was killed leaves a copy of the data, which no deletion would reach."""
    for leftover in folder.glob("temp-*.aof"):
        leftover.unlink()


def save_snapshot(folder: Path, file: Path) -> None:
    """An older file of that name is replaced only by a whole one."""
    if not (folder / _SOCKET).exists():
        raise StartError(
            f"No service is running on {folder}. While it is stopped, copy the folder."
        )
    server = Path(find_server())
    client = server.with_name(server.name.replace("-server", "-cli"))
    try:
        with tempfile.TemporaryDirectory(dir=file.absolute().parent) as scratch:
            part = Path(scratch, "snapshot")
            command: list[str | Path] = [client, "-s", (folder / _SOCKET).resolve(), "--rdb", part]
            subprocess.run(command, check=True, capture_output=True)
            part.chmod(0o600)
            part.replace(file)
    except (OSError, subprocess.CalledProcessError) as error:
        raise StartError(f"No backup was made: {error}") from None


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
