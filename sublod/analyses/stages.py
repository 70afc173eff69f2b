"""How a job is cut into units of work.

A job goes through stages. Each either finishes it or splits into tasks that may run anywhere, in
any order; the next stage merges their parts. All that passes between them is bytes, so a job gives
the same result in one process as on many workers.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from types import GenericAlias
from typing import Any, Generic, Self, TypeVar

from pydantic import BaseModel

from sublod.codec import pack, unpack

T = TypeVar("T")

_BLOCK_SECONDS = 1.5
_MOST_BLOCKS = 64

Progress = Callable[[float], None]
Load = Callable[[str, str], bytes]  # (job id, name) -> what that job stored under the name


@dataclass(frozen=True)
class Split:
    state: bytes
    tasks: list[bytes]
    seconds: float  # a rough cost of all tasks together
    span: tuple[float, float]  # the job's progress before and after them


@dataclass(frozen=True)
class Done:
    outputs: dict[str, bytes]  # "result" is the JSON that users get

    @classmethod
    def of(cls, result: BaseModel, **more: bytes) -> Self:
        return cls({"result": result.model_dump_json().encode(), **more})


class Runner(ABC):
    """A kind of job. One that never splits needs only `start`."""

    @abstractmethod
    def start(self) -> Split | Done: ...

    def work(self, task: bytes, progress: Progress) -> bytes:
        raise NotImplementedError("This kind of job has no tasks.")

    def merge(self, state: bytes, parts: list[bytes]) -> Split | Done:
        raise NotImplementedError("This kind of job has no tasks.")


class ItemRunner(Runner, Generic[T]):
    """A job of independent items, such as pairs of columns, which are shared out in blocks."""

    item_type: Any
    n_items: int
    item_seconds: float  # a rough cost

    @abstractmethod
    def item(self, index: int) -> T: ...

    @abstractmethod
    def finish(self, items: list[T]) -> Done: ...

    def start(self) -> Split | Done:
        seconds = self.n_items * self.item_seconds
        blocks = min(self.n_items, _MOST_BLOCKS, 1 + int(seconds / _BLOCK_SECONDS))
        ends = [self.n_items * block // blocks for block in range(blocks + 1)]
        return Split(b"", [pack(span) for span in pairwise(ends)], seconds, (0.0, 0.95))

    def work(self, task: bytes, progress: Progress) -> bytes:
        (first, end), items = unpack(list[int], task), []
        for index in range(first, end):
            items.append(self.item(index))
            progress(len(items) / (end - first))
        return pack(items)

    def merge(self, state: bytes, parts: list[bytes]) -> Split | Done:
        kind: Any = GenericAlias(list, self.item_type)
        return self.finish([item for part in parts for item in unpack(kind, part)])


def advance(
    runner: Runner, outcome: Split | Done, progress: Progress, under: float
) -> Split | Done:
    """Work through stages here for as long as each costs `under` that many seconds."""
    while isinstance(outcome, Split) and outcome.seconds < under:
        parts = [
            runner.work(task, _within(outcome, index, progress))
            for index, task in enumerate(outcome.tasks)
        ]
        outcome = runner.merge(outcome.state, parts)
    return outcome


def run_to_end(runner: Runner) -> dict[str, bytes]:
    outcome = advance(runner, runner.start(), lambda done: None, under=math.inf)
    assert isinstance(outcome, Done)
    return outcome.outputs


def _within(split: Split, index: int, progress: Progress) -> Progress:
    before, after = split.span
    return lambda done: progress(before + (after - before) * (index + done) / len(split.tasks))
