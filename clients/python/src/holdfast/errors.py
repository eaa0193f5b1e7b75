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
    """The lock was still busy when a `with` statement's wait ended."""


class LockLostError(LockNotOwnedError):
    """The grant has ended other than by its release. The message says why."""


class DeadlockError(LockError):
    """Waiting would have closed a cycle of owners."""


class NotConfirmedError(LockError):
    """The server could not confirm the call with its group, however often it was sent."""


class ModuleMissingError(ResponseError):
    """The server does not have the LOCK commands."""


class WrongModeError(LockError, ResponseError):
    """A holder asked to enter again in a stricter mode than it has."""
