"""One thread keeps every timer, so that a lock which is soon released starts none of its own."""

import heapq
import threading
import time
from collections.abc import Callable
from contextlib import suppress

from holdfast._core.events import log
from holdfast._core.runtime import Cancel

Action = Callable[[], None]


class Wakeup:
    """An event for one sleeper. Unlike `threading.Event`, it survives an interrupt in `set`."""

    def __init__(self) -> None:
        self._unset = threading.Lock()
        self._unset.acquire()

    def set(self) -> None:
        with suppress(RuntimeError):  # It is set already.
            self._unset.release()

    def block(self, seconds: float) -> None:
        self._unset.acquire(timeout=seconds)

    async def wait(self, seconds: float) -> None:
        self.block(seconds)


class Timers:
    """Invariant: each time in `_due` is in the heap `_times`."""

    def __init__(self) -> None:
        self._due: dict[float, dict[Action, None]] = {}
        self._times: list[float] = []
        self._mutex = threading.RLock()
        self._changed = Wakeup()
        # A cell for the one thread that keeps time, which claims it with an atomic `setdefault`.
        self._keeper: dict[None, object] = {}

    def call_at(self, when: float, action: Action) -> Cancel:
        if not self._keeper:
            _start(self._run)
        with self._mutex:
            if when not in self._due:
                if not self._times or when < self._times[0]:
                    self._changed.set()
                heapq.heappush(self._times, when)
            actions = self._due.setdefault(when, {})
            actions[action] = None
        return lambda: actions.pop(action, None)

    def _run(self) -> None:
        me = object()
        # Several threads may have started one at once.
        while self._keeper.setdefault(None, me) is me:
            with self._mutex:
                left = self._times[0] - time.monotonic() if self._times else 3600
                actions = self._due.pop(heapq.heappop(self._times), {}) if left <= 0 else {}
            if left > 0:
                self._changed.block(min(left, 3600))
            self._call(actions)

    @staticmethod
    def _call(actions: dict[Action, None]) -> None:
        for action in list(actions):
            try:
                action()
            except Exception:
                log.exception("a lock's timer failed")


def _start(action: Action) -> None:
    threading.Thread(target=action, name="holdfast", daemon=True).start()


def start_when_possible(timers: Timers, action: Action) -> None:
    """Outlast a shortage of threads, without holding the other timers up."""
    try:
        _start(action)
    except RuntimeError:
        timers.call_at(time.monotonic() + 0.05, lambda: start_when_possible(timers, action))
