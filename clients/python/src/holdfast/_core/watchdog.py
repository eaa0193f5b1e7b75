"""When to renew a grant, and when to tell the holder that it is gone."""

import logging
import threading
import time
from collections.abc import Awaitable, Callable

from holdfast._core.grant import Grant
from holdfast._core.options import Options
from holdfast._core.runtime import Cancel, Job, Runtime

log = logging.getLogger("holdfast")


def _span(options: Options) -> float:
    """How long one renewal is good for."""
    return min(options.lease, options.silence_limit)


def margin(options: Options) -> float:
    """The end of each lease, which is given up so that a holder in trouble has time to stop."""
    return _span(options) / 10 if options.watchdog else 0


class Watchdog:
    """Two timers. The alarm does no I/O, so a renewal that hangs cannot delay it."""

    def __init__(
        self,
        runtime: Runtime,
        options: Options,
        grant: Grant,
        renew: Callable[[float], Awaitable[None]],
        announce_loss: Job,
    ) -> None:
        self._runtime = runtime
        self._options = options
        self._grant = grant
        self._renew = renew
        self._announce_loss = announce_loss
        self._settled = False
        self._period = _span(options) / 3
        if options.ephemeral and options.linger == 0:
            # The grant dies with its connection, and only a request finds that out.
            self._period = min(self._period, 1)
        self._timers: dict[Job, Cancel] = {}
        self._mutex = threading.Lock()

    def start(self) -> None:
        self._arm(self._alarm, self._grant.ttl)
        if self._options.watchdog:
            self._arm(self._beat, min(self._period, self._grant.ttl / 2))

    def settle(self) -> None:
        """If the grant has ended, drop its timers and announce any loss, once."""
        with self._mutex:
            if self._grant.ttl > 0 or self._settled:
                return
            self._settled = True
            while self._timers:
                self._timers.popitem()[1]()
        if self._grant.lost:
            self._runtime.call_later(0, self._announce_loss)

    def _arm(self, job: Job, seconds: float) -> None:
        with self._mutex:
            if self._grant.ttl > 0:
                self._timers[job] = self._runtime.call_later(seconds, job)
                return
        self.settle()

    async def _alarm(self) -> None:
        self._arm(self._alarm, self._grant.ttl)

    async def _beat(self) -> None:
        began = time.monotonic()
        try:
            # The timeout leaves room for a second try if a reply goes missing.
            await self._renew(_span(self._options) / 4)
        except Exception as error:
            if self._grant.ttl > 0:
                log.warning("could not renew lock %s: %s", self._options.label, error)
            self._arm(self._beat, min(self._period / 4, 1))
        else:
            self._arm(self._beat, began + self._period - time.monotonic())
