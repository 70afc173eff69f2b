"""`python -m app HOST PORT`, which `sublod api` runs."""

import sys

import uvicorn

from app.main import create_app
from sublod.logs import start_logging
from sublod.settings import is_loopback, load_settings

host, port = sys.argv[1:]
settings = load_settings()
if not settings.api_keys and not is_loopback(host):
    sys.exit("Beyond loopback, the service needs SUBLOD_API_KEYS.")
start_logging(settings.log_level)
sys.setswitchinterval(0.0002)  # or a flood of polls would starve the threads that accept jobs
uvicorn.run(
    create_app(settings),
    host=host,
    port=int(port),
    log_config=None,
    access_log=False,
    proxy_headers=False,
    timeout_keep_alive=75,  # longer than clients and proxies wait, so they never meet a closing one
    timeout_graceful_shutdown=2,  # long polls would hold a shutdown for minutes
)
