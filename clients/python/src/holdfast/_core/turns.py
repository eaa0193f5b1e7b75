"""Queues inside the client."""

import math
import threading
import time
from collections.abc import Hashable
from itertools import islice

from holdfast._core.runtime import Runtime, Signal


class Turns:
    """One queue for each name, of which the first few may go on.

    Entering and leaving can be repeated, so whoever is interrupted in either can just leave.
    Invariant: no queue is empty, and a sleeper among the first `width` has been signalled.
    """

    def __init__(self, runtime: Runtime, width: int) -> None:
        self._runtime = runtime
        self._width = width
        self._queues: dict[Hashable, dict[object, Signal | None]] = {}
        self._mutex = threading.RLock()

    async def enter(self, name: Hashable, who: object, deadline: float = math.inf) -> bool:
        """Wait for a turn, and tell whether it came in time. Leave in either case."""
        while True:
            with self._mutex:
                queue = self._queues.setdefault(name, {})
                queue.setdefault(who)
                if len(queue) <= self._width or who in islice(queue, self._width):
                    return True
                signal = queue[who] = self._runtime.signal()
            if (left := deadline - time.monotonic()) <= 0:
                return False
            await signal.wait(min(left, 3600))

    def leave(self, name: Hashable, who: object) -> None:
        with self._mutex:
            queue = self._queues.get(name, {})
            queue.pop(who, None)
            if not queue:
                self._queues.pop(name, None)
                return
            for signal in islice(queue.values(), self._width):
                if signal is not None:
                    signal.set()
