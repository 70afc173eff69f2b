"""Redis: datasets, jobs, leases and results. All state of the service lives here."""
