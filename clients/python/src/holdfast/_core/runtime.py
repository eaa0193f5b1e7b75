"""All that the core needs from threads or asyncio."""

from collections.abc import Callable, Coroutine, Sequence
from typing import Any, Protocol, TypeVar

T = TypeVar("T")
Key = str | bytes
Words = tuple[str | bytes | int, ...]
Work = Coroutine[Any, Any, T]
Cancel = Callable[[], object]


class Link(Protocol):
    """One connection. It never resends: the core must know when each request left."""

    def is_sound(self) -> bool:
        """Tell whether an idle connection is still open, with nothing to read."""

    async def send(self, commands: Sequence[Words]) -> None:
        """Write the commands in one go."""

    async def poll(self, seconds: float) -> bool:
        """Wait for the next reply, and tell whether it has come."""

    def take(self) -> Any:
        """Return the reply that `poll` found. An error reply is returned, not raised."""

    async def close(self) -> None:
        """Close the connection, if it is open."""


class Signal(Protocol):
    """Wakes one sleeper. A signal that comes early is kept."""

    def set(self) -> None: ...

    async def wait(self, seconds: float) -> None: ...


class Caller(Protocol):
    """A thread, a greenlet or a task."""

    def done(self) -> bool: ...


class Runtime(Protocol):
    """The threads of one process, or the tasks of one event loop."""

    async def connect(self, kind: Any, settings: dict[str, Any], seconds: float) -> Link:
        """Open a connection of this redis-py class."""

    async def finish(self, result: Any) -> Any:
        """Finish a call of redis-py, which returns a coroutine only in its asyncio half."""

    async def at_exit(self, clean_up: Callable[[], Work[None]]) -> object:
        """Clean up when the runtime ends or the result is collected, if sockets need that."""

    async def sleep(self, seconds: float) -> None:
        """Pause the caller."""

    async def shield(self, work: Work[T]) -> T:
        """Run `work` to its end, even if the caller is cancelled."""

    def spawn(self, job: Callable[[], Work[None]]) -> None:
        """Run `job` beside the caller."""

    def call_at(self, when: float, action: Callable[[], None]) -> Cancel:
        """Call `action`, which must not block, at a time on the monotonic clock."""

    def signal(self) -> Signal:
        """Return a new signal."""

    def caller(self) -> Caller:
        """Return the current thread or task."""
