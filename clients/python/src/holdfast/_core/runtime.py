"""All that the core needs from threads or asyncio, and from redis-py."""

from collections.abc import Callable, Coroutine, Sequence
from contextlib import AbstractAsyncContextManager
from typing import Any, Protocol, TypeVar

T = TypeVar("T")
Key = str | bytes
Words = tuple[str | bytes | int, ...]
Address = tuple[str, int]
Job = Callable[[], Coroutine[Any, Any, None]]
Cancel = Callable[[], None]


class Link(Protocol):
    """One connection. It never resends: the core must know when each request left."""

    @property
    def socket_timeout(self) -> float | None:
        """The client's own limit on waiting for a reply."""

    async def send(self, commands: Sequence[Words]) -> None:
        """Write the commands in one go."""

    async def read(self, seconds: float) -> Any:
        """Return the next reply. An error reply is returned, not raised."""

    async def close(self, *, reusable: bool) -> None:
        """Give the connection up. Only a reusable one from a pool stays open."""


class Runtime(Protocol):
    """One redis-py client, and the kind of concurrency that goes with it."""

    @property
    def client(self) -> object:
        """The redis-py client."""

    async def connect(self, key: Key, *, private: bool, address: Address | None) -> Link:
        """Connect to `address`, or else to the key's primary. A private link is in no pool."""

    async def refresh_topology(self) -> None:
        """Ask a cluster where its slots are now."""

    async def sleep(self, seconds: float) -> None:
        """Pause the caller."""

    async def shield(self, work: Coroutine[Any, Any, T]) -> T:
        """Run `work` to its end, even if the caller is cancelled."""

    def call_later(self, seconds: float, job: Job) -> Cancel:
        """Run `job` beside the caller. Cancelling does not stop a job that has begun."""

    def mutex(self) -> AbstractAsyncContextManager[object]:
        """Return a new mutex, which may be held across I/O."""

    def caller(self) -> object:
        """Return the current thread or task."""

    def is_running(self, caller: object) -> bool:
        """Tell whether that thread or task has yet to end."""
