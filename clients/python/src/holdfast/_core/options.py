"""The arguments of the public functions, and what is said when one is wrong."""

import inspect
import math
from collections.abc import Callable, Iterable
from typing import Any, TypedDict

from holdfast._core.events import Event
from holdfast._core.runtime import Key
from holdfast.errors import LockLostError

Name = Key | Iterable[Key]
LONGEST = 366 * 24 * 3600
_SECONDS = {
    "lease": (0.001, LONGEST),
    "wait": (0, math.inf),
    "min_hold": (0, LONGEST),
    "max_hold": (0.001, LONGEST),
    "linger": (0, LONGEST),
    "retry_for": (0, LONGEST),
}
_OPTIONAL = {"lease", "wait", "max_hold", "limit", "owner", "on_lost", "on_event"}
# Flags that are off by default. For `watchdog`, None could mean the default as well as False.
_OPTIONAL |= {"shared", "detect", "ephemeral"}


class Settings(TypedDict, total=False):
    """The keyword arguments of every kind of lock. Times are in seconds, up to 366 days.

    Attributes:
        lease: How long a grant lasts unless it is renewed. The default is 60, or the server's
            limit if that is less. The lock outlasts an outage of up to half of it.
        wait: How long an acquire waits. The default is 10. 0 tries once, and None waits for ever.
        shared: Hold the lock together with other shared holders, as a reader.
        limit: The lock has this many permits, up to 100,000. It must have one key.
        weight: How many of the permits to take. The default is 1.
        owner: Names one piece of work, in place of a new name for each outermost acquire. Put a
            UUID in it, because two processes with one owner both get in. If the server leaves one
            of its acquires unanswered, it is refused those keys for two minutes.
        label: What a new owner starts with. The default is HOST:PID, and False gives nothing.
        detect: Raise `DeadlockError` where waiting would close a cycle. It needs `owner`.
        watchdog: Renew at each third of the lease, which is the default. Renewal also stops when
            nobody is left to release: the thread or task has ended, or the object was collected.
            Code that blocks the event loop, or gevent's hub, blocks the renewals too.
        min_hold: Keep others out for this long from the grant, even after the release.
        max_hold: Stop renewing this long after the grant, and report a loss.
        on_lost: Called once with the `LockLostError`, on another thread or task, if the grant is
            lost. With asyncio, it may be a coroutine function.
        on_event: Called with an `Event` for each wait, hold, loss and resend. It must not block.
        ephemeral: Tie the grant to a connection of its own, so that a crash frees the lock soon.
        linger: How long an ephemeral grant outlives its connection. The default is 10. An outage
            of over half of it can lose the lock. With 0, only tokens protect the work.
        retry_for: How long a failed call is resent, even if `wait` is shorter. The default is 5.
            A release that still fails goes on in the background, for ten minutes.
    """

    lease: float | None
    wait: float | None
    shared: bool
    limit: int | None
    weight: int
    owner: Key | None
    label: str | bool
    detect: bool
    watchdog: bool
    min_hold: float
    max_hold: float | None
    on_lost: Callable[[LockLostError], object] | None
    on_event: Callable[[Event], object] | None
    ephemeral: bool
    linger: float
    retry_for: float


def check_type(name: str, value: object, kinds: Any, wanted: str) -> None:
    # Only its type is shown, since a misplaced URL or client can show a password.
    if not isinstance(value, kinds):
        raise TypeError(f"{name} must be {wanted}, not {type(value).__name__}")


def check_flag(name: str, value: object) -> None:
    check_type(name, value, int, "True or False")


def check_seconds(name: str, value: Any, least: float = -math.inf, most: float = math.inf) -> None:
    check_type(name, value, () if isinstance(value, bool) else (int, float), "a number of seconds")
    if not least <= value <= most:
        raise ValueError(f"{name} must be from {least} to {most} seconds, not {value!r}")


def check_count(name: str, value: Any) -> None:
    check_type(name, value, () if isinstance(value, bool) else int, "a whole number")
    if value < 1:
        raise ValueError(f"{name} must be at least 1, not {value}")


def check_setting(name: str, value: object) -> None:
    if name not in Settings.__annotations__:
        raise TypeError(f"{name} is not an option of a lock")
    if value is None and name in _OPTIONAL:
        return
    if name in _SECONDS:
        check_seconds(name, value, *_SECONDS[name])
    elif name in ("limit", "weight"):
        check_count(name, value)
    elif name == "owner":
        check_type(name, value, Key, "a str or bytes")
    elif name == "label":
        check_type(name, value, (str, bool), "a str, True or False")
    elif name in ("on_lost", "on_event"):
        check_type(name, value, Callable, "a function")
        if name == "on_event" and inspect.iscoroutinefunction(value):
            raise TypeError("on_event must be a plain function, since nothing awaits it")
    else:
        check_flag(name, value)


def keys_of(name: Name) -> tuple[Key, ...]:
    if isinstance(name, (str, bytes)):
        return (name,)
    check_type("name", name, Iterable, "a str or bytes, or a list of them")
    if not (keys := tuple(name)):
        raise ValueError("name must list at least one key")
    for key in keys:
        check_type("name", key, Key, "a str or bytes, or a list of them")
    return keys
