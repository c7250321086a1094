"""Mistakes that a user can mend, and faults that may pass.

Each message says what is wrong, where, and what to do.
"""

import errno

PASSING_FAULTS = {
    *(errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EIO, errno.ESTALE, errno.EBUSY, errno.ENOLCK),
    *(errno.ENOMEM, errno.EMFILE, errno.ENFILE, errno.EAGAIN),
    *(errno.ENETDOWN, errno.ENETUNREACH, errno.EHOSTDOWN, errno.EHOSTUNREACH, errno.ENOTCONN),
}


class ClickrankError(ValueError):
    """Base of every error that is reported as one line, without a traceback."""


class TransientError(ClickrankError):
    """A fault of a disk, S3 or a cluster, after which the same command may well succeed."""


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


class TransientStoreError(StoreError, TransientError):
    """A store whose disk or service failed."""


class TransientLogError(LogError, TransientError):
    """A log whose service failed."""


def is_transient(error: BaseException | None) -> bool:
    """Whether a retry is worthwhile. An error that rewords another is judged by that one too."""
    if isinstance(error, TransientError | ConnectionError | TimeoutError):
        return True
    if isinstance(error, OSError) and error.errno:
        return error.errno in PASSING_FAULTS
    return error is not None and is_transient(error.__context__)
