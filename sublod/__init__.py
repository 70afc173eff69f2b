"""Valid estimates from lab results that lie below a limit of detection."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from sublod.errors import InputError
    from sublod.python.client import Client, ServiceError
    from sublod.python.jobs import correlate, describe, fit, impute, pool, predict, train
    from sublod.python.outcome import Outcome, load
    from sublod.python.transformer import CensoredImputer

__version__ = "0.1.0"
__all__ = [
    "CensoredImputer", "Client", "InputError", "Outcome", "ServiceError",
    "correlate", "describe", "fit", "impute", "load", "pool", "predict", "train",
]  # fmt: skip
_MODULES = {
    "CensoredImputer": "python.transformer",
    "InputError": "errors",
    **dict.fromkeys(("Client", "ServiceError"), "python.client"),
    **dict.fromkeys(("Outcome", "load"), "python.outcome"),
}


def __getattr__(name: str) -> Any:
    """Each is imported when it is first used, so that the command and the service start quickly."""
    if name not in __all__:
        raise AttributeError(f"module 'sublod' has no attribute {name!r}")
    return getattr(import_module(f"sublod.{_MODULES.get(name, 'python.jobs')}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
