"""Time, as a holder must count it."""

import time


class Moment:
    """A time on two clocks. The monotonic one stops during a suspend, and the other can step."""

    def __init__(self) -> None:
        self.monotonic = time.monotonic()
        self._wall = time.time()

    def age(self) -> float:
        """Return the time since then, by the clock that says more."""
        return max(time.monotonic() - self.monotonic, time.time() - self._wall)


class Lease:
    """A span for which the server is sure to hold a grant. See docs/commands.md#leases."""

    def __init__(self, sent: Moment, ttl_ms: int, waited_ms: int, linger: float) -> None:
        self._sent = sent
        self._waited = min(waited_ms / 1000, time.monotonic() - sent.monotonic)
        # An ephemeral grant's connection may have closed just after its last reply.
        self.length = min(ttl_ms / 1000, linger) if linger else ttl_ms / 1000

    def left(self) -> float:
        return self._waited + self.length - 0.001 - self._sent.age()
