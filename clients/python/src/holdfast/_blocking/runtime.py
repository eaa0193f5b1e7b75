"""The core's runtime on threads and blocking sockets. Its coroutines never suspend."""

import os
import threading
import time
import weakref
from collections.abc import Callable
from typing import Any, Protocol

from holdfast._blocking.link import BlockingLink
from holdfast._blocking.timers import Timers, Wakeup, start_when_possible
from holdfast._core.replies import FAILURES, translated
from holdfast._core.runtime import Cancel, T, Work


def run(work: Work[T]) -> T:
    try:
        work.send(None)
    except StopIteration as done:
        result: T = done.value
        return result
    work.close()
    raise RuntimeError("holdfast.Lock cannot await; use holdfast.asyncio.Lock")


class Abandonable(Protocol):
    async def abandon(self) -> None: ...


def run_guarded(step: Abandonable, work: Work[T]) -> T:
    """Unlike a cancellation, an interrupt can also come just before or after the coroutine."""
    try:
        return run(work)
    except FAILURES:
        raise
    except BaseException:
        work.close()
        run(step.abandon())
        raise


class _Life:
    """Lives in a thread's local storage, and so ends with the thread."""


class _Caller:
    def __init__(self, life: _Life) -> None:
        self._life = weakref.ref(life)

    def done(self) -> bool:
        return self._life() is None


class BlockingRuntime:
    def __init__(self) -> None:
        self._timers = Timers()
        self._local = threading.local()

    async def connect(self, kind: Any, settings: dict[str, Any], seconds: float) -> BlockingLink:
        settings["socket_timeout"] = settings["socket_connect_timeout"] = seconds
        settings["protocol"] = 2
        connection = kind(**settings)
        link = BlockingLink(connection)
        _links.add(link)
        try:
            connection.connect()
        except Exception as error:
            raise translated(error) from None
        return link

    async def finish(self, result: Any) -> Any:
        return result

    async def at_exit(self, clean_up: Callable[[], Work[None]]) -> object:
        # A blocking connection closes when it is collected.
        return True

    async def sleep(self, seconds: float) -> None:
        time.sleep(seconds)

    async def shield(self, work: Work[T]) -> T:
        return await work

    def spawn(self, job: Callable[[], Work[None]]) -> None:
        start_when_possible(self._timers, lambda: run(job()))

    def call_at(self, when: float, action: Callable[[], None]) -> Cancel:
        return self._timers.call_at(when, action)

    def signal(self) -> Wakeup:
        return Wakeup()

    def caller(self) -> _Caller:
        # Not current_thread(), whose objects say nothing reliable about a greenlet.
        caller: _Caller | None = getattr(self._local, "caller", None)
        if caller is None:
            self._local.life = _Life()
            caller = self._local.caller = _Caller(self._local.life)
        return caller


_links: weakref.WeakSet[BlockingLink] = weakref.WeakSet()
_runtimes: dict[type, BlockingRuntime] = {}


def current() -> BlockingRuntime:
    """gevent and eventlet replace `threading.local`, and what was made before is of no use then."""
    return _runtimes.get(threading.local) or _runtimes.setdefault(
        threading.local, BlockingRuntime()
    )


def _disown_the_parent() -> None:
    """A child has no timer thread, and its copy of a socket would keep a grant alive."""
    _runtimes.clear()
    for link in list(_links):
        # In another process than its own, redis-py closes a socket without shutting it down.
        run(link.close())


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_disown_the_parent)
