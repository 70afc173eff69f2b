"""`python -m worker CONCURRENCY`, which `sublod worker` runs."""

import sys

from sublod.analyses.warm_up import warm_up
from sublod.logs import start_logging
from sublod.settings import load_settings
from worker.lanes import run_lanes

settings = load_settings()
start_logging(settings.log_level)
warm_up()  # before any fork, so that every child inherits the machine code
run_lanes(settings, int(sys.argv[1]))
