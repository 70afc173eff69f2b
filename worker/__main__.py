"""`python -m worker CONCURRENCY`, which `sublod worker` runs."""

import logging
import sys

from sublod.analyses.warm_up import warm_up
from sublod.settings import load_settings
from worker.tasks import make_worker

logging.basicConfig(level=logging.WARNING)
celery = make_worker(load_settings())
warm_up()  # before any fork, so that every child inherits the machine code
celery.worker_main(
    [
        "--quiet",
        "worker",
        f"--concurrency={int(sys.argv[1])}",
        "--loglevel=WARNING",
        "--without-gossip",
        "--without-mingle",
        "--without-heartbeat",
    ]
)
