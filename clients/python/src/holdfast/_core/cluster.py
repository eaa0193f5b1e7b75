"""The primaries of a cluster's slots."""

from typing import Any

from redis.crc import key_slot
from redis.exceptions import RedisClusterException

from holdfast._core.connection import Address, Connection
from holdfast._core.replies import code_of
from holdfast._core.router import Router
from holdfast._core.runtime import Key, Runtime


class NodeRouter(Router):
    """An address that may be a cluster's node. When a node fails, another one points the way.

    redis-py's own refresh of its map waits for a silent node, and believes a deposed primary.
    """

    def __init__(self, runtime: Runtime, pool: Any, encoder: Any) -> None:
        super().__init__(runtime, pool)
        self._encoder = encoder
        self._nodes: list[Address] = [None]
        self._primaries: dict[int, Address] = {}
        self._is_stale = True
        # The requests for the nodes that have failed go to the guide.
        self._suspects: set[Address] = set()
        self._guide: Address = None

    def address(self, key: Key) -> Address:
        address = self._primaries.get(self._slot(key)) if self._primaries else None
        return self._guide if address in self._suspects else address

    def doubt(self, address: Address) -> None:
        nodes = self._nodes
        if address == self._guide:
            self._guide = nodes[(nodes.index(address) + 1 if address in nodes else 0) % len(nodes)]
        self._suspects.add(address)
        self._is_stale = self._is_stale or len(nodes) > 1

    def redirect(self, key: Key, error: Exception, sender: Address) -> Address:
        host, _, port = str(error).rpartition(" ")[2].rpartition(":")
        address = self._address(host, int(port), sender)
        if code_of(error) == "MOVED":
            self._primaries[self._slot(key)] = address
            self._suspects.discard(address)
        return address

    async def connect(self, address: Address, seconds: float, **changes: Any) -> Connection:
        connection = await super().connect(address, seconds, **changes)
        try:
            if self._is_stale:
                self._learn(
                    await connection.ask(connection.pack("CLUSTER", "SLOTS"), seconds), address
                )
        except BaseException:
            await connection.close()
            raise
        return connection

    def _learn(self, ranges: Any, sender: Address) -> None:
        # A lone server answers ERR, or NOPERM if it is not to be asked.
        if isinstance(ranges, Exception) and code_of(ranges) not in ("ERR", "NOPERM"):
            raise ranges
        if isinstance(ranges, list):
            nodes = self._seeds()
            for first, last, *servers in ranges:
                found = [self._address((it[0] or b"").decode(), it[1], sender) for it in servers]
                self._primaries.update(dict.fromkeys(range(first, last + 1), found[0]))
                nodes += found
            self._nodes = list(dict.fromkeys(nodes))
        self._is_stale = False

    def _seeds(self) -> list[Address]:
        return [None]

    def _slot(self, key: Key) -> int:
        return key_slot(self._encoder.encode(key))

    def _address(self, host: str, port: int, sender: Address) -> Address:
        if host in ("", "?"):
            host = sender[0] if sender else self._pool.connection_kwargs.get("host", "localhost")
        return host, port


class ClusterRouter(NodeRouter):
    """A `RedisCluster`, whose nodes can each have settings of their own."""

    def __init__(self, runtime: Runtime, client: Any) -> None:
        self._client = client
        super().__init__(runtime, self._pool_for(None), client.get_encoder())
        self._nodes = self._seeds()
        self.doubt(None)

    def _known(self) -> dict[Address, Any]:
        manager = self._client.nodes_manager
        nodes = [*manager.startup_nodes.values(), *manager.nodes_cache.values()]
        return {(node.host, node.port): node for node in nodes}

    def _seeds(self) -> list[Address]:
        return list(self._known())

    def _pool_for(self, address: Address) -> Any:
        known, client = self._known(), self._client
        node = known.get(address) or next(iter(known.values()))
        if hasattr(node, "connection_class"):
            return node
        client_of = getattr(client, "get_redis_connection", None) or client.get_valkey_connection
        return client_of(node).connection_pool

    def _learn(self, ranges: Any, sender: Address) -> None:
        if code_of(ranges) == "ERR":
            raise RedisClusterException(f"cluster mode is not enabled on this node: {ranges}")
        super()._learn(ranges, sender)

    def _address(self, host: str, port: int, sender: Address) -> Address:
        found = super()._address(host, port, sender)
        host, port = self._client.nodes_manager.remap_host_port(*found or ())
        return host, port
