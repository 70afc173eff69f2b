"""How a job is cut into units of work.

A job goes through stages. Each either finishes it or splits into tasks that may run anywhere, in
any order; the next stage merges their parts. All that passes between them is bytes, so a job gives
the same result in one process as on many workers.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass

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


class Runner(ABC):
    """A kind of job. One that never splits needs only `start`."""

    @abstractmethod
    def start(self) -> Split | Done: ...

    def work(self, task: bytes, progress: Progress) -> bytes:
        raise NotImplementedError("This kind of job has no tasks.")

    def merge(self, state: bytes, parts: list[bytes]) -> Split | Done:
        raise NotImplementedError("This kind of job has no tasks.")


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


def _within(split: Split, index: int, progress: Progress) -> Progress:
    before, after = split.span
    return lambda done: progress(before + (after - before) * (index + done) / len(split.tasks))
