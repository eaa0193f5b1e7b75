"""Opens connections as the application's client would.

Its own connections will not do: they may answer from a cache, resend unseen, or wait for a silent
node with no limit.
"""

import copy
from typing import Any

from holdfast._core.connection import Address, Connection
from holdfast._core.runtime import Key, Runtime

# The prefixes of the settings that a lock's connection does without: resends, client-side caching,
# and maintenance notifications, whose handlers act on the application's pool.
_LEFT_OUT = ("retry", "cache", "client_cache", "maint", "oss_cluster_maint", "orig_")


def settings_of(pool: Any, seconds: float) -> dict[str, Any]:
    given = pool.connection_kwargs.copy()
    kept = {name: value for name, value in given.items() if not name.startswith(_LEFT_OUT)}
    return kept | {"socket_timeout": seconds, "socket_connect_timeout": seconds}


def empty_copy(pool: Any) -> Any:
    """Return a pool with the same class and settings, whose use leaves the original alone."""
    twin = copy.copy(pool)
    vars(twin).update(_connections=[], _available_connections=[], _in_use_connections=set())
    vars(twin).update(_created_connections=0, cache=None, pid=None)
    return twin


class Router:
    """One address. A proxy or DNS may move it to another server."""

    def __init__(self, runtime: Runtime, pool: Any) -> None:
        self._runtime = runtime
        self._pool = pool

    def address(self, key: Key) -> Address:
        return None

    def doubt(self, address: Address) -> None:
        """Note that this address failed, and may no longer be the primary's."""

    def redirect(self, key: Key, error: Exception, sender: Address) -> Address:
        """Return where MOVED or ASK points. The application's client would not go there."""
        raise error

    async def connect(self, address: Address, seconds: float, **changes: Any) -> Connection:
        pool = self._pool_for(address)
        settings = settings_of(pool, seconds) | {"protocol": 2} | changes
        if address is not None:
            settings["host"], settings["port"] = address
        if hasattr(pool, "make_connection"):
            # A subclass of the pool may add to what its connections check.
            pool = empty_copy(pool)
            pool.connection_kwargs = settings
            inner = pool.make_connection()
        else:
            inner = pool.connection_class(**settings)
        connection = self._runtime.connection(inner)
        connection.address = address
        await connection.open()
        return connection

    def _pool_for(self, address: Address) -> Any:
        """Return a pool, or the node of an asyncio cluster, which has the same settings."""
        return self._pool
