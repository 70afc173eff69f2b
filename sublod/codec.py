"""Dataclasses with arrays as bytes: a JSON header, then the raw arrays. Nothing is executed."""

import dataclasses
import json
import math
from functools import cache
from typing import Any, TypeVar, cast

import numpy as np
from pydantic import BaseModel, ConfigDict, TypeAdapter

T = TypeVar("T")

FORMAT = 1
_ARRAY = "__array__"
_DTYPES = {"f": "<f8", "i": "<i8", "f4": "<f4", "i4": "<i4", "i2": "<i2", "b1": "|b1", "u1": "|u1"}


class FormatError(RuntimeError):
    """A stored record that this release cannot read."""


def require_format(version: int) -> None:
    if version != FORMAT:
        raise FormatError(
            f"The record has format {version}, and this release reads format {FORMAT}. "
            "Run the release that wrote it, or a later one."
        )


def pack(value: object) -> bytes:
    arrays: list[memoryview] = []
    starts: dict[int, int] = {}  # by identity: a complete column's two ends are one array
    size = 0

    def encode(item: object) -> object:
        nonlocal size
        if isinstance(item, np.ndarray):
            dtype = f"{item.dtype.kind}{item.itemsize}".removesuffix("8")
            if id(item) not in starts:
                arrays.append(np.ascontiguousarray(item, _DTYPES[dtype]).ravel().data)
                starts[id(item)], size = size, size + arrays[-1].nbytes
            return {_ARRAY: [dtype, item.shape, starts[id(item)]]}
        if isinstance(item, BaseModel):
            return item.model_dump(mode="json")
        if dataclasses.is_dataclass(item):
            return {field.name: getattr(item, field.name) for field in dataclasses.fields(item)}
        raise TypeError(f"{type(item).__name__} cannot be stored")

    header = json.dumps({"format": FORMAT, "value": value}, default=encode).encode()
    return b"".join([len(header).to_bytes(8, "little"), header, *arrays])


def unpack(kind: type[T], data: bytes) -> T:
    start = 8 + int.from_bytes(data[:8], "little")

    @cache
    def array(dtype: str, shape: tuple[int, ...], offset: int) -> object:
        flat = np.frombuffer(data, _DTYPES[dtype], math.prod(shape), start + offset)
        return flat.reshape(shape).copy()  # kernels are compiled for aligned, writable arrays

    def decode(item: dict[str, Any]) -> object:
        if len(item) != 1 or not isinstance(item.get(_ARRAY), list):  # a column may bear the name
            return item
        dtype, shape, offset = item[_ARRAY]
        return array(dtype, tuple(shape), offset)

    record = json.loads(data[8:start], object_hook=decode)
    require_format(record["format"])
    return cast(T, _adapter(cast(type, kind)).validate_python([record["value"]])[0])


@cache
def _adapter(kind: Any) -> TypeAdapter[Any]:
    # Inside a tuple, because a dataclass at the top level cannot be given a config.
    return TypeAdapter(tuple[kind], config=ConfigDict(arbitrary_types_allowed=True))
