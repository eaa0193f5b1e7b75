"""One hold, as every kind of lock takes it and gives it up.

A ticket exists before anything is sent, and `abandon` undoes whatever has happened to it since.
That is how an interrupt or a cancellation at any point leaks nothing.
"""

from collections.abc import Callable, Iterable
from contextlib import suppress
from types import FrameType

from holdfast._core import commands, text
from holdfast._core.acquisition import Acquisition
from holdfast._core.events import log
from holdfast._core.holding import GONE, Holding
from holdfast._core.options import Options, Settings, check_seconds
from holdfast._core.replies import FAILURES
from holdfast._core.runtime import Caller
from holdfast._core.session import Session
from holdfast._core.site import Site
from holdfast.errors import LockError, LockLostError, NotAcquiredError


class Ticket:
    """One hold. While it is held, it is listed in its lock's `register`."""

    holding: Holding

    def __init__(
        self,
        site: Site,
        register: dict["Ticket", None],
        is_wanted: Callable[[], bool],
        caller: Caller | None = None,
        frame: FrameType | None = None,
    ) -> None:
        self.site = site
        self.is_wanted = is_wanted
        self.caller = caller
        # The frame of the `with` statement, by which its exit finds it on any thread.
        self.frame = frame
        self.is_pending = True
        self._register = register
        self._acquisition: Acquisition | None = None
        self._has_holding = False
        # A cell that is filled once: `setdefault` is atomic, and needs no lock to be let go of.
        self._releaser: dict[None, object] = {}

    async def acquire(self, options: Options, wait: float) -> bool:
        try:
            self._acquisition = Acquisition(self.site, options, self)
            if holding := await self._acquisition.run(wait):
                self._adopt(holding)
                holding.start()
                self._acquisition = None
                self._list()
                return True
        except BaseException:
            await self.site.runtime.shield(self.abandon())
            raise
        await self.site.runtime.shield(self.abandon())
        return False

    async def acquire_or_raise(self, options: Options) -> None:
        if not await self.acquire(options, options.wait_for()):
            raise NotAcquiredError(f"lock {options.title} was still busy after {options.wait} s")

    async def reenter(self, holding: Holding, mode: Options) -> None:
        try:
            self._adopt(holding)
            await holding.reenter(self, mode)
            self._list()
        except FAILURES:
            # If the server did count it, the next release states the right count.
            self.is_pending = self._has_holding = False
            raise
        except BaseException:
            await self.site.runtime.shield(self.abandon())
            raise

    async def resume(self, exported: str, settings: Settings) -> None:
        lease, owner, tokens = text.read(self.site.encoder, exported)
        if unfit := settings.keys() & {"ephemeral", "owner"}:
            raise TypeError(f"{unfit.pop()} cannot be given for a grant that is resumed")
        chosen: Settings = {"lease": lease, **settings}
        options = Options(tuple(tokens), **chosen)
        lease = self.site.lease(options)
        batch = [commands.renew(key, owner, token, lease) for key, token in tokens.items()]
        session = Session(self.site, options, owner)
        answers = await session.call(batch)
        if any(answer.is_gone for answer in answers):
            # Any other keys have just been renewed, for nobody.
            await session.call_quietly(
                [commands.release(k, owner, t, 0) for k, t in tokens.items()]
            )
            raise LockLostError(f"lock {options.title} was lost: {GONE}")
        safe_until = min(a.safe_until(a.value(), 0, options.silence_limit) for a in answers)
        self._adopt(Holding(self.site, options, owner, tokens, safe_until, self))
        self.holding.start()
        self._list()

    def export(self) -> str:
        holding = self.holding
        holding.detach()
        self.forget()
        lease, grant = self.site.lease(holding.options), holding.grant
        return text.write(self.site.encoder, lease, grant.owner, grant.tokens)

    async def renew(self, lease: float | None) -> None:
        if lease is not None:
            check_seconds("lease", lease, 0.001)
        await self.holding.renew(lease)

    @property
    def is_held(self) -> bool:
        """Whether it is still to be released, by this process."""
        return (
            self in self._register and not self._releaser and not self.holding.grant._is_inherited()
        )

    def claim(self, releaser: object) -> bool:
        """Let only one of several threads release it."""
        return self._releaser.setdefault(None, releaser) is releaser

    def forget(self) -> None:
        self._register.pop(self, None)
        self.frame = None

    async def abandon(self) -> None:
        self.is_pending = False
        self.forget()
        if self._has_holding:
            with suppress(*FAILURES):
                await self.holding.release(self, again=True)
        elif self._acquisition is not None:
            await self._acquisition.withdraw()
        self._has_holding, self._acquisition = False, None

    def _adopt(self, holding: Holding) -> None:
        self.holding = holding
        self._has_holding = True

    def _list(self) -> None:
        self._register[self] = None
        self.is_pending = False


class Release:
    """The release of one hold, out of those that `candidates` gives, best first."""

    def __init__(self, candidates: Callable[[], Iterable[Ticket]], refusal: Callable[[], str]):
        self._candidates = candidates
        self._refusal = refusal
        self._ticket: Ticket | None = None
        self._mark = object()

    async def run(self, failure: BaseException | None = None) -> None:
        """`failure` is the exception with which a `with` block is ending."""
        try:
            if (ticket := self._choose()) is None:
                raise LockError(self._refusal())
            ticket.forget()
            await ticket.holding.release(ticket)
        except FAILURES as error:
            if failure is None:
                raise
            # The block's own exception, which may be a cancellation, must get through.
            log.warning("could not release a lock: %s", error)
        except BaseException:
            if ticket := self._choose():
                await ticket.site.runtime.shield(ticket.abandon())
            raise

    async def abandon(self) -> None:
        if ticket := self._choose():
            await ticket.abandon()

    def _choose(self) -> Ticket | None:
        if self._ticket is not None and self._ticket.claim(self._mark):
            return self._ticket
        for ticket in self._candidates():
            self._ticket = ticket
            if ticket.claim(self._mark):
                return ticket
        return None
