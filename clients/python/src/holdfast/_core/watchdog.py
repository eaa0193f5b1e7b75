"""When to renew a grant, and when to tell the holder that it is gone."""

import math
import time
from collections.abc import Callable

from holdfast._core.grant import Grant
from holdfast._core.runtime import Cancel, Runtime


def _on_a_grid(when: float) -> float:
    """Bring a time forward by up to a 16th, so that timers fall together and renewals batch."""
    distance = when - time.monotonic()
    return when if distance < 0.05 else when - when % 2.0 ** (math.frexp(distance)[1] - 5)


class Watchdog:
    """Two timers. The alarm does no I/O, so a renewal that hangs cannot delay it."""

    def __init__(
        self, runtime: Runtime, grant: Grant, renew: Callable[[], None], end: Callable[[], None]
    ) -> None:
        self._runtime = runtime
        self._grant = grant
        self._renew = renew
        self._end = end
        self._timers: dict[str, Cancel] = {}

    def renew_at(self, when: float) -> None:
        self._arm("renewal", when, self._renewal_is_due)
        if when >= self._grant._ends_at:
            self._set_alarm()

    def watch(self) -> None:
        """Call `end` when the grant's time runs out."""
        if self._grant.ttl > 0:
            self._arm("alarm", self._grant._ends_at, self.watch)
        else:
            self._end()

    def stop(self) -> None:
        for cancel in list(self._timers.values()):
            cancel()
        self._timers.clear()

    def _renewal_is_due(self) -> None:
        # Most grants are released before this, and never need an alarm.
        self._set_alarm()
        self._renew()

    def _set_alarm(self) -> None:
        if "alarm" not in self._timers:
            self.watch()

    def _arm(self, name: str, when: float, action: Callable[[], None]) -> None:
        self._timers[name] = self._runtime.call_at(_on_a_grid(when), action)
        if self._grant.ttl == 0:
            self._end()
