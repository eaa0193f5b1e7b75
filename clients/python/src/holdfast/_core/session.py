"""Gets commands answered: resends and cluster redirects."""

import math
import time
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache

from redis import exceptions
from redis.backoff import EqualJitterBackoff

from holdfast._core import replies
from holdfast._core.commands import Command
from holdfast._core.events import log
from holdfast._core.exchange import Probe, exchange
from holdfast._core.options import Options
from holdfast._core.pool import Loan
from holdfast._core.replies import Answer, code_of
from holdfast._core.runtime import Key, Link, Words
from holdfast._core.site import Site
from holdfast._core.topology import Address
from holdfast.errors import NotConfirmedError

_BACKOFF = EqualJitterBackoff(cap=0.1, base=0.002)
_MOST_REDIRECTS = 5
# Giving up on a bound connection cuts its grant short, so it gets longer.
_BOUND_REPLY_TIMEOUT = 5.0


def pause_after(failures: int) -> float:
    return _BACKOFF.compute(min(failures, 10))


@lru_cache
def _usual_timeout(retry_for: float) -> float:
    """Short enough that a reply which never comes leaves time to ask again."""
    return min(max(retry_for / 2, 1), 2)


def note_resend(options: Options, owner: Key, setback: Answer) -> None:
    log.info("sending again for lock %s: %s", options.title, setback.reply)
    options.report("resend", owner, cause=setback.code)


class Session:
    """A series of calls. A bound one keeps its connection until it is closed."""

    def __init__(
        self, site: Site, options: Options, owner: Key = "", *, bound: bool = False
    ) -> None:
        self._site = site
        self._options = options
        self._owner = owner
        self._bound = bound
        self._loan: Loan | None = None
        self._sends = 0
        # Requests that may have taken effect without a reply that says so.
        self._in_doubt = 0
        self._took_effect = False

    @property
    def may_have_written(self) -> bool:
        """False only if every request was answered, with nil or a refusal."""
        return self._took_effect or self._in_doubt > 0

    async def call(
        self,
        commands: Sequence[Command],
        *,
        deadline: float | None = None,
        probe: Probe | None = None,
    ) -> list[Answer]:
        """Send the commands until each has a final answer.

        Without a `deadline`, that goes on for `retry_for` from the first failure.
        """
        # A request that reached a server deserves a second try, however short the time.
        least_sends = self._sends + (2 if deadline is None else 0)
        sends, failures = self._sends, 0
        answers = await self.call_once(commands, probe=probe)
        if len(answers) == 1 and not isinstance(answers[0].reply, Exception):
            return answers
        while pending := [i for i, answer in enumerate(answers) if answer.is_setback]:
            setback, now = answers[pending[0]], time.monotonic()
            deadline = now + self._options.retry_for if deadline is None else deadline
            if now >= deadline and not sends < self._sends < least_sends:
                raise self._final(setback)
            sends, failures = self._sends, failures + 1
            note_resend(self._options, self._owner, setback)
            await self._site.runtime.sleep(pause_after(failures))
            may_have_run = self._in_doubt > 0
            again = await self.call_once(
                [commands[i] for i in pending], probe=probe, reply_timeout=max(deadline - now, 1)
            )
            for i, answer in zip(pending, again, strict=True):
                answers[i] = answer._replace(earlier_copy_may_have_run=may_have_run)
        return answers

    async def call_quietly(self, commands: Sequence[Command]) -> None:
        """Send releases whose outcome nobody can act on. If they fail, the lease runs out."""
        with suppress(*replies.FAILURES):
            await self.call(commands)

    async def call_once(
        self,
        commands: Sequence[Command],
        *,
        probe: Probe | None = None,
        reply_timeout: float = math.inf,
    ) -> list[Answer]:
        """Send the commands and follow redirects. A setback is returned like any answer."""
        topology = self._site.topology
        usual = _BOUND_REPLY_TIMEOUT if self._bound else _usual_timeout(self._options.retry_for)
        seconds = min(reply_timeout, usual, topology.socket_timeout)
        try:
            address = None if topology.is_one_address else await topology.locate(commands[0].key)
        except replies.FAILURES as error:
            if not replies.may_pass(error):
                raise
            topology.doubt()
            return [Answer(error, code_of(error))] * len(commands)
        answers = await self._attempt(address, commands, seconds, probe)
        if not topology.is_cluster:
            return answers
        for i, command in enumerate(commands):
            sender = address
            for _ in range(_MOST_REDIRECTS):
                if answers[i].code not in replies.REDIRECTS:
                    break
                moved = answers[i].code == "MOVED"
                sender = topology.redirect(command.key, answers[i].reply, sender, moved=moved)
                (answers[i],) = await self._attempt(
                    sender, [command], seconds, probe, asking=not moved
                )
            if answers[i].code in replies.REDIRECTS:
                circle = exceptions.TryAgainError("the nodes disagree on who has the key's slot")
                answers[i] = Answer(circle, "TRYAGAIN")
        return answers

    async def close(self) -> None:
        if self._loan is not None:
            await self._loan.link.close()
            self._loan = None

    def _final(self, setback: Answer) -> Exception:
        error: Exception = setback.reply
        if setback.code in replies.NO_MAJORITY:
            return NotConfirmedError(f"lock {self._options.title} was not confirmed: {error}")
        return error

    async def _attempt(
        self,
        address: Address,
        commands: Sequence[Command],
        seconds: float,
        probe: Probe | None,
        *,
        asking: bool = False,
    ) -> list[Answer]:
        try:
            loan = self._loan = await self._borrow(address, seconds)
            now = time.monotonic()
            batch = [command.words_at(now) for command in commands]
            if wait := commands[0].wait_left(now):
                # A wait has had its time, so its reply gets little more.
                patience = max(wait + min(seconds, 1), seconds)
            else:
                patience, probe = seconds, None
            if asking:
                batch.insert(0, (b"ASKING",))
            answers = (await self._exchange(loan.link, batch, patience, probe))[asking:]
        except BaseException as error:
            await self.close()
            if not replies.may_pass(error):
                raise
            await self._distrust(address)
            return [Answer(error, code_of(error))] * len(commands)

        if not self._bound:
            self._loan = None
            await self._site.pool.give_back(loan)
        for answer in answers:
            if answer.code in replies.TRANSIENT:
                if answer.code in replies.WRONG_NODE:
                    await self.close()
                await self._distrust(address)
        return answers

    async def _borrow(self, address: Address, seconds: float) -> Loan:
        if self._loan is not None:
            if self._loan.address == address and self._loan.link.is_sound():
                return self._loan
            await self.close()
        site = self._site
        if site.clean_up is None:
            site.clean_up = await site.runtime.at_exit(site.pool.close)
        return await site.pool.borrow(address, seconds)

    async def _distrust(self, address: Address) -> None:
        """The primary may have been replaced, and every open connection leads to the old one."""
        self._site.topology.doubt()
        await self._site.pool.discard(address)

    async def _exchange(
        self, link: Link, batch: list[Words], seconds: float, probe: Probe | None = None
    ) -> list[Answer]:
        self._sends += 1
        self._in_doubt += 1
        try:
            answers = await exchange(link, batch, seconds, probe)
        except exceptions.BusyLoadingError:
            # redis-py raises this reply as if the connection had broken.
            self._in_doubt -= 1
            raise
        for answer in answers:
            if answer.code in replies.HIDES_A_WRITE:
                self._in_doubt += 1
            elif answer.reply is not None and not isinstance(answer.reply, Exception):
                self._took_effect = True
        self._in_doubt -= 1
        return answers
