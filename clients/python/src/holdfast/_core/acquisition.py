"""An outermost acquire: wait for a grant, and leave nothing behind unless it comes."""

import math
import time
from contextlib import suppress

from holdfast._core import commands
from holdfast._core.holding import Holding, Part
from holdfast._core.options import Options
from holdfast._core.replies import FAILURES, Answer, fields
from holdfast._core.session import Session
from holdfast._core.site import Site

# The caller waits for its withdrawal, even when it has been cancelled.
_WITHDRAWAL_TIMEOUT = 0.5


class Acquisition:
    """One owner's attempt on a lock. Making one has no effect; `withdraw` undoes any part of it."""

    def __init__(self, site: Site, options: Options, hold: Part) -> None:
        self._site = site
        self._options = options
        self._hold = hold
        self._owner = options.new_owner()
        self._session = Session(site, options, self._owner, bound=options.ephemeral)

    async def run(self, wait: float) -> Holding | None:
        site, options, began = self._site, self._options, time.monotonic()
        site.owners.claim(options, self._hold)
        holding = None
        try:
            # The server can find a deadlock only among the requests that it has.
            queues = wait > 0 and not options.detect
            if not queues or await site.waits.enter(options.keys, self, began + wait):
                answer = await self._ask(began, wait)
                if answer.reply is not None:
                    holding = self._granted(answer)
        finally:
            site.waits.leave(options.keys, self)
            seconds = time.monotonic() - began
            options.report("wait", self._owner, seconds=seconds, granted=holding is not None)
        return holding

    async def withdraw(self) -> None:
        """Leave the queue, and give back whatever the server may have granted."""
        site, options = self._site, self._options
        site.waits.leave(options.keys, self)
        try:
            await self._session.close()
            if self._session.may_have_written:
                with suppress(*FAILURES):
                    await self._give_back()
        finally:
            site.owners.drop(options, self._hold)

    async def _ask(self, began: float, wait: float) -> Answer:
        site, options, wait_until = self._site, self._options, began + wait
        deadline = began + max(wait, options.retry_for) if wait > 0 else None
        while True:
            lease = site.lease(options)
            request = commands.acquire(options, self._owner, lease, wait_until)
            (answer,) = await self._session.call(
                [request], deadline=deadline, probe=self._is_queued
            )
            if site.shrinks_lease(options, lease, answer):
                continue
            if answer.value() is not None or time.monotonic() >= wait_until:
                return answer

    async def _is_queued(self) -> bool:
        """Ask the present primary, on another connection, whether it has this wait."""
        self._site.topology.doubt(if_older_than=1)
        session = Session(self._site, self._options, self._owner)
        batch = [commands.info(key, b"OWNER", self._owner) for key in self._options.keys]
        for answer in await session.call_once(batch, reply_timeout=1):
            if isinstance(answer.reply, Exception):
                # A user who may not ask learns nothing, and waits on.
                return not answer.is_setback
            if fields(answer.reply)[b"waiters"]:
                return True
        return False

    def _granted(self, answer: Answer) -> Holding:
        options = self._options
        grants = [answer.reply] if len(options.keys) == 1 else answer.reply
        tokens, safe_until = {}, math.inf
        for key, (token, _, ttl_ms, waited_ms) in zip(options.keys, grants, strict=True):
            tokens[key] = token
            safe_until = min(
                safe_until, answer.safe_until(ttl_ms, waited_ms, options.silence_limit)
            )
        bound = self._session if options.ephemeral else None
        return Holding(self._site, options, self._owner, tokens, safe_until, self._hold, bound)

    async def _give_back(self) -> None:
        session = Session(self._site, self._options, self._owner)
        batch = [commands.withdraw(key, self._owner) for key in self._options.keys]
        answers = await session.call_once(batch, reply_timeout=_WITHDRAWAL_TIMEOUT)
        if any(answer.is_setback for answer in answers):
            if self._options.owner is None:
                self._site.runtime.spawn(lambda: session.call_quietly(batch))
            else:
                # Sent later, it could end the next grant of the same owner.
                await session.call_quietly(batch)
        elif any(answer.is_gone for answer in answers):
            # The server may have read this before the acquire, which is on another socket.
            await session.call_once(batch, reply_timeout=_WITHDRAWAL_TIMEOUT)
