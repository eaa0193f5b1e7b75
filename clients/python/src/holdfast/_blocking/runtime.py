"""The core's runtime on threads. Its coroutines never suspend."""

import math
import os
import threading
import time
import weakref
from collections.abc import Callable
from typing import Any

from holdfast._blocking.connection import BlockingConnection
from holdfast._blocking.threads import Wakeup, start_thread
from holdfast._core.replies import FAILURES
from holdfast._core.runtime import Step, T, Work
from holdfast._core.watchdog import LONGEST_NAP, Job, Watchdog


def run(work: Work[T]) -> T:
    try:
        work.send(None)
    except StopIteration as done:
        result: T = done.value
        return result
    work.close()
    raise RuntimeError("holdfast.Lock cannot await; use holdfast.asyncio.Lock")


def guarded(step: Step, work: Callable[..., Work[T]], *arguments: Any) -> T:
    """Run a step, and abandon it if it is interrupted."""
    try:
        return run(work(*arguments))
    except FAILURES:
        raise
    except BaseException:
        run(step.abandon())
        raise


class _Caller:
    """Its `life` is in a thread's local storage, and so ends with the thread."""

    def __init__(self, life: object) -> None:
        self._life = weakref.ref(life)

    def done(self) -> bool:
        return self._life() is None


class BlockingRuntime:
    is_asyncio = False
    is_inherited = False

    def __init__(self) -> None:
        self.watchdog = Watchdog(self.spawn, self._wake)
        self._local = threading.local()
        self._due = math.inf
        self._due_changed = Wakeup()
        self._mutex = threading.RLock()
        # A cell for the one thread that keeps time, which claims it with an atomic `setdefault`.
        self._keeper: dict[None, object] = {}

    def connection(self, inner: Any) -> BlockingConnection:
        _connections.add(connection := BlockingConnection(inner))
        return connection

    @staticmethod
    def for_library(function: Callable[..., Work[T]]) -> Callable[..., T]:
        return lambda *arguments: run(function(*arguments))

    async def at_exit(self, clean_up: Job) -> None:
        """A blocking connection closes when it is collected."""

    def spawn(self, job: Job) -> None:
        start_thread(lambda: run(job()))

    def _wake(self, seconds: float) -> None:
        if not self._keeper:
            start_thread(self._keep_time)
        with self._mutex:
            if (due := time.monotonic() + seconds) < self._due:
                self._due_changed.set()
                self._due = due

    def _keep_time(self) -> None:
        me = object()
        while self._keeper.setdefault(None, me) is me:
            with self._mutex:
                if (left := self._due - time.monotonic()) <= 0:
                    self._due = math.inf
            if left > 0:
                self._due_changed.block(min(left, LONGEST_NAP))
            else:
                self.watchdog.look()

    def signal(self) -> Wakeup:
        return Wakeup()

    def caller(self) -> _Caller:
        # Not current_thread(), whose objects say nothing reliable about a greenlet.
        caller: _Caller | None = getattr(self._local, "caller", None)
        if caller is None:
            self._local.life = set()
            caller = self._local.caller = _Caller(self._local.life)
        return caller


_connections: weakref.WeakSet[BlockingConnection] = weakref.WeakSet()
_runtimes: dict[type, BlockingRuntime] = {}


def current() -> BlockingRuntime:
    """gevent and eventlet replace `threading.local`, and what was made before is of no use then."""
    kind = threading.local
    return _runtimes.get(kind) or _runtimes.setdefault(kind, BlockingRuntime())


def _disown_the_parent() -> None:
    """A child holds nothing, and its copy of a socket would keep a grant alive."""
    while _runtimes:
        _runtimes.popitem()[1].is_inherited = True
    for connection in list(_connections):
        # In another process than its own, redis-py closes a socket without shutting it down.
        run(connection.close())


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_disown_the_parent)
