"""Holds that belong to no task, and questions about a lock. Each is that of `holdfast`, awaited."""

from collections.abc import AsyncIterator
from typing import Any, Self, Unpack

import redis.asyncio

from holdfast._core import queries
from holdfast._core import url as urls
from holdfast._core.clients import check_client
from holdfast._core.lock import BaseHold
from holdfast._core.options import Name, Options, Settings, keys_of
from holdfast._core.queries import Holder
from holdfast._core.runtime import Key
from holdfast._core.site import Site, site_of
from holdfast.asyncio._runtime import current


def site_for(client: Any) -> Site:
    check_client(client, asyncio=True)
    return site_of(current(), client)


def from_url(url: str, **settings: Any) -> redis.asyncio.Redis:
    """Like `redis.asyncio.Redis.from_url`, but a bad URL's error never quotes the password."""
    return redis.asyncio.Redis.from_url(urls.checked(url), **settings)


class Hold(BaseHold):
    """A hold that any task of its event loop may renew and release."""

    async def release(self) -> None:
        await self._release().run()

    async def renew(self, lease: float | None = None) -> None:
        await self._held().renew(lease)

    async def downgrade(self) -> None:
        await self._held().holding.downgrade()

    async def owned(self) -> bool:
        return self._ticket.is_held and await self._ticket.holding.is_held()

    async def reenter(self, *, shared: bool | None = None) -> "Hold":
        return await Hold(self._ticket.site)._reenter(self, shared)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, kind: object, failure: BaseException | None, trace: object) -> None:
        if self._ticket.is_held:
            await self._release().run(failure)


async def acquire(client: Any, name: Name, **options: Unpack[Settings]) -> Hold:
    return await Hold(site_for(client))._acquire(Options(keys_of(name), **options))


async def resume(client: Any, text: str, **options: Unpack[Settings]) -> Hold:
    return await Hold(site_for(client))._resume(text, options)


async def holders(client: Any, name: Key, *, retry_for: float = 5) -> list[Holder]:
    return await queries.holders(site_for(client), Options(keys_of([name]), retry_for=retry_for))


async def watch(client: Any, name: Key, *, retry_for: float = 5) -> AsyncIterator[Holder | None]:
    leader = queries.Watch(Options(keys_of([name]), retry_for=retry_for))
    while True:
        yield await leader.next(site_for(client))
