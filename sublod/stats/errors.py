"""The one error that the statistics raise on purpose."""


class ModelError(ValueError):
    """A formula or model that cannot be read or fitted. The message is written for the user."""
