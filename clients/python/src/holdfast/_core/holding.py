"""A held lock: its count, its renewals and its release."""

import inspect
import math
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Protocol

from holdfast._core import commands
from holdfast._core.commands import Command
from holdfast._core.events import log
from holdfast._core.grant import Grant
from holdfast._core.options import Options
from holdfast._core.replies import FAILURES, Answer
from holdfast._core.runtime import Key
from holdfast._core.session import Session, note_resend, pause_after
from holdfast._core.site import Site
from holdfast._core.watchdog import Watchdog
from holdfast.errors import LockError, LockLostError

GONE = "the server no longer has the grant: it lapsed, was broken or was lost in a failover"


class Part(Protocol):
    """One of a grant's holds."""

    def is_wanted(self) -> bool:
        """Tell whether anybody is left who could release it."""

    def forget(self) -> None:
        """Drop it from its lock, without a release."""


class Holding:
    """A grant, from the outermost acquire to the last release.

    Releasing a hold can be repeated, so that an interrupted release can be finished.
    """

    def __init__(
        self,
        site: Site,
        options: Options,
        owner: Key,
        tokens: Mapping[Key, int],
        safe_until: float,
        first: Part,
        bound: Session | None = None,
    ) -> None:
        self.site = site
        self.options = options
        # Who claimed the caller's own owner. It is not kept otherwise: it is a reference cycle.
        self._claimant = None if options.owner is None else first
        self._holds = {first}
        self._bound = bound
        self._began = time.monotonic()
        self._failed_renewals = 0
        # Each is popped by the one thread that gets to report it.
        self._unreported = {"loss": True, "hold": True}
        limit = self._began + (options.max_hold or math.inf)
        self._fit_to(site.lease(options))
        self.grant = Grant(owner, tokens, safe_until, self._margin, limit)
        self._watchdog: Watchdog | None = None
        if safe_until - self._margin <= self._began:
            raise LockLostError(f"lock {options.title} was lost: its lease ran out on the way here")

    def start(self) -> None:
        left = self.grant._safe_until - self._margin - self._began
        self._watchdog = Watchdog(self.site.runtime, self.grant, self._queue_renewal, self._settle)
        if self.options.watchdog:
            self._watchdog.renew_at(self._began + min(self._period, left / 2))
        else:
            self._watchdog.watch()

    async def reenter(self, hold: Part, mode: Options) -> None:
        """Add a hold. The server refuses a mode that is stricter than the grant's."""
        try:
            await self.site.calls.enter(self, self.site.runtime.caller())
            await self._prolong(None, mode, len(self._holds) + 1)
            self._holds.add(hold)
        finally:
            self.site.calls.leave(self, self.site.runtime.caller())

    async def renew(self, lease: float | None) -> None:
        try:
            await self.site.calls.enter(self, self.site.runtime.caller())
            await self._prolong(lease, self.options if self._bound else None, 1)
        finally:
            self.site.calls.leave(self, self.site.runtime.caller())

    async def downgrade(self) -> None:
        owner, tokens = self.grant.owner, self.grant.tokens.items()
        batch = [commands.downgrade(key, owner, token) for key, token in tokens]
        try:
            await self.site.calls.enter(self, self.site.runtime.caller())
            self._raise_if_over()
            # First, so that no renewal asks for the stricter mode once it is gone.
            self.options = self.options.in_mode(shared=True)
            self._check(await self._session().call(batch))
        finally:
            self.site.calls.leave(self, self.site.runtime.caller())

    async def is_held(self) -> bool:
        if self.grant.ttl > 0:
            batch = [commands.check(key, token) for key, token in self.grant.tokens.items()]
            answers = await self._session().call(batch)
            if any(answer.is_gone or not answer.value() for answer in answers):
                self._lose(GONE)
        return self.grant.ttl > 0

    def detach(self) -> None:
        """Stop renewing, and release nothing."""
        self._raise_if_over()
        if len(self._holds) > 1 or self._bound:
            raise LockError("only a grant with one hold can be exported, and not an ephemeral one")
        self.grant._release()
        self._settle()
        self.site.owners.drop(self.options, self._claimant)

    async def release(self, hold: Part, *, again: bool = False) -> None:
        """Take one hold away. It counts as taken even if the server cannot be told."""
        try:
            await self.site.calls.enter(self, self.site.runtime.caller())
            self._holds.discard(hold)
            if not self._holds:
                self.grant._release()
            self._settle()
            try:
                await self._send_release(len(self._holds), again)
            except FAILURES:
                await self._let_go_if_last()
                raise
            await self._let_go_if_last()
        finally:
            self.site.calls.leave(self, self.site.runtime.caller())

    async def _send_release(self, holds: int, again: bool) -> None:
        owner, tokens = self.grant.owner, self.grant.tokens.items()
        after = 0 if holds else self._began + self.options.min_hold - time.monotonic()
        batch = [commands.release(key, owner, token, holds, after) for key, token in tokens]
        session = self._session()
        if self.grant.lost:
            # The server may still have some of it, but the loss is the news.
            with suppress(*FAILURES):
                answers = await session.call_once(batch, reply_timeout=1)
                if any(answer.is_setback for answer in answers):
                    self.site.runtime.spawn(lambda: session.call_quietly(batch))
            raise self._loss()
        answers = await session.call(batch)
        if holds == 0:
            # A copy that was not answered or not confirmed may be what freed the lock.
            answers = [
                a for a in answers if not (a.is_gone and (again or a.earlier_copy_may_have_run))
            ]
        self._check(answers, releasing=True)

    async def _let_go_if_last(self) -> None:
        if not self._holds:
            await self._let_go()
            if self.options.on_event and self._unreported.pop("hold", False):
                seconds = time.monotonic() - self._began
                self.options.report("hold", self.grant.owner, seconds=seconds)

    async def _let_go(self) -> None:
        self.site.owners.drop(self.options, self._claimant)
        if self._bound is not None:
            await self._bound.close()

    async def _prolong(self, lease: float | None, mode: Options | None, holds: int) -> None:
        while True:
            self._raise_if_over()
            asked = lease or self.site.lease(self.options)
            session = self._bound or self._session()
            answers = await session.call(self._prolonging(asked, mode, holds))
            if lease or not self.site.shrinks_lease(self.options, asked, answers[0]):
                break
        self._prolonged(answers)
        self._raise_if_over()

    def _prolonging(self, lease: float, mode: Options | None, holds: int) -> list[Command]:
        """Renew, or with a `mode` re-enter, which also binds a grant to a new connection."""
        owner, tokens = self.grant.owner, self.grant.tokens.items()
        if mode is None:
            return [commands.renew(key, owner, token, lease) for key, token in tokens]
        return [commands.reenter(mode, key, owner, token, lease, holds) for key, token in tokens]

    def _prolonged(self, answers: Sequence[Answer]) -> None:
        self._check(answers)
        self._fit_to(self.site.lease(self.options))
        limit = self.options.silence_limit
        safe_until = min(
            a.safe_until(a.reply if isinstance(a.reply, int) else a.reply[2], 0, limit)
            for a in answers
        )
        self.grant._extend(safe_until, self._margin)

    def _fit_to(self, lease: float) -> None:
        options = self.options
        # How long one renewal is good for.
        self._span = min(lease, options.silence_limit)
        # The end of each lease is given up, so that a holder in trouble has time to stop.
        self._margin = self._span / 10 if options.watchdog else 0
        self._period = self._span / 3
        if self._bound and not options.linger:
            # The grant dies with its connection, and only a request finds that out.
            self._period = min(self._period, 1)

    def _queue_renewal(self) -> None:
        if not self._is_wanted():
            self._lose("its holder ended without releasing it")
        elif self._bound is not None:
            self.site.runtime.spawn(self._renew_bound)
        else:
            # Grants share a batch if they have one server, and are in about the same hurry.
            address = self.site.topology.known_address(self.options.keys[0])
            hurry = math.floor(math.log(self._span, 4))
            self.site.renewals.add((address, hurry), self, Holding._renew_all)

    async def _renew_bound(self) -> None:
        try:
            await self.site.calls.enter(self, self)
            await Holding._renew_all([self])
        finally:
            self.site.calls.leave(self, self)

    @staticmethod
    async def _renew_all(due: list["Holding"]) -> None:
        """Try once to renew grants that share a lane, and set the time of each one's next try."""
        if not (due := [holding for holding in due if holding.grant.ttl > 0]):
            return
        first, began = due[0], time.monotonic()
        leases = [holding.site.lease(holding.options) for holding in due]
        batch = [
            command
            for holding, lease in zip(due, leases, strict=True)
            for command in holding._prolonging(lease, holding.options if first._bound else None, 1)
        ]
        # The timeout leaves room for a second try if a reply goes missing.
        timeout = min(holding._span for holding in due) / 4
        try:
            session = first._bound or first._session()
            answers = await session.call_once(batch, reply_timeout=timeout)
        except Exception as error:
            answers = [Answer(error)] * len(batch)
        remaining = iter(answers)
        for holding, lease in zip(due, leases, strict=True):
            holding._renewed([next(remaining) for _ in holding.grant.tokens], lease, began)

    def _renewed(self, answers: list[Answer], lease: float, began: float) -> None:
        try:
            if not self.site.shrinks_lease(self.options, lease, answers[0]):
                self._prolonged(answers)
                self._failed_renewals = 0
                when = began + self._period
            else:
                when = began
        except Exception as error:
            if self.grant.ttl == 0:
                return
            self._failed_renewals += 1
            if self._failed_renewals == 1:
                log.warning("could not renew lock %s: %s", self.options.title, error)
            failed = next((a for a in answers if a.reply is error), Answer(error))
            note_resend(self.options, self.grant.owner, failed)
            # Long leases can afford to spare a server that is in trouble.
            pause = pause_after(self._failed_renewals) * min(max(self._period, 1), 10)
            when = time.monotonic() + min(pause, self._period / 4)
        if watchdog := self._watchdog:
            watchdog.renew_at(when)

    def _session(self) -> Session:
        return Session(self.site, self.options, self.grant.owner)

    def _is_wanted(self) -> bool:
        return any(hold.is_wanted() for hold in list(self._holds))

    def _check(self, answers: Sequence[Answer], *, releasing: bool = False) -> None:
        for answer in answers:
            if answer.is_gone:
                self.grant._lose(GONE, even_if_released=releasing)
                self._settle()
                raise self._loss()
        for answer in answers:
            answer.value()

    def _raise_if_over(self) -> None:
        if self.grant.ttl == 0:
            self._settle()
            raise self._loss()

    def _loss(self) -> LockLostError:
        return LockLostError(f"lock {self.options.title} was lost: {self.grant._loss or GONE}")

    def _lose(self, reason: str) -> None:
        self.grant._lose(reason)
        self._settle()

    def _settle(self) -> None:
        """If the grant has ended, drop its timers and announce any loss, once."""
        grant = self.grant
        if grant.ttl > 0:
            return
        if watchdog := self._watchdog:
            watchdog.stop()
            self._watchdog = None
        if grant._loss and self._unreported.pop("loss", False):
            log.warning("%s", self._loss())
            seconds = time.monotonic() - self._began
            self.options.report("loss", grant.owner, seconds=seconds, cause=grant._loss)
            # A holder that learns of the loss from its last release has nothing left to stop.
            if not grant._released and (self.options.on_lost or not self._is_wanted()):
                self.site.runtime.spawn(self._announce_loss)

    async def _announce_loss(self) -> None:
        try:
            result = self.options.on_lost(self._loss()) if self.options.on_lost else None
            if inspect.iscoroutine(result):
                await result
        except Exception:
            log.exception("on_lost failed for lock %s", self.options.title)
        if self._holds and not self._is_wanted():
            for hold in list(self._holds):
                hold.forget()
            await self._let_go()
