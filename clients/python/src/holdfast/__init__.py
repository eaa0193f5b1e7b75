"""Fair, fenced locks on Redis. `holdfast.asyncio` has the same for asyncio.

`Settings` describes the options of every kind of lock. Resends and losses go to the logger
`holdfast`. A forked child holds nothing.

The locks open connections of their own, in the way that your client does: with its connection
class, TLS settings, credential provider and connect function. Its `retry`, timeouts, cache and pool
size do not apply. They close when the client is collected or its event loop ends.

Ctrl-C, a task's cancellation or any exception from a signal handler ends a wait, and leaves no
holder. One that comes at the very start of `__exit__` or `release()` prevents the release.

A wrong argument raises a `TypeError` or `ValueError` that names it. Any failure that
`holdfast.errors` does not list is redis-py's own error, even with valkey-py. If a `with` block
raises, its exception gets through, and a failure to release is only logged.
"""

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
