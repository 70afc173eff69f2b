import pytest

from sublod.codec import FormatError, pack, unpack
from sublod.store.datasets import Datasets
from sublod.store.jobs import Jobs
from tests.helpers import make_table


@pytest.mark.parametrize(("retention", "expiries"), [(None, {-1}), (100, {99, 100})])
def test_records_stay_unless_a_retention_time_is_set(redis, settings, retention, expiries):
    settings.retention_seconds = retention
    dataset = Datasets(redis, settings).add(make_table({"x": [1, "<2"]}))
    jobs = Jobs(redis, settings)
    job, _ = jobs.create("impute", {"request": b"{}"})
    assert {redis.ttl(key) for key in redis.keys(f"*{job.id}")} == {-1}
    jobs.dismiss(job.id)
    assert {
        redis.ttl(key) for id in (job.id, dataset.id) for key in redis.keys(f"*{id}")
    } <= expiries


def test_a_record_of_another_format_is_refused(redis, settings):
    jobs = Jobs(redis, settings)
    job, _ = jobs.create("impute", {})
    redis.hset(f"sublod:job:{job.id}", "format", 2)
    with pytest.raises(FormatError, match="format 2"):
        jobs.get(job.id)
    with pytest.raises(FormatError, match="format 7"):
        unpack(int, pack(5).replace(b'"format": 1', b'"format": 7'))
