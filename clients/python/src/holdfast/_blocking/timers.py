"""One thread keeps every timer, so that a lock which is soon released starts none of its own."""

import os
import sched
import threading
import time
from collections.abc import Callable
from contextlib import suppress


class _Timers:
    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self._schedule = sched.scheduler()
        self._changed = threading.Event()
        self._unstarted = threading.Lock()

    def call_later(self, seconds: float, action: Callable[[], None]) -> Callable[[], None]:
        """Run `action` on a thread of its own, where it can block. Return a way to cancel it."""
        schedule = self._schedule
        event = schedule.enter(seconds, 0, _spawn_when_possible, (action,))
        self._changed.set()
        if self._unstarted.acquire(blocking=False):
            try:
                _spawn(self._run)
            except RuntimeError:
                self._unstarted.release()
                raise

        def cancel() -> None:
            with suppress(ValueError):  # It has already run.
                schedule.cancel(event)

        return cancel

    def _run(self) -> None:
        while True:
            self._changed.wait(self._schedule.run(blocking=False))
            self._changed.clear()


def _spawn(action: Callable[[], None]) -> None:
    threading.Thread(target=action, name="holdfast", daemon=True).start()


def _spawn_when_possible(action: Callable[[], None]) -> None:
    """Outlast a shortage of threads: if the timer thread died, no lock would be renewed again."""
    while True:
        with suppress(RuntimeError):
            _spawn(action)
            return
        time.sleep(0.05)


timers = _Timers()
if hasattr(os, "register_at_fork"):
    # A child has no timer thread, and must not renew its parent's grants.
    os.register_at_fork(after_in_child=timers.reset)
