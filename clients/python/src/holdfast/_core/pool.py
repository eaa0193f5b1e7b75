"""Connections that are kept open between requests."""

from collections import defaultdict, deque
from collections.abc import Iterator
from contextlib import suppress

from holdfast._core.connection import Address, Connection
from holdfast._core.wait_queue import WaitQueue

_MOST_IDLE = 32


def _drain(connections: deque[Connection], leave: int = 0) -> Iterator[Connection]:
    """Take the oldest out. Each goes to one thread, however many drain at once."""
    while len(connections) > leave:
        try:
            yield connections.popleft()
        except IndexError:
            return


class Pool:
    """The idle connections to each address.

    redis-py's pool would reconnect on the caller's thread, with the application's timeouts.
    """

    def __init__(self, waits: WaitQueue) -> None:
        self._waits = waits
        self._idle: defaultdict[Address, deque[Connection]] = defaultdict(deque)

    async def take(self, address: Address, is_urgent: bool) -> Connection | None:
        idle, waits = self._idle[address], self._waits
        # A crowd leaves the last one for a renewal.
        while len(idle) > (0 if is_urgent or waits.size(None) <= waits.width else 1):
            try:
                connection = idle.pop()
            except IndexError:
                return None
            # Anything to read on an idle connection is its end.
            if connection.socket() is not None and not connection.is_readable(0):
                return connection
            await connection.close()
        return None

    async def put(self, connection: Connection) -> None:
        idle = self._idle[connection.address]
        idle.append(connection)
        if len(idle) > _MOST_IDLE:
            # In a crowd, the next waiters are about to take them.
            await self.trim(connection.address, _MOST_IDLE + self._waits.size(None))

    async def trim(self, address: Address, leave: int = 0) -> None:
        for connection in _drain(self._idle[address], leave):
            await connection.close()

    async def close(self) -> None:
        for address in list(self._idle):
            await self.trim(address)


class Binding:
    """The connections on which one owner's acquire has run, or may yet run.

    They stay open, because an ephemeral grant may be bound to any of them, and because a release
    that is written behind an acquire cannot arrive before it.
    """

    def __init__(self) -> None:
        self.connections: deque[Connection] = deque()
        # The last of them, if the grant is known to be bound to it.
        self._bound: Connection | None = None
        self._is_closed = False

    def take(self, address: Address) -> Connection | None:
        bound, self._bound = self._bound, None
        try:
            if bound is None or bound.address != address:
                return None
            self.connections.remove(bound)
        except ValueError:  # Another thread has just closed it.
            return None
        return bound

    async def keep(self, connection: Connection, *, is_bound: bool = False) -> None:
        self.connections.append(connection)
        self._bound = connection if is_bound else None
        if self._is_closed:
            await self.close()
        elif len(self.connections) > 3:
            # In a long outage, the first one and the latest ones matter.
            with suppress(IndexError, ValueError):
                self.connections.remove(second := self.connections[1])
                await second.close()

    async def settle(self) -> None:
        """Close all but the bound one, which has taken every key over."""
        for connection in _drain(self.connections, leave=1) if self._bound else ():
            await connection.close()

    async def close(self) -> None:
        self._is_closed = True
        for connection in _drain(self.connections):
            await connection.close()
