"""What the locks for threads and for asyncio share: which hold a call means."""

import inspect
import weakref
from collections.abc import Callable
from contextvars import ContextVar
from types import FrameType
from typing import Any, ClassVar, Self, Unpack

from holdfast._core.clients import check_client
from holdfast._core.grant import Grant
from holdfast._core.hold import Hold, Unlock
from holdfast._core.options import Name, Settings, check_count, check_flag, check_seconds, keys_of
from holdfast._core.runtime import Caller, Runtime
from holdfast._core.session import Session, session_of
from holdfast._core.terms import Terms
from holdfast.errors import LockError

_GENERATOR = inspect.CO_GENERATOR | inspect.CO_ASYNC_GENERATOR
# The holds that generators took in this context. A web framework runs the generators of many
# requests on one pool thread, each in its own context, and they must not re-enter each other's.
_generator_holds: ContextVar[tuple[Hold, ...]] = ContextVar("holdfast", default=())


class BaseLock:
    """Each acquire is a new contender, and any thread or task may release."""

    _is_asyncio: ClassVar[bool]
    _runtime: ClassVar[Callable[[], Runtime]]
    _holder = "this object"

    def __init__(self, client: Any, name: Name, **options: Unpack[Settings]) -> None:
        """Describe a lock; nothing is sent.

        Args:
            client: Of redis-py or valkey-py, for one server, a Sentinel's primary or a cluster.
            name: The key, or up to 1,000 to take together. In a cluster, they need one hash tag.
            options: See `holdfast.Settings`.
        """
        check_client(client, asyncio=self._is_asyncio)
        self.name = name
        self._client = client
        self._terms = Terms(keys_of(name), options)
        self._holds: dict[Hold, None] = {}

    def __repr__(self) -> str:
        return f"<holdfast.{type(self).__name__}: {self._terms.title}>"

    @property
    def grants(self) -> list[Grant]:
        """The grants that were taken through this object and not yet released, oldest first."""
        return list(dict.fromkeys(hold.grant for hold in self._held()))

    def _session(self) -> Session:
        return session_of(type(self)._runtime(), self._client)

    def _held(self) -> list[Hold]:
        return [hold for hold in list(self._holds) if hold.is_held]

    def _new_hold(self, frame: FrameType | None = None) -> Hold:
        session, lock = self._session(), weakref.ref(self)
        return Hold(session, self._holds, lambda: bool(lock()), session.runtime.caller(), frame)

    def _wait_for(self, blocking: bool, timeout: float | None) -> float:
        return self._terms.wait_for(blocking, timeout)

    async def _acquire(self, hold: Hold, wait: float) -> bool:
        return await hold.acquire(self._terms, wait)

    async def _enter(self, hold: Hold) -> Self:
        if not await self._acquire(hold, self._terms.wait_for()):
            raise self._terms.busy()
        return self

    async def _enter_for_grant(self, hold: Hold) -> Grant:
        await self._enter(hold)
        return hold.grant

    def _unlock(self, frame: FrameType | None = None) -> Unlock:
        """Say which hold a release ends: with a `frame`, the exit of a `with` statement there."""
        return Unlock(self._not_held, self._releasable, type(self)._runtime().caller(), frame)

    def _releasable(self, caller: Caller, frame: FrameType | None) -> list[Hold]:
        def rank(hold: Hold) -> tuple[bool, ...]:
            # If it is unknown whose turn ends, a lost grant goes first: that never frees too early.
            is_others = frame is not None and hold.caller is not caller
            return (hold.frame is None) != (frame is None), is_others, not hold.grant.lost

        held = self._held()
        return [it for it in held[::-1] if frame and it.frame is frame] or sorted(held, key=rank)

    def _not_held(self) -> str:
        return f"{self._terms.title} is not held by {self._holder}"


class ReentrantLock(BaseLock):
    """Each hold belongs to a thread or task."""

    _holder = "this thread or task"

    @property
    def grant(self) -> Grant:
        """The caller's grant, which other threads and tasks can be given to watch."""
        return self._own().grant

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

    def _new_hold(self, frame: FrameType | None = None) -> Hold:
        session = self._session()
        caller = session.runtime.caller()
        if frame is None or not frame.f_code.co_flags & _GENERATOR:
            return Hold(session, self._holds, lambda: not caller.done(), caller)
        # A generator outlives the thread that started it, and leaves its block when collected.
        hold = Hold(session, self._holds, lambda: True, caller, frame)
        _generator_holds.set((*(it for it in _generator_holds.get() if it.is_held), hold))
        return hold

    async def _acquire(self, hold: Hold, wait: float) -> bool:
        for outer in self._releasable(hold.caller, None) if self._holds else ():
            if outer.frame is None or outer in _generator_holds.get():
                await hold.reenter(outer, self._terms)
                return True
        return await hold.acquire(self._terms, wait)

    def _releasable(self, caller: Caller | None, frame: FrameType | None) -> list[Hold]:
        holds = [it for it in self._held() if it.caller is caller or (frame and it.frame is frame)]
        if len(holds) > 1:
            # The latest goes first, but other generators' last: they may be another request's.
            holds.sort(key=lambda it: (it.frame is frame, it.frame is None))
        return holds[::-1]

    def _own(self) -> Hold:
        for hold in self._releasable(type(self)._runtime().caller(), None):
            return hold
        raise LockError(self._not_held())


class BaseSemaphore(BaseLock):
    """A lock with permits, which waits for ever by default."""

    def __init__(self, client: Any, name: Name, value: int = 1, **options: Unpack[Settings]):
        check_count("value", value)
        if "limit" in options:
            raise TypeError("limit is not an option of a semaphore: pass it as value")
        options.setdefault("wait", None)
        options["limit"] = value
        super().__init__(client, name, **options)

    def _wait_for(self, blocking: bool, timeout: float | None) -> float:
        """Unlike a lock, `threading.Semaphore` takes any negative timeout for none left."""
        if timeout is not None:
            check_seconds("timeout", timeout)
        return self._terms.wait_for(blocking, None if timeout is None else max(timeout, 0))

    def _unlocks(self, n: int) -> list[Unlock]:
        check_count("n", n)
        if n > 1 and n > len(self._held()):
            raise LockError(f"{self._terms.title} is not held {n} times by this object")
        return [self._unlock() for _ in range(n)]


class BaseHold:
    """A hold that belongs to whoever has this object."""

    def __init__(self, session: Session) -> None:
        handle = weakref.ref(self)
        self._hold = Hold(session, {}, lambda: bool(handle()))

    def __repr__(self) -> str:
        return f"<holdfast.Hold: {self._hold.terms.title}, token {self.token}>"

    @property
    def grant(self) -> Grant:
        """What is known of the grant without asking the server."""
        return self._hold.grant

    @property
    def token(self) -> int:
        """The fencing token."""
        return self.grant.token

    @property
    def lost(self) -> bool:
        """Whether the grant has been lost. This does no I/O."""
        return self.grant.lost

    def export(self) -> str:
        """Stop renewing, and return text with which any client can resume the grant.

        Resume it before its lease ends. A minimum or maximum hold does not travel. An ephemeral
        or re-entered grant cannot be exported.
        """
        return self._own().export()

    def _own(self) -> Hold:
        if not self._hold.is_held:
            raise LockError(self._not_held())
        return self._hold

    def _unlock(self) -> Unlock:
        return Unlock(self._not_held, lambda: [self._hold] if self._hold.is_held else [])

    def _not_held(self) -> str:
        title = self._hold.terms.title
        return f"this hold on {title} was released or exported, or is another process's"

    async def _acquire(self, terms: Terms) -> Self:
        if not await self._hold.acquire(terms, terms.wait_for()):
            raise terms.busy()
        return self

    async def _reenter(self, outer: "BaseHold", shared: bool | None) -> Self:
        mode = outer._own().terms
        if shared is not None:
            check_flag("shared", shared)
            mode = mode.in_mode(shared=shared)
        await self._hold.reenter(outer._hold, mode)
        return self
