"""Keeps time for every grant, and runs the renewals on a few threads or tasks."""

import threading
from collections import Counter, deque
from collections.abc import Callable, Coroutine, Hashable
from typing import Any

from holdfast._core.events import log

# The clocks are read at least this often, because a timer does not count a suspend.
LONGEST_NAP = 1.0
_WORKERS_IN_A_LANE = 8
# It starts what is due, and returns the time to its next look, or None if it needs none.
Look = Callable[[], float | None]
Job = Callable[[], Coroutine[Any, Any, None]]


class Watchdog:
    """It never waits for a server, so a renewal that hangs cannot delay the news of a loss."""

    def __init__(self, spawn: Callable[[Job], None], wake: Callable[[float], None]) -> None:
        self._spawn = spawn
        # It has `look` called within so many seconds.
        self.wake = wake
        self._watched: set[Look] = set()
        self._lanes: dict[Hashable, deque[Job]] = {}
        self._workers: Counter[Hashable] = Counter()
        self._mutex = threading.RLock()

    def watch(self, look: Look, within: float) -> None:
        self._watched.add(look)
        self.wake(min(within, LONGEST_NAP))

    def forget(self, look: Look) -> None:
        self._watched.discard(look)

    def look(self) -> None:
        nap = LONGEST_NAP
        for look in list(self._watched):
            try:
                if (left := look()) is None:
                    self.forget(look)
                else:
                    nap = min(nap, left)
            except Exception:  # Such as a shortage of threads.
                log.exception("a lock's watchdog failed, and will try again")
                nap = min(nap, 0.1)
        if self._watched:
            self.wake(max(nap, 0.002))

    def run(self, lane: Hashable, job: Job) -> None:
        """Have a worker run a job, which raises nothing. A stuck lane holds no other up."""
        with self._mutex:
            if self._workers[lane] < _WORKERS_IN_A_LANE:
                self._spawn(lambda: self._work(lane))
                self._workers[lane] += 1
            self._lanes.setdefault(lane, deque()).append(job)

    async def _work(self, lane: Hashable) -> None:
        while job := self._next_job(lane):
            await job()

    def _next_job(self, lane: Hashable) -> Job | None:
        with self._mutex:
            if jobs := self._lanes[lane]:
                return jobs.popleft()
            self._workers[lane] -= 1
            if not self._workers[lane]:
                del self._workers[lane], self._lanes[lane]
            return None
