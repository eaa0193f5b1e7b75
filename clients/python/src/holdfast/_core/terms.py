"""How a lock is taken and held, and the commands for that, each safe to send twice."""

import copy
import math
from collections.abc import Callable, Mapping
from typing import Any

from holdfast._core.events import Event
from holdfast._core.options import check_flag, check_seconds, check_setting
from holdfast._core.runtime import Key
from holdfast.errors import LockLostError, NotAcquiredError

Words = tuple[str | bytes | int, ...]
DEFAULT_LEASE = 60


class Terms:
    """The keys and `Settings`. Limits that depend on the server are left to the server."""

    lease: float | None = None
    wait: float | None = 10
    shared = False
    limit: int | None = None
    weight = 1
    owner: Key | None = None
    label: str | bool = True
    detect = False
    watchdog = True
    min_hold: float = 0
    max_hold: float | None = None
    on_lost: Callable[[LockLostError], object] | None = None
    on_event: Callable[[Event], object] | None = None
    ephemeral = False
    linger: float = 10
    retry_for: float = 5

    def __init__(self, keys: tuple[Key, ...], settings: Mapping[str, Any]) -> None:
        self.keys = keys
        for name, value in settings.items():
            check_setting(name, value)
            setattr(self, name, value)
        if self.limit is not None and len(keys) > 1:
            raise ValueError("limit works with one key only")
        if self.weight > (self.limit or 1):
            raise ValueError(f"weight {self.weight} needs a limit of at least as many permits")
        if "linger" in settings and "ephemeral" not in settings:
            raise ValueError("linger needs ephemeral=True")
        if self.detect and self.owner is None:
            raise ValueError("detect needs an owner, shared by all the locks of one transaction")

    @property
    def title(self) -> str:
        """The lock, for a message."""
        return f"lock {', '.join(map(repr, self.keys))}"

    @property
    def most_holders(self) -> float:
        return self.limit or (math.inf if self.shared else 1)

    def in_mode(self, *, shared: bool) -> "Terms":
        mode = copy.copy(self)
        mode.shared, mode.limit, mode.weight = shared, None, 1
        return mode

    def tied(self, keys: tuple[Key, ...]) -> "Terms":
        """Return the terms of a grant that ends as soon as its connection closes."""
        terms = copy.copy(self)
        terms.keys, terms.ephemeral, terms.linger = keys, True, 0
        return terms

    def wait_for(self, blocking: bool = True, timeout: float | None = None) -> float:
        """Turn the arguments of `acquire`, which follow `threading.RLock`, into seconds."""
        check_flag("blocking", blocking)
        if not blocking:
            if timeout not in (None, -1):
                raise ValueError("can't specify a timeout for a non-blocking call")
            return 0
        if timeout is None:
            return math.inf if self.wait is None else self.wait
        if timeout == -1:
            return math.inf
        check_seconds("timeout", timeout, 0)
        return timeout

    def busy(self) -> NotAcquiredError:
        return NotAcquiredError(f"{self.title} was still busy after {self.wait} s")

    def acquire(self, owner: Key) -> Words:
        head = (b"LOCK.ACQUIRE",) if len(self.keys) == 1 else (b"LOCK.MACQUIRE", len(self.keys))
        return (*head, *self.keys, owner, *self._lease(), *self._mode())

    def reenter(self, key: Key, owner: Key, token: int, lease: float | None = None) -> Words:
        """It adds no hold. It renews, checks the mode, and binds an ephemeral grant anew."""
        return (b"LOCK.ACQUIRE", key, owner, *self._lease(lease), b"TOKEN", token, *self._mode())

    def renew(self, key: Key, owner: Key, token: int, lease: float | None = None) -> Words:
        return (b"LOCK.RENEW", key, owner, *self._lease(lease), b"TOKEN", token)

    def _lease(self, chosen: float | None = None) -> Words:
        chosen = chosen or self.lease
        return (round(chosen * 1000),) if chosen else (DEFAULT_LEASE * 1000, b"CLAMP")

    def _mode(self) -> Words:
        words: Words = (b"HOLDS", b"1")
        if self.limit is not None:
            words += (b"SHARED", b"LIMIT", self.limit, b"WEIGHT", self.weight)
        elif self.shared:
            words += (b"SHARED",)
        if self.ephemeral:
            words += (b"EPHEMERAL", round(self.linger * 1000))
        return words
