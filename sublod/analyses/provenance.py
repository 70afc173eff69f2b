"""What a reader needs to repeat a result."""

import hashlib
import platform
from functools import cache
from importlib.metadata import version

import numpy as np

from sublod import __version__
from sublod.tables.table import NumberColumn, Table


def input_hash(table: Table) -> str:
    """The same for one table, whether it came as JSON or as a file, and however that was saved."""
    digest = hashlib.sha256()
    for column in table.columns:
        if isinstance(column, NumberColumn):
            digest.update(ascii((column.name, column.role, column.unit, column.scale)).encode())
            digest.update(np.stack([column.lower, column.upper]).astype("<f8").tobytes())
        else:
            digest.update(ascii((column.name, column.role, column.levels)).encode())
            digest.update(column.codes.astype("<i8").tobytes())
    return digest.hexdigest()


@cache
def versions() -> dict[str, str]:
    libraries = {name: version(name) for name in ("numpy", "scipy", "numba")}
    return {"sublod": __version__, "python": platform.python_version(), **libraries}
