"""A lock's settings, checked once."""

import copy
import math
import os
import socket
from collections.abc import Callable, Iterable
from typing import Any, TypedDict, Unpack

from holdfast._core.events import Event, Kind, log
from holdfast._core.runtime import Key
from holdfast.errors import LockLostError

MAX_SECONDS = 366 * 24 * 3600
Name = Key | Iterable[Key]
_SECONDS = {
    "lease": (0.001, MAX_SECONDS),
    "wait": (0, math.inf),
    "min_hold": (0, MAX_SECONDS),
    "max_hold": (0.001, MAX_SECONDS),
    "linger": (0, MAX_SECONDS),
    "retry_for": (0, MAX_SECONDS),
}
_COUNTS = {"limit", "weight"}
_OPTIONAL = {"lease", "wait", "max_hold", "limit", "on_lost", "on_event"}


class Settings(TypedDict, total=False):
    """The keyword arguments of every kind of lock. All times are in seconds."""

    lease: float | None
    """How long a grant lasts unless it is renewed: by default 60, or the server's limit."""
    wait: float | None
    """How long an acquire waits; None is for ever."""
    shared: bool
    """Hold it together with other shared holders, as a reader."""
    limit: int | None
    """The lock has this many permits."""
    weight: int
    """How many of the permits to take."""
    owner: Key | None
    """Names one piece of work; by default, a new one is made for each outermost acquire."""
    label: str | bool
    """What a new owner starts with: True for HOST:PID, and False for nothing."""
    detect: bool
    """Raise `DeadlockError` where waiting would close a cycle. Needs `owner`."""
    watchdog: bool
    """Renew at each third of the lease, until the release."""
    min_hold: float
    """Keep others out for this long from the grant, even after the release."""
    max_hold: float | None
    """Stop renewing this long after the grant, and report a loss."""
    on_lost: Callable[[LockLostError], object] | None
    """Called once, beside the holder, if the grant is lost."""
    on_event: Callable[[Event], object] | None
    """Told of each wait, hold, loss and resend. It must not block."""
    ephemeral: bool
    """Tie the grant to a connection of its own."""
    linger: float
    """How long an ephemeral grant outlives its connection."""
    retry_for: float
    """How long a call is resent once it has first failed."""


def milliseconds(seconds: float) -> int:
    return round(seconds * 1000)


def check_seconds(name: str, value: object, least: float, most: float = MAX_SECONDS) -> None:
    if isinstance(value, bool) or not isinstance(value, (int, float)):
        raise TypeError(f"{name} must be a number of seconds, not {value!r}")
    if not least <= value <= most:
        raise ValueError(f"{name} must be from {least} to {most} seconds, not {value!r}")


def check_count(name: str, value: object) -> None:
    if isinstance(value, bool) or not isinstance(value, int) or value < 1:
        raise ValueError(f"{name} must be a whole number from 1 up, not {value!r}")


def keys_of(name: Name) -> tuple[Key, ...]:
    if isinstance(name, (str, bytes)):
        return (name,)
    keys = tuple(name)
    if not keys or not all(isinstance(key, (str, bytes)) for key in keys):
        raise ValueError("name must be a str or bytes, or a list of at least one")
    return keys


def _uuid4() -> str:
    """`str(uuid.uuid4())`, without the cost of the object."""
    h = os.urandom(16).hex()
    return f"{h[:8]}-{h[8:12]}-4{h[13:16]}-{'89ab'[int(h[16], 16) % 4]}{h[17:20]}-{h[20:]}"


def _check(name: str, value: object) -> None:
    if name not in Settings.__annotations__:
        raise TypeError(f"{name} is not an option of a lock")
    if value is None and name in _OPTIONAL:
        return
    if name in _SECONDS:
        check_seconds(name, value, *_SECONDS[name])
    elif name in _COUNTS:
        check_count(name, value)
    elif name == "label" and not isinstance(value, (str, bool)):
        raise TypeError(f"label must be a str, True or False, not {value!r}")
    elif name in ("on_lost", "on_event") and not callable(value):
        raise TypeError(f"{name} must be callable, not {value!r}")


class Options:
    """The keys and `Settings`. Limits that depend on the server are left to the server."""

    keys: tuple[Key, ...]
    lease: float | None = None
    wait: float | None = 10
    shared: bool = False
    limit: int | None = None
    weight: int = 1
    owner: Key | None = None
    label: str | bool = True
    detect: bool = False
    watchdog: bool = True
    min_hold: float = 0
    max_hold: float | None = None
    on_lost: Callable[[LockLostError], object] | None = None
    on_event: Callable[[Event], object] | None = None
    ephemeral: bool = False
    linger: float = 3
    retry_for: float = 5

    def __init__(self, keys: tuple[Key, ...], **settings: Unpack[Settings]) -> None:
        # Only what was given is checked and stored, since a lock is often made for one use.
        self.keys = keys
        for name, value in settings.items():
            _check(name, value)
            setattr(self, name, value)
        if self.limit is not None and len(keys) > 1:
            raise ValueError("limit works with one key only")
        if self.weight > (self.limit or 1):
            raise ValueError(f"weight {self.weight} needs a limit of at least as many permits")
        if self.detect and self.owner is None:
            raise ValueError("detect needs an owner, shared by all the locks of one transaction")

    @property
    def title(self) -> str:
        """The lock's name, quoted for a message."""
        return ", ".join(map(repr, self.keys))

    @property
    def silence_limit(self) -> float:
        """How long a grant is safe after a request, if the connection may close unnoticed."""
        return self.linger if self.ephemeral and self.linger > 0 else math.inf

    def in_mode(self, *, shared: bool) -> "Options":
        mode = copy.copy(self)
        mode.shared, mode.limit, mode.weight = shared, None, 1
        return mode

    def new_owner(self) -> Key:
        if self.owner is not None:
            return self.owner
        label = f"{socket.gethostname()}:{os.getpid()}" if self.label is True else self.label
        return f"{label}:{_uuid4()}" if label else _uuid4()

    def wait_for(self, blocking: bool = True, timeout: float | None = None) -> float:
        """Turn the arguments of `acquire`, which follow `threading.RLock`, into seconds."""
        if not blocking:
            if timeout not in (None, -1):
                raise ValueError("can't specify a timeout for a non-blocking call")
            return 0
        if timeout is None:
            return math.inf if self.wait is None else self.wait
        if timeout == -1:
            return math.inf
        check_seconds("timeout", timeout, 0, math.inf)
        return timeout

    def report(self, kind: Kind, owner: Key, **details: Any) -> None:
        if self.on_event is not None:
            try:
                self.on_event(Event(kind, self.keys, owner, **details))
            except Exception:
                log.exception("on_event failed for lock %s", self.title)
