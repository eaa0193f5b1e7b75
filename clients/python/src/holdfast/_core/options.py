"""A lock's settings, checked once."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from holdfast._core.runtime import Key
from holdfast.errors import LockLostError

MAX_SECONDS = 366 * 24 * 3600


def milliseconds(seconds: float) -> int:
    return round(seconds * 1000)


def check_seconds(name: str, value: object, least: float, most: float = MAX_SECONDS) -> None:
    if isinstance(value, bool) or not isinstance(value, int | float):
        raise TypeError(f"{name} must be a number of seconds, not {value!r}")
    if not least <= value <= most:
        raise ValueError(f"{name} must be from {least} to {most} seconds, not {value!r}")


def _check_count(name: str, value: object, least: int) -> None:
    if isinstance(value, bool) or not isinstance(value, int) or value < least:
        raise ValueError(f"{name} must be a whole number from {least} up, not {value!r}")


@dataclass(frozen=True, kw_only=True)
class Options:
    """The arguments of `Lock`. Limits that depend on the server are left to the server."""

    keys: tuple[Key, ...]
    lease: float
    wait: float
    shared: bool
    limit: int | None
    owner: Key | None
    detect: bool
    watchdog: bool
    on_lost: Callable[[LockLostError], object] | None
    ephemeral: bool
    linger: float
    replicas: int
    replica_timeout: float
    retry_for: float

    def __post_init__(self) -> None:
        if not self.keys or not all(isinstance(key, str | bytes) for key in self.keys):
            raise ValueError("name must be a str or bytes, or a list of at least one")
        check_seconds("lease", self.lease, 0.001)
        check_seconds("wait", self.wait, 0, math.inf)
        check_seconds("linger", self.linger, 0)
        # The server's WAIT takes 0 to mean for ever.
        check_seconds("replica_timeout", self.replica_timeout, 0.001, 3600)
        check_seconds("retry_for", self.retry_for, 0)
        _check_count("replicas", self.replicas, 0)
        if self.limit is not None:
            _check_count("limit", self.limit, 1)
            if len(self.keys) > 1:
                raise ValueError("limit works with one key only")
        if self.detect and self.owner is None:
            raise ValueError("detect needs an owner, shared by all the locks of one transaction")
        if self.on_lost is not None and not callable(self.on_lost):
            raise TypeError(f"on_lost must be callable, not {self.on_lost!r}")

    @property
    def label(self) -> str:
        """The lock's name, quoted for a message."""
        return ", ".join(map(repr, self.keys))

    @property
    def silence_limit(self) -> float:
        """How long a grant is safe after a request, if the connection may close unnoticed."""
        return self.linger if self.ephemeral and self.linger > 0 else math.inf

    def wait_for(self, blocking: bool, timeout: float | None) -> float:
        """Turn the arguments of `acquire`, which follow `threading.RLock`, into seconds."""
        if not blocking:
            if timeout not in (None, -1):
                raise ValueError("can't specify a timeout for a non-blocking call")
            return 0
        if timeout is None:
            return self.wait
        if timeout == -1:
            return math.inf
        check_seconds("timeout", timeout, 0, math.inf)
        return timeout
