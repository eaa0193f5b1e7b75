"""`Lock` for tasks."""

from collections.abc import Coroutine
from typing import Any, Self

import redis.asyncio

from holdfast._core import url as urls
from holdfast._core.lock import BaseLock
from holdfast.asyncio._runtime import AsyncioRuntime, Client


def from_url(url: str, **settings: Any) -> redis.asyncio.Redis:
    """Like `redis.asyncio.Redis.from_url`, but a bad URL's error never quotes the password."""
    return redis.asyncio.Redis.from_url(urls.checked(url), **settings)


class Lock(BaseLock[Client]):
    """A reentrant lock that belongs to the task which acquired it.

    Each method is that of `holdfast.Lock`, awaited. They note the task when they are called,
    not when they run, because `wait_for` and `shield` run them in another task.
    """

    def _runtime_for(self, client: Client) -> AsyncioRuntime:
        if not isinstance(client, Client):
            kind = f"{type(client).__module__}.{type(client).__name__}"
            raise TypeError(f"holdfast.asyncio.Lock needs a client from redis.asyncio, not {kind}")
        return AsyncioRuntime(client)

    def acquire(
        self, blocking: bool = True, timeout: float | None = None
    ) -> Coroutine[Any, Any, bool]:
        return self._acquire(self._runtime.caller(), blocking, timeout)

    def release(self) -> Coroutine[Any, Any, None]:
        return self._release(self._runtime.caller())

    def renew(self, lease: float | None = None) -> Coroutine[Any, Any, None]:
        return self._renew(self._runtime.caller(), lease)

    def downgrade(self) -> Coroutine[Any, Any, None]:
        return self._downgrade(self._runtime.caller())

    def locked(self) -> Coroutine[Any, Any, bool]:
        return self._locked()

    def owned(self) -> Coroutine[Any, Any, bool]:
        return self._owned(self._runtime.caller())

    async def __aenter__(self) -> Self:
        await self._enter()
        return self

    async def __aexit__(
        self, kind: object, failure: BaseException | None, traceback: object
    ) -> None:
        await self._exit(failure)
