import time

import pytest

from sublod.store.jobs import Jobs
from sublod.store.queue import QUEUES
from sublod.store.units import Units

LEASE = 0.06


@pytest.fixture
def jobs(redis, settings):
    return Jobs(redis, settings)


@pytest.fixture
def units(redis):
    return Units(redis, LEASE)


def new_job(jobs):
    job, (unit,) = jobs.create("impute", {"request": b"{}"})
    return job.id, unit.decode()


def expire(units):
    """After a pause, the first sweep only gives the workers time to renew."""
    found = []
    for _ in range(2):
        time.sleep(2 * LEASE)
        found = found or units.sweep()
    return [unit.decode() for unit in found]


def test_a_unit_is_claimed_once_and_only_its_latest_attempt_commits(jobs, units):
    id, unit = new_job(jobs)
    stale = units.claim(unit)
    assert units.claim(unit) is None
    assert expire(units) == [unit]
    fresh = units.claim(unit)
    assert not units.renew(stale, 0.5)
    units.succeed(stale, {"result": b"stale"})
    assert jobs.get(id).status == "running"
    units.succeed(fresh, {"result": b"fresh"})
    units.succeed(stale, {"result": b"stale"})
    assert (jobs.get(id).status, jobs.load(id, "result")) == ("successful", b"fresh")


def test_a_job_fails_after_three_lost_attempts(jobs, units):
    id, unit = new_job(jobs)
    for expected in ([unit], [unit], []):
        units.claim(unit)
        assert expire(units) == expected
    assert (jobs.get(id).status, jobs.get(id).error.code) == ("failed", "worker_lost")


def test_only_lost_messages_are_sent_again(redis, jobs, units):
    (_, lost), _ = new_job(jobs), time.sleep(0.01)
    (_, taken), _ = new_job(jobs), time.sleep(0.01)
    _, waiting = new_job(jobs)
    redis.lpush(QUEUES["large"], waiting)
    units.succeed(units.claim(taken), {})
    assert expire(units) == [lost]
    redis.delete(QUEUES["large"])
    assert set(expire(units)) == {lost, waiting}


def test_a_unit_that_is_handed_back_loses_no_attempt(jobs, units):
    id, unit = new_job(jobs)
    for lane in ("small", "large", "small", "large"):
        (unit,) = map(bytes.decode, units.release(units.claim(unit), lane))
        assert unit == f"{id}/0/{lane}"


def test_parts_fan_in_once_and_in_order(redis, jobs, units):
    id, unit = new_job(jobs)
    big = bytes(range(256)) * 10_000
    tasks = units.split(units.claim(unit), b"state", [b"a", big], (0.2, 0.6))
    first, second = (units.claim(task.decode()) for task in tasks)
    assert (units.task(first), units.task(second)) == (b"a", big)
    assert units.deliver(second, b"B") == units.deliver(second, b"again") == []
    units.renew(first, 0.5)
    assert jobs.get(id).progress == pytest.approx(0.5)
    (merge,) = units.deliver(first, b"A")
    lease = units.claim(merge.decode())
    assert units.gathered(lease) == (b"state", [b"A", b"B"])
    units.succeed(lease, {"result": b"done"})
    jobs.remove(id)
    assert not any(id.encode() in key + redis.dump(key) for key in redis.scan_iter())


def test_a_cancelled_job_leaves_only_its_record(redis, jobs, units):
    id, unit = new_job(jobs)
    tasks = units.split(units.claim(unit), b"state", [b"a", b"b"], (0, 1))
    running = units.claim(tasks[0].decode())
    assert jobs.dismiss(id)
    units.deliver(running, b"late")
    assert units.claim(tasks[1].decode()) is None
    assert redis.keys(f"*{id}*") == [f"sublod:job:{id}".encode()]
