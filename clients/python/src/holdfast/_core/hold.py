"""One of a grant's nested holds, as every kind of lock takes it and gives it up.

A hold exists before anything is sent, and `abandon` undoes whatever has happened to it since.
That is how an interrupt or a cancellation at any point leaks nothing.
"""

from collections.abc import Callable
from types import FrameType

from holdfast._core.acquisition import Acquisition
from holdfast._core.call import calls_for, complete
from holdfast._core.events import log
from holdfast._core.exported import ExportedGrant
from holdfast._core.grant import Grant
from holdfast._core.lease import Lease
from holdfast._core.options import Settings, check_setting
from holdfast._core.owner import Owner
from holdfast._core.release import Release
from holdfast._core.replies import FAILURES, describe, is_gone, value_of
from holdfast._core.runtime import Caller
from holdfast._core.session import Session
from holdfast._core.terms import DEFAULT_LEASE, Terms
from holdfast.errors import LockError, LockLostError, WrongModeError


class Hold:
    """While it is held, it is listed in its lock's `register`."""

    grant: Grant
    # The mode of a grant that was resumed does not travel with it.
    _knows_mode = True
    _acquisition: Acquisition | None = None

    def __init__(
        self,
        session: Session,
        register: dict["Hold", None],
        is_wanted: Callable[[], bool],
        caller: Caller | None = None,
        frame: FrameType | None = None,
    ) -> None:
        self.session = session
        self.is_wanted = is_wanted
        self.caller = caller
        # The frame of the `with` statement, by which its exit finds it on any thread.
        self.frame = frame
        self._register = register
        # A cell that is filled once: `setdefault` is atomic, and needs no lock to be let go of.
        self._releaser: dict[None, object] = {}

    @property
    def terms(self) -> Terms:
        return self.grant._owner.terms

    @property
    def is_held(self) -> bool:
        """Whether it is still to be released, by this process."""
        is_ours = not self.session.runtime.is_inherited
        return is_ours and self in self._register and not self._releaser

    async def acquire(self, terms: Terms, wait: float) -> bool:
        self._acquisition = Acquisition(Owner(self.session, terms))
        if granted := await self._acquisition.run(wait):
            self._begin(Grant(self._acquisition.owner, *granted, self))
        return granted is not None

    async def reenter(self, outer: "Hold", mode: Terms) -> None:
        self.grant, self._knows_mode = outer.grant, outer._knows_mode
        self.grant._check([])
        if mode.most_holders < self.terms.most_holders:
            raise WrongModeError(f"{mode.title} is held in a looser mode: release it first")
        if mode is not self.terms and not mode.shared and not self._knows_mode:
            await self.grant._ask(mode.reenter)
        self.grant._add(self)
        self._register[self] = None

    async def resume(self, text: str, settings: Settings) -> None:
        lease, name, tokens = ExportedGrant.read(self.session.encoder, text)
        if unfit := settings.keys() & {"ephemeral", "owner"}:
            raise TypeError(f"{unfit.pop()} cannot be given for a grant that is resumed")
        terms = Terms(tuple(tokens), {"lease": lease, **settings})
        owner = Owner(self.session, terms, name)
        calls = calls_for(owner, tokens, terms.renew)
        for reason in filter(is_gone, await complete(calls)):
            # Any other keys have just been renewed, for nobody.
            await Release(owner, tokens).abandon()
            raise LockLostError(f"{terms.title} was lost: {describe(reason)}")
        renewed = min((call.lease(value_of(call.reply)) for call in calls), key=Lease.left)
        self._knows_mode = False
        self._begin(Grant(owner, tokens, renewed, self))

    def _begin(self, grant: Grant) -> None:
        self.grant = grant
        grant._start()
        self._register[self] = None

    def export(self) -> str:
        grant = self.grant
        grant._detach()
        self.forget()
        lease = self.terms.lease or min(grant._lease.length, DEFAULT_LEASE)
        return ExportedGrant(lease, grant.owner, grant.tokens).write(self.session.encoder)

    async def renew(self, lease: float | None) -> None:
        check_setting("lease", lease)
        await self.grant._renew(lease)

    async def downgrade(self) -> None:
        # First, since it may take effect even if it fails.
        self.grant._owner.terms = self.terms.in_mode(shared=True)
        await self.grant._ask(lambda key, name, n: (b"LOCK.DOWNGRADE", key, name, b"TOKEN", n))

    async def is_live(self) -> bool:
        try:
            if not all(await self.grant._ask(lambda key, _, token: (b"LOCK.CHECK", key, token))):
                self.grant._lose("the server no longer has the grant")
        except LockLostError:
            return False
        return self.grant.ttl > 0

    def claim(self, releaser: object) -> bool:
        """Let only one of several threads release it."""
        return self._releaser.setdefault(None, releaser) is releaser

    def forget(self) -> None:
        self._register.pop(self, None)
        self.frame = None

    async def abandon(self) -> None:
        self.forget()
        if hasattr(self, "grant"):
            await self.grant._drop(self, is_interrupted=True)
        elif self._acquisition is not None:
            await self._acquisition.abandon()


class Unlock:
    """The release of one hold, out of those that `candidates` gives, best first."""

    _hold: Hold | None = None

    def __init__(
        self, refusal: Callable[[], str], candidates: Callable[..., list[Hold]], *of: object
    ):
        self._candidates = candidates
        self._of = of
        self._refusal = refusal
        self._mark = object()

    async def run(self, failure: BaseException | None = None) -> None:
        """`failure` is the exception with which a `with` block is ending."""
        try:
            if (hold := self._choose()) is None:
                raise LockError(self._refusal())
            hold.forget()
            await hold.grant._drop(hold)
        except FAILURES as error:
            if failure is None:
                raise
            # The block's own exception, which may be a cancellation, must get through.
            log.warning("could not release a lock: %s", error)

    async def abandon(self) -> None:
        if hold := self._choose():
            await hold.abandon()

    def _choose(self) -> Hold | None:
        if self._hold is not None and self._hold.claim(self._mark):
            return self._hold
        for hold in self._candidates(*self._of):
            self._hold = hold
            if hold.claim(self._mark):
                return hold
        return None
