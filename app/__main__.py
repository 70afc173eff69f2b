"""`python -m app HOST PORT`, which `sublod api` runs."""

import sys

import uvicorn

from app.main import create_app
from sublod.settings import load_settings

host, port = sys.argv[1:]
uvicorn.run(
    create_app(load_settings()),
    host=host,
    port=int(port),
    log_level="warning",
    timeout_graceful_shutdown=2,  # long polls would hold a shutdown for minutes
)
