"""How the API and a worker are started. Each is a program of its own, which is never imported."""

import os
import sys
from typing import TYPE_CHECKING, NoReturn

if TYPE_CHECKING:
    from sublod.settings import Settings

_KEYS = "Give NAME:KEY, with 16 or more characters in KEY, as from `openssl rand -hex 24`."
# Threads do not survive a fork, and their number changes rounding.
ONE_THREAD = dict.fromkeys(
    ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1"
)


class StartError(RuntimeError):
    """The service cannot start. The message says what to do."""


def api_command(host: str, port: int) -> list[str]:
    return _module("app", host, str(port))


def worker_command(workers: int | None) -> list[str]:
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count()
    return _module("worker", str(workers or cores or 1))


def _module(*words: str) -> list[str]:
    return [sys.executable, "-P", "-m", *words]  # -P: a folder named app here is not ours


def checked_settings(redis_url: str | None, host: str = "localhost") -> "Settings":
    from pydantic import ValidationError

    from sublod.settings import Settings, is_loopback

    if not redis_url:
        raise StartError("Set SUBLOD_REDIS_URL, or use `sublod serve`, which brings its own Redis.")
    try:
        settings = Settings.model_validate({"redis_url": redis_url})
    except ValidationError as error:
        fault = error.errors()[0]
        name = f"SUBLOD_{str(fault['loc'][0]).upper()}"
        raise StartError(
            f"{name}: {_KEYS if name == 'SUBLOD_API_KEYS' else fault['msg']}"
        ) from None
    if not settings.api_keys and not is_loopback(host):
        raise StartError(f"To listen on {host}, set SUBLOD_API_KEYS. {_KEYS}")
    return settings


def environment(redis_url: str) -> dict[str, str]:
    return os.environ | ONE_THREAD | {"SUBLOD_REDIS_URL": redis_url}


def become(command: list[str], host: str = "localhost") -> NoReturn:
    settings = checked_settings(os.environ.get("SUBLOD_REDIS_URL"), host)
    os.execve(command[0], command, environment(settings.redis_url))
