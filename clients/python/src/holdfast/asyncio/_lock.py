"""`Lock`, `Mutex` and `Semaphore` for tasks.

Each method is that of the class in `holdfast`, awaited. They note the task when they are called,
not when they run, because `wait_for` and `shield` run them in another task.
"""

import sys
from contextlib import AsyncExitStack
from typing import Self

from holdfast._core import queries
from holdfast._core.clients import check_client
from holdfast._core.grant import Grant
from holdfast._core.lock import BaseLock, BaseSemaphore, PlainLock, ReentrantLock
from holdfast._core.runtime import Work
from holdfast.asyncio._runtime import current


class _Asyncio(BaseLock):
    _runtime = staticmethod(current)

    @staticmethod
    def _check_client(client: object) -> None:
        check_client(client, asyncio=True)

    async def locked(self) -> bool:
        return await queries.is_locked(self._site(), self._options)

    def __aexit__(self, kind: object, failure: BaseException | None, trace: object) -> Work[None]:
        return self._release(sys._getframe(1)).run(failure)


class Lock(_Asyncio, ReentrantLock):
    """A reentrant lock that belongs to the task which acquired it."""

    def acquire(self, blocking: bool = True, timeout: float | None = None) -> Work[bool]:
        return self._acquire(self._ticket(), self._options.wait_for(blocking, timeout))

    def release(self) -> Work[None]:
        return self._release().run()

    def renew(self, lease: float | None = None) -> Work[None]:
        return self._renew(current().caller(), lease)

    def downgrade(self) -> Work[None]:
        return self._downgrade(current().caller())

    def owned(self) -> Work[bool]:
        return self._owned(current().caller())

    def __aenter__(self) -> Work[Self]:
        return self._enter(self._ticket(sys._getframe(1)))


class _Plain(_Asyncio, PlainLock):
    def __aenter__(self) -> Work[Grant]:
        return self._enter(self._ticket(sys._getframe(1)))


class Mutex(_Plain):
    """A lock that is not reentrant and that any task may release."""

    async def acquire(self, blocking: bool = True, timeout: float | None = None) -> bool:
        wait = self._options.wait_for(blocking, timeout)
        return await self._ticket().acquire(self._options, wait)

    async def release(self) -> None:
        await self._release().run()


class Semaphore(_Plain, BaseSemaphore):
    """`value` permits, of which each acquire takes `weight`."""

    async def acquire(self, blocking: bool = True, timeout: float | None = None) -> bool:
        return await self._ticket().acquire(self._options, self._wait_for(blocking, timeout))

    async def release(self, n: int = 1) -> None:
        self._check_releasable(n)
        async with AsyncExitStack() as releases:
            for _ in range(n):
                releases.push_async_callback(self._release().run)
