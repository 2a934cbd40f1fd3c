"""Define the failures that are reported as one message, without a traceback."""


class EpochalError(Exception):
    """Something went wrong that the message explains in full."""


class InputError(EpochalError, ValueError):
    """The input is bad. The message names the field, the value and the likely fix."""


class DamageError(EpochalError):
    """Part of a store that was recorded as finished is missing or corrupt."""
