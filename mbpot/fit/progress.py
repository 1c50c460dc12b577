"""How a fit reports to whoever waits for it. This one is silent; the command line has another."""

import warnings

from mbpot.errors import UnstableWarning


class Progress:
    def say(self, line: str) -> None:
        """A choice that was made, or a warning."""

    def warn(self, line: str) -> None:
        """A model is not to be trusted. Even a silent fit says so."""
        warnings.warn(line, UnstableWarning, stacklevel=2)

    def stage(self, name: str) -> None:
        """A new step begins."""

    def advance(self, share: float) -> None:
        """This share of the step is done."""


SILENT = Progress()
