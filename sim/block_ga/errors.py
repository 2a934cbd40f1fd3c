"""The errors that a setting of the block GA can cause, with messages that are meant for users."""

from ...errors import InputError


class SettingError(InputError):
    """A setting describes no GA that can be run."""


class ScoreError(SettingError):
    """A user's landscape failed on a string, or gave it a score outside its range."""
