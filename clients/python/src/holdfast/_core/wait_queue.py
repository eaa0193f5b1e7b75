"""Where waiters queue in the client."""

import threading
import time
from collections.abc import Hashable
from itertools import islice

from holdfast._core.runtime import Runtime, Signal


class WaitQueue:
    """One queue for each name, of which the first `width` have their turn.

    Entering and leaving can be repeated, so whoever is interrupted in either can just leave.
    """

    def __init__(self, runtime: Runtime, width: int) -> None:
        self._runtime = runtime
        self.width = width
        self._queues: dict[Hashable, dict[object, Signal | None]] = {}
        self._mutex = threading.RLock()

    def size(self, name: Hashable) -> int:
        return len(self._queues.get(name, ()))

    async def enter(self, name: Hashable, who: object, deadline: float) -> bool:
        """Wait for a turn, and tell whether it came in time. Leave in either case."""
        while True:
            with self._mutex:
                queue = self._queues.setdefault(name, {})
                queue[who] = None
                if len(queue) <= self.width or who in islice(queue, self.width):
                    return True
                if (left := deadline - time.monotonic()) <= 0:
                    return False
                signal = queue[who] = self._runtime.signal()
            await signal.wait(min(left, 3600))

    def leave(self, name: Hashable, who: object) -> None:
        with self._mutex:
            queue = self._queues.get(name, {})
            queue.pop(who, None)
            if not queue:
                self._queues.pop(name, None)
                return
            for signal in filter(None, islice(queue.values(), self.width)):
                signal.set()
