"""A lock's settings, checked once."""

import math
import os
import socket
import uuid
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any, TypedDict

from holdfast._core.events import Event, Kind, log
from holdfast._core.runtime import Key
from holdfast.errors import LockLostError

MAX_SECONDS = 366 * 24 * 3600
Name = Key | Iterable[Key]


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
    replicas: int
    """How many replicas must confirm each grant, re-entry and renewal."""
    replica_timeout: float
    """How long they have to do so."""
    retry_for: float
    """How long a call is resent once it has first failed."""


def milliseconds(seconds: float) -> int:
    return round(seconds * 1000)


def check_seconds(name: str, value: object, least: float, most: float = MAX_SECONDS) -> None:
    if isinstance(value, bool) or not isinstance(value, (int, float)):
        raise TypeError(f"{name} must be a number of seconds, not {value!r}")
    if not least <= value <= most:
        raise ValueError(f"{name} must be from {least} to {most} seconds, not {value!r}")


def check_count(name: str, value: object, least: int) -> None:
    if isinstance(value, bool) or not isinstance(value, int) or value < least:
        raise ValueError(f"{name} must be a whole number from {least} up, not {value!r}")


def keys_of(name: Name) -> tuple[Key, ...]:
    if isinstance(name, (str, bytes)):
        return (name,)
    keys = tuple(name)
    if not keys or not all(isinstance(key, (str, bytes)) for key in keys):
        raise ValueError("name must be a str or bytes, or a list of at least one")
    return keys


@dataclass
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
    replicas: int = 0
    replica_timeout: float = 1
    retry_for: float = 3

    def __post_init__(self) -> None:
        self._check_times()
        check_count("replicas", self.replicas, 0)
        check_count("weight", self.weight, 1)
        if self.limit is not None:
            check_count("limit", self.limit, 1)
            if len(self.keys) > 1:
                raise ValueError("limit works with one key only")
        if self.weight > (self.limit or 1):
            raise ValueError(f"weight {self.weight} needs a limit of at least as many permits")
        if self.detect and self.owner is None:
            raise ValueError("detect needs an owner, shared by all the locks of one transaction")
        if not isinstance(self.label, (str, bool)):
            raise TypeError(f"label must be a str, True or False, not {self.label!r}")
        for name, callback in ("on_lost", self.on_lost), ("on_event", self.on_event):
            if callback is not None and not callable(callback):
                raise TypeError(f"{name} must be callable, not {callback!r}")

    def _check_times(self) -> None:
        if self.lease is not None:
            check_seconds("lease", self.lease, 0.001)
        if self.wait is not None:
            check_seconds("wait", self.wait, 0, math.inf)
        if self.max_hold is not None:
            check_seconds("max_hold", self.max_hold, 0.001)
        check_seconds("min_hold", self.min_hold, 0)
        check_seconds("linger", self.linger, 0)
        # The server's WAIT takes 0 to mean for ever.
        check_seconds("replica_timeout", self.replica_timeout, 0.001, 3600)
        check_seconds("retry_for", self.retry_for, 0)

    @property
    def title(self) -> str:
        """The lock's name, quoted for a message."""
        return ", ".join(map(repr, self.keys))

    @property
    def silence_limit(self) -> float:
        """How long a grant is safe after a request, if the connection may close unnoticed."""
        return self.linger if self.ephemeral and self.linger > 0 else math.inf

    def in_mode(self, *, shared: bool) -> "Options":
        return replace(self, shared=shared, limit=None, weight=1)

    def new_owner(self) -> Key:
        if self.owner is not None:
            return self.owner
        label = f"{socket.gethostname()}:{os.getpid()}" if self.label is True else self.label
        return f"{label}:{uuid.uuid4()}" if label else str(uuid.uuid4())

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
