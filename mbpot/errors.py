"""The one error that is the user's to fix, and the one warning."""


class InputError(ValueError):
    """Bad input. The message names the cause; commands print it without a traceback."""


class UnstableWarning(UserWarning):
    """A fitted model fails its stability test."""
