"""Grants that are known by a token of redis-py's kind, which any process may present."""

import math
from contextlib import suppress
from typing import Any

from redis.exceptions import LockError, LockNotOwnedError

from holdfast._core import commands, queries
from holdfast._core.commands import Command
from holdfast._core.options import Options
from holdfast._core.runtime import Key
from holdfast._core.session import Session
from holdfast._core.site import Site
from holdfast._core.ticket import Ticket

_UUID_AND_COLON = 37


class NamedGrant:
    """The calls of one redis-py `Lock`.

    A token that the caller chose is only the label of the owner. As the whole owner, it would let
    in everybody who uses it. A token that we make up is the whole owner.
    """

    def __init__(self, lock: Any, site: Site) -> None:
        self._lock = lock
        self._site = site
        self._key: Key = bytes(lock.name) if isinstance(lock.name, memoryview) else lock.name
        self._options = Options((self._key,))
        self.ticket = Ticket(site, {}, lambda: True)

    async def acquire(self, blocking: bool | None, timeout: float | None, token: Any) -> bool:
        lock, ticket, encode = self._lock, self.ticket, self._site.encoder.encode
        timeout = lock.blocking_timeout if timeout is None else timeout
        wait = math.inf if timeout is None else max(timeout, 0)
        if not (lock.blocking if blocking is None else blocking):
            wait = 0
        label = True if token is None else _label(encode(token))
        lease = float(lock.timeout) if lock.timeout else None
        options = Options((self._key,), lease=lease, watchdog=not lease, label=label)
        if not await ticket.acquire(options, wait):
            return False
        if lease:
            # The server alone says when it has expired.
            ticket.holding.detach()
        name = encode(ticket.holding.grant.owner if token is None else token)
        lock.local.acquired = (name, ticket.holding)
        lock.local.token = name
        return True

    async def release(self, token: Any) -> None:
        name, holding = getattr(self._lock.local, "acquired", (None, None))
        if holding is not None and name == token:
            self._lock.local.acquired = (None, None)
            with suppress(LockError):  # Its renewals have stopped already.
                holding.detach()
            owner, fence = holding.grant.owner, holding.grant.token
        else:
            holder = await self._holder(token, "release")
            owner, fence = holder.owner, holder.token
        session = Session(self._site, self._options, owner)
        (answer,) = await session.call([commands.release(self._key, owner, fence, 0)])
        if not answer.is_gone:
            answer.value()
        elif not answer.earlier_copy_may_have_run:
            raise self._not_owned("release")

    async def renew(self, seconds: float, verb: str, *, add: bool = False) -> bool:
        holder = await self._holder(self._lock.local.token, verb)
        lease = max(seconds + (holder.ttl if add else 0), 0.001)
        await self._call(commands.renew(self._key, holder.owner, holder.token, lease), verb)
        return True

    async def locked(self) -> bool:
        return await queries.is_locked(self._site, self._options)

    async def owned(self) -> bool:
        return await self._find(getattr(self._lock.local, "token", None)) is not None

    async def _find(self, token: Any) -> queries.Holder | None:
        if token is None:
            return None
        label = _label(self._site.encoder.encode(token))
        for holder in await queries.holders(self._site, self._options):
            if label in (holder.owner, holder.owner[:-_UUID_AND_COLON]):
                return holder
        return None

    async def _holder(self, token: Any, verb: str) -> queries.Holder:
        if holder := await self._find(token):
            return holder
        raise self._not_owned(verb)

    async def _call(self, command: Command, verb: str) -> None:
        (answer,) = await Session(self._site, self._options).call([command])
        if answer.is_gone:
            raise self._not_owned(verb)
        answer.value()

    def _not_owned(self, verb: str) -> LockNotOwnedError:
        text = f"Cannot {verb} a lock that's no longer owned"
        return LockNotOwnedError(text, lock_name=self._lock.name)


def _label(token: bytes) -> str:
    return bytes(token).decode(errors="backslashreplace")
