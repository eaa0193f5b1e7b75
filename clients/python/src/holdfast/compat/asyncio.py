"""redis-py's `Lock` for asyncio, on Holdfast."""

from typing import Any

import redis.asyncio.lock

from holdfast.asyncio._runtime import current, guarded
from holdfast.compat._named import NamedGrant

__all__ = ["Lock"]


class Lock(redis.asyncio.lock.Lock):
    """Use it as `client.lock("k", timeout=5, lock_class=holdfast.compat.asyncio.Lock)`."""

    def register_scripts(self) -> None:
        """It needs none."""

    async def acquire(
        self,
        blocking: bool | None = None,
        blocking_timeout: float | None = None,
        token: str | bytes | None = None,
        *,
        sleep: float | None = None,
    ) -> bool:
        grant = self._grant()
        return await guarded(grant.hold, grant.acquire, blocking, blocking_timeout, token)

    async def do_acquire(self, token: str | bytes) -> bool:
        return await self.acquire(blocking=False, token=token)

    async def locked(self) -> bool:
        return await self._grant().locked()

    async def owned(self) -> bool:
        return await self._grant().owned()

    async def do_release(self, expected_token: bytes) -> None:
        await self._grant().release(expected_token)

    async def do_extend(self, additional_time: float, replace_ttl: bool) -> Any:
        return await self._grant().renew(additional_time, "extend", add=not replace_ttl)

    async def do_reacquire(self) -> Any:
        return await self._grant().renew(self.timeout or 0, "reacquire")

    def _grant(self) -> NamedGrant:
        return NamedGrant(self, current())
