"""What one unit of work computes, and how its outcome is committed."""

import logging
from functools import lru_cache, partial

from redis.exceptions import RedisError

from sublod.analyses.kinds import load_runner
from sublod.analyses.stages import Done, Progress, Runner, advance
from sublod.codec import FormatError
from sublod.errors import InputError, NotFoundError
from sublod.schemas.common import Problem
from sublod.store.jobs import load
from sublod.store.queue import Lane
from sublod.store.units import Lease, Units

_WORTH_SPLITTING = 0.3  # seconds: below this, sending tasks around costs more than it saves
_SMALL_STAGE = 1.5  # seconds

_log = logging.getLogger(__name__)


def compute(lease: Lease, units: Units, progress: Progress) -> list[bytes]:
    """Run a unit to its end, and return the units that it makes ready.

    An error of the computation would recur, so it fails the job. One of Redis may not: it is
    raised, and the unit is tried again.
    """
    try:
        return _run(lease, units, progress)
    except (RedisError, BrokenPipeError):
        raise
    except MemoryError:
        detail = "The computation ran out of memory. Ask for fewer columns or imputations."
        problem = Problem.of(507, "out_of_memory", detail)
    except InputError as error:
        problem = Problem.refusing(error)
    except NotFoundError as error:
        problem = Problem.of(410, "input_deleted", f"Its input was deleted. {error}")
    except FormatError as error:
        problem = Problem.of(500, "unknown_format", str(error))
    except Exception:
        _log.exception("unit failed", extra={"fields": {"job_id": lease.job, "unit": lease.unit}})
        problem = Problem.of(500, "internal_error", "The computation failed. See the worker's log.")
    return units.fail(lease, problem)


@lru_cache(maxsize=1)
def _runner(kind: str, job: str, units: Units) -> Runner:
    return load_runner(kind, job, partial(load, units.redis))


def _run(lease: Lease, units: Units, progress: Progress) -> list[bytes]:
    runner = _runner(lease.kind, lease.job, units)
    if lease.task is not None:
        return units.deliver(lease, runner.work(units.task(lease), progress))
    outcome = runner.merge(*units.gathered(lease)) if lease.stage else runner.start()
    outcome = advance(runner, outcome, progress, under=_WORTH_SPLITTING)
    if isinstance(outcome, Done):
        return units.succeed(lease, outcome.outputs)
    lane: Lane = "small" if outcome.seconds < _SMALL_STAGE else "large"
    return units.split(lease, outcome.state, outcome.tasks, outcome.span, lane)
