"""A blocking connection, which speaks RESP2 itself.

redis-py's reader takes a signal handler's `OSError` for the socket's. And with its packer and its
parser, an uncontended lock is slower than redis-py's own.
"""

import ssl
from collections.abc import Callable
from typing import Any

from redis import exceptions

from holdfast._blocking.threads import call_apart
from holdfast._core.connection import PATIENCE, Connection, Request, silence
from holdfast._core.failures import is_interruption

_INTEGER, _ARRAY, _BULK, _ERROR = b":*$-"
_NOT_YET = (BlockingIOError, ssl.SSLWantReadError, ssl.SSLWantWriteError)


class BlockingConnection(Connection):
    _input = b""
    _position = 0

    def socket(self) -> Any:
        return self._inner._sock

    def pack(self, *words: str | bytes | int) -> Request:
        encode: Callable[[object], bytes] = self._inner.encoder.encode
        request = [b"*%d\r\n" % len(words)]
        for word in words:
            if type(word) is not bytes:
                word = b"%d" % word if type(word) is int else encode(word)
            request.append(b"$%d\r\n%b\r\n" % (len(word), word))
        return request

    async def _open(self) -> None:
        call_apart(self._inner.connect)
        self.socket().settimeout(0)

    async def close(self) -> None:
        self._inner.disconnect()

    async def _ask(self, request: Request, seconds: float) -> Any:
        socket, data = self._inner._sock, b"".join(request)
        # There is nearly always room, and a socket with a timeout would first ask.
        if rest := data[self._transfer(socket.send, data) or 0 :]:
            socket.settimeout(PATIENCE)
            self._transfer(socket.sendall, rest)
            socket.settimeout(0)
        self._receive(seconds)
        reply = self._parse()
        if isinstance(reply, Exception):
            raise reply
        return reply

    def _transfer(self, method: Any, argument: object) -> Any:
        try:
            return method(argument)
        except OSError as error:
            if is_interruption(error):
                raise
            if not isinstance(error, _NOT_YET):
                raise exceptions.ConnectionError(f"the connection failed: {error}") from error
        return None

    def _receive(self, seconds: float) -> None:
        data = None
        while data is None:
            if not self.is_readable(seconds):
                raise silence(seconds)
            data = self._transfer(self._inner._sock.recv, 65536)
        if not data:
            raise exceptions.ConnectionError("the server closed the connection")
        self._input, self._position = self._input[self._position :] + data, 0

    def _parse(self) -> Any:
        """Read one value of RESP2."""
        while (end := self._input.find(b"\r\n", self._position)) < 0:
            self._receive(PATIENCE)
        kind, line = self._input[self._position], self._input[self._position + 1 : end]
        self._position = end + 2
        if kind == _INTEGER:
            return int(line)
        if kind == _ERROR:
            return self._inner._parser.parse_error(line.decode(errors="replace"))
        if kind not in (_ARRAY, _BULK):
            return line
        if (size := int(line)) < 0:
            return None
        if kind == _ARRAY:
            return [self._parse() for _ in range(size)]
        while len(self._input) < self._position + size + 2:
            self._receive(PATIENCE)
        self._position += size + 2
        return self._input[self._position - size - 2 : self._position - 2]
