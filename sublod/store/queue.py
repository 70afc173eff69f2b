"""The Celery queues, which carry the names of units and nothing else."""

import logging
from collections.abc import Iterable
from typing import Literal, cast
from urllib.parse import parse_qs, urlsplit

from celery import Celery
from kombu.exceptions import OperationalError
from redis.exceptions import RedisError

from sublod.store.connection import CONNECT_SECONDS, TIMEOUT_SECONDS

Lane = Literal["small", "large"]
QUEUES: dict[Lane, str] = {"small": "sublod:units:small", "large": "sublod:units:large"}
TASK = "sublod.run_unit"

_log = logging.getLogger(__name__)


def make_celery(redis_url: str, timeout: float = TIMEOUT_SECONDS) -> Celery:
    celery = Celery("sublod", broker=_broker_url(redis_url), set_as_current=False)
    celery.conf.update(
        task_default_queue=QUEUES["large"],
        accept_content=["json"],
        task_ignore_result=True,  # the job record is the truth
        # Messages are acknowledged at once. Leases, not the broker, bring back a lost unit.
        task_acks_late=False,
        worker_disable_prefetch=True,
        worker_enable_remote_control=False,
        worker_enable_prefetch_count_reduction=False,
        task_publish_retry=False,
        broker_connection_retry_on_startup=True,
        broker_connection_max_retries=None,
        broker_transport_options={
            "ack_emulation": False,  # its bookkeeping would end a worker when Redis is full
            "socket_timeout": timeout,
            "max_retries": 0,
            "socket_connect_timeout": CONNECT_SECONDS,
        },
    )
    if redis_url.startswith("rediss:"):  # left alone, kombu would not check the certificate
        query = parse_qs(urlsplit(redis_url).query)
        given = {key: values[0] for key, values in query.items() if key.startswith("ssl_")}
        celery.conf.broker_use_ssl = {"ssl_cert_reqs": "required"} | given
    return celery


def _broker_url(redis_url: str) -> str:
    """kombu spells a unix socket, and its database number, in its own way."""
    url = urlsplit(redis_url)
    if url.scheme != "unix":
        return redis_url
    database = parse_qs(url.query).get("db", ["0"])[0]
    return f"redis+socket://{url.netloc}{url.path}?virtual_host={database}"


def send(celery: Celery, units: Iterable[bytes]) -> None:
    """The units are already recorded as queued, so the sweeper sends any that fail here."""
    try:
        for unit in map(bytes.decode, units):
            lane = cast(Lane, unit.rpartition("/")[2])
            celery.send_task(TASK, args=[unit], queue=QUEUES[lane])
    except (OperationalError, RedisError) as error:
        _log.warning("A unit waits for the sweeper to send it: %s", type(error).__name__)
