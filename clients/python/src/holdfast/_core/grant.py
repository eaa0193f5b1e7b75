"""What a holder knows of its grant without asking the server."""

import math
import os
import threading
import time
from collections.abc import Mapping

from holdfast._core.runtime import Key


class Grant:
    """One holder's time in a lock. Any thread or task may read it; none of it does I/O."""

    def __init__(
        self,
        owner: Key,
        tokens: Mapping[Key, int],
        safe_until: float,
        margin: float = 0,
        limit: float = math.inf,
    ) -> None:
        self.owner = owner
        self.tokens = tokens
        self._limit = limit
        self._safe_until = safe_until
        # When it counts as lost. The margin leaves a holder in trouble the time to stop.
        self._ends_at = min(safe_until - margin, limit)
        self._released = False
        self._loss: str | None = None
        self._pid = os.getpid()
        self._mutex = threading.RLock()

    @property
    def token(self) -> int:
        """The fencing token; of the first key, if there are several."""
        return next(iter(self.tokens.values()))

    @property
    def ttl(self) -> float:
        """Seconds for which the holder may still rely on the grant; 0 once it has ended."""
        if self._released or self._loss or self._pid != os.getpid():
            return 0
        if (left := self._ends_at - time.monotonic()) > 0:
            return left
        with self._mutex:
            left = self._ends_at - time.monotonic()
            if left <= 0:
                at_limit = self._ends_at == self._limit
                self._lose("it reached max_hold" if at_limit else "it was not renewed in time")
            return max(left, 0)

    @property
    def deadline(self) -> float:
        """When work must have stopped, on `time.monotonic`'s clock. A loss is told before that."""
        return self._safe_until if self.ttl > 0 else min(self._safe_until, time.monotonic())

    @property
    def expires_at(self) -> float:
        """The end of `ttl` as a Unix time, on this machine's clock."""
        return time.time() + self.ttl

    @property
    def lost(self) -> bool:
        """Whether the grant ended other than by a release. Once true, it stays true."""
        return self.ttl == 0 and (self._loss is not None or not self._released)

    def _is_inherited(self) -> bool:
        """A forked child has a copy of the object, but not the grant."""
        return self._pid != os.getpid()

    def _extend(self, safe_until: float, margin: float) -> None:
        with self._mutex:
            # A late reply revives nothing: the holder may already have been told to stop.
            if self.ttl > 0:
                self._safe_until = max(self._safe_until, safe_until)
                self._ends_at = min(max(self._ends_at, safe_until - margin), self._limit)

    def _lose(self, reason: str, *, even_if_released: bool = False) -> None:
        with self._mutex:
            if (even_if_released or not self._released) and self._loss is None:
                self._loss = reason

    def _release(self) -> None:
        with self._mutex:
            if self.ttl > 0:
                self._released = True
