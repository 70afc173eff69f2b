"""Valid estimates from lab results that lie below a limit of detection."""

__version__ = "0.1.0"
