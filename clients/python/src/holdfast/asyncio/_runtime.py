"""The core's runtime on asyncio."""

import asyncio
import os
import weakref
from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from contextvars import Context
from typing import Any

from holdfast._core.replies import FAILURES
from holdfast._core.runtime import Step, T, Work
from holdfast._core.watchdog import Job, Watchdog
from holdfast.asyncio._connection import AsyncioConnection, current_task

# The event loop keeps only weak references to its tasks.
_background: set[asyncio.Task[Any]] = set()


def _spawn(work: Work[T]) -> asyncio.Task[T]:
    _background.add(task := asyncio.create_task(work, name="holdfast"))
    task.add_done_callback(_background.discard)
    return task


async def guarded(step: Step, work: Callable[..., Work[T]], *arguments: Any) -> T:
    """Run a step, and abandon it if it is cancelled. A second cancellation does not stop that."""
    try:
        return await work(*arguments)
    except (*FAILURES, GeneratorExit):
        raise
    except BaseException:
        await asyncio.shield(_spawn(step.abandon()))
        raise


class _Signal:
    def __init__(self) -> None:
        self._event = asyncio.Event()
        self.set = self._event.set

    async def wait(self, seconds: float) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self._event.wait()


class AsyncioRuntime:
    is_asyncio = True
    is_inherited = False
    _alarm: asyncio.TimerHandle | None = None

    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self.watchdog = Watchdog(self.spawn, self._wake)
        self._loop = loop

    def connection(self, inner: Any) -> AsyncioConnection:
        _connections.add(connection := AsyncioConnection(inner))
        return connection

    @staticmethod
    def for_library(function: Callable[..., Work[T]]) -> Callable[..., Work[T]]:
        return function

    async def at_exit(self, clean_up: Job) -> object:
        # The loop closes a suspended generator when it shuts down, or when that is collected.
        async def keeper() -> AsyncIterator[None]:
            try:
                yield
            finally:
                await clean_up()

        await anext(generator := keeper())
        return generator

    def spawn(self, job: Job) -> None:
        _spawn(job())

    def _wake(self, seconds: float) -> None:
        due = self._loop.time() + seconds
        if self._alarm is None or due < self._alarm.when():
            if self._alarm is not None:
                self._alarm.cancel()
            self._alarm = self._loop.call_at(due, self._ring, context=Context())

    def _ring(self) -> None:
        self._alarm = None
        self.watchdog.look()

    def signal(self) -> _Signal:
        return _Signal()

    def caller(self) -> asyncio.Task[Any]:
        return current_task()


_connections: weakref.WeakSet[AsyncioConnection] = weakref.WeakSet()
_runtimes: weakref.WeakValueDictionary[object, AsyncioRuntime] = weakref.WeakValueDictionary()


def current() -> AsyncioRuntime:
    loop = asyncio.get_running_loop()
    return _runtimes.get(loop) or _runtimes.setdefault(loop, AsyncioRuntime(loop))


def _disown_the_parent() -> None:
    """A child holds nothing, and its copy of a socket would keep a grant alive."""
    for runtime in _runtimes.values():
        runtime.is_inherited = True
    _runtimes.clear()
    for socket in filter(None, [connection.socket() for connection in _connections]):
        # Closing the transport would take the socket off the selector, which the parent shares.
        with open(os.devnull, "rb") as nothing:
            os.dup2(nothing.fileno(), socket.fileno(), inheritable=False)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_disown_the_parent)
