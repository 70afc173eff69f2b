import pytest

from sublod.store.connection import connect


@pytest.fixture
def redis(service):
    """A database of the real server that no worker listens to."""
    with connect(f"{service.redis_url}?db=1") as client:
        yield client
        client.flushdb()
