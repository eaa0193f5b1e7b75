"""One connection. redis-py opens it, with the application's class and settings."""

import select
from abc import ABC, abstractmethod
from typing import Any

from redis import exceptions

from holdfast._core.failures import unwrapped
from holdfast._core.replies import code_of

# None is the address that the application's client was given, or that its Sentinels name.
Address = tuple[str, int] | None
Request = list[bytes]
# How late a reply may be before its connection counts as silent. It is above the server's half
# second for confirming, and below the two seconds for which a waiter's place survives.
PATIENCE = 1.5


def silence(seconds: float) -> exceptions.TimeoutError:
    return exceptions.TimeoutError(f"the server did not answer in {seconds:.3g} s")


class Connection(ABC):
    """It never resends and never reconnects: a lock must know when and where a request left."""

    address: Address = None
    awaits_reply = False
    _poll: Any = None

    def __init__(self, inner: Any) -> None:
        self._inner = inner

    def pack(self, *words: str | bytes | int) -> Request:
        request: Request = self._inner.pack_command(*words)
        return request

    async def open(self) -> None:
        try:
            await self._open()
        except Exception as error:
            if isinstance(failure := unwrapped(error), exceptions.TimeoutError):
                failure = exceptions.TimeoutError(f"the server did not answer: {failure}")
            raise failure from None
        # `select` cannot take a high descriptor, but eventlet and Windows have no `poll`.
        if hasattr(select, "poll"):
            self._poll = select.poll()
            self._poll.register(self.socket(), select.POLLIN)

    def is_readable(self, seconds: float) -> bool:
        if self._poll is None:
            return bool(select.select([self.socket()], [], [], seconds)[0])
        return bool(self._poll.poll(seconds * 1000))

    async def ask(self, request: Request, seconds: float) -> Any:
        """Send the request. Return the next reply, or the error that came in its place.

        After a timeout, the connection stays open.
        """
        self.awaits_reply = True
        try:
            if self.socket() is None:
                return exceptions.ConnectionError("the connection has closed")
            reply = await self._ask(request, seconds)
        except Exception as error:
            reply = unwrapped(error).with_traceback(None)
            if code_of(reply) is None:
                if not isinstance(reply, exceptions.TimeoutError):
                    await self.close()
                return reply
        self.awaits_reply = False
        return reply

    @abstractmethod
    def socket(self) -> Any:
        """Return None once it has closed."""

    @abstractmethod
    async def _open(self) -> None: ...

    @abstractmethod
    async def close(self) -> None: ...

    @abstractmethod
    async def _ask(self, request: Request, seconds: float) -> Any: ...
