"""An outermost acquire: try, wait, and leave nothing behind unless it succeeds."""

import time
import uuid
from contextlib import suppress

from holdfast._core import commands
from holdfast._core.holding import Holding
from holdfast._core.options import Options
from holdfast._core.owners import OwnerClaim
from holdfast._core.replies import Answer
from holdfast._core.runtime import Runtime
from holdfast._core.session import FAILURES, NoMajorityError, Session
from holdfast._core.watchdog import margin
from holdfast.errors import LockLostError


class Acquisition:
    """One owner's attempt on a lock."""

    def __init__(self, runtime: Runtime, options: Options) -> None:
        self._runtime = runtime
        self._options = options
        self._owner = str(uuid.uuid4()) if options.owner is None else options.owner
        self._claim = OwnerClaim(runtime, options)
        self._pooled = Session(runtime, options)
        # Waits stay out of the pool, or enough of them would starve the holder of connections.
        self._private = Session(runtime, options, private=True)

    async def run(self, caller: object, wait: float) -> Holding | None:
        holding = None
        try:
            answer = await self._ask(time.monotonic() + wait)
            if answer.reply is not None:
                if not self._options.ephemeral:
                    await self._private.close()
                holding = self._hold(caller, answer)
        finally:
            if holding is None:
                await self._runtime.shield(self._leave())
        return holding

    async def _ask(self, wait_until: float) -> Answer:
        options = self._options
        session = self._private if options.ephemeral else self._pooled
        # The first request does not wait, so that a wrong address is soon reported.
        try:
            (answer,) = await session.call([commands.acquire(options, self._owner)], confirm=True)
        except NoMajorityError:
            if time.monotonic() >= wait_until:
                raise
            answer = await self._wait(wait_until)
        while answer.value() is None and time.monotonic() < wait_until:
            answer = await self._wait(wait_until)
        return answer

    async def _wait(self, wait_until: float) -> Answer:
        request = commands.acquire(self._options, self._owner, wait_until)
        (answer,) = await self._private.call([request], confirm=True, retry_until=wait_until)
        return answer

    def _hold(self, caller: object, answer: Answer) -> Holding:
        options = self._options
        grants = [answer.reply] if len(options.keys) == 1 else answer.reply
        tokens = {key: token for key, (token, *_) in zip(options.keys, grants, strict=True)}
        safe_until = min(
            answer.safe_until(ttl_ms, waited_ms, options.silence_limit)
            for _, _, ttl_ms, waited_ms in grants
        )
        if safe_until - margin(options) <= time.monotonic():
            raise LockLostError(f"lock {options.label} was lost: its lease ran out on the way here")
        bound = self._private if options.ephemeral else None
        return Holding(
            self._runtime, options, caller, self._owner, tokens, safe_until, bound, self._claim
        )

    async def _leave(self) -> None:
        try:
            await self._withdraw()
        finally:
            self._claim.drop()

    async def _withdraw(self) -> None:
        """Leave the queue, and give back whatever the server may have granted."""
        await self._private.close()
        if not (self._pooled.may_have_written or self._private.may_have_written):
            return
        batch = [commands.withdraw(key, self._owner) for key in self._options.keys]
        with suppress(*FAILURES):
            if any(answer.not_held for answer in await self._pooled.call(batch)):
                # The server may have read this before the acquire, which is on another socket.
                await self._pooled.call(batch)
