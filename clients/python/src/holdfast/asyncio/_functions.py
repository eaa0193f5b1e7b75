"""Holds that belong to no task, and questions about a lock. Each is that of `holdfast`, awaited."""

from collections.abc import AsyncIterator
from typing import Any, Self, Unpack

import redis.asyncio

from holdfast._core import queries
from holdfast._core.from_url import client_for
from holdfast._core.lock import BaseHold
from holdfast._core.options import Name, Settings, keys_of
from holdfast._core.queries import Holder
from holdfast._core.runtime import Key
from holdfast._core.session import session_of
from holdfast._core.terms import Terms
from holdfast.asyncio._runtime import AsyncioRuntime, current, guarded


def from_url(url: str, **settings: Any) -> redis.asyncio.Redis:
    """See `holdfast.from_url`."""
    client: redis.asyncio.Redis = client_for(AsyncioRuntime, redis.asyncio, url, settings)
    return client


class Hold(BaseHold):
    """A hold that any task of its event loop may renew and release."""

    async def release(self) -> None:
        unlock = self._unlock()
        await guarded(unlock, unlock.run)

    async def renew(self, lease: float | None = None) -> None:
        await self._own().renew(lease)

    async def downgrade(self) -> None:
        await self._own().downgrade()

    async def owned(self) -> bool:
        return self._hold.is_held and await self._hold.is_live()

    async def reenter(self, *, shared: bool | None = None) -> "Hold":
        inner = Hold(self._hold.session)
        return await guarded(inner._hold, inner._reenter, self, shared)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, kind: object, failure: BaseException | None, trace: object) -> None:
        if self._hold.is_held:
            unlock = self._unlock()
            await guarded(unlock, unlock.run, failure)


async def acquire(client: Any, name: Name, **options: Unpack[Settings]) -> Hold:
    """See `holdfast.acquire`."""
    hold = Hold(session_of(current(), client))
    return await guarded(hold._hold, hold._acquire, Terms(keys_of(name), options))


async def resume(client: Any, text: str, **options: Unpack[Settings]) -> Hold:
    """See `holdfast.resume`."""
    hold = Hold(session_of(current(), client))
    await hold._hold.resume(text, options)
    return hold


async def holders(client: Any, name: Key, *, retry_for: float = 5) -> list[Holder]:
    """See `holdfast.holders`."""
    return await queries.holders(session_of(current(), client), queries.terms_of(name, retry_for))


async def watch(client: Any, name: Key, *, retry_for: float = 5) -> AsyncIterator[Holder | None]:
    """See `holdfast.watch`."""
    leader = queries.Watch(session_of(current(), client), queries.terms_of(name, retry_for))
    while True:
        yield await leader.next()
