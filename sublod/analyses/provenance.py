"""What a reader needs to repeat a result."""

import hashlib
import platform
from functools import cache
from importlib.metadata import version

import numpy as np

from sublod import __version__
from sublod.schemas.jobs import ImputeOptions, SelectiveOptions, TableOptions
from sublod.schemas.results import Provenance
from sublod.tables.table import NumberColumn, Table


def provenance(options: TableOptions, table: Table, **used: object) -> Provenance:
    """`used` holds the settings that the job chose for itself."""
    idle = isinstance(options, ImputeOptions) and not options.is_selective
    unused = {"kind", "seed", *(SelectiveOptions.model_fields if idle else ())}
    settings = options.model_dump(exclude=unused) | used
    assert options.seed is not None, "A job's seed is fixed before it runs."
    return Provenance(
        seed=options.seed, settings=settings, input_hash=input_hash(table), versions=versions()
    )


def input_hash(table: Table) -> str:
    """The same for one table, whether it came as JSON or as a file, and however that was saved."""
    digest = hashlib.sha256()
    for column in table.columns:
        if isinstance(column, NumberColumn):
            digest.update(ascii((column.name, column.role, column.unit, column.scale)).encode())
            rows = np.flatnonzero(column.unknown)
            digest.update(
                np.concatenate([column.lower, rows, column.upper[rows]], dtype="<f8").data
            )
        else:
            digest.update(ascii((column.name, column.role, column.levels)).encode())
            digest.update(column.codes.astype("<i8").tobytes())
    return digest.hexdigest()


@cache
def versions() -> dict[str, str]:
    libraries = {name: version(name) for name in ("numpy", "scipy", "numba", "scikit-learn")}
    return {"sublod": __version__, "python": platform.python_version(), **libraries}
