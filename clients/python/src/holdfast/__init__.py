"""Fair, fenced, reentrant locks on Redis. `holdfast.asyncio` has the same for asyncio."""

from holdfast._blocking.lock import Lock, from_url
from holdfast._core.grant import Grant
from holdfast.errors import (
    DeadlockError,
    LockError,
    LockLostError,
    ModuleMissingError,
    NotAcquiredError,
    NotConfirmedError,
)

__all__ = [
    "DeadlockError",
    "Grant",
    "Lock",
    "LockError",
    "LockLostError",
    "ModuleMissingError",
    "NotAcquiredError",
    "NotConfirmedError",
    "from_url",
]
