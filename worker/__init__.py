"""The Celery worker: it claims units, supervises their computation, and sweeps up lost ones."""
