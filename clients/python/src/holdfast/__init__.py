"""Fair, fenced locks on Redis. `holdfast.asyncio` has the same for asyncio."""

from holdfast import compat
from holdfast._blocking.functions import Hold, acquire, from_url, holders, resume, watch
from holdfast._blocking.lock import Lock, Mutex, Semaphore
from holdfast._core.events import Event
from holdfast._core.grant import Grant
from holdfast._core.options import Settings
from holdfast._core.queries import Holder
from holdfast._decorator import locked
from holdfast.errors import (
    DeadlockError,
    LockError,
    LockLostError,
    ModuleMissingError,
    NotAcquiredError,
    NotConfirmedError,
    WrongModeError,
)

__all__ = [
    "DeadlockError",
    "Event",
    "Grant",
    "Hold",
    "Holder",
    "Lock",
    "LockError",
    "LockLostError",
    "ModuleMissingError",
    "Mutex",
    "NotAcquiredError",
    "NotConfirmedError",
    "Semaphore",
    "Settings",
    "WrongModeError",
    "acquire",
    "compat",
    "from_url",
    "holders",
    "locked",
    "resume",
    "watch",
]
