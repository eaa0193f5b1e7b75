"""Gets a command answered, through redirections and resends."""

import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from redis.backoff import EqualJitterBackoff

from holdfast._core.connection import PATIENCE, Address
from holdfast._core.diagnosis import explained
from holdfast._core.events import log
from holdfast._core.failures import is_interruption
from holdfast._core.lease import Lease, Moment
from holdfast._core.owner import Owner
from holdfast._core.replies import (
    FAILURES,
    HIDES_A_CHANGE,
    code_of,
    describe,
    is_transient,
    more_telling,
)
from holdfast._core.runtime import Key
from holdfast._core.terms import Words
from holdfast.errors import NotConfirmedError

_BACKOFF = EqualJitterBackoff(cap=0.25, base=0.005)
_MOST_REDIRECTIONS = 5


class Call:
    """One thing asked of the server, with its resends."""

    # The latest reply or error, and when its request was sent.
    reply: Any = None
    sent: Moment
    is_done = False
    # A request may have taken effect. One that is unanswered may even be still on its way.
    may_have_run = False
    unanswered = False
    # For how long the next request may block.
    slice = 0.0
    # It is an acquire, or re-enters an ephemeral grant, so it uses the owner's binding.
    binds = False
    # It is a renewal, which no other call may hold up.
    is_urgent = False
    # Nothing is resent after this. By default, it is `retry_for` after the first failure.
    deadline: float | None = None
    _failure: Exception | None = None
    _failures = 0

    def __init__(self, owner: Owner, key: Key, words: Words) -> None:
        self.owner = owner
        self.key = key
        self._words = words
        self._session = owner.session

    def words(self) -> Words:
        return self._words

    async def attempt(self, patience: float = PATIENCE) -> bool:
        """Send it once, and tell whether its reply is final."""
        router = self._session.router
        address, asking = router.address(self.key), False
        for _ in range(_MOST_REDIRECTIONS):
            self.reply = reply = await self._exchange(address, asking, patience)
            if not isinstance(reply, Exception):
                break
            if (code := code_of(reply)) not in ("MOVED", "ASK"):
                self.reply = await explained(reply, router, address)
                break
            address, asking = router.redirect(self.key, reply, address), code == "ASK"
        if isinstance(reply, Exception) and is_transient(reply):
            self._failure, self._failures = more_telling(self._failure, reply), self._failures + 1
            # The idle connections may be just as dead, or lead to the same deposed primary.
            router.doubt(address)
            await self._session.pool.trim(address)
            return False
        self._failure, self._failures, self.is_done = None, 0, True
        return True

    async def prepare_resend(self) -> None:
        """Pause after a failure, or raise it if the call's time is up."""
        terms, failure = self.owner.terms, self._failure or self.reply
        self.deadline = self.deadline or time.monotonic() + terms.retry_for
        if (left := self.deadline - time.monotonic()) <= 0:
            if code_of(failure) in ("NOQUORUM", "UNCONFIRMED"):
                raise NotConfirmedError(f"{terms.title} was not confirmed: {failure}")
            raise failure
        self.note_resend()
        pause = _BACKOFF.compute(min(self._failures, 10))
        await self._session.runtime.signal().wait(min(pause, left))

    def note_resend(self) -> None:
        log.info("sending again for %s: %s", self.owner.terms.title, describe(self.reply))
        self.owner.report("resend", cause=code_of(self.reply))

    def lease(self, ttl_ms: int, waited_ms: int = 0) -> Lease:
        terms = self.owner.terms
        return Lease(self.sent, ttl_ms, waited_ms, terms.linger if terms.ephemeral else 0)

    async def _exchange(self, address: Address, asking: bool, patience: float) -> Any:
        session, binding = self._session, self.owner.binding
        bound = binding.take(address) if self.binds else None
        connection = bound or await session.pool.take(address, self.is_urgent)
        try:
            connection = connection or await session.connect(address, patience, self.is_urgent)
        except FAILURES as error:
            if is_interruption(error):
                raise
            return error
        had_run, was_unanswered = self.may_have_run, self.unanswered
        try:
            if asking and (reply := await connection.ask(connection.pack("ASKING"), 1)) != b"OK":
                await connection.close()
                return reply
            request = connection.pack(*self.words())
            self.sent, self.may_have_run, self.unanswered = Moment(), True, True
            reply = await connection.ask(request, self.slice + patience)
        finally:
            if connection.awaits_reply:
                await (binding.keep(connection) if self.binds else connection.close())
        if connection.awaits_reply:
            return reply
        code = code_of(reply) if isinstance(reply, Exception) else None
        has_run = code in HIDES_A_CHANGE if code else reply is not None
        self.may_have_run, self.unanswered = had_run or has_run, was_unanswered
        is_sound = code is None or not (code == "NOAUTH" or is_transient(reply))
        if self.binds and self.owner.terms.ephemeral and (has_run or bound):
            await binding.keep(connection, is_bound=is_sound)
        elif is_sound or code in ("MOVED", "ASK"):
            await session.pool.put(connection)
        else:
            await connection.close()
        return reply


def calls_for(owner: Owner, tokens: Mapping[Key, int], words: Callable[..., Words]) -> list[Call]:
    """Make a call for each key of a grant. `words` gets the key, the owner's name and the token."""
    return [Call(owner, key, words(key, owner.name, token)) for key, token in tokens.items()]


async def attempt_each(calls: Sequence[Call], patience: float = PATIENCE) -> Call | None:
    """Send each call that is not done, and return the first that failed."""
    failed = None
    for call in calls:
        if not call.is_done and not await call.attempt(patience):
            failed = failed or call
            if code_of(call.reply) is None:
                break  # The others would meet the same silence.
    return failed


async def complete(calls: Sequence[Call]) -> list[Any]:
    """Resend until each call has a final reply. One that fails does not hold up the others."""
    while failed := await attempt_each(calls):
        await failed.prepare_resend()
    return [call.reply for call in calls]
