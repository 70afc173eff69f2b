"""The one way in which sampler loops are compiled."""

import hashlib
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from platformdirs import user_cache_path

F = TypeVar("F", bound=Callable[..., Any])


def _cache_directory() -> Path:
    # numba notices a change to a kernel's own file, but not to the kernels that it calls,
    # so after an upgrade it could run stale machine code. One folder per source state prevents it.
    sources = (path.read_bytes() for path in sorted(Path(__file__).parent.rglob("*.py")))
    digest = hashlib.sha256(b"".join(text for text in sources if b"kernel\n" in text))
    root = os.environ.get("NUMBA_CACHE_DIR") or user_cache_path("sublod") / "kernels"
    return Path(root) / digest.hexdigest()[:16]


_CACHE = str(_cache_directory())


def kernel(function: F) -> F:
    """Compile a serial, cached kernel. Threads would not survive the worker's fork."""
    return _compile(function)


def vector_kernel(function: F) -> F:
    """Compile a kernel whose sums may be reordered, which lets them use vector instructions."""
    return _compile(function, fastmath={"reassoc", "contract"})


def scalar_kernel(function: F) -> F:
    """Compile a kernel that runs once for each cell, into the loop that calls it."""
    return _compile(function, fastmath={"contract"}, forceinline=True)


def _compile(function: F, **options: object) -> F:
    config: Any = numba.config
    others, config.CACHE_DIR = config.CACHE_DIR, _CACHE
    try:
        compiler = numba.njit(cache=True, nogil=True, error_model="numpy", **options)
        return cast(F, compiler(function))
    finally:
        config.CACHE_DIR = others
