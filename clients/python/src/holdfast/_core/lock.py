"""The part of `Lock` that threads and asyncio share: its settings, and who holds it."""

import math
import os
import weakref
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Generic, TypeVar

from holdfast._core import commands
from holdfast._core.acquisition import Acquisition
from holdfast._core.grant import Grant
from holdfast._core.holding import Holding
from holdfast._core.options import Options, check_seconds
from holdfast._core.runtime import Key, Runtime
from holdfast._core.session import FAILURES, Session
from holdfast._core.watchdog import log
from holdfast.errors import LockError, LockLostError, NotAcquiredError

Client = TypeVar("Client")


class BaseLock(ABC, Generic[Client]):
    """A lock on one key or several, held by a thread or by a task."""

    def __init__(
        self,
        client: Client,
        name: Key | Iterable[Key],
        *,
        lease: float = 60,
        wait: float | None = 10,
        shared: bool = False,
        limit: int | None = None,
        owner: Key | None = None,
        detect: bool = False,
        watchdog: bool = True,
        on_lost: Callable[[LockLostError], object] | None = None,
        ephemeral: bool = False,
        linger: float = 3,
        replicas: int = 0,
        replica_timeout: float = 1,
        retry_for: float = 3,
    ) -> None:
        """Describe a lock; nothing is sent. All times are in seconds.

        Args:
            client: A redis-py client for one server, a Sentinel's primary or a cluster.
            name: The key, or several keys to take together.
            lease: How long a grant lasts unless it is renewed.
            wait: How long `acquire` and `with` wait; None is for ever.
            shared: Hold it together with other shared holders, as a reader.
            limit: Make it a semaphore with this many permits.
            owner: Names one piece of work; by default, a new UUID for each outermost acquire.
            detect: Raise `DeadlockError` where waiting would close a cycle. Needs `owner`.
            watchdog: Renew at each third of the lease, until the release.
            on_lost: Called once, beside the holder, if the grant is lost.
            ephemeral: Tie the grant to a connection of its own.
            linger: How long an ephemeral grant outlives its connection.
            replicas: How many replicas must confirm each grant, re-entry and renewal.
            replica_timeout: How long they have to do so.
            retry_for: How long a call is resent once it has first failed.
        """
        self._runtime = self._runtime_for(client)
        self._options = Options(
            keys=(name,) if isinstance(name, str | bytes) else tuple(name),
            lease=lease,
            wait=math.inf if wait is None else wait,
            shared=shared,
            limit=limit,
            owner=owner,
            detect=detect,
            watchdog=watchdog,
            on_lost=on_lost,
            ephemeral=ephemeral,
            linger=linger,
            replicas=replicas,
            replica_timeout=replica_timeout,
            retry_for=retry_for,
        )
        self.name = name
        self._holdings: weakref.WeakKeyDictionary[object, Holding] = weakref.WeakKeyDictionary()
        self._acquiring: set[object] = set()

    def __repr__(self) -> str:
        return f"<holdfast.Lock {self._options.label}>"

    @property
    def grant(self) -> Grant:
        """The caller's grant, which other threads and tasks can be given to watch."""
        return self._held(self._runtime.caller()).grant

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

    @abstractmethod
    def _runtime_for(self, client: Client) -> Runtime: ...

    def _holding(self, caller: object) -> Holding | None:
        holding = self._holdings.get(caller)
        # A forked child inherits the thread, but not its grant.
        return holding if holding and holding.pid == os.getpid() else None

    def _held(self, caller: object) -> Holding:
        holding = self._holding(caller)
        if holding is None:
            raise LockError(f"lock {self._options.label} is not held by this thread or task")
        return holding

    async def _acquire(self, caller: object, blocking: bool, timeout: float | None) -> bool:
        wait = self._options.wait_for(blocking, timeout)
        with self._one_at_a_time(caller):
            if holding := self._holding(caller):
                await holding.reenter()
                return True
            holding = await Acquisition(self._runtime, self._options).run(caller, wait)
            if holding:
                self._holdings[caller] = holding
            return holding is not None

    @contextmanager
    def _one_at_a_time(self, caller: object) -> Iterator[None]:
        if caller in self._acquiring:
            raise LockError(f"this thread or task is already acquiring lock {self._options.label}")
        self._acquiring.add(caller)
        try:
            yield
        finally:
            self._acquiring.discard(caller)

    async def _release(self, caller: object) -> None:
        holding = self._held(caller)
        if holding.holds == 1:
            del self._holdings[caller]
        await holding.release()

    async def _renew(self, caller: object, lease: float | None) -> None:
        if lease is not None:
            check_seconds("lease", lease, 0.001)
        await self._held(caller).renew(lease)

    async def _downgrade(self, caller: object) -> None:
        await self._held(caller).downgrade()

    async def _owned(self, caller: object) -> bool:
        holding = self._holding(caller)
        return holding is not None and await holding.is_held()

    async def _locked(self) -> bool:
        batch = [commands.info(key) for key in self._options.keys]
        answers = await Session(self._runtime, self._options).call(batch)
        return any(answer.holder_count() for answer in answers)

    async def _enter(self) -> None:
        if not await self._acquire(self._runtime.caller(), blocking=True, timeout=None):
            label, wait = self._options.label, self._options.wait
            raise NotAcquiredError(f"lock {label} was still busy after {wait} s")

    async def _exit(self, failure: BaseException | None) -> None:
        try:
            await self._release(self._runtime.caller())
        except FAILURES as error:
            if failure is None:
                raise
            # The block's own exception, which may be a cancellation, must get through.
            log.warning("could not release lock %s: %s", self._options.label, error)
