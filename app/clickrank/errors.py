"""Mistakes that a user can mend. Each message says what is wrong, where, and what to do."""


class ClickrankError(ValueError):
    """Base of every error that is reported as one line, without a traceback."""


class OptionError(ClickrankError):
    """Options or a recipe that make no sense, alone or for this data."""


class LogError(ClickrankError):
    """A file that cannot be read as a click log."""


class NotANumberError(LogError):
    """Text in a column that is being read as numbers."""

    def __init__(self, message: str, column: str = "") -> None:
        super().__init__(message)
        self.column = column


class FitError(ClickrankError):
    """A fit with no usable answer: divergence, separation, or too large for its solver."""


class RequestError(ClickrankError):
    """Features or candidates that cannot be scored. `place` is the path to the culprit."""

    def __init__(self, fault: str, place: tuple[str | int, ...] = ()) -> None:
        super().__init__(f"{'.'.join(map(str, place))}: {fault}" if place else fault)
        self.fault, self.place = fault, place


class StoreError(ClickrankError):
    """A store that is missing or unreachable, or lacks the version asked for."""


class NoModelError(StoreError):
    """A store with no live version."""


class DamagedVersionError(StoreError):
    """A version that is incomplete, altered, or in a newer format."""
