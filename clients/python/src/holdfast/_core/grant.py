"""A lock that is held: its lease, its holds, its renewals and its end."""

import inspect
import math
import threading
import time
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, Protocol

from holdfast._core.call import attempt_each, calls_for, complete
from holdfast._core.connection import PATIENCE
from holdfast._core.events import log
from holdfast._core.lease import Lease, Moment
from holdfast._core.owner import Owner
from holdfast._core.release import Release
from holdfast._core.replies import code_of, describe, is_gone, more_telling, value_of
from holdfast._core.runtime import Key
from holdfast._core.terms import DEFAULT_LEASE, Words
from holdfast.errors import LockError, LockLostError


class AnyHold(Protocol):
    def is_wanted(self) -> bool:
        """Tell whether anybody is left who could release it."""

    def forget(self) -> None:
        """Drop it from its lock, without a release."""


class Grant:
    """One holder's time in a lock. Any thread or task may read it; none of it does I/O.

    It is lost when the server says that it is gone, or when nine tenths of the lease pass without a
    renewal. Nothing interrupts the holder: poll `lost`, or pass `on_lost`.

    Attributes:
        owner: The holder's name on the server.
        tokens: The fencing token of each key.
    """

    _loss: str | None = None
    _is_released = False
    _release: Release | None = None
    _is_renewing = False
    # Why the renewals have failed, since the last one that did not.
    _failure: Exception | None = None

    def __init__(self, owner: Owner, tokens: Mapping[Key, int], lease: Lease, hold: AnyHold):
        self.owner: Key = owner.name
        self.tokens = tokens
        self._owner = owner
        self._runtime = owner.session.runtime
        self._lease = lease
        self._holds = {hold}
        self._began = Moment()
        # The next renewal is due this long after that moment.
        self._renewal = self._began, self._pause_after(lease)
        # Each is popped by the one thread that gets to report it.
        self._unreported = {"loss": True, "on_lost": True, "hold": True}
        self._mutex = threading.RLock()

    @property
    def token(self) -> int:
        """The fencing token; of the first key, if there are several."""
        return next(iter(self.tokens.values()))

    @property
    def ttl(self) -> float:
        """Seconds for which the holder may still rely on the grant; 0 once it has ended."""
        if self._runtime.is_inherited:
            return 0
        with self._mutex:
            if self._is_released or self._loss:
                return 0
            terms, lease = self._owner.terms, self._lease
            # The last tenth is for a holder in trouble to stop in.
            left = lease.left() - (lease.length / 10 if terms.watchdog else 0)
            allowed = terms.max_hold - self._began.age() if terms.max_hold else math.inf
            if allowed <= min(left, 0):
                self._loss = "it reached its maximum hold"
            elif left <= 0:
                self._loss = f"it was not renewed: {self._why_unrenewed()}"
            return max(min(left, allowed), 0)

    @property
    def deadline(self) -> float:
        """When work must have stopped, on `time.monotonic`'s clock. A loss is told before that."""
        now, left = time.monotonic(), self._lease.left()
        return now + (left if self.ttl > 0 else min(left, 0))

    @property
    def expires_at(self) -> float:
        """The end of `ttl` as a Unix time, on this machine's clock."""
        return time.time() + self.ttl

    @property
    def lost(self) -> bool:
        """Whether the grant ended other than by a release. Once true, it stays true."""
        return self.ttl == 0 and (self._loss is not None or not self._is_released)

    def _start(self) -> None:
        first_look = min(self._renewal[1], self._owner.terms.max_hold or math.inf)
        self._runtime.watchdog.watch(self._look, first_look)

    def _add(self, hold: AnyHold) -> None:
        with self._mutex:
            if self.ttl > 0:
                self._holds.add(hold)
                return
        raise self._ending()

    async def _drop(self, hold: AnyHold, *, is_interrupted: bool = False) -> None:
        """Take a hold away, and release after the last. An interrupted drop can be repeated."""
        owner = self._owner
        with self._mutex:
            is_held = self.ttl > 0
            if is_last := self._holds == {hold}:
                self._is_released = is_held or self._is_released
                not_before = self._began.monotonic + owner.terms.min_hold
                release = self._release = self._release or Release(owner, self.tokens, not_before)
            else:
                self._holds.discard(hold)
        if is_last:
            if self._is_released:
                self._runtime.watchdog.forget(self._look)
            try:
                if is_interrupted or self._loss:
                    await release.abandon()
                elif reason := await release.run():
                    self._loss = describe(reason)
            finally:
                if owner.terms.ephemeral:
                    await owner.binding.close()
                if owner.terms.on_event and self._unreported.pop("hold", False):
                    owner.report("hold", seconds=time.monotonic() - self._began.monotonic)
            self._holds.clear()
        if self._loss and not is_interrupted:
            raise self._ending()

    def _detach(self) -> None:
        """Stop renewing, and release nothing."""
        with self._mutex:
            if self.ttl > 0:
                if len(self._holds) > 1 or self._owner.terms.ephemeral:
                    raise LockError("an ephemeral grant cannot be exported, nor a re-entered one")
                self._is_released, self._owner.state = True, "gone"
                return
        raise self._ending()

    async def _ask(self, words: Callable[..., Words]) -> list[Any]:
        """Get a reply for each key, and raise if the grant is over before or after."""
        self._check([])
        return self._check(await complete(calls_for(self._owner, self.tokens, words)))

    def _check(self, replies: list[Any]) -> list[Any]:
        for reason in filter(is_gone, replies):
            self._lose(describe(reason))
        if self.ttl == 0:
            raise self._ending()
        return [value_of(reply) for reply in replies]

    def _lose(self, reason: str) -> None:
        with self._mutex:
            if self.ttl > 0:
                self._loss = reason
        self._runtime.watchdog.watch(self._look, 0)

    def _ending(self) -> LockLostError:
        """Return the error for a grant that is over. The first time, report a loss."""
        how = f"lost: {self._loss}" if self._loss else "released"
        error = LockLostError(f"{self._owner.terms.title} was {how}")
        if self._loss and self._unreported.pop("loss", False):
            log.warning("%s", error)
            seconds = time.monotonic() - self._began.monotonic
            self._owner.report("loss", seconds=seconds, cause=self._loss)
        return error

    async def _renew(self, lease: float | None, patience: float | None = None) -> None:
        """With a `patience` for each reply, there is only one try."""
        owner, turns, me = self._owner, self._owner.session.rebindings, object()
        try:
            if owner.terms.ephemeral:
                await turns.enter(self, me, time.monotonic() + self.ttl / 2)
            # A server whose memory is full refuses the re-entry that binds, but not a renewal.
            for binds in (True, False) if owner.terms.ephemeral else (False,):
                self._check([])
                words = partial(owner.terms.reenter if binds else owner.terms.renew, lease=lease)
                for call in (calls := calls_for(owner, self.tokens, words)):
                    call.binds, call.is_urgent = binds, True
                if patience is None:
                    await complete(calls)
                elif failed := await attempt_each(calls, patience):
                    failed.note_resend()
                if all(code_of(call.reply) != "OOM" for call in calls):
                    break
            self._check([call.reply for call in calls])
            leases = (it.lease(it.reply[2] if binds else it.reply) for it in calls)
            self._extend(min(leases, key=Lease.left))
            if binds:
                await owner.binding.settle()
        finally:
            turns.leave(self, me)

    def _extend(self, lease: Lease) -> None:
        with self._mutex:
            # A late reply revives nothing: the holder may already have been told to stop.
            if self.ttl > 0:
                self._lease = max(self._lease, lease, key=Lease.left)
            self._renewal, self._failure = (Moment(), self._pause_after(lease)), None

    def _pause_after(self, lease: Lease) -> float:
        terms = self._owner.terms
        # With no linger the grant dies with its connection, and only a request finds that out.
        longest = 1 if terms.ephemeral and not terms.linger else (terms.lease or DEFAULT_LEASE) / 3
        return min(lease.left() - lease.length * 2 / 3, longest)

    def _why_unrenewed(self) -> str:
        if self._failure is not None:
            return describe(self._failure)
        if not self._owner.terms.watchdog:
            return "its renewal is manual"
        return "the server did not answer" if self._is_renewing else "this process was paused"

    def _look(self) -> float | None:
        if (ttl := self.ttl) == 0:
            if self._loss and not self._is_released and not self._runtime.is_inherited:
                self._runtime.spawn(self._announce_loss)
            return None
        if not self._owner.terms.watchdog:
            return ttl
        if not self._is_renewing:
            since, pause = self._renewal
            if (left := pause - since.age()) > 0:
                return min(left, ttl)
            if not self._is_wanted():
                self._lose("its holder ended without releasing it")
                return 0
            self._is_renewing = True
            self._owner.queue(self._renew_in_background)
        # A renewal that fails is tried again at this pace.
        return min(self._lease.length / 30, ttl)

    async def _renew_in_background(self) -> None:
        try:
            # A short lease must leave time to resend on another connection.
            await self._renew(None, min(max(self._lease.length / 4, 0.25), PATIENCE))
        except Exception as error:
            if self._failure is None and self.ttl > 0:
                log.warning("could not renew %s: %s", self._owner.terms.title, describe(error))
            self._failure = more_telling(self._failure, error)
        finally:
            self._is_renewing = False

    def _is_wanted(self) -> bool:
        return any(hold.is_wanted() for hold in list(self._holds))

    async def _announce_loss(self) -> None:
        if not self._unreported.pop("on_lost", False):
            return
        error, terms = self._ending(), self._owner.terms
        try:
            result = terms.on_lost(error) if terms.on_lost else None
            if inspect.iscoroutine(result):
                await result
        except Exception:
            log.exception("on_lost failed for %s", terms.title)
        await self._owner.binding.close()
        if self._release is None and not self._is_wanted():
            self._owner.state = "gone"
            for hold in list(self._holds):
                hold.forget()
