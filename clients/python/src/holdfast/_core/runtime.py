"""All that the core needs from threads or asyncio."""

import inspect
from collections.abc import Callable, Coroutine
from typing import Any, Protocol, TypeVar

from holdfast._core.connection import Connection
from holdfast._core.watchdog import Job, Watchdog

T = TypeVar("T")
Key = str | bytes
Work = Coroutine[Any, Any, T]


async def finish(result: Any) -> Any:
    """Finish a call of redis-py, which returns a coroutine only in its asyncio half."""
    return await result if inspect.isawaitable(result) else result


class Signal(Protocol):
    """Wakes one sleeper. A signal that comes early is kept."""

    def set(self) -> None: ...

    async def wait(self, seconds: float) -> None: ...


class Caller(Protocol):
    """A thread, a greenlet or a task."""

    def done(self) -> bool: ...


class Step(Protocol):
    """An acquire or a release. Wherever it was interrupted, `abandon` leaves nothing behind."""

    async def abandon(self) -> None: ...


class Runtime(Protocol):
    """The threads of one process, or the tasks of one event loop."""

    watchdog: Watchdog
    is_asyncio: bool
    # Whether this is a forked child's copy of its parent's runtime.
    is_inherited: bool

    def connection(self, inner: Any) -> Connection:
        """Wrap a connection of redis-py."""

    @staticmethod
    def for_library(function: Callable[..., Work[T]]) -> Callable[..., Any]:
        """Make a function that this half of redis-py can call."""

    async def at_exit(self, clean_up: Job) -> object:
        """Clean up when the runtime ends or the result is collected, if sockets need that."""

    def spawn(self, job: Job) -> None:
        """Run `job` beside the caller."""

    def signal(self) -> Signal: ...

    def caller(self) -> Caller: ...
