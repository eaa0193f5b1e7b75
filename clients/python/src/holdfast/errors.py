"""What a lock raises. Each extends the redis-py error that callers already catch."""

from redis.exceptions import LockError, LockNotOwnedError, ResponseError

__all__ = [
    "DeadlockError",
    "LockError",
    "LockLostError",
    "ModuleMissingError",
    "NotAcquiredError",
    "NotConfirmedError",
    "WrongModeError",
]


class NotAcquiredError(LockError):
    """The lock was still busy when the wait ended. The `acquire()` methods return False instead."""


class LockLostError(LockNotOwnedError):
    """The grant has ended other than by its release. The message says why.

    Each hold still needs its release.
    """


class DeadlockError(LockError):
    """Waiting would have closed a cycle of owners."""


class NotConfirmedError(LockError):
    """The server could not confirm the call with its replicas within `retry_for`."""


class ModuleMissingError(ResponseError):
    """The server does not have the LOCK commands."""


class WrongModeError(LockError, ResponseError):
    """A holder asked to enter again in a stricter mode than it has."""
