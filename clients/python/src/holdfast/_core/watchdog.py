"""Keeps time for every grant, and runs renewals and late releases on a few threads or tasks."""

import threading
import time
from collections import Counter, deque
from collections.abc import Callable, Coroutine, Hashable
from functools import partial
from typing import Any

from holdfast._core.events import log

# It starts what is due, and returns the time to its next look, or None if it needs none.
Look = Callable[[], float | None]
Job = Callable[[], Coroutine[Any, Any, None]]
# The clocks are read at least this often, because a timer does not count a suspend.
LONGEST_NAP = 1.0
# A lane gets another worker only once a job has waited this long, since threads slow each other.
_BACKLOG = 0.05
_MOST_WORKERS = 8


class Watchdog:
    """It never waits for a server, so a renewal that hangs cannot delay the news of a loss."""

    def __init__(self, spawn: Callable[[Job], None], wake: Callable[[float], None]) -> None:
        self._spawn = spawn
        # It has `look` called within so many seconds.
        self._wake = wake
        self._due: dict[Look, float] = {}
        # The jobs for each server, and since when they wait. A stuck lane holds no other up.
        self._lanes: dict[Hashable, deque[tuple[Job, float]]] = {}
        self._workers: Counter[Hashable] = Counter()
        self._mutex = threading.RLock()

    def watch(self, look: Look, within: float) -> None:
        self._due[look] = time.monotonic() + (within := min(within, LONGEST_NAP))
        self._wake(within)

    def forget(self, look: Look) -> None:
        self._due.pop(look, None)

    def queue(self, lane: Hashable, job: Job) -> None:
        """For a look to call. The job must raise nothing."""
        with self._mutex:
            self._lanes.setdefault(lane, deque()).append((job, time.monotonic()))

    def look(self) -> None:
        now = time.monotonic()
        for look in [look for look, due in self._due.copy().items() if due <= now]:
            if (left := self._try(look)) is None:
                self.forget(look)
            else:
                self._due[look] = now + min(left, LONGEST_NAP)
        self._try(partial(self._add_workers, now))
        if dues := list(self._due.values()):
            nap = min(min(dues) - time.monotonic(), _BACKLOG if self._lanes else LONGEST_NAP)
            # Many grants share a look, or finding the due ones would take all of the time.
            self._wake(max(nap, len(dues) / 400_000))

    @staticmethod
    def _try(look: Look) -> float | None:
        try:
            return look()
        except Exception:  # Such as a shortage of threads.
            log.exception("a lock's watchdog failed, and will try again")
            return _BACKLOG

    def _add_workers(self, now: float) -> None:
        with self._mutex:
            for lane, jobs in self._lanes.items():
                is_behind = bool(jobs) and now - jobs[0][1] > _BACKLOG
                if self._workers[lane] < (_MOST_WORKERS if is_behind else 1):
                    self._spawn(partial(self._work, lane))
                    self._workers[lane] += 1

    async def _work(self, lane: Hashable) -> None:
        try:
            while job := self._next_job(lane):
                await job()
        finally:
            # Also if an application that is shutting down cancels every task.
            with self._mutex:
                self._workers[lane] -= 1
                if not (self._workers[lane] or self._lanes[lane]):
                    del self._workers[lane], self._lanes[lane]

    def _next_job(self, lane: Hashable) -> Job | None:
        with self._mutex:
            return self._lanes[lane].popleft()[0] if self._lanes[lane] else None
