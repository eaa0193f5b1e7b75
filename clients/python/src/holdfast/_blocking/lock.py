"""`Lock`, `Mutex` and `Semaphore` for threads."""

import sys
from contextlib import ExitStack
from typing import Self

from holdfast._blocking.runtime import current, run, run_guarded
from holdfast._core import queries
from holdfast._core.clients import check_client
from holdfast._core.grant import Grant
from holdfast._core.lock import BaseLock, BaseSemaphore, PlainLock, ReentrantLock
from holdfast._core.replies import FAILURES


class _Blocking(BaseLock):
    _runtime = staticmethod(current)

    @staticmethod
    def _check_client(client: object) -> None:
        check_client(client, asyncio=False)

    def locked(self) -> bool:
        """Ask the server whether anybody holds any of the keys."""
        return run(queries.is_locked(self._site(), self._options))

    def __exit__(self, kind: object, failure: BaseException | None, traceback: object) -> None:
        release = None
        try:
            release = self._release(sys._getframe(1))
            run(release.run(failure))
        except FAILURES:
            raise
        except BaseException:
            run((release or self._release(sys._getframe(1))).abandon())
            raise


class Lock(_Blocking, ReentrantLock):
    """A reentrant lock that belongs to the thread which acquired it, like `threading.RLock`."""

    def acquire(self, blocking: bool = True, timeout: float | None = None) -> bool:
        """Take the lock or add a hold; False if busy. `timeout` overrides `wait`; -1 is endless."""
        wait, ticket = self._options.wait_for(blocking, timeout), self._ticket()
        return run_guarded(ticket, self._acquire(ticket, wait))

    def release(self) -> None:
        """Take one hold away. Raise `LockLostError` if the grant had been lost."""
        release = self._release()
        run_guarded(release, release.run())

    def renew(self, lease: float | None = None) -> None:
        """Make the grant last at least `lease` from now. This never re-acquires."""
        run(self._renew(current().caller(), lease))

    def downgrade(self) -> None:
        """Become a shared holder, with the same token."""
        run(self._downgrade(current().caller()))

    def owned(self) -> bool:
        """Ask the server whether this thread's grant still lives."""
        return run(self._owned(current().caller()))

    def __enter__(self) -> Self:
        ticket = self._ticket(sys._getframe(1))
        return run_guarded(ticket, self._enter(ticket))


class _Plain(_Blocking, PlainLock):
    def __enter__(self) -> Grant:
        ticket = self._ticket(sys._getframe(1))
        return run_guarded(ticket, self._enter(ticket))


class Mutex(_Plain):
    """A lock that is not reentrant and that any thread may release, like `threading.Lock`."""

    def acquire(self, blocking: bool = True, timeout: float | None = None) -> bool:
        """Take the lock; False if busy. `timeout` overrides `wait`; -1 is endless."""
        wait, ticket = self._options.wait_for(blocking, timeout), self._ticket()
        return run_guarded(ticket, ticket.acquire(self._options, wait))

    def release(self) -> None:
        """Free the lock. Raise `LockLostError` if the grant had been lost."""
        release = self._release()
        run_guarded(release, release.run())


class Semaphore(_Plain, BaseSemaphore):
    """`value` permits, of which each acquire takes `weight`, like `threading.BoundedSemaphore`."""

    def acquire(self, blocking: bool = True, timeout: float | None = None) -> bool:
        """Take the permits; False if they did not come in time."""
        wait, ticket = self._wait_for(blocking, timeout), self._ticket()
        return run_guarded(ticket, ticket.acquire(self._options, wait))

    def release(self, n: int = 1) -> None:
        """Undo `n` acquires."""
        self._check_releasable(n)
        with ExitStack() as releases:
            for _ in range(n):
                release = self._release()
                releases.callback(run_guarded, release, release.run())
