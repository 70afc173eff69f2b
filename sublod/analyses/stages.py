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

import numpy as np
from pydantic import BaseModel

from sublod.codec import pack, unpack

T = TypeVar("T")
U = TypeVar("U")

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


class Stages(ABC, Generic[T]):
    """Work that ends in a T. If it never splits, it needs only `start`."""

    @abstractmethod
    def start(self) -> Split | T: ...

    def work(self, task: bytes, progress: Progress) -> bytes:
        raise NotImplementedError("This kind of job has no tasks.")

    def merge(self, state: bytes, parts: list[bytes]) -> Split | T:
        raise NotImplementedError("This kind of job has no tasks.")


Runner = Stages[Done]  # a kind of job


@dataclass(frozen=True)
class _Step:
    carried: np.ndarray | None  # bytes; None during the first step
    state: np.ndarray


class TwoSteps(Runner, Generic[T, U]):
    """A job that may need other work first, of which it keeps some bytes until its end."""

    @property
    @abstractmethod
    def first(self) -> Stages[T] | None: ...

    @property
    @abstractmethod
    def second(self) -> Stages[U]: ...

    @abstractmethod
    def carry(self, outcome: T) -> bytes: ...

    @abstractmethod
    def finish(self, carried: bytes, outcome: U) -> Done:
        """Without a first step, `carried` is empty."""

    def start(self) -> Split | Done:
        if self.first is None:
            return self._in_second(self.second.start(), b"")
        return self._in_first(self.first.start())

    def work(self, task: bytes, progress: Progress) -> bytes:
        step = self.second if task[0] or self.first is None else self.first
        return step.work(task[1:], progress)

    def merge(self, state: bytes, parts: list[bytes]) -> Split | Done:
        now = unpack(_Step, state)
        if now.carried is not None:
            outcome = self.second.merge(now.state.tobytes(), parts)
            return self._in_second(outcome, now.carried.tobytes())
        assert self.first is not None
        return self._in_first(self.first.merge(now.state.tobytes(), parts))

    def _in_first(self, outcome: Split | T) -> Split | Done:
        if isinstance(outcome, Split):
            return self._marked(outcome, None)
        carried = self.carry(outcome)
        return self._in_second(self.second.start(), carried)

    def _in_second(self, outcome: Split | U, carried: bytes) -> Split | Done:
        if isinstance(outcome, Split):
            return self._marked(outcome, np.frombuffer(carried, np.uint8))
        return self.finish(carried, outcome)

    def _marked(self, split: Split, carried: np.ndarray | None) -> Split:
        state, step = _Step(carried, np.frombuffer(split.state, np.uint8)), carried is not None
        before, after = ((end + step) / 2 if self.first else end for end in split.span)
        tasks = [bytes([step]) + task for task in split.tasks]
        return Split(pack(state), tasks, split.seconds, (before, after))


class Items(Stages[U], Generic[T, U]):
    """Work on independent items, such as pairs of columns, which are shared out in blocks."""

    item_type: Any
    n_items: int
    item_seconds: float  # a rough cost

    @abstractmethod
    def item(self, index: int) -> T: ...

    @abstractmethod
    def finish(self, items: list[T]) -> U: ...

    def start(self) -> Split | U:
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

    def merge(self, state: bytes, parts: list[bytes]) -> Split | U:
        kind: Any = GenericAlias(list, self.item_type)
        return self.finish([item for part in parts for item in unpack(kind, part)])


def advance(runner: Stages[T], outcome: Split | T, progress: Progress, under: float) -> Split | T:
    """Work through stages here for as long as each costs `under` that many seconds."""
    while isinstance(outcome, Split) and outcome.seconds < under:
        parts = [
            runner.work(task, _within(outcome, index, progress))
            for index, task in enumerate(outcome.tasks)
        ]
        outcome = runner.merge(outcome.state, parts)
    return outcome


def run_to_end(runner: Stages[T], progress: Progress = lambda done: None) -> T:
    outcome = advance(runner, runner.start(), progress, under=math.inf)
    assert not isinstance(outcome, Split)
    return outcome


def _within(split: Split, index: int, progress: Progress) -> Progress:
    before, after = split.span
    return lambda done: progress(before + (after - before) * (index + done) / len(split.tasks))
