"""The core's runtime on asyncio."""

import asyncio
import os
import selectors
import time
import weakref
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import redis

from holdfast._core.replies import translated
from holdfast._core.runtime import Cancel, T, Words, Work
from holdfast._core.wire import pack

# The event loop keeps only weak references to its tasks.
_background: set[asyncio.Task[Any]] = set()


def _spawn(work: Work[T]) -> asyncio.Task[T]:
    task = asyncio.create_task(work, name="holdfast")
    _background.add(task)
    task.add_done_callback(_background.discard)
    return task


def _current_task() -> asyncio.Task[Any]:
    task = asyncio.current_task()
    if task is None:
        raise RuntimeError("holdfast.asyncio works only inside a task")
    return task


@contextmanager
def _cancellable() -> Iterator[None]:
    """redis-py uses `wait_for`, which in Python 3.11 can swallow a cancellation."""
    task = _current_task()
    before = task.cancelling()
    try:
        yield
    finally:
        if task.cancelling() > before:
            raise asyncio.CancelledError


class _Link:
    def __init__(self, connection: Any) -> None:
        self._connection = connection
        # A read that is cancelled closes the connection, so it goes on between two polls.
        self._reading: asyncio.Task[Any] | None = None
        _links.add(self)

    def descriptor(self) -> int | None:
        writer = self._connection._writer
        if writer is None or writer.is_closing():
            return None
        return int(writer.get_extra_info("socket").fileno())

    def is_sound(self) -> bool:
        descriptor = self.descriptor()
        if descriptor is None or self._connection._reader.at_eof():
            return False
        # The event loop may not have seen a close yet.
        with selectors.DefaultSelector() as selector:
            selector.register(descriptor, selectors.EVENT_READ)
            return not selector.select(0)

    async def send(self, commands: Sequence[Words]) -> None:
        try:
            packed = pack(commands, self._connection.encoder.encode)
            await self._connection.send_packed_command(packed, check_health=False)
        except Exception as error:
            raise translated(error) from None

    async def poll(self, seconds: float) -> bool:
        if self._reading is None:
            self._reading = _spawn(self._read())
        await asyncio.wait([self._reading], timeout=seconds)
        return self._reading.done()

    async def _read(self) -> Any:
        try:
            return await self._connection.read_response()
        except Exception as error:
            return translated(error)

    def take(self) -> Any:
        reading, self._reading = self._reading, None
        reply = reading.result() if reading else None
        if isinstance(reply, Exception) and not isinstance(reply, redis.ResponseError):
            raise reply
        return reply

    async def close(self) -> None:
        if self._reading is not None:
            self._reading.cancel()
        await self._connection.disconnect(nowait=True)


class _Signal:
    def __init__(self) -> None:
        self._event = asyncio.Event()

    def set(self) -> None:
        self._event.set()

    async def wait(self, seconds: float) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self._event.wait()


class AsyncioRuntime:
    async def connect(self, kind: Any, settings: dict[str, Any], seconds: float) -> _Link:
        settings["socket_timeout"] = settings["socket_connect_timeout"] = None
        connection = kind(**settings)
        link = _Link(connection)
        try:
            async with asyncio.timeout(seconds):
                await self.finish(connection.connect())
        except BaseException as error:
            await link.close()
            if isinstance(error, TimeoutError):
                raise redis.TimeoutError(f"could not connect in {seconds:.3g} s") from None
            raise (translated(error) if isinstance(error, Exception) else error) from None
        return link

    async def finish(self, result: Any) -> Any:
        with _cancellable():
            return await result

    async def at_exit(self, clean_up: Callable[[], Work[None]]) -> object:
        # The loop closes a suspended generator when it shuts down, or when that is collected.
        async def keeper() -> AsyncIterator[None]:
            try:
                yield
            finally:
                await clean_up()

        generator = keeper()
        await anext(generator)
        return generator

    async def sleep(self, seconds: float) -> None:
        await asyncio.sleep(seconds)

    async def shield(self, work: Work[T]) -> T:
        return await asyncio.shield(_spawn(work))

    def spawn(self, job: Callable[[], Work[None]]) -> None:
        _spawn(job())

    def call_at(self, when: float, action: Callable[[], None]) -> Cancel:
        return asyncio.get_running_loop().call_later(when - time.monotonic(), action).cancel

    def signal(self) -> _Signal:
        return _Signal()

    def caller(self) -> asyncio.Task[Any]:
        return _current_task()


_links: weakref.WeakSet[_Link] = weakref.WeakSet()
_runtimes: weakref.WeakKeyDictionary[object, AsyncioRuntime] = weakref.WeakKeyDictionary()


def current() -> AsyncioRuntime:
    loop = asyncio.get_running_loop()
    return _runtimes.get(loop) or _runtimes.setdefault(loop, AsyncioRuntime())


def _disown_the_parent() -> None:
    """A child's copy of a socket would keep a grant alive."""
    _runtimes.clear()
    for link in list(_links):
        if (descriptor := link.descriptor()) is not None:
            # Closing the transport would take the socket off the selector, which the parent shares.
            with open(os.devnull, "rb") as nothing:
                os.dup2(nothing.fileno(), descriptor, inheritable=False)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_disown_the_parent)
