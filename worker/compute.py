"""What one unit of work computes, and how its outcome is committed."""

import logging

from redis.exceptions import RedisError

from sublod.analyses.kinds import load_runner
from sublod.analyses.stages import Done, Progress, advance
from sublod.codec import FormatError
from sublod.errors import InputError
from sublod.schemas.common import Problem
from sublod.store.connection import NotFoundError
from sublod.store.jobs import Jobs
from sublod.store.units import Lease, Units

_WORTH_SPLITTING = 0.3  # seconds: below this, sending tasks around costs more than it saves

_log = logging.getLogger(__name__)


def compute(lease: Lease, units: Units, jobs: Jobs, progress: Progress) -> list[bytes]:
    """Run a unit to its end, and return the units that it makes ready.

    An error of the computation would recur, so it fails the job. One of Redis or of memory
    may not: it is raised, and the unit is tried again.
    """
    try:
        return _run(lease, units, jobs, progress)
    except (RedisError, MemoryError, BrokenPipeError):
        raise
    except InputError as error:
        problem = Problem.refusing(error)
    except NotFoundError as error:
        problem = Problem.of(410, "input_deleted", f"Its input was deleted. {error}")
    except FormatError as error:
        problem = Problem.of(500, "unknown_format", str(error))
    except Exception:
        _log.exception("Unit %s of job %s failed", lease.unit, lease.job)
        problem = Problem.of(500, "internal_error", "The computation failed. See the worker's log.")
    return units.fail(lease, problem)


def _run(lease: Lease, units: Units, jobs: Jobs, progress: Progress) -> list[bytes]:
    runner = load_runner(lease.kind, lease.job, jobs.load)
    if lease.task is not None:
        return units.deliver(lease, runner.work(units.task(lease), progress))
    outcome = runner.merge(*units.gathered(lease)) if lease.stage else runner.start()
    outcome = advance(runner, outcome, progress, under=_WORTH_SPLITTING)
    if isinstance(outcome, Done):
        return units.succeed(lease, outcome.outputs)
    return units.split(lease, outcome.state, outcome.tasks, outcome.span)
