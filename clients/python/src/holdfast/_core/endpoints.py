"""Makes connections that are set up like a pool's, but do not count against it."""

from typing import Any

from holdfast._core.runtime import Address


def private_connection(client: Any, source: Any, address: Address | None) -> Any:
    """`source` is a pool or an asyncio cluster node; `address` comes from a redirect."""
    settings = {**source.connection_kwargs, "retry": None}
    if address is not None:
        settings["host"], settings["port"] = client.nodes_manager.remap_host_port(*address)
    return source.connection_class(**settings)
