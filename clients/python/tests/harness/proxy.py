"""The testbed's fault proxy, in front of a server."""

from harness.servers import Endpoint


def first(word):
    """Lose the reply to the first request that contains `word`."""
    return {"fault": "lose_reply_to", "word": word.decode()}


class Proxy(Endpoint):
    """A silent loss leaves the connection open."""

    def __init__(self, server, drop=None, silent=False):
        self._testbed = server.testbed
        started = self._testbed.proxy(upstream=server.port)
        super().__init__(started["port"])
        self._id = started["id"]
        if drop:
            self.inject(**drop, loss="silent" if silent else "closed")

    def inject(self, fault, **fields):
        return self._testbed.fault(id=self._id, fault=fault, **fields)

    @property
    def dropped(self):
        return self.inject("none")["replies_dropped"]
