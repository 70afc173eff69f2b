"""Finding a Redis server to run, or installing one for this user."""

import asyncio
import fcntl
import re
import shutil
import subprocess
import sys
from pathlib import Path

from platformdirs import user_cache_path

from sublod.cli.parts import StartError

_OLDEST = 7


def find_server() -> str:
    for name in ("valkey-server", "redis-server"):
        if (path := shutil.which(name)) and _major_version(path) >= _OLDEST:
            return path
    cache = user_cache_path("sublod", ensure_exists=True)
    prefix = cache / "valkey"
    with (cache / "valkey.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (prefix / "complete").exists():
            _install(prefix)
            (prefix / "complete").touch()
    return str(prefix / "bin" / "valkey-server")


def _major_version(path: str) -> int:
    banner = subprocess.run([path, "--version"], capture_output=True, text=True, check=False).stdout
    found = re.search(r"v=(\d+)", banner)
    return int(found[1]) if found else 0


def _install(prefix: Path) -> None:
    import rattler

    async def fetch() -> None:
        machine = rattler.VirtualPackage.detect()
        records = await rattler.solve(
            ["conda-forge"], ["valkey-server >=8"], virtual_packages=machine
        )
        await rattler.install(records, prefix, show_progress=False)

    print(
        f"No valkey-server or redis-server {_OLDEST}+ is on PATH. "
        f"Installing conda-forge's valkey-server into {prefix}.",
        file=sys.stderr,
    )
    try:
        asyncio.run(fetch())
    except Exception as error:  # rattler's errors share no base class
        raise StartError(
            f"That failed: {error}. Install Valkey or Redis {_OLDEST}+, or set SUBLOD_REDIS_URL."
        ) from None
