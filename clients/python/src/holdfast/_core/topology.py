"""Where a key's primary is, and how the application's client would connect to it.

Only the settings of the application's client are used. Its own connections may answer from a
cache, resend unseen, or wait for a silent node with no limit.
"""

import copy
import math
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from redis import exceptions

from holdfast._core.replies import FAILURES, REFUSED, UNREACHABLE, translated
from holdfast._core.runtime import Key, Link, Runtime, T

# None is the one address that the client was given.
Address = tuple[str, int] | None
# The most time that one Sentinel or cluster node gets to say where the primary is.
_LOOKUP_TIMEOUT = 0.5
# The prefixes of the settings that a lock's connection does without.
_LEFT_OUT = (
    "connection_pool",
    "retry",
    # redis-py's maintenance notifications, whose handlers act on the application's pool.
    "maint",
    "oss_cluster_maint",
    "orig_",
    # Client-side caching. The second is valkey-py's.
    "cache",
    "client_cache",
)


def _own_settings(settings: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in settings.items() if not name.startswith(_LEFT_OUT)}


class Topology:
    """One address. A proxy or DNS may move it to another server."""

    is_one_address = True
    is_cluster = False

    def __init__(self, runtime: Runtime, kind: Any, settings: dict[str, Any]) -> None:
        self._runtime = runtime
        self._kind = kind
        self._settings = settings
        self._stale = False
        self._refreshed_at = -math.inf
        self._turn = 0

    @property
    def socket_timeout(self) -> float:
        """The application's own limit on waiting for a reply."""
        return self._settings.get("socket_timeout") or math.inf

    async def connect(self, address: Address, seconds: float) -> Link:
        settings = _own_settings(self._settings) | {"decode_responses": False}
        if address is not None:
            settings["host"], settings["port"] = address
        return await self._runtime.connect(self._kind, settings, seconds)

    def known_address(self, key: Key) -> Address:
        return None

    async def locate(self, key: Key) -> Address:
        if self._stale:
            # First, so that other callers go on with what is known instead of all asking.
            self._stale = False
            await self._refresh()
            self._refreshed_at = time.monotonic()
        return self.known_address(key)

    def doubt(self, *, if_older_than: float = 0) -> None:
        """Have the next `locate` ask again."""
        if time.monotonic() - self._refreshed_at >= if_older_than:
            self._stale = True

    def redirect(self, key: Key, error: Exception, sender: Address, *, moved: bool) -> Address:
        """Return where MOVED or ASK points."""
        raise error

    async def _refresh(self) -> None:
        return

    def _in_turn(self, informants: Sequence[T]) -> Iterator[T]:
        """Start after the one that was asked last: if it is cut off, it keeps to its old news."""
        first = self._turn
        for turn in range(first, first + len(informants)):
            self._turn = turn + 1
            yield informants[turn % len(informants)]


class Sentinels(Topology):
    """A primary that Sentinels name."""

    is_one_address = False

    def __init__(self, runtime: Runtime, pool: Any) -> None:
        # A managed connection would ask the Sentinels again, with no limit on the time.
        kinds = pool.connection_class.__mro__
        plain = next(kind for kind in kinds if not hasattr(kind, "connect_to"))
        super().__init__(runtime, plain, pool.connection_kwargs)
        self._manager = pool.sentinel_manager
        self._service = pool.service_name
        self._primary: Address = None
        self._failure: Exception = exceptions.ConnectionError("there are no Sentinels to ask")

    def known_address(self, key: Key) -> Address:
        return self._primary

    async def locate(self, key: Key) -> Address:
        if self._primary is None:
            self.doubt()
        if await super().locate(key) is None:
            raise self._failure.with_traceback(None)
        return self._primary

    async def _refresh(self) -> None:
        for sentinel in self._in_turn(self._manager.sentinels):
            try:
                self._primary = await self._ask(sentinel)
            except FAILURES as error:
                self._failure = error
            else:
                return

    async def _ask(self, sentinel: Any) -> Address:
        """Have the application's `Sentinel` judge the answer of one, on a short timeout."""
        pool = sentinel.connection_pool
        settings = _own_settings(pool.connection_kwargs)
        settings["socket_timeout"] = settings["socket_connect_timeout"] = _LOOKUP_TIMEOUT
        brief = type(pool)(connection_class=pool.connection_class, **settings)
        manager = copy.copy(self._manager)
        asked = type(sentinel)(connection_pool=brief)
        manager.sentinels = [asked]
        try:
            host, port = await self._runtime.finish(manager.discover_master(self._service))
        except Exception as error:
            # It quotes the client with all its settings: in redis-py 6.4 and 7.1, the password too.
            if repr(asked) in str(error):
                address = f"{settings['host']}:{settings['port']}"
                error.args = (str(error).replace(repr(asked), address),)
            raise translated(error) from None
        finally:
            await self._runtime.finish(brief.disconnect())
        return host, port


class Cluster(Topology):
    """The primaries of a cluster's slots."""

    is_one_address = False
    is_cluster = True

    def __init__(self, runtime: Runtime, client: Any) -> None:
        super().__init__(runtime, None, {})
        self._client = client
        self._nodes: list[tuple[str, int]] = []
        self._slots: dict[int, Address] = {}

    def known_address(self, key: Key) -> Address:
        return self._slots.get(self._client.keyslot(key))

    async def locate(self, key: Key) -> Address:
        if not self._nodes:
            await self._learn_from_client()
        if (address := await super().locate(key)) is None:
            raise exceptions.SlotNotCoveredError(f"no node serves the slot of {key!r}")
        return address

    def redirect(self, key: Key, error: Exception, sender: Address, *, moved: bool) -> Address:
        host, _, port = str(error).rpartition(" ")[2].rpartition(":")
        address = self._address(host, int(port), sender)
        if moved:
            self._slots[self._client.keyslot(key)] = address
        return address

    def _address(self, host: str, port: int, sender: Address) -> tuple[str, int]:
        if host in ("", "?") and sender is not None:
            host = sender[0]
        host, port = self._client.nodes_manager.remap_host_port(host, port)
        return host, port

    async def _learn_from_client(self) -> None:
        client = self._client
        is_asyncio = hasattr(client, "__aenter__")
        if is_asyncio:
            await self._initialize_client()
        nodes = client.get_nodes()
        source = nodes[0]
        if not is_asyncio:
            client_of = (
                getattr(client, "get_redis_connection", None) or client.get_valkey_connection
            )
            source = client_of(source).connection_pool
        self._kind, self._settings = source.connection_class, source.connection_kwargs
        slots = dict(client.nodes_manager.slots_cache)
        self._slots = {slot: (first.host, first.port) for slot, (first, *_) in slots.items()}
        self._nodes = [(node.host, node.port) for node in nodes]

    async def _initialize_client(self) -> None:
        """An asyncio client finds its nodes at first use, when the cluster may be down."""
        try:
            await self._runtime.finish(self._client.initialize())
        except Exception as error:
            failure, cause = translated(error), error.__cause__
            # The cause is a node's own error: it may have refused the login, or be in no cluster.
            is_final = isinstance(cause, Exception) and isinstance(
                translated(cause), (*REFUSED, exceptions.RedisClusterException)
            )
            if isinstance(failure, exceptions.RedisClusterException) and not is_final:
                raise exceptions.ConnectionError(str(error)) from error
            raise failure from cause

    async def _refresh(self) -> None:
        for node in self._in_turn(self._nodes):
            with suppress(*UNREACHABLE):
                if isinstance(ranges := await self._ask(node), list) and ranges:
                    self._learn(ranges, node)
                    return

    async def _ask(self, node: Address) -> Any:
        link = await self.connect(node, _LOOKUP_TIMEOUT)
        try:
            await link.send([("CLUSTER", "SLOTS")])
            return link.take() if await link.poll(_LOOKUP_TIMEOUT) else None
        finally:
            await link.close()

    def _learn(self, ranges: list[Any], sender: Address) -> None:
        slots: dict[int, Address] = {}
        nodes = set()
        for first, last, *servers in ranges:
            addresses = [self._address((s[0] or b"").decode(), s[1], sender) for s in servers]
            slots |= dict.fromkeys(range(first, last + 1), addresses[0])
            nodes.update(addresses)
        # The client's own nodes stay, in case all of these go.
        nodes.update((node.host, node.port) for node in self._client.get_nodes())
        self._slots, self._nodes = slots, sorted(nodes)


def topology_of(runtime: Runtime, client: Any) -> Topology:
    if hasattr(client, "nodes_manager"):
        return Cluster(runtime, client)
    pool = client.connection_pool
    if hasattr(pool, "sentinel_manager"):
        return Sentinels(runtime, pool)
    return Topology(runtime, pool.connection_class, pool.connection_kwargs)
