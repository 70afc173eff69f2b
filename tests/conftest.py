import os
import threading
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, settings

import benchmarks  # noqa: F401  one BLAS thread, as in a worker, so that bytes compare equal
from sublod.cli.launcher import launch
from tests.helpers import Api
from tests.receiver import Receiver

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def receiver():
    with Receiver() as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture(scope="session")
def service(tmp_path_factory, receiver):
    """A real Redis, worker and API. Short leases keep the tests of faults quick."""
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("SUBLOD_")]:
            patch.delenv(name)
        patch.setenv("SUBLOD_LEASE_SECONDS", "2")
        patch.setenv("SUBLOD_MAX_UPLOAD_MB", "8")
        patch.setenv("SUBLOD_WEBHOOK_ALLOW", f"{receiver.url}/hooks")
        patch.setenv("SUBLOD_WEBHOOK_SECRET", receiver.secret)
        with launch("127.0.0.1", 0, tmp_path_factory.mktemp("data"), workers=2) as running:
            yield running


@pytest.fixture(scope="session")
def api(service):
    with service.client(timeout=90) as client:
        yield Api(client)


@pytest.fixture(scope="session")
def public_data():
    folder = Path(__file__).parents[2] / "shared" / "data" / "censored"
    if not folder.exists():
        pytest.skip("the public data sets are not beside the checkout")
    return folder


@pytest.fixture
def rng():
    return np.random.default_rng(0)
