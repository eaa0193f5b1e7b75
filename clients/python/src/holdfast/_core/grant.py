"""What a holder knows of its grant without asking the server."""

import threading
import time
from collections.abc import Mapping

from holdfast._core.runtime import Key


class Grant:
    """One holder's time in a lock. Any thread or task may read it; none of it does I/O."""

    def __init__(self, owner: Key, tokens: Mapping[Key, int], safe_until: float) -> None:
        self.owner = owner
        self.tokens = tokens
        self._safe_until = safe_until
        self._released = False
        self._loss: str | None = None
        self._mutex = threading.RLock()

    @property
    def token(self) -> int:
        """The fencing token; of the first key, if there are several."""
        return next(iter(self.tokens.values()))

    @property
    def ttl(self) -> float:
        """Seconds for which the holder may still rely on the grant; 0 once it has ended."""
        with self._mutex:
            left = self._safe_until - time.monotonic()
            if left <= 0:
                self._lose("it was not renewed in time")
            return 0 if self._released or self._loss else left

    @property
    def expires_at(self) -> float:
        """The end of `ttl` as a Unix time, on this machine's clock."""
        return time.time() + self.ttl

    @property
    def lost(self) -> bool:
        """Whether the grant ended other than by a release. Once true, it stays true."""
        return self.ttl == 0 and self._loss is not None

    def _extend(self, safe_until: float) -> None:
        with self._mutex:
            # A late reply revives nothing: the holder may already have been told to stop.
            if self.ttl > 0:
                self._safe_until = max(self._safe_until, safe_until)

    def _lose(self, reason: str) -> None:
        with self._mutex:
            if not self._released and self._loss is None:
                self._loss = reason

    def _release(self) -> None:
        with self._mutex:
            if self.ttl > 0:
                self._released = True
