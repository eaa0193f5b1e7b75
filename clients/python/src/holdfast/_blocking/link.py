"""A blocking connection. redis-py opens it, and this reads its replies.

Going through redis-py's parser would make an uncontended lock slower than redis-py's own.
"""

import errno
import ssl
from collections.abc import Sequence
from typing import Any

import redis

from holdfast._core.replies import translated
from holdfast._core.runtime import Words
from holdfast._core.wire import pack

_NOTHING_YET = (BlockingIOError, TimeoutError, ssl.SSLWantReadError, ssl.SSLWantWriteError)
# For a write, or for the rest of a reply that has begun.
_TRANSFER_TIMEOUT = 5.0
_INTEGER, _ARRAY, _BULK, _STATUS, _ERROR = b":*$+-"


class BlockingLink:
    """The connection must speak RESP2."""

    def __init__(self, connection: Any) -> None:
        self._connection = connection
        self._input = b""
        self._read = 0
        self._timeout: float | None = None

    def is_sound(self) -> bool:
        try:
            return self._read == len(self._input) and not self._receive(0)
        except redis.ConnectionError:
            return False

    async def send(self, commands: Sequence[Words]) -> None:
        (request,) = pack(commands, self._connection.encoder.encode)
        try:
            # There is nearly always room, and a socket with a timeout would first ask.
            try:
                sent = self._socket(0).send(request)
            except _NOTHING_YET:
                sent = 0
            if sent < len(request):
                self._socket(_TRANSFER_TIMEOUT).sendall(request[sent:])
        except OSError as error:
            raise redis.ConnectionError(f"could not write to the server: {error}") from error

    async def poll(self, seconds: float) -> bool:
        return self._read < len(self._input) or self._receive(seconds)

    def take(self) -> Any:
        while (end := self._input.find(b"\r\n", self._read)) < 0:
            self._receive_more()
        kind, line = self._input[self._read], self._input[self._read + 1 : end]
        self._read = end + 2
        if kind == _INTEGER:
            return int(line)
        if kind == _ARRAY:
            return None if line == b"-1" else [self.take() for _ in range(int(line))]
        if kind == _BULK:
            return None if line == b"-1" else self._bulk(int(line))
        if kind == _STATUS:
            return line
        if kind == _ERROR:
            return self._error(line.decode(errors="replace"))
        raise redis.InvalidResponse(f"the server's reply is not RESP2: {line[:40]!r}")

    async def close(self) -> None:
        self._connection.disconnect()

    def _bulk(self, size: int) -> bytes:
        while len(self._input) - self._read < size + 2:
            self._receive_more()
        start = self._read
        self._read += size + 2
        return self._input[start : start + size]

    def _error(self, text: str) -> Exception:
        error = translated(self._connection._parser.parse_error(text))
        if isinstance(error, redis.ResponseError):
            return error
        raise error

    def _socket(self, timeout: float) -> Any:
        if (socket := self._connection._sock) is None:
            raise redis.ConnectionError("the connection is closed")
        if timeout != self._timeout:
            self._timeout = None
            socket.settimeout(timeout)
            self._timeout = timeout
        return socket

    def _receive(self, seconds: float) -> bool:
        try:
            data = self._socket(seconds).recv(65536)
        except OSError as error:
            # The kernel's own timeout means that the connection is dead.
            if isinstance(error, _NOTHING_YET) and error.errno != errno.ETIMEDOUT:
                return False
            raise redis.ConnectionError(f"could not read from the server: {error}") from error
        if not data:
            raise redis.ConnectionError("the server closed the connection")
        self._input, self._read = self._input[self._read :] + data, 0
        return True

    def _receive_more(self) -> None:
        if not self._receive(_TRANSFER_TIMEOUT):
            raise redis.TimeoutError("the server's reply broke off")
