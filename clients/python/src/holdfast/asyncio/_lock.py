"""`Lock`, `Mutex` and `Semaphore` for tasks.

Each method is that of the class in `holdfast`, awaited. They note the task when they are called,
not when they run, because `wait_for` and `shield` run them in another task.
"""

import asyncio
import sys
from contextlib import AsyncExitStack
from types import FrameType
from typing import Self

from holdfast._core import queries
from holdfast._core.grant import Grant
from holdfast._core.hold import Hold
from holdfast._core.lock import BaseLock, BaseSemaphore, ReentrantLock
from holdfast._core.runtime import Work
from holdfast.asyncio._runtime import current, guarded


class _Asyncio(BaseLock):
    _is_asyncio = True
    _runtime = current

    async def locked(self) -> bool:
        return await queries.is_locked(self._session(), self._terms)

    def _new_hold(self, frame: FrameType | None = None) -> Hold:
        if sys._getframe(2).f_globals.get("__name__") == asyncio.Condition.__module__:
            raise TypeError("asyncio.Condition needs an asyncio.Lock, whose release is not awaited")
        return super()._new_hold(frame)

    def __aexit__(self, kind: object, failure: BaseException | None, trace: object) -> Work[None]:
        unlock = self._unlock(sys._getframe(1))
        return guarded(unlock, unlock.run, failure)


class Lock(_Asyncio, ReentrantLock):
    """A reentrant lock that belongs to the task which acquired it."""

    def acquire(self, blocking: bool = True, timeout: float | None = None) -> Work[bool]:
        hold = self._new_hold()
        return guarded(hold, self._acquire, hold, self._wait_for(blocking, timeout))

    def release(self) -> Work[None]:
        unlock = self._unlock()
        return guarded(unlock, unlock.run)

    def renew(self, lease: float | None = None) -> Work[None]:
        return self._own().renew(lease)

    def downgrade(self) -> Work[None]:
        return self._own().downgrade()

    def owned(self) -> Work[bool]:
        holds = self._releasable(current().caller(), None)
        return holds[0].is_live() if holds else asyncio.sleep(0, False)

    def __aenter__(self) -> Work[Self]:
        hold = self._new_hold(sys._getframe(1))
        return guarded(hold, self._enter, hold)


class _Plain(_Asyncio):
    async def acquire(self, blocking: bool = True, timeout: float | None = None) -> bool:
        hold = self._new_hold()
        return await guarded(hold, self._acquire, hold, self._wait_for(blocking, timeout))

    def __aenter__(self) -> Work[Grant]:
        hold = self._new_hold(sys._getframe(1))
        return guarded(hold, self._enter_for_grant, hold)


class Mutex(_Plain):
    """A lock that is not reentrant and that any task may release."""

    async def release(self) -> None:
        unlock = self._unlock()
        await guarded(unlock, unlock.run)


class Semaphore(_Plain, BaseSemaphore):
    """`value` permits, of which each acquire takes `weight`. It waits for ever by default."""

    async def release(self, n: int = 1) -> None:
        async with AsyncExitStack() as releases:
            for unlock in self._unlocks(n):
                releases.push_async_callback(guarded, unlock, unlock.run)
