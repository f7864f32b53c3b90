"""The error that users can cause."""


class MinimaxError(ValueError):
    """Input that cannot be answered. The message names the cause and what to change."""
