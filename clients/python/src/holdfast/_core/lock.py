"""What the locks for threads and for asyncio share: which hold a call means."""

import inspect
import weakref
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextvars import ContextVar
from types import FrameType
from typing import Any, Self, Unpack

from holdfast._core.grant import Grant
from holdfast._core.options import Name, Options, Settings, check_count, keys_of
from holdfast._core.runtime import Caller, Runtime
from holdfast._core.site import Site, site_of
from holdfast._core.ticket import Release, Ticket
from holdfast.errors import LockError, NotAcquiredError

_GENERATOR = inspect.CO_GENERATOR | inspect.CO_ASYNC_GENERATOR
# The holds that generators took in this context. A web framework runs the generators of many
# requests on one pool thread, each in its own context, and they must not re-enter each other's.
_generator_holds: ContextVar[tuple[Ticket, ...]] = ContextVar("holdfast", default=())


class BaseLock(ABC):
    """A description of a lock, and the holds that were taken through it."""

    _DEFAULTS: Settings = {}  # noqa: RUF012 (never changed)

    def __init__(self, client: Any, name: Name, **options: Unpack[Settings]) -> None:
        """Describe a lock; nothing is sent.

        Args:
            client: Of redis-py or valkey-py, for one server, a Sentinel's primary or a cluster.
            name: The key, or several keys to take together.
            options: See `holdfast.Settings`.
        """
        self._check_client(client)
        self.name = name
        self._client = client
        self._options = Options(keys_of(name), **(self._DEFAULTS | options))
        self._tickets: dict[Ticket, None] = {}

    def __repr__(self) -> str:
        return f"<holdfast.{type(self).__name__} {self._options.title}>"

    @staticmethod
    @abstractmethod
    def _check_client(client: object) -> None: ...

    @staticmethod
    @abstractmethod
    def _runtime() -> Runtime: ...

    @abstractmethod
    def _release(self, frame: FrameType | None = None) -> Release:
        """Say which hold a release ends: with a `frame`, the exit of a `with` statement there."""

    def _site(self) -> Site:
        return site_of(self._runtime(), self._client)

    def _held(self) -> list[Ticket]:
        return [ticket for ticket in list(self._tickets) if ticket.is_held]


class ReentrantLock(BaseLock):
    """Each hold belongs to a thread or task."""

    _DEFAULTS: Settings = {"label": False}  # noqa: RUF012

    def __init__(self, client: Any, name: Name, **options: Unpack[Settings]) -> None:
        super().__init__(client, name, **options)
        self._acquiring: dict[Caller | None, Ticket] = {}

    @property
    def grant(self) -> Grant:
        """The caller's grant, which other threads and tasks can be given to watch."""
        return self._own(self._runtime().caller()).holding.grant

    @property
    def token(self) -> int:
        """The caller's fencing token."""
        return self.grant.token

    @property
    def expires_at(self) -> float:
        """The Unix time until which the caller may rely on its grant."""
        return self.grant.expires_at

    @property
    def lost(self) -> bool:
        """Whether the caller's grant has been lost. This does no I/O."""
        return self.grant.lost

    def _ticket(self, frame: FrameType | None = None) -> Ticket:
        site = self._site()
        caller = site.runtime.caller()
        if frame is None or not frame.f_code.co_flags & _GENERATOR:
            return Ticket(site, self._tickets, lambda: not caller.done(), caller)
        # A generator outlives the thread that started it, and leaves its block when collected.
        ticket = Ticket(site, self._tickets, lambda: True, caller, frame)
        _generator_holds.set((*(t for t in _generator_holds.get() if t.is_held), ticket))
        return ticket

    async def _acquire(self, ticket: Ticket, wait: float) -> bool:
        options, caller = self._options, ticket.caller
        if (other := self._acquiring.get(caller)) and other.is_pending:
            raise LockError(f"this thread or task is already acquiring lock {options.title}")
        try:
            self._acquiring[caller] = ticket
            for outer in self._holds_of(caller) if self._tickets else ():
                if outer.frame is None or outer in _generator_holds.get():
                    await ticket.reenter(outer.holding, options)
                    return True
            return await ticket.acquire(options, wait)
        finally:
            self._acquiring.pop(caller, None)

    async def _enter(self, ticket: Ticket) -> Self:
        options = self._options
        if not await self._acquire(ticket, options.wait_for()):
            raise NotAcquiredError(f"lock {options.title} was still busy after {options.wait} s")
        return self

    def _release(self, frame: FrameType | None = None) -> Release:
        caller = self._runtime().caller()

        def candidates() -> Iterator[Ticket]:
            held = self._held()[::-1]
            for ticket in held:
                if frame is not None and ticket.frame is frame:
                    yield ticket
            # Those of suspended generators come last: they may be another request's.
            for in_generator in False, True:
                for ticket in held:
                    if ticket.caller is caller and (ticket.frame is not None) is in_generator:
                        yield ticket

        return Release(candidates, self._not_held)

    async def _renew(self, caller: Caller, lease: float | None) -> None:
        await self._own(caller).renew(lease)

    async def _downgrade(self, caller: Caller) -> None:
        await self._own(caller).holding.downgrade()

    async def _owned(self, caller: Caller) -> bool:
        ticket = next(self._holds_of(caller), None)
        return ticket is not None and await ticket.holding.is_held()

    def _holds_of(self, caller: Caller | None) -> Iterator[Ticket]:
        return (t for t in reversed(list(self._tickets)) if t.caller is caller and t.is_held)

    def _own(self, caller: Caller) -> Ticket:
        if ticket := next(self._holds_of(caller), None):
            return ticket
        raise LockError(self._not_held())

    def _not_held(self) -> str:
        return f"lock {self._options.title} is not held by this thread or task"


class PlainLock(BaseLock):
    """Each acquire is a new contender, and any thread or task may release."""

    @property
    def grants(self) -> list[Grant]:
        """The grants that were taken through this object and not yet released, oldest first."""
        return [ticket.holding.grant for ticket in self._held()]

    def _ticket(self, frame: FrameType | None = None) -> Ticket:
        site, lock = self._site(), weakref.ref(self)
        return Ticket(site, self._tickets, lambda: lock() is not None, site.runtime.caller(), frame)

    async def _enter(self, ticket: Ticket) -> Grant:
        await ticket.acquire_or_raise(self._options)
        return ticket.holding.grant

    def _release(self, frame: FrameType | None = None) -> Release:
        caller = self._runtime().caller() if frame else None

        def rank(ticket: Ticket) -> tuple[bool, ...]:
            # If it is unknown whose turn ends, a lost grant goes first: that never frees too early.
            in_block = ticket.frame is not None
            return (
                in_block != bool(frame),
                ticket.caller is not caller,
                not ticket.holding.grant.lost,
            )

        def candidates() -> Iterator[Ticket]:
            if frame:
                yield from (
                    t for t in reversed(list(self._tickets)) if t.frame is frame and t.is_held
                )
            yield from sorted(self._held(), key=rank)

        return Release(candidates, lambda: f"lock {self._options.title} is not held by this object")


class BaseSemaphore(PlainLock):
    """A lock with permits, which waits for ever by default."""

    _DEFAULTS: Settings = {"wait": None}  # noqa: RUF012

    def __init__(self, client: Any, name: Name, value: int = 1, **options: Unpack[Settings]):
        check_count("value", value)
        if "limit" in options:
            raise TypeError("limit is not an option of a semaphore: pass it as value")
        options["limit"] = value
        super().__init__(client, name, **options)

    def _wait_for(self, blocking: bool, timeout: float | None) -> float:
        """Unlike a lock, `threading.Semaphore` takes any negative timeout for none left."""
        return self._options.wait_for(blocking, None if timeout is None else max(timeout, 0))

    def _check_releasable(self, n: int) -> None:
        check_count("n", n)
        if n > 1 and n > len(self._held()):
            raise LockError(f"lock {self._options.title} is not held {n} times by this object")


class BaseHold:
    """A hold that belongs to whoever has this object."""

    def __init__(self, site: Site) -> None:
        hold = weakref.ref(self)
        self._ticket = Ticket(site, {}, lambda: hold() is not None)

    def __repr__(self) -> str:
        return f"<holdfast.Hold {self._ticket.holding.options.title}, token {self.token}>"

    @property
    def grant(self) -> Grant:
        """What is known of the grant without asking the server."""
        return self._ticket.holding.grant

    @property
    def token(self) -> int:
        """The fencing token."""
        return self.grant.token

    @property
    def lost(self) -> bool:
        """Whether the grant has been lost. This does no I/O."""
        return self.grant.lost

    def export(self) -> str:
        """Stop renewing, and return text with which any client can resume the grant."""
        return self._held().export()

    def _held(self) -> Ticket:
        if not self._ticket.is_held:
            raise LockError(self._not_held())
        return self._ticket

    def _release(self) -> Release:
        return Release(lambda: [self._ticket] if self._ticket.is_held else [], self._not_held)

    def _not_held(self) -> str:
        title = self._ticket.holding.options.title
        return f"this hold on lock {title} was released or exported, or is another process's"

    async def _acquire(self, options: Options) -> Self:
        await self._ticket.acquire_or_raise(options)
        return self

    async def _resume(self, text: str, settings: Settings) -> Self:
        await self._ticket.resume(text, settings)
        return self

    async def _reenter(self, outer: "BaseHold", shared: bool | None) -> Self:
        holding = outer._held().holding
        mode = holding.options if shared is None else holding.options.in_mode(shared=shared)
        await self._ticket.reenter(holding, mode)
        return self
