"""Grants that are known by a token of redis-py's kind, which any process may present."""

import math
from contextlib import suppress
from typing import Any

from redis.exceptions import LockError, LockNotOwnedError, ResponseError

from holdfast._core import queries
from holdfast._core.call import Call, complete
from holdfast._core.hold import Hold
from holdfast._core.options import LONGEST, check_seconds
from holdfast._core.owner import Owner
from holdfast._core.release import Release
from holdfast._core.replies import is_gone, value_of
from holdfast._core.runtime import Runtime
from holdfast._core.session import session_of
from holdfast._core.terms import Terms

_UUID_AND_COLON = 37


class NamedGrant:
    """The calls of one redis-py `Lock`.

    A token that the caller chose is only the label of the owner. As the whole owner, it would let
    in everybody who uses it. A token that we make up is the whole owner.
    """

    def __init__(self, lock: Any, runtime: Runtime) -> None:
        self._lock = lock
        self._session = session_of(runtime, lock.redis)
        self._key = lock.name if isinstance(lock.name, str) else self._encode(lock.name)
        self._terms = Terms((self._key,), {})
        self.hold = Hold(self._session, {}, lambda: True)

    async def acquire(self, blocking: bool | None, timeout: float | None, token: Any) -> bool:
        lock = self._lock
        timeout = lock.blocking_timeout if timeout is None else timeout
        wait = math.inf if timeout is None else max(_seconds("blocking_timeout", timeout), 0)
        if not (lock.blocking if blocking is None else blocking):
            wait = 0
        lease = _seconds("timeout", lock.timeout, 0.001, LONGEST) if lock.timeout else None
        label = True if token is None else self._label(token)
        terms = Terms((self._key,), {"lease": lease, "watchdog": not lease, "label": label})
        if not await self.hold.acquire(terms, wait):
            return False
        grant = self.hold.grant
        if lease:
            # The server alone says when it has expired.
            grant._detach()
        name = self._encode(grant.owner if token is None else token)
        lock.local.acquired, lock.local.token = (name, grant), name
        return True

    async def release(self, token: Any) -> None:
        name, grant = getattr(self._lock.local, "acquired", (None, None))
        # A forked child has the token but not the grant, like any other process.
        if grant is not None and name == token and not grant._runtime.is_inherited:
            self._lock.local.acquired = (None, None)
            with suppress(LockError):  # Its renewals have stopped already.
                grant._detach()
            owner, fence = grant._owner, grant.token
        else:
            holder = await self._holder(token, "release")
            owner, fence = Owner(self._session, self._terms, holder.owner), holder.token
        if await Release(owner, {self._key: fence}).run():
            raise self._not_owned("release")

    async def renew(self, seconds: float, verb: str, *, add: bool = False) -> bool:
        seconds = _seconds(f"the time to {verb} by", seconds, most=LONGEST)
        holder = await self._holder(self._lock.local.token, verb)
        lease = max(seconds + (holder.ttl if add else 0), 0.001)
        words = self._terms.renew(self._key, holder.owner, holder.token, lease)
        owner = Owner(self._session, self._terms, holder.owner)
        (reply,) = await complete([Call(owner, self._key, words)])
        if is_gone(reply):
            raise self._not_owned(verb)
        return bool(value_of(reply))

    async def locked(self) -> bool:
        try:
            return await queries.is_locked(self._session, self._terms)
        except ResponseError as error:
            if not is_gone(error):
                raise
        return True  # The key has another type, and redis-py takes any string for a lock.

    async def owned(self) -> bool:
        return await self._find(getattr(self._lock.local, "token", None)) is not None

    async def _find(self, token: Any) -> queries.Holder | None:
        if token is None:
            return None
        try:
            for holder in await queries.holders(self._session, self._terms):
                if self._label(token) in (holder.owner, holder.owner[:-_UUID_AND_COLON]):
                    return holder
        except ResponseError as error:
            if not is_gone(error):
                raise
        return None

    async def _holder(self, token: Any, verb: str) -> queries.Holder:
        if holder := await self._find(token):
            return holder
        raise self._not_owned(verb)

    def _not_owned(self, verb: str) -> LockNotOwnedError:
        text = f"Cannot {verb} a lock that's no longer owned"
        return LockNotOwnedError(text, lock_name=self._lock.name)

    def _encode(self, value: Any) -> bytes:
        return bytes(self._session.encoder.encode(value))

    def _label(self, token: Any) -> str:
        return self._encode(token).decode(errors="backslashreplace")


def _seconds(name: str, value: Any, least: float = -math.inf, most: float = math.inf) -> float:
    """redis-py takes any kind of number."""
    check_seconds(name, float(value) if hasattr(value, "__float__") else value, least, most)
    return float(value)
