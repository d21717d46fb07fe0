"""The one error that gwtrace raises to its callers."""


class TraceError(Exception):
    """The job could not be done. The message names the cause, and `help` the way out."""

    def __init__(self, message: str, help: str | None = None) -> None:
        super().__init__(message)
        self.help = help
