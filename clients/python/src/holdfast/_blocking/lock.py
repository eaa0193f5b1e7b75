"""`Lock`, `Mutex` and `Semaphore` for threads."""

import math
import sys
from contextlib import ExitStack
from types import FrameType
from typing import Self

from holdfast._blocking.runtime import current, guarded, run
from holdfast._core import queries
from holdfast._core.grant import Grant
from holdfast._core.lock import BaseLock, BaseSemaphore, ReentrantLock
from holdfast._core.replies import FAILURES


class _Blocking(BaseLock):
    _is_asyncio = False
    _runtime = current

    def acquire(self, blocking: bool = True, timeout: float | None = None) -> bool:
        """Take the lock; False if it stayed busy. `timeout` overrides `wait`; -1 is for ever."""
        hold = self._new_hold()
        return guarded(hold, self._acquire, hold, self._wait_for(blocking, timeout))

    def release(self) -> None:
        """Take one hold away. Raise `LockLostError` if the grant had been lost."""
        unlock = self._unlock()
        guarded(unlock, unlock.run)

    def locked(self) -> bool:
        """Ask the server whether anybody holds any of the keys."""
        return run(queries.is_locked(self._session(), self._terms))

    def __exit__(self, kind: object, failure: BaseException | None, traceback: object) -> None:
        unlock = None
        try:
            unlock = self._unlock(sys._getframe(1))
            run(unlock.run(failure))
        except FAILURES:
            raise
        except BaseException:
            run((unlock or self._unlock(sys._getframe(1))).abandon())
            raise

    # `threading.Condition` uses these three. Without them, it would not wait for the lock for ever.

    def _is_owned(self) -> bool:
        return bool(self._releasable(current().caller(), sys._getframe()))

    def _release_save(self) -> tuple[list[FrameType | None], Exception | None]:
        holds = self._releasable(current().caller(), sys._getframe())
        holds = holds if isinstance(self, ReentrantLock) else holds[:1]
        frames, failure = [hold.frame for hold in reversed(holds)], None
        for frame in reversed(frames):
            try:
                unlock = self._unlock(frame)
                guarded(unlock, unlock.run)
            except FAILURES as error:
                # It is raised once the condition and the holds are as the caller's block expects.
                failure = error
        return frames, failure

    def _acquire_restore(self, saved: tuple[list[FrameType | None], Exception | None]) -> None:
        frames, failure = saved
        for hold in map(self._new_hold, frames):
            guarded(hold, self._acquire, hold, math.inf)
        if failure is not None:
            raise failure


class Lock(_Blocking, ReentrantLock):
    """A reentrant lock that belongs to the thread which acquired it, like `threading.RLock`.

    Two objects are two contenders. A nested acquire asks the server nothing, so it sees only a loss
    that is already known. Only the holder can read the properties: give other threads `grant`.

    Each kind of lock works in a `threading.Condition`. Its `notify` wakes only this process's
    threads, and its `wait` returns with a new token.
    """

    def renew(self, lease: float | None = None) -> None:
        """Make the grant last at least `lease` from now. This never re-acquires."""
        run(self._own().renew(lease))

    def downgrade(self) -> None:
        """Become a shared holder, with the same token."""
        run(self._own().downgrade())

    def owned(self) -> bool:
        """Ask the server whether this thread's grant still lives."""
        return self._is_owned() and run(self._own().is_live())

    def __enter__(self) -> Self:
        hold = self._new_hold(sys._getframe(1))
        return guarded(hold, self._enter, hold)


class _Plain(_Blocking):
    def __enter__(self) -> Grant:
        hold = self._new_hold(sys._getframe(1))
        return guarded(hold, self._enter_for_grant, hold)


class Mutex(_Plain):
    """A lock that is not reentrant and that any thread may release, like `threading.Lock`.

    It suits FastAPI's `Depends`, or any pool of threads. A `with` statement gives its `Grant`.
    """


class Semaphore(_Plain, BaseSemaphore):
    """`value` permits, of which each acquire takes `weight`, like `threading.BoundedSemaphore`.

    It waits for ever by default. A `with` statement gives its `Grant`.
    """

    def release(self, n: int = 1) -> None:
        """Undo `n` acquires."""
        with ExitStack() as releases:
            for unlock in self._unlocks(n):
                releases.callback(guarded, unlock, unlock.run)
