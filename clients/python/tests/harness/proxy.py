"""A TCP proxy that delivers every request and loses the replies that it is told to."""

import socket
import threading
from contextlib import suppress

from harness.servers import HOST


class Proxy:
    """`drop(request)` says whether to lose a reply. A silent loss leaves the socket open."""

    def __init__(self, server, drop, silent=False):
        self._server = server
        self._drop = drop
        self._silent = silent
        self.dropped = 0
        self._listener = socket.create_server((HOST, 0))
        self.port = self._listener.getsockname()[1]
        self.url = f"redis://{HOST}:{self.port}"
        threading.Thread(target=self._accept, daemon=True).start()

    def client(self, library, **settings):
        return library.Redis(host=HOST, port=self.port, **settings)

    def close(self):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self):
        with suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                threading.Thread(target=self._serve, args=(client,), daemon=True).start()

    def _serve(self, client):
        with suppress(OSError), client, socket.create_connection((HOST, self._server.port)) as up:
            last_request = bytearray()
            requests = threading.Thread(target=_forward, args=(client, up, last_request))
            requests.daemon = True
            requests.start()
            while reply := up.recv(65536):
                if not self._drop(bytes(last_request)):
                    client.sendall(reply)
                    continue
                self.dropped += 1
                if not self._silent:
                    break
            client.shutdown(socket.SHUT_RDWR)
            requests.join()


def _forward(client, upstream, last_request):
    with suppress(OSError):
        while request := client.recv(65536):
            last_request[:] = request
            upstream.sendall(request)
    with suppress(OSError):
        upstream.shutdown(socket.SHUT_RDWR)


def first(word):
    """Drop the reply to the first request that contains `word`."""
    chances = [True]
    return lambda request: word in request and bool(chances) and chances.pop()
