"""The HTTP interface. It checks, stores and reports; the workers compute."""
