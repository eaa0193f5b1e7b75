"""Threads, in the few ways that survive an interrupt at any point."""

import contextvars
import threading
from collections.abc import Callable

from holdfast._core.failures import is_interruption


class Wakeup:
    """An event for one sleeper and one setter. `threading.Event` can be left locked."""

    def __init__(self) -> None:
        self._unset = threading.Lock()
        self._unset.acquire()

    def set(self) -> None:
        if self._unset.locked():
            self._unset.release()

    def block(self, seconds: float) -> bool:
        return self._unset.acquire(timeout=seconds)

    async def wait(self, seconds: float) -> None:
        self.block(seconds)


def start_thread(action: Callable[[], object]) -> None:
    threading.Thread(target=action, name="holdfast", daemon=True).start()


def call_apart(action: Callable[[], object]) -> None:
    """Call this on a thread where no signal handler runs, so that it cannot swallow one's error."""
    done, context = Wakeup(), contextvars.copy_context()
    failures: list[BaseException] = []

    def call() -> None:
        try:
            context.run(action)
        except BaseException as error:
            failures.append(error)
        done.set()

    try:
        start_thread(call)
    except RuntimeError as error:
        if is_interruption(error):
            raise
        call()  # There are no more threads, or the interpreter is exiting.
    while not done.block(1):
        pass
    if failures:
        raise failures.pop()
