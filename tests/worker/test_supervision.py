import psutil

from benchmarks.services import computing as computing_under
from tests.helpers import eventually


def computing(service):
    return computing_under(psutil.Process(service.children["The worker"].process.pid))


def well_under_way(api, service, job):
    return eventually(lambda: api.job(job)["progress"] > 0 and computing(service))


def test_cancelling_ends_the_computation(api, service):
    job = api.slow_job(10_000)
    children = well_under_way(api, service, job)
    api.delete(job["links"]["self"])
    eventually(lambda: not any(child.is_running() for child in children), seconds=2)
    assert api.job(job)["status"] == "dismissed"


def test_no_child_outlives_its_job(api, service):
    api.result(api.slow_job(300))
    eventually(lambda: not computing(service), seconds=3)


def test_killed_processes_change_nothing_in_the_result(api, service):
    calm = api.slow_job(1000)
    expected = api.result(calm), api.get(calm["links"]["imputations"]).content
    for victim in (lambda child: child, lambda child: child.parent()):
        job = api.slow_job(1000)
        victim(well_under_way(api, service, job)[0]).kill()
        assert (api.result(job), api.get(job["links"]["imputations"]).content) == expected
