"""How a fit reports to whoever waits for it. This one is silent; the command line has another."""


class Progress:
    def say(self, line: str) -> None:
        """A choice that was made, or a warning."""

    def stage(self, name: str) -> None:
        """A new step begins."""

    def advance(self, share: float) -> None:
        """This share of the step is done."""


SILENT = Progress()
