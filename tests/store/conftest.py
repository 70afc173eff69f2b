import pytest

from sublod.settings import Settings
from sublod.store.connection import connect


@pytest.fixture
def redis(service):
    """A database of the real server that no worker listens to."""
    with connect(f"{service.redis_url}?db=1") as client:
        yield client
        client.flushdb()


@pytest.fixture
def settings(service):
    return Settings(redis_url=service.redis_url)
