"""An outermost acquire: wait for a grant, and leave nothing behind unless it comes."""

import time
from collections.abc import Awaitable, Callable

from holdfast._core.connection import Connection
from holdfast._core.lease import Lease
from holdfast._core.owner import Owner
from holdfast._core.release import Release
from holdfast._core.replies import FAILURES, value_of
from holdfast._core.runtime import Key
from holdfast._core.terms import Words
from holdfast._core.wait import KEEP, Wait
from holdfast.errors import LockLostError

Granted = tuple[dict[Key, int], Lease]


class Acquisition(Wait):
    """One owner's attempt on a lock. Making one has no effect; `abandon` undoes any part of it."""

    binds = True
    # The server may be holding others back for this owner.
    _keeps_place = False
    _withdrawal: Release | None = None

    def __init__(self, owner: Owner) -> None:
        super().__init__(owner, owner.terms.keys[0], owner.terms.acquire(owner.name))

    def words(self) -> Words:
        words = super().words()
        if self.slice and not self.is_last_slice:
            words += (b"KEEP", round(KEEP * 1000))
        return (*words, b"DETECT") if self.slice and self.owner.terms.detect else words

    async def run(self, wait: float) -> Granted | None:
        """Return each key's token and their lease, or None if the lock stayed busy."""
        owner, terms, began = self.owner, self.owner.terms, time.monotonic()
        if terms.owner is not None:
            await owner.claim(began + max(wait, terms.retry_for))
        self.deadline = began + max(wait, terms.retry_for) if wait else None
        granted = None
        try:
            # The server can find a deadlock only among the requests that it has.
            if wait and not terms.detect:
                # One whose time runs out in this queue still asks once, to learn why.
                await self._session.waiters.enter(terms.keys, self, began + wait)
            granted = await self._ask(began + wait)
        except FAILURES:
            await self.abandon()
            raise
        finally:
            self._session.waiters.leave(terms.keys, self)
            owner.report("wait", seconds=time.monotonic() - began, granted=granted is not None)
        if granted is None:
            await self.abandon()
        elif self.unanswered or terms.ephemeral:
            owner.must_bar = await self._needs_bar(self._is_answered)
            await (owner.binding.settle() if terms.ephemeral else owner.binding.close())
        return granted

    async def _ask(self, until: float) -> Granted | None:
        terms, came_late = self.owner.terms, False
        while True:
            while not await self.attempt_slice(until):
                await self.prepare_resend()
            if (reply := value_of(self.reply)) is not None:
                grants = reply if len(terms.keys) > 1 else [reply]
                tokens, _, ttls, waits = zip(*grants, strict=True)
                lease = self.lease(min(ttls), min(waits))
                if lease.left() > lease.length / 10:
                    return dict(zip(terms.keys, tokens, strict=True)), lease
                if came_late:
                    raise LockLostError(f"{terms.title} was lost: its lease ran out on the way")
                # The process may have been paused. Asking again renews it, or queues for a new one.
                came_late = True
                continue
            if self.slice:
                self._keeps_place = not self.is_last_slice
            if time.monotonic() >= until:
                return None

    async def abandon(self) -> None:
        """Leave the queues, and give back whatever the server has granted or may yet grant."""
        owner, session = self.owner, self._session
        session.waiters.leave(owner.terms.keys, self)
        session.waits.leave(None, self)
        if not (self.may_have_run or self._keeps_place):
            owner.state = "gone"
            await owner.binding.close()
            return
        if self._withdrawal is None:
            self._withdrawal = Release(owner, dict.fromkeys(owner.terms.keys))
            # First, in case an interrupt ends the questions.
            owner.must_bar = self.unanswered
            owner.must_bar = await self._needs_bar(self._ends)
        # A process that exits now still gets this through, even to a server that is stopped.
        outstanding = self._outstanding()
        for connection in outstanding:
            request = connection.pack(*self._withdrawal.calls[0].words())
            # The server would find the connection closed before it had read a release for each key.
            # So a re-entry ties the others to it. The bar on the first refuses a later acquire.
            if others := owner.terms.keys[1:]:
                request = connection.pack(*owner.terms.tied(others).acquire(owner.name)) + request
            # In one write. Over TLS, the server would not read as far as a second.
            await connection.ask([b"".join(request)], 0)
        await owner.binding.close()
        await self._withdrawal.abandon(try_first=not outstanding)

    def _outstanding(self) -> list[Connection]:
        return [it for it in self.owner.binding.connections if it.awaits_reply and it.socket()]

    async def _needs_bar(self, is_over: Callable[[Connection], Awaitable[bool]]) -> bool:
        """A name that the caller chose may be used again, so it is barred only as a last resort."""
        if not self.unanswered or self.owner.terms.owner is None:
            return self.unanswered
        return not all([await is_over(it) for it in self._outstanding()])

    async def _is_answered(self, connection: Connection) -> bool:
        # Any reply will do, even if the request never left or its own reply has been read.
        await connection.ask(connection.pack("PING"), 0.1)
        return connection not in self._outstanding()

    async def _ends(self, connection: Connection) -> bool:
        """Cancel the request on this connection without a bar, and tell whether it has ended."""
        same_name = Owner(self._session, self.owner.terms)
        # A release that overtakes the request does nothing, so there are several.
        for _ in range(5):
            release = Release(same_name, dict.fromkeys(same_name.terms.keys))
            await release.attempt()
            if any(call.unanswered for call in release.calls):
                return False
            if await self._is_answered(connection):
                return True
            if not release.calls[0].is_done:
                break
        return False
