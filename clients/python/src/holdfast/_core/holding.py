"""A held lock: its count, its renewals and its release."""

import dataclasses
import inspect
import math
import os
import weakref
from collections.abc import Mapping
from contextlib import suppress

from holdfast._core import commands
from holdfast._core.grant import Grant
from holdfast._core.options import Options
from holdfast._core.owners import OwnerClaim
from holdfast._core.replies import Answer
from holdfast._core.runtime import Key, Runtime
from holdfast._core.session import FAILURES, Session
from holdfast._core.watchdog import Watchdog, log, margin
from holdfast.errors import LockLostError

_GONE = "the server no longer has the grant: it lapsed, was broken or was lost in a failover"


class Holding:
    """One thread's or task's grant, from the outermost acquire to the last release."""

    def __init__(
        self,
        runtime: Runtime,
        options: Options,
        caller: object,
        owner: Key,
        tokens: Mapping[Key, int],
        safe_until: float,
        bound: Session | None,
        claim: OwnerClaim,
    ) -> None:
        self._runtime = runtime
        self._options = options
        self._caller = weakref.ref(caller)
        self._claim = claim
        self._bound = bound
        self._bound_mutex = runtime.mutex()
        self.pid = os.getpid()
        self.holds = 1
        self.grant = Grant(owner, tokens, safe_until - margin(options))
        self._watchdog = Watchdog(
            runtime, options, self.grant, self._heartbeat, self._announce_loss
        )
        self._watchdog.start()

    async def reenter(self) -> None:
        await self._prolong(self._options.lease, self.holds + 1)
        self.holds += 1

    async def renew(self, lease: float | None) -> None:
        await self._prolong(lease or self._options.lease)

    async def downgrade(self) -> None:
        self._raise_if_lost()
        # First, so that no heartbeat asks for the stricter mode once it is gone.
        self._options = dataclasses.replace(self._options, shared=True, limit=None)
        owner, tokens = self.grant.owner, self.grant.tokens.items()
        batch = [commands.downgrade(key, owner, token) for key, token in tokens]
        async with self._bound_mutex:
            self._check(await self._session().call(batch))

    async def is_held(self) -> bool:
        if self.grant.lost:
            return False
        batch = [commands.check(key, token) for key, token in self.grant.tokens.items()]
        if not all(answer.value() for answer in await self._session().call(batch)):
            self._lose(_GONE)
        return not self.grant.lost

    async def release(self) -> None:
        """Take one hold away. It counts as taken even if the server cannot be told."""
        self.holds -= 1
        if self.holds == 0:
            self.grant._release()
            self._watchdog.settle()
        await self._runtime.shield(self._send_release(self.holds))

    async def _send_release(self, holds: int) -> None:
        owner, tokens = self.grant.owner, self.grant.tokens.items()
        batch = [commands.release(key, owner, token, holds) for key, token in tokens]
        session = self._session()
        try:
            if self.grant.lost:
                # The server may still have some of it, but the loss is the news.
                with suppress(*FAILURES):
                    await session.call(batch, retry_for=0, reply_timeout=1)
                raise self._loss()
            answers = await session.call(batch)
            if holds == 0 and session.in_doubt:
                # The copy whose reply went missing is what freed the lock.
                answers = [answer for answer in answers if not answer.not_held]
            self._check(answers)
        finally:
            if holds == 0:
                await self._let_go()

    async def _heartbeat(self, reply_timeout: float) -> None:
        if self._is_orphan():
            self._lose("its thread or task ended without releasing it")
        else:
            await self._prolong(self._options.lease, retry_for=0, reply_timeout=reply_timeout)

    async def _prolong(
        self,
        lease: float,
        holds: int = 1,
        retry_for: float | None = None,
        reply_timeout: float = math.inf,
    ) -> None:
        """Renew, or re-enter when `holds` is above 1."""

        async def send(session: Session, reenter: bool) -> None:
            if self.grant.ttl == 0:
                raise self._loss()
            options, owner = self._options, self.grant.owner
            batch = [
                commands.reenter(options, key, owner, token, lease, holds)
                if reenter
                else commands.renew(key, owner, token, lease)
                for key, token in self.grant.tokens.items()
            ]
            answers = await session.call(
                batch, confirm=True, retry_for=retry_for, reply_timeout=reply_timeout
            )
            self._check(answers)
            safe_until = min(
                a.safe_until(a.reply[2] if reenter else a.reply, 0, options.silence_limit)
                for a in answers
            )
            self.grant._extend(safe_until - margin(options))
            self._raise_if_lost()

        if self._bound is None:
            await send(self._session(), reenter=holds > 1)
        else:
            # Unlike RENEW, a re-entry binds the grant again if the connection was replaced.
            async with self._bound_mutex:
                await send(self._bound, reenter=True)

    def _session(self) -> Session:
        return Session(self._runtime, self._options)

    async def _let_go(self) -> None:
        self._claim.drop()
        if self._bound is not None:
            async with self._bound_mutex:
                await self._bound.close()

    def _is_orphan(self) -> bool:
        caller = self._caller()
        return caller is None or not self._runtime.is_running(caller)

    def _check(self, answers: list[Answer]) -> None:
        if any(answer.not_held for answer in answers):
            self._lose(_GONE)
            raise self._loss()
        for answer in answers:
            answer.value()

    def _raise_if_lost(self) -> None:
        if self.grant.lost:
            raise self._loss()

    def _loss(self) -> LockLostError:
        return LockLostError(f"lock {self._options.label} was lost: {self.grant._loss or _GONE}")

    def _lose(self, reason: str) -> None:
        self.grant._lose(reason)
        self._watchdog.settle()

    async def _announce_loss(self) -> None:
        loss = self._loss()
        log.warning("%s", loss)
        try:
            result = self._options.on_lost(loss) if self._options.on_lost else None
            if inspect.iscoroutine(result):
                await result
        except Exception:
            log.exception("on_lost failed for lock %s", self._options.label)
        if self._is_orphan():
            await self._let_go()
